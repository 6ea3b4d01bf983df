description: An operator that keeps pools of resources ready and hands them out to claims
tags: [provisioning]
upstream:
  poolboy: v1.12.0 (v0.3.7 on an old cluster, and where version 0 is installed)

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
    default: "{{ first_image if is_old_cluster or has_first_release else current_image }}"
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
    description: By name, the spec of each ResourceProvider.
  pools:
    type: map
    default: {}
    description: By name, the spec of each ResourcePool. A provider may be given by its name alone.
  provider_rules:
    type: list
    default: []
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
  first_image: quay.io/redhat-cop/poolboy:v0.3.7
  current_image: quay.io/redhat-cop/poolboy:v1.12.0
  is_old_cluster: "{{ cluster.platform == 'openshift-3' or cluster.version.minor < 22 }}"
  # Handles have a status from version 1. Their CRD tells even when the Deployment is gone.
  has_first_release: >-
    {{ tasks.installed is defined and tasks.installed.object is not none
       and 'status' not in (tasks.installed.object.spec.versions[0].get('subresources') or {}) }}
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

notes:
  - when: image == first_image and not is_old_cluster
    message: >-
      Poolboy stays at v0.3.7, which never refreshes its token or refills a pool. To move, set poolboy.image to
      {{ current_image }}; claims, handles, pools and providers are kept.

tasks:
  installed:
    when: not is_old_cluster
    read:
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      name: "resourcehandles.{{ operator_domain }}"
      optional: true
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

outputs:
  namespace: "{{ namespace }}"
  service_account: "{{ service_name }}"
  api_version: "{{ operator_domain }}/v1"
  image: "{{ image }}"
