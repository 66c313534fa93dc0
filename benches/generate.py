#!/usr/bin/env python3
"""Generate large inventories and projects. The same arguments give the same files.

generate.py inventory HOSTS       an inventory for a generated project, on standard output
generate.py kubespray WORKERS     an inventory with kubespray's groups, on standard output
generate.py project ROLES DIR     a project with 20 tasks a role; analyze it with `-i hosts.ini site.yml`
generate.py switches COUNT DIR    a project with that many switches, for `check`
"""

import argparse
from ipaddress import IPv4Address
from itertools import pairwise
from pathlib import Path

GROUPS = ["db", "web", "cache", "queue", "batch"]
ROLES_PER_PLAY = 5
# The range that RFC 2544 sets aside for benchmarks.
FIRST_ADDRESS = IPv4Address("198.18.0.1")

ROLE = {
    "defaults/main.yml": """\
ROLE_enabled: true
ROLE_port: NUMBER
ROLE_home: "{{ base_dir }}/ROLE"
ROLE_url: "http://{{ ip }}:{{ ROLE_port }}"
ROLE_users: [{name: alice, shell: /bin/sh}, {name: bob}]
ROLE_settings: {workers: 4, log: {level: info, file: "{{ ROLE_home }}/log"}}
""",
    "vars/Debian.yml": "ROLE_packages: [ROLE, ROLE-tools]\n",
    "vars/RedHat.yml": "ROLE_packages: [ROLE-server]\n",
    "handlers/main.yml": "- name: Restart ROLE\n  service: {name: ROLE, state: restarted}\n",
    "tasks/main.yml": """\
- include_vars: "{{ ansible_facts.os_family }}.yml"
- assert: {that: ROLE_port | int > 0}
- package: {name: "{{ ROLE_packages }}"}
- user: {name: "{{ item.name }}", shell: "{{ item.shell | default(omit) }}"}
  loop: "{{ ROLE_users }}"
- file: {path: "{{ ROLE_home }}/{{ item }}", state: directory}
  loop: [bin, etc, data]
- stat: {path: "{{ ROLE_home }}/bin/ROLE"}
  register: ROLE_binary
- command: "{{ ROLE_home }}/bin/ROLE --version"
  register: ROLE_version
  when: ROLE_binary.stat.exists
- set_fact: {ROLE_current: "{{ ROLE_version.stdout | trim }}"}
  when: ROLE_binary.stat.exists
- debug: {msg: "{{ ROLE_current }} in zone {{ zone }}"}
  when: ROLE_binary.stat.exists
- import_tasks: configure.yml
  when: ROLE_enabled | bool
  tags: [configure]
- include_tasks: check.yml
""",
    "tasks/configure.yml": """\
- command: openssl rand -hex 16
  register: ROLE_token
  run_once: true
- template: {src: ROLE.conf.j2, dest: "{{ ROLE_home }}/etc/ROLE.conf"}
  notify: Restart ROLE
- lineinfile: {path: /etc/environment, line: "{{ item.key | upper }}={{ item.value }}"}
  loop: "{{ ROLE_settings.log | dict2items }}"
- copy: {content: "{{ ROLE_settings | combine({'rack': rack}) | to_json }}", dest: /etc/ROLE.json}
""",
    "tasks/check.yml": """\
- block:
    - uri: {url: "{{ ROLE_url }}/health"}
      register: ROLE_health
      until: ROLE_health.status == 200
    - set_fact: {ROLE_ready: true}
  rescue:
    - set_fact: {ROLE_ready: false}
- debug: {msg: "{{ inventory_hostname }} is {{ ROLE_ready | ternary('up', 'down') }}"}
- debug: {msg: "{{ hostvars[groups.db[0]].ip }}"}
""",
    "templates/ROLE.conf.j2": """\
listen = {{ ROLE_url }}
token = {{ ROLE_token.stdout }}
workers = {{ ROLE_settings.workers }}
{% if ansible_facts.os_family == 'Debian' %}
user = nobody
{% endif %}
{% for host in groups.db %}
database = {{ hostvars[host].ip }}
{% endfor %}
""",
}


def host_line(name: str, number: int) -> str:
    address = FIRST_ADDRESS + number
    return f"{name} ansible_host={address} ip={address} rack=r{number // 40} zone={'abc'[number % 3]}"


def inventory(hosts: int) -> str:
    lines = []
    for index, group in enumerate(GROUPS):
        lines += [f"[{group}]", *(host_line(f"{group}{n}", n) for n in range(index, hosts, len(GROUPS))), ""]
    return "\n".join(lines)


def kubespray_inventory(workers: int) -> str:
    """Three hosts of the control plane, which run etcd too, and the workers."""
    control_plane = [host_line(f"cp{n}", n) for n in range(1, 4)]
    nodes = [host_line(f"node{n}", 3 + n) for n in range(1, workers + 1)]
    lines = ["[kube_control_plane]", *control_plane, "[etcd:children]", "kube_control_plane", "[kube_node]", *nodes]
    return "\n".join(lines) + "\n"


def write_project(root: Path, roles: int) -> None:
    """Every read in it is defined, so an analysis goes to the end."""
    files = {"hosts.ini": inventory(20), "group_vars/all.yml": "base_dir: /srv\n", "site.yml": ""}
    for play, first in enumerate(range(0, roles, ROLES_PER_PLAY)):
        names = [f"app{number}" for number in range(first, min(first + ROLES_PER_PLAY, roles))]
        files["site.yml"] += f"- hosts: db:{GROUPS[play % len(GROUPS)]}\n  roles: [{', '.join(names)}]\n"
        for port, name in enumerate(names, 8000 + first):
            for path, text in ROLE.items():
                filled = text.replace("ROLE", name).replace("NUMBER", str(port))
                files[f"roles/{name}/{path.replace('ROLE', name)}"] = filled
    write_files(root, files)


def write_switches(root: Path, switches: int) -> None:
    """A role for every ten switches. Neighbouring switches guard a task together, and an assertion ties two of them."""
    names = [f"app{number}" for number in range(switches // 10)]
    files = {"hosts.ini": inventory(20), "site.yml": f"- hosts: db:web\n  roles: [{', '.join(names)}]\n"}
    for name in names:
        flags = [f"{name}_feature{number}" for number in range(9)]
        defaults = [f"{name}_mode: plain", *(f"{flag}: false" for flag in flags)]
        tasks = [f"- assert: {{that: \"not {flags[0]} or {name}_mode in ['fast', 'safe']\"}}"]
        for flag, other in pairwise(flags):
            tasks += [
                f"- {{command: probe, register: {flag}_result, check_mode: false, when: {flag}}}",
                f'- {{debug: {{msg: "{{{{ {flag}_result.stdout }}}}"}}, when: {flag} and not {other}}}',
            ]
        files[f"roles/{name}/defaults/main.yml"] = "\n".join(defaults) + "\n"
        files[f"roles/{name}/tasks/main.yml"] = "\n".join(tasks) + "\n"
    write_files(root, files)


def write_files(root: Path, files: dict[str, str]) -> None:
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["inventory", "kubespray", "project", "switches"])
    parser.add_argument("count", type=int)
    parser.add_argument("folder", type=Path, nargs="?")
    options = parser.parse_args()
    if (options.what in ("project", "switches")) != (options.folder is not None):
        parser.error("a project needs a folder, and an inventory takes none")
    if options.what == "project":
        write_project(options.folder, options.count)
    elif options.what == "switches":
        write_switches(options.folder, options.count)
    else:
        print((inventory if options.what == "inventory" else kubespray_inventory)(options.count), end="")


if __name__ == "__main__":
    main()
