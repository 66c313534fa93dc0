- hosts: db
  gather_facts: false
  vars_files: [vault.yml]
  tasks:
    - debug: msg="{{ vault_token }}"
