# What dev and prod share. Add one of them: fitout install -i inventory.yaml -i dev.yaml
name: platform

components:
  monitoring:
  descheduler:

  policies:
    source: ./policies

  tenants:
    source: ./tenants
    vars:
      tenants:
        shop: {owners: shop-team}
        billing: {owners: finance}

  status-page:
    source: ./status-page
    namespace:
      name: status-page
      labels: {pod-security.kubernetes.io/enforce: baseline}
