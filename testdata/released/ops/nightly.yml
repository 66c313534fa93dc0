- hosts: db
  gather_facts: false
  tags: dump
  tasks:
    - name: Read a cached fact
      debug: msg="{{ backup_target }} {{ ansible_facts.fqdn }}"
