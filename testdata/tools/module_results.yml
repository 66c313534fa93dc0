# The tasks that module_results.py runs, in this order and in one folder. They only write inside that folder.
# A task that is meant to fail says so with `ignore_errors`. SERVER is the tool's own web server, which serves a JSON
# document at /found and nothing else.

prepare: >-
  mkdir out parts unpacked repository && echo one > text && echo two > parts/two && ln -s text link &&
  echo 'echo scripted; exit ${1:-0}' > script.sh && echo '{{ "{{" }} 1 }}' > page.j2 && echo 'loaded: 1' > loaded.yml &&
  echo '- debug: {msg: inside}' > inner.yml && mkdir -p roles/inner/tasks && cp inner.yml roles/inner/tasks/main.yml &&
  tar cf bundle.tar text && {{ ansible_playbook_python }} -m zipfile -c bundle.zip text &&
  cd repository && git init -q && git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first

# Each module's first task is also run again, skipped, looped, and with an unknown and an undefined argument.
modules:
  add_host:
    - add_host: {name: added, groups: extra}
  assemble:
    - assemble: {src: parts, dest: out/assembled}
    - {assemble: {src: nowhere, dest: out/assembled}, ignore_errors: true}
  assert:
    - assert: {that: 1 == 1}
    - assert: {that: 1 == 1, quiet: true}
    - {assert: {that: 1 == 2}, ignore_errors: true}
  async_status:
    - {async_status: {jid: "1.2"}, ignore_errors: true}
  blockinfile:
    - blockinfile: {path: out/block, block: inside, create: true}
    - blockinfile: {path: nowhere, state: absent}
    - {blockinfile: {path: nowhere, block: inside}, ignore_errors: true}
  command:
    - command: {cmd: echo ready}
    - command: {cmd: echo ready, creates: text}
    - command: {cmd: echo ready, creates: nowhere}
    - command: {cmd: echo ready, removes: nowhere}
    - {command: "false", ignore_errors: true}
    - {command: ./nowhere, ignore_errors: true}
    - {command: {cmd: "true", chdir: nowhere}, ignore_errors: true}
    - {command: "{{ '' }}", ignore_errors: true}
    - {command: "false", failed_when: false}
    - {command: "true", failed_when: true, ignore_errors: true}
    - {command: "true", changed_when: false}
    - {command: "true", until: true}
    - {command: "true", until: true, retries: 0}
    - {command: "true", retries: 1}
    - {command: "true", until: false, retries: 1, delay: 0, ignore_errors: true}
    - {command: "true", no_log: true}
    - {command: "true", delegate_to: localhost}
    - {command: "true", check_mode: true}
    - {command: "true", loop: []}
    - {command: "{{ item }}", loop: ["false", "true"], ignore_errors: true}
    - {command: "true", loop: [1], loop_control: {loop_var: each, index_var: at, extended: true}}
    - {command: "true", loop: "{{ nowhere }}", when: false}
    - {command: "true", loop: "{{ nowhere }}", ignore_errors: true}
    - {command: "true", when: nowhere, ignore_errors: true}
    - {command: "true", changed_when: nowhere, ignore_errors: true}
    - {command: "true", failed_when: nowhere, ignore_errors: true}
    - {command: "true", until: nowhere, ignore_errors: true}
    - {command: sleep 5, timeout: 1, ignore_errors: true}
    - {command: "true", async: 60, poll: 1}
    - {command: "true", async: 60, poll: 0}
    - {command: "false", async: 60, poll: 1, ignore_errors: true}
    - {command: sleep 8, async: 1, poll: 1, ignore_errors: true}
    - &unreachable
      command: "true"
      ignore_unreachable: true
      vars: {ansible_remote_tmp: /dev/null/tmp, ansible_pipelining: false}
    - {<<: *unreachable, loop: [1]}
  copy:
    - copy: {src: text, dest: out/copied}
    - copy: {content: written, dest: out/written}
    - copy: {content: written, dest: out/written}
    - copy: {content: other, dest: out/written, backup: true}
    - copy: {content: other, dest: text, force: false}
    - copy: {src: parts/, dest: out/parts}
    - copy: {src: text, dest: out/remote, remote_src: true}
    - {copy: {src: nowhere, dest: out/copied}, ignore_errors: true}
    - {copy: {src: text, dest: nowhere/copied}, ignore_errors: true}
  debug:
    - debug: {msg: shown}
    - debug: {var: inventory_hostname}
    - debug: {msg: shown, verbosity: 0}
    - debug: {msg: hidden, verbosity: 3}
    - {debug: {msg: shown}, failed_when: true, ignore_errors: true}
  fail:
    - {fail: {msg: stopped}, ignore_errors: true}
  fetch:
    - fetch: {src: text, dest: out/fetched}
    - fetch: {src: nowhere, dest: out/fetched, fail_on_missing: false}
    - {fetch: {src: nowhere, dest: out/fetched}, ignore_errors: true}
  file:
    - file: {path: out/folder, state: directory}
    - file: {path: out/touched, state: touch}
    - file: {path: text, mode: "0600"}
    - file: {path: link, follow: false}
    - file: {src: ../text, dest: out/link, state: link}
    - file: {src: text, dest: out/hard, state: hard}
    - file: {path: out/touched, state: absent}
    - file: {path: nowhere, state: absent}
    - {file: {path: nowhere, state: file}, ignore_errors: true}
  find:
    - find: {paths: parts}
    - find: {paths: parts, get_checksum: true}
    - find: {paths: nowhere}
  get_url:
    - get_url: {url: SERVER/found, dest: out/downloaded}
    - get_url: {url: SERVER/found, dest: out/downloaded, force: true, backup: true}
    - {get_url: {url: SERVER/nowhere, dest: out/lost}, ignore_errors: true}
  getent:
    - getent: {database: passwd, key: root}
    - getent: {database: group, key: root}
    - getent: {database: passwd, key: "0"}
    - getent: {database: passwd, key: no-such-user, fail_key: false}
    - {getent: {database: passwd, key: no-such-user}, ignore_errors: true}
    - {getent: {database: passwd, key: no-such-user}, failed_when: false}
  git:
    - git: {repo: "{{ playbook_dir }}/repository", dest: out/clone}
    - git: {repo: "{{ playbook_dir }}/repository", dest: out/clone, update: false}
    - {git: {repo: "{{ playbook_dir }}/nowhere", dest: out/lost}, ignore_errors: true}
  group_by:
    - group_by: {key: picked}
  include_role:
    - include_role: {name: inner}
  include_tasks:
    - include_tasks: {file: inner.yml}
  include_vars:
    - include_vars: {file: loaded.yml}
    - {include_vars: nowhere.yml, ignore_errors: true}
  known_hosts:
    - known_hosts: {path: out/known_hosts, name: example.com, state: absent}
  lineinfile:
    - lineinfile: {path: out/lines, line: first, create: true}
    - lineinfile: {path: text, line: nowhere, state: absent}
    - lineinfile: {path: nowhere, line: nowhere, state: absent}
    - {lineinfile: {path: nowhere, line: first}, ignore_errors: true}
  pause:
    - pause: {seconds: 1}
  ping:
    - ping: {data: pong}
    - {ping: {data: crash}, ignore_errors: true}
    - {ping: {}, until: false, retries: 1, delay: 0, ignore_errors: true}
  raw:
    - raw: echo ready
    - {raw: "false", ignore_errors: true}
  replace:
    - replace: {path: parts/two, regexp: two, replace: three}
    - {replace: {path: nowhere, regexp: two}, ignore_errors: true}
  script:
    - script: {cmd: script.sh, executable: /bin/sh}
    - script: {cmd: script.sh, executable: /bin/sh, creates: text}
    - script: {cmd: script.sh, executable: /bin/sh, creates: nowhere}
    - {script: {cmd: script.sh 1, executable: /bin/sh}, ignore_errors: true}
    - {script: nowhere.sh, ignore_errors: true}
  set_fact:
    - set_fact: {chosen: 1}
    - set_fact: {cached: 1, cacheable: true}
  set_stats:
    - set_stats: {data: {count: 1}}
  setup:
    - setup: {gather_subset: ["!all", "!min", platform]}
  shell:
    - shell: {cmd: echo ready}
    - shell: {cmd: echo ready, creates: text}
    - {shell: exit 3, ignore_errors: true}
    - {shell: {cmd: "true", executable: ./nowhere}, ignore_errors: true}
  slurp:
    - slurp: {src: text}
    - {slurp: {src: nowhere}, ignore_errors: true}
    - {slurp: {src: nowhere}, failed_when: false}
  stat:
    - stat: {path: text}
    - stat: {path: link}
    - stat: {path: parts, get_mime: false, get_attributes: false, get_checksum: false}
    - stat: {path: nowhere}
    - {stat: {path: text/below}, ignore_errors: true}
    - {stat: {path: text}, failed_when: true, ignore_errors: true}
  tempfile:
    - tempfile: {path: out}
    - {tempfile: {path: nowhere}, ignore_errors: true}
  template:
    - template: {src: page.j2, dest: out/page}
    - {template: {src: nowhere.j2, dest: out/page}, ignore_errors: true}
  unarchive:
    - unarchive: {src: bundle.tar, dest: "{{ playbook_dir }}/unpacked"}
    - unarchive: {src: bundle.zip, dest: "{{ playbook_dir }}/unpacked", list_files: true}
    - unarchive: {src: bundle.tar, dest: "{{ playbook_dir }}/unpacked", creates: "{{ playbook_dir }}/text"}
    - {unarchive: {src: nowhere.tar, dest: "{{ playbook_dir }}/unpacked"}, ignore_errors: true}
  uri:
    - uri: {url: SERVER/found}
    - uri: {url: SERVER/found, return_content: true}
    - uri: {url: SERVER/found, dest: out/answer}
    - uri: {url: SERVER/found, creates: text}
    - {uri: {url: SERVER/nowhere, return_content: true}, ignore_errors: true}
    - {uri: {url: SERVER/found, src: nowhere, method: POST}, ignore_errors: true}
    - {uri: {url: nowhere}, ignore_errors: true}
  validate_argument_spec:
    - validate_argument_spec: {argument_spec: {inventory_hostname: {required: true}}}
    - {validate_argument_spec: {argument_spec: {nowhere: {required: true}}}, ignore_errors: true}
  wait_for:
    - wait_for: {path: text}
    - wait_for: {timeout: 0}
    - {wait_for: {path: nowhere, timeout: 1}, ignore_errors: true}
  wait_for_connection:
    - wait_for_connection: {timeout: 60}
