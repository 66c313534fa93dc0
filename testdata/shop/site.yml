- name: Deploy the shop
  hosts: web
  roles: [app]
