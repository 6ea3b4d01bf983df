description: Evicts badly placed pods on a schedule, so that the scheduler places them again
tags: [scheduling]
upstream:
  descheduler: v0.36.0 (or the earlier one that pairs with the cluster)

ansible_enabled: >-
  (ansible.openshift_descheduler_install | default(false) | bool)
  and (ansible.openshift_descheduler_state | default('present')) != 'absent'
ansible_prefixes: [openshift_descheduler_]
ansible_ignored:
  # There are no temporary files to place or to delete.
  - openshift_descheduler_tmp_location
  - openshift_descheduler_delete_config

vars:
  # What it does

  mode:
    type: string
    choices: [cronjob, deployment, operator]
    default: cronjob
    description: What runs it. A Deployment also serves metrics. The operator is OpenShift 4's.
  interval:
    type: duration
    default: 1h
    description: The time between two runs, unless mode is cronjob.
  schedule:
    type: string
    default: "0 0 * * *"
    ansible: openshift_descheduler_cronjob_schedule
    description: When the CronJob runs, in cron's notation.
  dry_run:
    type: bool
    default: true
    ansible: openshift_descheduler_dry_run_mode
    description: Log what would be evicted, and evict nothing.
  strategies:
    type: map
    default: {}
    ansible: openshift_descheduler_strategies_dict
    description: By strategy, true, false or a map of its arguments. Only remove_duplicates is on unless named.
  thresholds:
    type: map
    default: {}
    ansible: openshift_descheduler_strategy_low_node_utilization_dict
    description: Percentages for low_node_utilization. Those not named keep their defaults.
  target_nodes:
    type: string
    default: null
    ansible: openshift_descheduler_node_selectors
    description: A label selector for the nodes to evict from. Unset, all nodes.
  eviction_limits:
    type: map
    default: {}
    description: The most pods to evict in one run, as per_node, per_namespace and total.
  evictor:
    type: map
    default: {}
    description: Arguments of the DefaultEvictor plugin, such as nodeFit or ignorePvcPods. From release 27.
  profiles:
    type: list
    default: [AffinityAndTaints, TopologyAndDuplicates]
    description: For the operator, the KubeDescheduler's profiles, in place of strategies.
  profile_customizations:
    type: map
    default: {}
    description: For the operator, the KubeDescheduler's profileCustomizations.

  # Where it runs

  namespace:
    type: string
    default: "{{ operator_namespace if mode == 'operator' else 'openshift-descheduler' }}"
    ansible: openshift_descheduler_namespace
    description: Where it runs.
  node_selector:
    type: labels
    default: "{{ {'node-role.kubernetes.io/infra': 'true'} if cluster.platform == 'openshift-3' else {} }}"
    ansible: openshift_descheduler_cronjob_node_selector
    description: Labels of the nodes that it may run on.
  tolerations:
    type: list
    default: []
    description: Tolerations of its pod.
  priority_class:
    type: string
    # Before 1.17, a server admits this class only in the system's own namespaces.
    default: >-
      {{ 'system-cluster-critical'
         if cluster.version.minor >= 17 or namespace == 'kube-system'
            or (cluster.platform != 'kubernetes' and namespace.startswith('openshift-'))
         else '' }}
    description: The priority class of its pod. Empty for none.
  resources:
    type: map
    default: {requests: {cpu: 500m, memory: 256Mi}}
    description: Requests and limits of its container.
  log_level:
    type: int
    default: 2
    ansible: [openshift_descheduler_debug_level, debug_level]
    description: How much it logs.

  # Names

  service_account:
    type: string
    default: descheduler-sa
    ansible: openshift_descheduler_service_account
    description: The name of its ServiceAccount.
  cluster_role:
    type: string
    default: descheduler-cr
    ansible: openshift_descheduler_cluster_role_name
    description: The name of its ClusterRole and ClusterRoleBinding.
  policy_configmap:
    type: string
    default: descheduler-policy-configmap
    ansible: openshift_descheduler_policy_configmap_name
    description: The name of the ConfigMap that holds its policy.
  cronjob:
    type: string
    default: descheduler-cronjob
    ansible: openshift_descheduler_cronjob_name
    description: The name of its CronJob.

  # Image

  image:
    type: string
    default: >-
      {{ image_pattern | replace('${version}', image_version) | replace(image_choice.search, 'descheduler')
         if cluster.platform == 'openshift-3'
         else 'registry.k8s.io/descheduler/descheduler:' ~ image_version }}
    ansible: openshift_descheduler_image
    description: The whole image reference.
  image_version:
    type: string
    default: >-
      {{ image_choice.version if cluster.platform == 'openshift-3'
         else 'v0.%d.%d' | format(paired_release, last_patch.get(paired_release | string, 0)) }}
    ansible: openshift_descheduler_image_version
    description: The image's tag. By default, the release that pairs with the cluster's version.
  release:
    type: int
    default: >-
      {{ image | regex_search(':v0[.][0-9]+[.]') | replace(':v0.', '') | replace('.', '') | int
         if image | regex_search(':v0[.][0-9]+[.]') else paired_release }}
    description: The N of the image's v0.N, which decides the policy's format and the rights. Set it if the tag does not say.
  deployment_type:
    type: string
    choices: [origin, openshift-enterprise]
    default: origin
    ansible: [openshift_deployment_type, deployment_type]
    description: On OpenShift 3, whose images to use.
  image_pattern:
    type: string
    default: >-
      {{ 'quay.io/openshift/origin-${component}:${version}' if deployment_type == 'origin'
         else 'registry.redhat.io/openshift3/ose-${component}:${version}' }}
    ansible: [l_os_non_standard_reg_url, oreg_url, l_osm_registry_url_default, openshift_facts_default_registry_url]
    description: On OpenShift 3, the pattern of image names.
  openshift_release:
    type: string
    default: "3.11"
    ansible: openshift_release
    description: On OpenShift 3, the release that image_tag follows.
  image_tag:
    type: string
    default: "v{{ openshift_release | regex_replace('^v', '') }}"
    ansible: openshift_image_tag
    description: On OpenShift 3, the tag of enterprise images.
  image_by_deployment_type:
    type: map
    default: {}
    ansible: openshift_descheduler_image_dict
    description: On OpenShift 3, by deployment type, another version, or another text to search for in image_pattern.

