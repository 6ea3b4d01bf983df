description: An operator that keeps pools of resources ready and hands them out to claims
tags: [provisioning]

ansible_enabled: ansible.poolboy_install | default(false) | bool
ansible_prefixes: [poolboy_]

vars:
  namespace:
    type: string
    default: poolboy
    ansible: poolboy_namespace
    description: Where it runs, and where providers, pools and handles live.
  image:
    type: string
    default: quay.io/redhat-cop/poolboy:v0.3.7
    ansible: poolboy_image
    description: The operator's image.
  image_pull_policy:
    type: string
    choices: [Always, IfNotPresent, Never]
    default: IfNotPresent
    ansible: poolboy_image_pull_policy
    description: When nodes pull the image.
  service_name:
    type: string
    default: poolboy
    ansible: poolboy_service_name
    description: The name of its Deployment, Service, ServiceAccount and roles.
  operator_domain:
    type: string
    default: poolboy.gpte.redhat.com
    ansible: poolboy_operator_domain
    description: The API group of its four kinds.
  major_version:
    type: int
    default: "{{ 1 if image | regex_search(':v?[1-9][0-9]*[.][0-9]+[.][0-9]+[^/]*$') else 0 }}"
    ansible: poolboy_major_version
    description: The image's major version, which decides the schemas and the rights. Set it if the tag does not say.
  providers:
    type: map
    default: {}
    ansible: poolboy_providers
    description: By name, the spec of each ResourceProvider.
  pools:
    type: map
    default: {}
    ansible: poolboy_pools
    description: By name, the spec of each ResourcePool. A provider may be given by its name alone.
  provider_rules:
    type: list
    default: []
    ansible: poolboy_provider_rules
    description: Rules to add to its ClusterRole, for whatever the providers create.
  env:
    type: map
    default: {}
    ansible: poolboy_env
    description: More environment variables, such as MANAGE_CLAIMS_INTERVAL.
  resources:
    type: map
    default: {requests: {cpu: 100m, memory: 128Mi}}
    ansible: poolboy_resources
    description: Requests and limits of its container.
  node_selector:
    type: labels
    default: {}
    ansible: poolboy_node_selector
    description: Labels of the nodes that it may run on.
  tolerations:
    type: list
    default: []
    ansible: poolboy_tolerations
    description: Tolerations of its pod.

let:
  # v0.7 and v0.8 stopped requiring a provider's `match` and a resource's `template`, and later releases add many fields.
  has_first_schemas: "{{ major_version == 0 and not image | regex_search(':v?0[.]([7-9]|[1-9][0-9])[.][0-9]+[^/]*$') }}"

checks:
  - that: "'.' in operator_domain"
    message: operator_domain must be a domain with at least one dot, such as poolboy.example.com
  - that: "'OPERATOR_DOMAIN' not in env"
    message: env must not hold OPERATOR_DOMAIN; set operator_domain instead
  - that: (providers.values() | list + pools.values() | list) | reject('mapping') | list == []
    message: each of providers and pools must be a map, the spec of that object
  - that: "'${' not in image"
    message: "the image {{ image }} still holds a placeholder"

tasks:
  nodes:
    when: node_selector
    require_nodes: "{{ node_selector }}"
  crds:
    apply: crds.yaml.j2
  access:
    apply: access.yaml.j2
  operator:
    needs: [nodes, crds]
    apply: operator.yaml.j2
  providers:
    when: providers
    apply: providers.yaml.j2
  pools:
    when: pools
    # A pool's handles are deleted with it, and the operator needs their providers for that.
    needs: [providers, operator]
    apply: pools.yaml.j2
