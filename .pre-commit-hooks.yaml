# `language: rust` cannot install from a workspace, so the hook builds the wheel.
- id: playproof
  name: playproof
  description: Prove which Ansible variables are defined when each task is reached
  entry: playproof analyze
  language: python
  # Any file can bear on a run: inventories, templates and vars files need no extension.
  pass_filenames: false
  always_run: true
- id: playproof-check
  name: playproof check
  description: Find the Ansible variables that are undefined under some switch, limit or tag
  entry: playproof check
  language: python
  pass_filenames: false
  always_run: true
