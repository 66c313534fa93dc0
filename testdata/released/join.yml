- hosts: db
  gather_facts: false
  tasks:
    - command: token
      register: token
- hosts: web
  gather_facts: false
  tasks:
    - name: Join
      debug: msg="{{ hostvars.db1.token.stdout }}"
