# Each task fails in a way that invites a report to quote a secret.
- hosts: web
  gather_facts: false
  vars:
    table: {a: 1}
  tasks:
    - debug: msg={{ vault_url }}
    - debug: msg={{ database.url }}
    - debug: msg={{ proxy }}
    - debug: msg={{ file_url }}
    - debug: msg={{ vault_account.missing }}
    - include_tasks: misuse.yml
      loop:
        - "{{ vault_password }}"
        - "{{ inline_token }}"
        - "{{ from_file }}"
        - "{{ from_flag }}"
        - "{{ lookup('env', 'ANSIBLE_TOKEN') }}"
        - "{{ lookup('file', 'dev-password') }}"
        - "{{ cached_token | default('a') }}"
      loop_control: {loop_var: secret}
