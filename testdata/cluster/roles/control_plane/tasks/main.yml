- name: Upgrade Kubernetes
  ansible.builtin.command: kubeadm upgrade apply --yes v{{ kube_version }}

- name: Create a join token
  ansible.builtin.command: kubeadm token create
  register: join_token
