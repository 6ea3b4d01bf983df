# Name the cluster, so that this file cannot be applied to another by mistake:
# context: prod

registries:
  docker.io: mirror.example/hub
  quay.io: mirror.example/quay
  registry.k8s.io: mirror.example/k8s

components:
  monitoring:
    vars: {prometheus_retention: 30d}

  descheduler:
    vars: {dry_run: false}

  tenants:
    vars:
      isolated: true
      tenants:
        shop: {cpu: 32, memory: 64Gi}

  status-page:
    vars:
      replicas: 2
      token: {$secret: {$env: STATUS_PAGE_TOKEN}}
    overrides:
      - match: {kind: Deployment, name: status-page}
        patch: {spec: {template: {spec: {priorityClassName: platform}}}}
