- name: Deploy the site
  hosts: web
  tasks:
    - name: Look for a certificate
      ansible.builtin.stat:
        path: /etc/ssl/site.pem
      register: certificate
      tags: tls

    - name: Serve over TLS
      ansible.builtin.set_fact:
        port: 443
      when: certificate.stat.exists
      tags: config

    - name: Write the configuration
      ansible.builtin.copy:
        content: listen {{ port }};
        dest: /etc/nginx/conf.d/site.conf
        mode: "0644"
      tags: config
