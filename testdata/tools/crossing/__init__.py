"""The parts of the sweep: its rows, what Ansible makes of them, and what playproof does."""
