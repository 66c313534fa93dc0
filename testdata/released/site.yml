- hosts: web
  gather_facts: false
  roles: [vendor, app]
  tasks:
    - debug: msg="{{ awx_job_id }} {{ app_version }}"
    # playproof: ignore[undefined-variable] set by the scheduler
    - debug: msg="{{ slot }}"
    # playproof: ignore[undefined-key] no longer needed
    - name: Read a name
      debug: msg="{{ region }}"
    - name: Read a name through another
      debug: msg="{{ url }}"
    - name: Render
      template: src=app.j2 dest=/etc/app
    - command: probe
      register: probe
      failed_when: false
    - set_fact: mode=upgrade
      when: probe.rc == 0
    - name: Read a name that is sometimes set
      debug: msg="{{ mode }}"
    - name: Read a key
      debug: msg="{{ ports.https }}"
    - name: Read a group
      debug: msg="{{ groups['cache'] }}"
    - name: Read a fact
      debug: msg="{{ ansible_facts.hostname }}"
    - name: Recurse
      debug: msg="{{ again }}"
    - name: Wait
      uri: {url: "http://localhost/health"}
      register: health
      until: health.json.state.ready
    - name: Do not parse
      debug: {msg: "{{ inventory_hostname }"}
    - name: Use no filter
      debug: msg="{{ inventory_hostname | uppper }}"
    - name: Splice
      replace: {path: /etc/app, regexp: '^(listen )', replace: '\1{{ address }}'}
    - name: Test a list
      debug: msg=installing
      when: packages
    - name: Loop over a mapping
      debug: msg=open
      loop: "{{ ports }}"
    - name: Render nothing
      template: src=absent.j2 dest=/etc/app
    - name: Ignore a failure
      debug: msg="{{ optional }}"
      ignore_errors: true
    - when: enabled
      block:
        - name: First in a block
          debug: msg=1
        - name: Second in a block
          debug: msg=2
    - name: Include nothing
      include_tasks: setup.yml
    - name: Assert
      assert: {that: "groups['web'] | length > 2"}
