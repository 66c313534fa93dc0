- hosts: workers
  gather_facts: false
  tasks:
    - debug: msg="{{ api_key }} {{ disks[1].size }} {{ zone }}"
    - debug: msg="{{ only_in_staging }}"
      when: env == 'staging'
    - name: Read past the snapshot's list
      debug: msg="{{ disks[2] }}"
