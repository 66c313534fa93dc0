- name: Drain the node
  ansible.builtin.command: kubectl drain {{ ansible_facts.hostname }} --ignore-daemonsets
  delegate_to: "{{ groups.control_plane[0] }}"

- name: Upgrade the kubelet
  ansible.builtin.package:
    name: kubelet={{ kube_version }}-*

- name: Write the join configuration
  ansible.builtin.template:
    src: join.yaml.j2
    dest: /etc/kubernetes/join.yaml
    mode: "0600"

- name: Uncordon the node
  ansible.builtin.command: kubectl uncordon {{ ansible_facts.hostname }}
  delegate_to: "{{ groups.control_plane[0] }}"