# Worked out from the variables when first used. Users cannot set these.
let:
  operator_namespace: openshift-kube-descheduler-operator
  interval_seconds: >-
    {{ (interval | regex_search('[0-9]+h') or '0h')[:-1] | int * 3600 + (interval | regex_search('[0-9]+m') or '0m')[:-1] | int * 60
       + (interval | regex_search('[0-9]+s') or '0s')[:-1] | int }}

  # From 1.18, v0.N pairs with Kubernetes 1.N. The newest release that this component knows is v0.36.
  paired_release: >-
    {{ 5 if cluster.platform == 'openshift-3'
       else 10 if cluster.version.minor < 18
       else [cluster.version.minor, 36] | min }}
  last_patch: {"22": 1, "23": 1, "24": 1, "25": 1, "26": 1, "27": 1, "28": 1, "30": 2, "32": 2, "35": 1}
  image_choice: >-
    {{ {'search': '${component}', 'version': 'v0.5.0' if deployment_type == 'origin' else image_tag}
       | combine(image_by_deployment_type.get(deployment_type, {})) }}

  # `since` and the numbers in `args` are the first release to have each. An old release would silently
  # ignore what it lacks, an excluded namespace included, so the checks below refuse it.
  # `section` is where the v1alpha1 policy keeps the strategy's own arguments.
  catalog:
    remove_duplicates:
      plugin: RemoveDuplicates
      point: balance
      since: 5
      section: removeDuplicates
      args: {excludeOwnerKinds: 18, namespaces: 20}
    low_node_utilization:
      plugin: LowNodeUtilization
      point: balance
      since: 5
      section: nodeResourceUtilizationThresholds
      args: {thresholds: 5, targetThresholds: 5, numberOfNodes: 5, useDeviationThresholds: 24,
             evictableNamespaces: 26, evictionLimits: 33}
      defaults:
        thresholds:
          cpu: "{{ percent.cpu_threshold | int }}"
          memory: "{{ percent.mem_threshold | int }}"
          pods: "{{ percent.pods_threshold | int }}"
        targetThresholds:
          cpu: "{{ percent.cpu_target_threshold | int }}"
          memory: "{{ percent.mem_target_threshold | int }}"
          pods: "{{ percent.pods_target_threshold | int }}"
    high_node_utilization:
      plugin: HighNodeUtilization
      point: balance
      since: 21
      section: nodeResourceUtilizationThresholds
      args: {thresholds: 21, numberOfNodes: 21, evictableNamespaces: 26, evictionModes: 33}
      defaults: {thresholds: {cpu: 20, memory: 20, pods: 20}}
    remove_pods_violating_topology_spread_constraint:
      plugin: RemovePodsViolatingTopologySpreadConstraint
      point: balance
      since: 20
      args: {namespaces: 20, constraints: 21, labelSelector: 22, topologyBalanceNodeFit: 28}
    remove_pods_violating_inter_pod_anti_affinity:
      plugin: RemovePodsViolatingInterPodAntiAffinity
      point: deschedule
      since: 5
      args: {namespaces: 19, labelSelector: 21}
    remove_pods_violating_node_affinity:
      plugin: RemovePodsViolatingNodeAffinity
      point: deschedule
      since: 5
      args: {nodeAffinityType: 5, namespaces: 19, labelSelector: 21}
      defaults: {nodeAffinityType: [requiredDuringSchedulingIgnoredDuringExecution]}
    remove_pods_violating_node_taints:
      plugin: RemovePodsViolatingNodeTaints
      point: deschedule
      since: 10
      args: {namespaces: 19, labelSelector: 21, excludedTaints: 24, includePreferNoSchedule: 24, includedTaints: 30}
    remove_pods_having_too_many_restarts:
      plugin: RemovePodsHavingTooManyRestarts
      point: deschedule
      since: 18
      section: podsHavingTooManyRestarts
      args: {podRestartThreshold: 18, includingInitContainers: 18, namespaces: 19, labelSelector: 21, states: 28}
      defaults: {podRestartThreshold: 100}
    pod_life_time:
      plugin: PodLifeTime
      point: deschedule
      since: 18
      section: "{{ 'podLifeTime' if release >= 20 else none }}"
      args: {maxPodLifeTimeSeconds: 18, namespaces: 19, labelSelector: 21, states: 25, includingInitContainers: 31,
             includingEphemeralContainers: 31, ownerKinds: 36, conditions: 36, exitCodes: 36}
      defaults: {maxPodLifeTimeSeconds: 604800}
    remove_failed_pods:
      plugin: RemoveFailedPods
      point: deschedule
      since: 22
      section: failedPods
      args: {reasons: 22, minPodLifetimeSeconds: 22, excludeOwnerKinds: 22, includingInitContainers: 22,
             namespaces: 22, labelSelector: 22, exitCodes: 30}
  # The descheduler does not start if it is given an argument that it lacks.
  evictor_args: {nodeSelector: 27, labelSelector: 27, priorityThreshold: 27, nodeFit: 27, evictLocalStoragePods: 27,
                 evictSystemCriticalPods: 27, evictFailedBarePods: 27, ignorePvcPods: 27, evictDaemonSetPods: 30,
                 minReplicas: 30, minPodAge: 31, ignorePodsWithoutPDB: 32, noEvictionPolicy: 34, podProtections: 34,
                 namespaceLabelSelector: 35}
  limit_catalog:
    per_node: {key: maxNoOfPodsToEvictPerNode, since: 19}
    per_namespace: {key: maxNoOfPodsToEvictPerNamespace, since: 23}
    total: {key: maxNoOfPodsToEvictTotal, since: 31}

  default_percent:
    cpu_threshold: 40
    mem_threshold: 40
    pods_threshold: 40
    cpu_target_threshold: 70
    mem_target_threshold: 70
    pods_target_threshold: 70
  percent: "{{ default_percent | combine(thresholds) }}"

  # An INI inventory gives its booleans as text.
  on_values: [true, "true", "True", "yes", "on", "1", 1]
  off_values: [false, "false", "False", "no", "off", "0", 0, null]
  switches: "{{ {'remove_duplicates': true} | combine(strategies) }}"
  # The arguments of each strategy that is on.
  enabled_yaml: |
    {
    {% for name, strategy in catalog.items() if switches.get(name) not in off_values %}
    {% set given = switches[name] if switches[name] is mapping else {} %}
    {{ name }}: {{ strategy.get('defaults', {}) | combine(given) | to_json }},
    {% endfor %}
    }
  enabled: "{{ enabled_yaml | from_yaml }}"

  unknown_strategies: "{{ strategies | reject('in', catalog) | join(', ') }}"
  unknown_thresholds: "{{ thresholds | reject('in', default_percent) | join(', ') }}"
  unsupported: >-
    {%- for name, args in enabled.items() -%}
      {%- if catalog[name].since > release %} {{ name }}{% else -%}
        {%- for arg in args if catalog[name].args.get(arg, release + 1) > release %} {{ name }}.{{ arg }}{% endfor -%}
      {%- endif -%}
    {%- endfor -%}
    {%- for name in eviction_limits if name not in limit_catalog or limit_catalog[name].since > release %} eviction_limits.{{ name }}{% endfor -%}
    {%- for arg in evictor if evictor_args.get(arg, release + 1) > release %} evictor.{{ arg }}{% endfor -%}
  low: "{{ enabled.get('low_node_utilization', catalog.low_node_utilization.defaults) }}"
  high: "{{ enabled.get('high_node_utilization', catalog.high_node_utilization.defaults) }}"
  threshold_maps: "{{ [low.thresholds, low.targetThresholds, high.thresholds] }}"
  out_of_range: >-
    {%- for map in threshold_maps -%}
      {%- for name, value in map.items() if value is not number or value < 0 or value > 100 %} {{ name }}={{ value }}{% endfor -%}
    {%- endfor -%}
  above_target: >-
    {%- for name, value in low.thresholds.items() if value > low.targetThresholds.get(name, 100) %} {{ name }}{% endfor -%}
  both_namespace_lists: >-
    {%- for name, args in enabled.items() -%}
      {%- set lists = args.get('namespaces') or {} -%}
      {%- if (lists.get('include') and lists.get('exclude')) or 'include' in (args.get('evictableNamespaces') or {}) %} {{ name }}{% endif -%}
    {%- endfor -%}
  not_whole: >-
    {%- for name, value in thresholds.items() if not value | string | regex_search('^[0-9]+$') %} {{ name }}={{ value }}{% endfor -%}

