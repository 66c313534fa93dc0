- name: Choose the dump tool
  ansible.builtin.set_fact:
    dump_tool: pg_dump
  when: database == 'postgres'

- name: Install SQLite
  ansible.builtin.package:
    name: sqlite3
  when: database == 'sqlite'

- name: Schedule backups
  ansible.builtin.cron:
    name: backup
    job: "{{ dump_tool }} shop > /srv/shop.sql"
  when: backups
