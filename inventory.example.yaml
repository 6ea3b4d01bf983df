# The three built-in components. This file works as it is on Kubernetes, OpenShift 3.11 and OpenShift 4:
#
#     fitout install --sandbox -i inventory.example.yaml
#
# `fitout components NAME` lists a component's variables.
name: platform

components:
  monitoring:
    vars:
      prometheus_retention: 15d
      # Until it has a configuration, Alertmanager notifies nobody.
      # alertmanager_config: {$file: alertmanager.yaml}
      # prometheus_storage_enabled: true

  descheduler:
    vars:
      # It only logs what it would evict, until you set this to false.
      dry_run: true
      strategies:
        low_node_utilization: true
      thresholds:
        cpu_threshold: 30

  poolboy:
