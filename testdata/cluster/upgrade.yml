- name: Upgrade the control plane
  hosts: control_plane
  roles: [control_plane]

- name: Upgrade the nodes, one at a time
  hosts: nodes
  serial: 1
  roles: [node]
