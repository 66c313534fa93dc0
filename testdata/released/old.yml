- hosts: db
  gather_facts: false
  tasks:
    - name: Use a new filter
      debug: msg="{{ 'a,b' | split(',') }}"
