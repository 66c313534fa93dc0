//! `playproof lsp`, driven through its standard input and output.

mod actions;
mod completion;
mod context;
mod definitions;
mod diagnostics;
mod editor;
mod hover;
mod live;
mod navigation;
mod protocol;
mod random_edits;
mod rename;

/// Only `cp` runs the role that registers `token`, and `node` reads it from there.
const CLUSTER: &str = "
-- playproof.yml --
ansible-version: '2.18'
runs:
  all: -i hosts.ini site.yml
-- hosts.ini --
[control]
cp
[nodes]
n1 port=8080
n2
-- group_vars/all.yml --
port: 80
tls: {cert: a.pem, key-file: a.key}
-- site.yml --
- hosts: control
  roles: [control]
- hosts: nodes
  roles: [node]
-- roles/control/tasks/main.yml --
- name: Create a token
  command: kubeadm token create
  register: token
-- roles/node/defaults/main.yml --
port: 1
-- roles/node/tasks/main.yml --
- name: Probe
  command: probe {{ port }}
  register: probe
- name: Join
  template: {src: join.j2, dest: /etc/join}
  notify: Restart
- name: Report
  debug:
    msg: \"{{ probe.rc }}\"
  tags: report
- name: Finish
  set_fact: {finished: true}
-- roles/node/handlers/main.yml --
- name: Restart
  command: restart
-- roles/node/templates/join.j2 --
port={{ port }}
token={{ hostvars[groups.control[0]].token.stdout }}
";

const CONTROL: &str = "roles/control/tasks/main.yml";
const NODE: &str = "roles/node/tasks/main.yml";
const JOIN: &str = "roles/node/templates/join.j2";
