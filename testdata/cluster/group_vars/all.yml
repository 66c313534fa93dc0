kube_version: 1.31.2
api_port: 6443
