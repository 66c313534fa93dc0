"""The parts of the differential tester; differential.py is its command line."""
