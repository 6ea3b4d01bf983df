components:
  monitoring:
    vars: {prometheus_retention: 2d}

  descheduler:
    enabled: false

  tenants:
    vars:
      # Maps merge, so this tenant joins the shared ones.
      tenants:
        playground: {owners: developers, cpu: 1}