checks:
  - that: not unknown_thresholds
    message: "thresholds has no key {{ unknown_thresholds }}; its keys are {{ default_percent | join(', ') }}"
  - that: not not_whole
    message: "thresholds must be whole numbers from 0 to 100, unlike{{ not_whole }}"
  - that: not unknown_strategies
    message: "there is no strategy {{ unknown_strategies }}; the strategies are {{ catalog | join(', ') }}"
  - that: not (strategies.values() | reject('mapping') | reject('in', on_values + off_values) | list)
    message: each of strategies must be true, false or a map of arguments
  - that: not unsupported
    message: "descheduler v0.{{ release }} does not have{{ unsupported }}; check the spelling, or use a later image"
  - that: threshold_maps | select('mapping') | select | list | length == 3
    message: a strategy's thresholds and targetThresholds must be maps that name at least one resource
  - that: not out_of_range
    message: "thresholds must be numbers from 0 to 100, unlike{{ out_of_range }}"
  - that: low.thresholds | sort == low.targetThresholds | sort
    message: the thresholds and targetThresholds of low_node_utilization must name the same resources
  - that: low.get('useDeviationThresholds') or not above_target
    message: "a threshold must not be above its target threshold, as it is for{{ above_target }}"
  - that: not both_namespace_lists
    message: "namespaces takes include or exclude but not both, and evictableNamespaces only exclude; see{{ both_namespace_lists }}"
  - that: eviction_limits.values() | select('integer') | select('ge', 0) | list | length == eviction_limits | length
    message: eviction_limits must be whole numbers of pods
  - when: release < 23
    that: eviction_limits.get('per_node') != 0
    message: "descheduler v0.{{ release }} takes a per_node of 0 for no limit; to evict nothing, set dry_run"
  - that: schedule.startswith('@') or schedule.split() | length == 5
    message: 'schedule must have five fields, such as "0 0 * * *", or be a name such as @daily'
  - when: mode == 'operator'
    that: cluster.platform == 'openshift-4' and namespace == operator_namespace
    message: "the operator runs only on OpenShift 4, and only in the namespace {{ operator_namespace }}"
  # To pass over these in silence could evict more than the user meant to allow.
  - when: mode == 'operator'
    that: profiles and not (strategies or thresholds or target_nodes or evictor or 'per_namespace' in eviction_limits)
    message: the operator takes profiles, and none of strategies, thresholds, target_nodes, evictor and eviction_limits.per_namespace
  - when: mode == 'deployment'
    that: release >= 23
    message: "descheduler v0.{{ release }} has no health endpoint, so mode must be cronjob; a Deployment needs v0.23"
  - that: interval | regex_search('^([0-9]+[hms])+$') and interval | regex_search('[1-9]')
    message: interval must be whole hours, minutes or seconds, such as 1h30m
  - that: cronjob | length <= 52
    message: cronjob must be at most 52 characters long, since the names of its Jobs add 11
  - that: "'${' not in image"
    message: "the image {{ image }} still holds a placeholder; image_pattern (oreg_url) may use only ${component} and ${version}"
  - when: cluster.platform == 'openshift-3'
    that: image_choice.search in image_pattern or image != image_pattern | replace('${version}', image_version)
    message: image_pattern (oreg_url) must hold ${component}

