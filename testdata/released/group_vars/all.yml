app_version: 1
address: 192.0.2.7
packages: [nginx]
ports: {http: 80}
url: "https://user:word@{{ server_name }}/app"
again: "{{ again | default(80) }}"
