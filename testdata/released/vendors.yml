- hosts: db
  gather_facts: false
  roles: [example.nginx]
  tasks:
    - example.tools.thing: {}
    - debug: msg=done
