version: 1
ansible-version: "2.19"
jinja-version: 3.1
runs:
  deploy: -i hosts site.yml -e app_verison=2
  one-node: -i hosts join.yml --limit web1
  old: -i hosts old.yml --ansible-version 2.9
  cloud: -i snapshot.json cloud.yml
  vaulted: -i hosts -i prod.aws_ec2.yml vaulted.yml
  galaxy: -i hosts vendors.yml
  nightly:
    args: -i ../hosts nightly.yml --tags dump
    dir: ops
    env: {ANSIBLE_CACHE_PLUGIN: jsonfile, ANSIBLE_CACHE_PLUGIN_CONNECTION: facts}
    supplied: [backup_target]
supplied: [awx_job_id]
rules:
  undefined-group: warning
  invalid-loop: error
exclude: [roles/vendor, "**/molecule"]
baseline: accepted.json
fail-on: warning
