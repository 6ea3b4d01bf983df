description: A namespace for each tenant, with its owners, quota and limits

vars:
  tenants:
    type: map
    description: Each tenant by name, with `owners`, a group, and optionally its `cpu` and `memory`.
  isolated:
    type: bool
    default: false
    description: Whether a tenant's pods refuse traffic from other namespaces.

checks:
  - that: tenants.values() | rejectattr('owners', 'defined') | list | length == 0
    message: every tenant needs `owners`

tasks:
  namespaces:
    apply: tenant.yaml.j2
  isolation:
    when: isolated
    apply: isolation.yaml.j2