notes:
  - when: dry_run
    message: Dry run is on, so the descheduler evicts nothing. Read its log, then set descheduler.dry_run to false.

tasks:
  nodes:
    when: node_selector
    require_nodes: "{{ node_selector }}"
  access:
    when: mode != 'operator'
    apply: access.yaml.j2
  policy:
    when: mode != 'operator'
    apply: policy.yaml.j2
  cronjob:
    when: mode == 'cronjob'
    needs: [nodes]
    apply: cronjob.yaml.j2
  deployment:
    when: mode == 'deployment'
    needs: [nodes]
    apply: deployment.yaml.j2

  # OpenShift 4's operator makes its own policy, rights and Deployment.

  namespace:
    when: mode == 'operator'
    apply: operator/namespace.yaml.j2
  operator:
    when: mode == 'operator'
    needs: [nodes]
    operator:
      name: cluster-kube-descheduler-operator
      channel: stable
      namespace: "{{ namespace }}"
      target_namespaces: ["{{ namespace }}"]
      config: "{{ {'nodeSelector': node_selector, 'tolerations': tolerations} | dict2items | selectattr('value') | items2dict }}"
  profiles:
    when: mode == 'operator'
    needs: [operator]
    apply: operator/profiles.yaml.j2
  operand:
    when: mode == 'operator'
    needs: [profiles]
    wait:
      object: {apiVersion: apps/v1, kind: Deployment, name: descheduler, namespace: "{{ namespace }}"}

outputs:
  namespace: "{{ namespace }}"
  dry_run: "{{ dry_run }}"
