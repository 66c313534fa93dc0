- debug: msg={{ table[secret] }}
- debug: msg={{ table['x-' ~ secret | lower] }}
- debug: msg={{ hostvars[secret].a }}
- debug: msg={{ groups[secret] }}
- debug: msg={{ lookup('vars', secret) }}
- debug: msg={{ 'a' | regex_replace('(a)', '\\1' ~ secret) }}
- debug: msg={{ item }}
  loop: "{{ secret }}"
- debug: msg=conditional
  when: secret
- command: "true"
  register: result
- set_fact: {sometimes: 1}
  when: result.stdout == secret
- debug: msg={{ sometimes }}
- debug: msg={{ nowhere }}
  delegate_to: "{{ secret }}"
- template: {src: "{{ secret }}.j2", dest: /dev/null}
- include_tasks: "{{ secret }}.yml"
- include_role: {name: "{{ secret }}"}
- assert:
    that: secret == 'other'
    fail_msg: "it is {{ secret }}"
