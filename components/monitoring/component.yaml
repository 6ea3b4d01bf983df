description: Prometheus, Alertmanager, Grafana and the exporters that watch a cluster
tags: [observability]
# On Kubernetes. OpenShift's own operator chooses them there.
upstream:
  prometheus-operator: v0.89.0
  prometheus: v3.10.0
  alertmanager: v0.31.1
  node-exporter: v1.10.2
  kube-state-metrics: v2.18.0
  grafana: 12.4.1
  nginx-unprivileged: 1.28-alpine

ansible_enabled: ansible.openshift_cluster_monitoring_operator_install | default(true) | bool
ansible_prefixes: [openshift_cluster_monitoring_operator_]

vars:
  # Where it runs

  namespace:
    type: string
    default: "{{ 'monitoring' if cluster.platform == 'kubernetes' else 'openshift-monitoring' }}"
    ansible: openshift_cluster_monitoring_operator_namespace
    description: Where the stack runs. OpenShift allows only the default.
  node_selector:
    type: labels
    default: "{{ {'node-role.kubernetes.io/infra': 'true'} if openshift_3 else {} }}"
    ansible: [openshift_cluster_monitoring_operator_node_selector, openshift_hosted_infra_selector]
    description: Labels of the nodes that it may run on. node-exporter runs on all.
  tolerations:
    type: list
    default: []
    description: Tolerations of its pods. Not on OpenShift 3.

  # Prometheus and Alertmanager

  alertmanager_config:
    type: string
    secret: true
    default: null
    ansible: openshift_cluster_monitoring_operator_alertmanager_config
    description: The whole of alertmanager.yaml. Unset, an existing one is left alone, and a new one notifies nobody.
  cluster_id:
    type: string
    default: "{{ 'openshift' if openshift_3 else none }}"
    ansible:
      - openshift_cluster_monitoring_operator_cluster_id
      - openshift_clusterid
      - openshift_master_cluster_public_hostname
      - openshift_master_cluster_hostname
    description: The value of the label `cluster` on every alert.
  prometheus_retention:
    type: string
    default: "{{ '15d' if cluster.platform == 'kubernetes' else none }}"
    ansible: openshift_cluster_monitoring_operator_prometheus_retention
    description: How long metrics are kept. OpenShift's own default is 15d too.
  prometheus_retention_size:
    type: string
    default: null
    description: The most metrics to keep, such as 45GB. Not on OpenShift 3.
  prometheus_external_labels:
    type: labels
    default: {}
    description: More labels on every alert, and on what is written remotely. Not on OpenShift 3.
  prometheus_remote_write:
    type: list
    default: []
    description: Where else to send metrics, as items of a Prometheus's remoteWrite. Not on OpenShift 3.
  prometheus_storage_enabled:
    type: bool
    default: false
    ansible: openshift_cluster_monitoring_operator_prometheus_storage_enabled
    description: Keep Prometheus's data on a persistent volume.
  prometheus_storage_capacity:
    type: string
    default: 50Gi
    ansible: openshift_cluster_monitoring_operator_prometheus_storage_capacity
    description: The size of each of Prometheus's volumes.
  prometheus_storage_class_name:
    type: string
    default: null
    ansible: openshift_cluster_monitoring_operator_prometheus_storage_class_name
    description: The class of Prometheus's volumes. Unset, the cluster's default.
  alertmanager_storage_enabled:
    type: bool
    default: false
    ansible: openshift_cluster_monitoring_operator_alertmanager_storage_enabled
    description: Keep Alertmanager's data on a persistent volume.
  alertmanager_storage_capacity:
    type: string
    default: 2Gi
    ansible: openshift_cluster_monitoring_operator_alertmanager_storage_capacity
    description: The size of each of Alertmanager's volumes.
  alertmanager_storage_class_name:
    type: string
    default: null
    ansible: openshift_cluster_monitoring_operator_alertmanager_storage_class_name
    description: The class of Alertmanager's volumes. Unset, the cluster's default.

  # Kubernetes only

  crds:
    type: path
    default: null
    description: On Kubernetes, a file or folder with the operator's full CRDs, in place of the compact ones.
  prometheus_replicas:
    type: int
    default: 2
    description: On Kubernetes, how many Prometheus pods run.
  alertmanager_replicas:
    type: int
    default: 2
    description: On Kubernetes, how many Alertmanager pods run.
  prometheus_resources:
    type: map
    default: {requests: {cpu: 100m, memory: 400Mi}}
    description: On Kubernetes, the requests and limits of Prometheus.
  alertmanager_resources:
    type: map
    default: {requests: {cpu: 10m, memory: 100Mi}}
    description: On Kubernetes, the requests and limits of Alertmanager.
  node_exporter_enabled:
    type: bool
    default: true
    description: On Kubernetes, run node-exporter, the only pod that needs more than restricted Pod Security.
  disabled_alerts:
    type: list
    default: []
    description: On Kubernetes, the names of the alerts to leave out.
  extra_rules:
    type: list
    default: []
    description: On Kubernetes, more alerting and recording rules, as Prometheus writes them.
  grafana_enabled:
    type: bool
    default: true
    description: On Kubernetes, run Grafana.
  grafana_resources:
    type: map
    default: {requests: {cpu: 50m, memory: 200Mi}}
    description: On Kubernetes, the requests and limits of Grafana.
  grafana_dashboards:
    type: map
    default: {}
    description: On Kubernetes, more dashboards by name, each as JSON text or as a map.
  admin_password:
    type: string
    secret: true
    generate: {length: 24}
    description: On Kubernetes, the password of the user admin, in Grafana and behind each Ingress.
  ingress_domain:
    type: string
    default: null
    description: On Kubernetes, the domain of the hosts grafana, prometheus and alertmanager. Unset, there is no Ingress.
  ingress_class:
    type: string
    default: null
    description: The class of the Ingresses. Unset, the cluster's default.
  ingress_tls_secret:
    type: string
    default: null
    description: A Secret with one certificate for all three hosts. Unset, each has its own, monitoring-HOST-tls.
  ingress_annotations:
    type: labels
    default: {}
    description: Annotations of the Ingresses, such as cert-manager.io/cluster-issuer.

  # OpenShift 4 only

  user_workload_enabled:
    type: bool
    default: null
    description: On OpenShift 4, monitor users' projects too. Unset, it stays as it is.
  user_workload_alertmanager_enabled:
    type: bool
    default: false
    description: On OpenShift 4, give users' alerts an Alertmanager of their own, which their AlertmanagerConfigs route.
  user_workload_retention:
    type: string
    default: null
    description: On OpenShift 4, how long users' metrics are kept. OpenShift's own default is 24h.
  user_workload_storage_capacity:
    type: string
    default: null
    description: On OpenShift 4, the size of each volume for users' metrics. Unset, there are none.
  user_workload_storage_class_name:
    type: string
    default: null
    description: On OpenShift 4, the class of those volumes. Unset, the cluster's default.

  # OpenShift 3 only

  crd_retries:
    type: int
    default: 30
    ansible: openshift_cluster_monitoring_operator_crd_retries
    description: On OpenShift 3, how often to look for what the operator creates.
  crd_delay:
    type: duration
    default: 30s
    ansible: openshift_cluster_monitoring_operator_crd_delay
    description: On OpenShift 3, the time between two looks.
  wait_for_stack:
    type: bool
    default: false
    description: On OpenShift 3, also wait until every workload that the operator creates is ready.
  etcd_enabled:
    type: bool
    default: false
    ansible: openshift_cluster_monitoring_operator_etcd_enabled
    description: On OpenShift 3, scrape etcd. You provide the Secret kube-etcd-client-certs.
  etcd_hosts:
    type: list
    default: []
    ansible: openshift_cluster_monitoring_operator_etcd_hosts
    description: On OpenShift 3, etcd's addresses. Empty, its pods are found by their labels.
  http_proxy:
    type: string
    secret: true
    default: null
    ansible: openshift_http_proxy
    description: On OpenShift 3, the proxy for HTTP. Secret, since its URL may hold a password.
  https_proxy:
    type: string
    secret: true
    default: null
    ansible: openshift_https_proxy
    description: On OpenShift 3, the proxy for HTTPS. Secret too.
  no_proxy:
    type: string
    default: null
    ansible: openshift_no_proxy
    description: On OpenShift 3, hosts to reach directly, with commas between. The cluster's own are added.
  cluster_hosts:
    type: list
    default: >-
      {{ (ansible.groups.get('nodes', []) + ansible.groups.get('masters', []) + ansible.groups.get('etcd', []))
         | unique | list
         if (http_proxy or https_proxy) and ansible.groups is defined
            and ansible.openshift_generate_no_proxy_hosts | default(true) | bool
         else [] }}
    description: On OpenShift 3, the nodes, masters and etcd hosts to add to no_proxy. By default, an Ansible inventory's.
  service_network:
    type: string
    default: 172.30.0.0/16
    ansible: openshift_portal_net
    description: On OpenShift 3, the network of Services, whose first address is added to no_proxy.
  dns_domain:
    type: string
    default: cluster.local
    description: On OpenShift 3, the cluster's DNS domain, which is added to no_proxy.

  # Images. On OpenShift 3 all but `image` have no tag, which the operator adds.
  # OpenShift 4 chooses its images itself.

  deployment_type:
    type: string
    choices: [origin, openshift-enterprise]
    default: origin
    ansible: [openshift_deployment_type, deployment_type]
    description: On OpenShift 3, whose images to use.
  image_pattern:
    type: string
    default: registry.redhat.io/openshift3/ose-${component}:${version}
    ansible: [oreg_url, l_osm_registry_url_default, openshift_facts_default_registry_url]
    description: On OpenShift 3, the pattern of enterprise image names.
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
  image:
    type: string
    default: >-
      {{ 'quay.io/openshift/origin-cluster-monitoring-operator:v3.11' if origin
         else image_pattern | replace('${component}', 'cluster-monitoring-operator') | replace('${version}', image_tag) }}
    ansible: openshift_cluster_monitoring_operator_image
    description: On OpenShift 3, the image of the cluster monitoring operator.
  prometheus_operator_image:
    type: string
    default: >-
      {{ 'quay.io/prometheus-operator/prometheus-operator:v0.89.0' if not openshift_3
         else 'quay.io/coreos/prometheus-operator' if origin
         else repository | replace('${component}', 'prometheus-operator') }}
    ansible: openshift_cluster_monitoring_operator_prometheus_operator_repo
    description: The Prometheus operator's image.
  prometheus_reloader_image:
    type: string
    default: >-
      {{ 'quay.io/prometheus-operator/prometheus-config-reloader:v0.89.0' if not openshift_3
         else 'quay.io/coreos/prometheus-config-reloader' if origin
         else repository | replace('${component}', 'prometheus-config-reloader') }}
    ansible: openshift_cluster_monitoring_operator_prometheus_reloader_repo
    description: The image of the sidecar that reloads Prometheus.
  prometheus_image:
    type: string
    default: >-
      {{ 'quay.io/prometheus/prometheus:v3.10.0' if not openshift_3
         else 'openshift/prometheus' if origin
         else bare_repository | replace('${component}', 'prometheus') }}
    ansible: openshift_cluster_monitoring_operator_prometheus_repo
    description: Prometheus's image.
  alertmanager_image:
    type: string
    default: >-
      {{ 'quay.io/prometheus/alertmanager:v0.31.1' if not openshift_3
         else 'openshift/prometheus-alertmanager' if origin
         else bare_repository | replace('${component}', 'prometheus-alertmanager') }}
    ansible: openshift_cluster_monitoring_operator_alertmanager_repo
    description: Alertmanager's image.
  node_exporter_image:
    type: string
    default: >-
      {{ 'quay.io/prometheus/node-exporter:v1.10.2' if not openshift_3
         else 'openshift/prometheus-node-exporter' if origin
         else bare_repository | replace('${component}', 'prometheus-node-exporter') }}
    ansible: openshift_cluster_monitoring_operator_node_exporter_repo
    description: node-exporter's image.
  kube_state_metrics_image:
    type: string
    default: >-
      {{ 'registry.k8s.io/kube-state-metrics/kube-state-metrics:v2.18.0' if not openshift_3
         else 'quay.io/coreos/kube-state-metrics' if origin
         else repository | replace('${component}', 'kube-state-metrics') }}
    ansible: openshift_cluster_monitoring_operator_kube_state_metrics_image
    description: kube-state-metrics' image.
  configmap_reloader_image:
    type: string
    default: >-
      {{ 'quay.io/coreos/configmap-reload' if origin
         else repository | replace('${component}', 'configmap-reloader') }}
    ansible: openshift_cluster_monitoring_operator_configmap_reloader_repo
    description: On OpenShift 3, the image of the sidecar that reloads ConfigMaps.
  grafana_image:
    type: string
    default: >-
      {{ 'docker.io/grafana/grafana:12.4.1' if not openshift_3
         else 'grafana/grafana' if origin
         else bare_repository | replace('${component}', 'grafana') }}
    ansible: openshift_cluster_monitoring_operator_grafana_image
    description: Grafana's image.
  login_image:
    type: string
    default: docker.io/nginxinc/nginx-unprivileged:1.28-alpine
    description: On Kubernetes, the image of the proxy that asks for the password.
  kube_rbac_proxy_image:
    type: string
    default: >-
      {{ 'quay.io/coreos/kube-rbac-proxy' if origin
         else repository | replace('${component}', 'kube-rbac-proxy') }}
    ansible: openshift_cluster_monitoring_operator_kube_rbac_proxy_image
    description: On OpenShift 3, kube-rbac-proxy's image.
  oauth_proxy_image:
    type: string
    default: >-
      {{ 'openshift/oauth-proxy' if origin
         else bare_repository | replace('${component}', 'oauth-proxy') }}
    ansible: openshift_cluster_monitoring_operator_proxy_image
    description: On OpenShift 3, the OAuth proxy's image.

# Worked out from the variables when first used. Users cannot set these.
let:
  openshift_3: "{{ cluster.platform == 'openshift-3' }}"
  origin: "{{ deployment_type == 'origin' }}"

  # The pattern without its tag or digest. A colon that a slash follows is a registry's port.
  tag_or_digest: "(:[^:/@]*)?(@[^/]*)?$"
  repository: "{{ image_pattern | regex_replace(tag_or_digest, '') | replace('${version}', image_tag) }}"
  # Some enterprise images lack the prefix that the others have.
  bare_repository: "{{ repository | replace('ose-${component}', '${component}') }}"
  # What OpenShift 3's operator runs, by its name for each, with the tag that it uses unless told another.
  operands:
    - {name: prometheus-operator, image: "{{ prometheus_operator_image }}", tag: v0.23.2}
    - {name: prometheus-config-reloader, image: "{{ prometheus_reloader_image }}", tag: v0.23.2}
    - {name: config-reloader, image: "{{ configmap_reloader_image }}", tag: v0.0.1}
    - {name: prometheus, image: "{{ prometheus_image }}", tag: v2.3.2}
    - {name: alertmanager, image: "{{ alertmanager_image }}", tag: v0.15.2}
    - {name: grafana, image: "{{ grafana_image }}", tag: 5.2.1}
    - {name: oauth-proxy, image: "{{ oauth_proxy_image }}", tag: v1.1.0}
    - {name: node-exporter, image: "{{ node_exporter_image }}", tag: v0.16.0}
    - {name: kube-state-metrics, image: "{{ kube_state_metrics_image }}", tag: v1.3.1}
    - {name: kube-rbac-proxy, image: "{{ kube_rbac_proxy_image }}", tag: v0.3.1}
  operand_images: "{% for it in operands %}{{ it.image }}:{{ it.tag if origin else image_tag }} {% endfor %}"
  tagged_operands: "{% for it in operands if it.image | regex_search('[:@][^/]*$') %} {{ it.image }}{% endfor %}"

  prometheus_claim: >-
    {{ {'spec': {'resources': {'requests': {'storage': prometheus_storage_capacity}}}
                | combine({'storageClassName': prometheus_storage_class_name} if prometheus_storage_class_name else {})}
       if prometheus_storage_enabled else none }}
  alertmanager_claim: >-
    {{ {'spec': {'resources': {'requests': {'storage': alertmanager_storage_capacity}}}
                | combine({'storageClassName': alertmanager_storage_class_name} if alertmanager_storage_class_name else {})}
       if alertmanager_storage_enabled else none }}

  # Every alert reaches an empty receiver. The one that always fires has a route of its own, ready for a dead man's switch.
  heartbeat: "{{ 'DeadMansSwitch' if openshift_3 else 'Watchdog' }}"
  silent_alertmanager:
    global: {resolve_timeout: 5m}
    route:
      receiver: default
      group_wait: 30s
      group_interval: 5m
      repeat_interval: 12h
      routes:
        - match: {alertname: "{{ heartbeat }}"}
          receiver: "{{ heartbeat | lower }}"
          repeat_interval: 5m
    receivers:
      - name: default
      - name: "{{ heartbeat | lower }}"
  alertmanager_yaml: "{{ alertmanager_config or silent_alertmanager | to_yaml }}"
  alertmanager_faults: "{% filter trim %}{% include '_alertmanager-faults.j2' %}{% endfilter %}"

  urls:
    prometheus: "{{ 'https://prometheus.' ~ ingress_domain if ingress_domain else 'http://prometheus-k8s.%s.svc:9090' | format(namespace) }}"
    alertmanager: "{{ 'https://alertmanager.' ~ ingress_domain if ingress_domain else 'http://alertmanager-main.%s.svc:9093' | format(namespace) }}"
    grafana: "{{ 'https://grafana.' ~ ingress_domain if ingress_domain else 'http://grafana-main.%s.svc:3000' | format(namespace) }}"
  has_login: "{{ cluster.platform == 'kubernetes' and (grafana_enabled or ingress_domain) }}"

  has_storage: "{{ prometheus_storage_enabled or alertmanager_storage_enabled }}"
  claims_yaml: "{% include '_claims.yaml.j2' %}"
  claims: "{{ (claims_yaml | from_yaml if has_storage else none) or [] }}"
  growing_claims: "{{ claims | selectattr('grows') | list }}"
  stuck_claims: "{{ claims | selectattr('is_small') | rejectattr('grows') | map(attribute='name') | join(', ') }}"
  misplaced_claims: "{{ claims | selectattr('is_of_other_class') | map(attribute='name') | join(', ') }}"

  alerts_yaml: "{% include 'kubernetes/_alerts.yaml.j2' %}"
  alerts: "{{ alerts_yaml | from_yaml }}"
  alert_names: "{% for rules in alerts.values() %}{% for rule in rules %}{{ rule.alert }} {% endfor %}{% endfor %}"
  unknown_alerts: "{{ disabled_alerts | reject('in', alert_names.split()) | join(', ') }}"
  malformed_rules: >-
    {%- for rule in extra_rules -%}
      {%- if rule is not mapping or 'expr' not in rule or ('alert' in rule) == ('record' in rule) %} {{ loop.index }}{% endif -%}
    {%- endfor -%}

  # OpenShift 4.N is Kubernetes 1.(N+13). It refuses keys that it does not know from 4.18, and objects
  # to the label `cluster` from 4.19. Whatever is empty here is not written, and so stays as others set it.
  labels_cluster: "{{ cluster.platform == 'kubernetes' or cluster.version.minor < 32 }}"
  external_labels: "{{ prometheus_external_labels | combine({'cluster': cluster_id} if cluster_id and labels_cluster else {}) }}"
  placement: "{{ {'nodeSelector': node_selector, 'tolerations': tolerations} | dict2items | selectattr('value') | items2dict }}"
  prometheus_settings:
    retention: "{{ prometheus_retention }}"
    retentionSize: "{{ prometheus_retention_size }}"
    volumeClaimTemplate: "{{ prometheus_claim }}"
    externalLabels: "{{ external_labels }}"
    remoteWrite: "{{ prometheus_remote_write }}"
  openshift_4_sections:
    prometheusOperator: "{{ placement }}"
    prometheusK8s: "{{ placement | combine(prometheus_settings | dict2items | selectattr('value') | items2dict) }}"
    alertmanagerMain: "{{ placement | combine({'volumeClaimTemplate': alertmanager_claim} if alertmanager_claim else {}) }}"
    kubeStateMetrics: "{{ placement }}"
    openshiftStateMetrics: "{{ placement }}"
    telemeterClient: "{{ placement }}"
    thanosQuerier: "{{ placement if cluster.version.minor >= 19 else none }}"
    monitoringPlugin: "{{ placement if cluster.version.minor >= 27 else none }}"
    metricsServer: "{{ placement if cluster.version.minor >= 28 else none }}"
    k8sPrometheusAdapter: "{{ placement if cluster.version.minor <= 28 else none }}"
  openshift_4_config: >-
    {{ openshift_4_sections | dict2items | selectattr('value') | items2dict
       | combine({} if user_workload_enabled is none else {'enableUserWorkload': user_workload_enabled}) }}

  # OpenShift's operator reports no progress for a change of its configuration, but passes these on unchanged.
  passed_on: >-
    {{ {'retention': prometheus_retention, 'retentionSize': prometheus_retention_size, 'externalLabels': external_labels,
        'nodeSelector': node_selector} | dict2items | selectattr('value') | items2dict }}
  passed_on_for_users: "{{ {'retention': user_workload_retention, 'nodeSelector': node_selector} | dict2items | selectattr('value') | items2dict }}"
  # A sandbox has no such Prometheus.
  has_operands: "{{ cluster.platform == 'openshift-4' and tasks.operand.object is not none }}"

  user_prometheus_settings:
    retention: "{{ user_workload_retention }}"
    volumeClaimTemplate: >-
      {{ {'spec': {'resources': {'requests': {'storage': user_workload_storage_capacity}}}
                  | combine({'storageClassName': user_workload_storage_class_name} if user_workload_storage_class_name else {})}
         if user_workload_storage_capacity else none }}
  user_workload_sections:
    prometheusOperator: "{{ placement }}"
    thanosRuler: "{{ placement }}"
    prometheus: "{{ placement | combine(user_prometheus_settings | dict2items | selectattr('value') | items2dict) }}"
    alertmanager: >-
      {{ placement | combine({'enabled': true, 'enableAlertmanagerConfig': true},
                             {'volumeClaimTemplate': alertmanager_claim} if alertmanager_claim else {})
         if user_workload_alertmanager_enabled else none }}
  user_workload_config: "{{ user_workload_sections | dict2items | selectattr('value') | items2dict }}"

  time_pattern: ^([0-9]+(y|w|d|h|m|s|ms))+$
  quantity_pattern: ^[0-9]+([.][0-9]+)?([KMGTPE]i|[kMGTPE])?$

checks:
  - when: cluster.platform != 'kubernetes'
    that: namespace == 'openshift-monitoring'
    message: on OpenShift, namespace must be openshift-monitoring, since the operator works nowhere else
  - when: cluster.platform == 'kubernetes'
    that: cluster.version.minor >= 25
    message: the Prometheus operator needs Kubernetes 1.25 or later; leave this component out with --skip-tags monitoring
  - that: crd_retries > 0
    message: crd_retries must be positive
  - that: prometheus_replicas > 0 and alertmanager_replicas > 0
    message: prometheus_replicas and alertmanager_replicas must be positive
  # OpenShift's operator reads these only later, and on 3.11 silently drops its whole configuration if one is wrong.
  - when: prometheus_retention
    that: prometheus_retention | regex_search(time_pattern)
    message: prometheus_retention must be a time such as 15d or 36h
  - when: prometheus_retention_size
    that: prometheus_retention_size | regex_search('^([0-9]*[.])?[0-9]+([KMGTPE]i?)?B$')
    message: prometheus_retention_size must be a size such as 45GB
  - when: prometheus_storage_enabled
    that: prometheus_storage_capacity | regex_search(quantity_pattern)
    message: prometheus_storage_capacity must be a quantity such as 50Gi
  - when: alertmanager_storage_enabled
    that: alertmanager_storage_capacity | regex_search(quantity_pattern)
    message: alertmanager_storage_capacity must be a quantity such as 2Gi
  - when: user_workload_retention
    that: user_workload_retention | regex_search(time_pattern)
    message: user_workload_retention must be a time such as 15d or 36h
  - when: user_workload_storage_capacity
    that: user_workload_storage_capacity | regex_search(quantity_pattern)
    message: user_workload_storage_capacity must be a quantity such as 50Gi
  - when: user_workload_alertmanager_enabled or user_workload_retention or user_workload_storage_capacity
    that: user_workload_enabled is not none
    message: the other user_workload variables have no effect until you set user_workload_enabled
  - when: cluster.platform == 'openshift-4' and user_workload_enabled
    that: cluster.version.minor >= (24 if user_workload_alertmanager_enabled else 19)
    message: user-workload monitoring needs OpenShift 4.6 or later, and its Alertmanager 4.11
  - when: cluster.platform == 'openshift-4'
    that: labels_cluster or 'cluster' not in prometheus_external_labels
    message: OpenShift reserves the label `cluster` from 4.19, so take it out of prometheus_external_labels
  # A running Alertmanager keeps its old configuration, so nothing else would show the fault before its next restart.
  - when: alertmanager_config and not openshift_3
    that: not alertmanager_faults
    message: "Alertmanager would refuse alertmanager_config: {{ alertmanager_faults }}"
  - when: ingress_domain
    that: cluster.platform == 'kubernetes'
    message: OpenShift has Routes of its own for monitoring, so leave ingress_domain out
  - when: ingress_domain
    that: ingress_domain | regex_search('^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$')
    message: ingress_domain must be a domain such as monitoring.example.com
  - when: ingress_domain
    that: not admin_password | regex_search('[:\r\n]')
    message: behind an Ingress, admin_password can hold neither a colon nor a line break
  - when: disabled_alerts
    that: not unknown_alerts
    message: "disabled_alerts names {{ unknown_alerts }}, but the alerts are {{ alert_names.split() | join(', ') }}"
  - that: not malformed_rules
    message: "each of extra_rules needs `expr`, and either `alert` or `record`; see number{{ malformed_rules }}"
  - when: openshift_3
    that: not prometheus_external_labels and not prometheus_remote_write
    message: on OpenShift 3, neither prometheus_external_labels nor prometheus_remote_write is supported
  - when: openshift_3
    that: not tolerations and not prometheus_retention_size
    message: OpenShift 3's operator supports neither tolerations nor prometheus_retention_size
  - when: cluster.platform == 'openshift-4' and prometheus_retention_size
    that: cluster.version.minor >= 24
    message: prometheus_retention_size needs OpenShift 4.11 or later; an older operator would ignore it
  - when: openshift_3 and not origin
    that: "'${component}' in image_pattern"
    message: image_pattern (oreg_url) must hold ${component}
  - when: openshift_3
    that: "'${' not in image ~ operand_images"
    message: an image still holds a placeholder; image_pattern (oreg_url) may use only ${component} and ${version}
  - when: openshift_3
    that: not tagged_operands
    message: "OpenShift 3's operator adds the tag itself, so leave it off{{ tagged_operands }}"
  - when: openshift_3 and (http_proxy or https_proxy)
    that: service_network | regex_search('^([0-9]+[.]){3}[0-9]+/[0-9]+$')
    message: service_network must be a network such as 172.30.0.0/16

notes:
  - when: stuck_claims
    message: >-
      Still smaller than the storage capacity: {{ stuck_claims }}. Only a bound claim whose StorageClass has
      allowVolumeExpansion can grow. To replace one, delete it and its pod, which loses that replica's data.
  - when: misplaced_claims
    message: "A claim cannot change its StorageClass, so these keep theirs: {{ misplaced_claims }}."
  - when: openshift_3 and alertmanager_config and alertmanager_faults
    message: "Alertmanager will refuse monitoring.alertmanager_config: {{ alertmanager_faults }}"
  - when: cluster.platform == 'openshift-4' and cluster_id and not labels_cluster
    message: OpenShift reserves the label `cluster` from 4.19, so monitoring.cluster_id is not used.
  - when: openshift_3 and etcd_enabled
    message: etcd is scraped only once you have created the Secret kube-etcd-client-certs in openshift-monitoring.

images: >-
  {{ operand_images.split() if openshift_3
     else [prometheus_reloader_image] if cluster.platform == 'kubernetes'
     else [] }}

tasks:
  nodes:
    when: openshift_3 or node_selector
    require_nodes: "{{ node_selector }}"
  namespace:
    when: cluster.platform != 'openshift-4'
    apply: namespace.yaml.j2

  # A StatefulSet's template sizes only the claims that it has yet to make.

  claims:
    when: has_storage
    read: {apiVersion: v1, kind: PersistentVolumeClaim, namespace: "{{ namespace }}", optional: true}
  classes:
    when: has_storage
    read: {apiVersion: storage.k8s.io/v1, kind: StorageClass, optional: true}
  grow-claims:
    when: growing_claims
    patch: grow-claims.yaml.j2

  # Kubernetes: the whole stack is ours.

  compact-crds:
    when: cluster.platform == 'kubernetes' and not crds
    apply: kubernetes/crds.yaml
  full-crds:
    when: cluster.platform == 'kubernetes' and crds
    apply: "{{ crds }}"
    # Upstream's folder of CRDs also holds a Namespace.
    only_kinds: [CustomResourceDefinition]
  prometheus-operator:
    when: cluster.platform == 'kubernetes'
    # It looks for its CRDs once, at start-up.
    needs: [nodes, compact-crds, full-crds]
    apply: kubernetes/operator.yaml.j2
  node-exporter:
    when: cluster.platform == 'kubernetes' and node_exporter_enabled
    needs: [nodes]
    apply: kubernetes/node-exporter.yaml.j2
  kube-state-metrics:
    when: cluster.platform == 'kubernetes'
    needs: [nodes]
    apply: kubernetes/kube-state-metrics.yaml.j2
  targets:
    when: cluster.platform == 'kubernetes'
    apply: [kubernetes/service-monitors.yaml.j2, kubernetes/alerts.yaml.j2]
  server-access:
    when: cluster.platform == 'kubernetes'
    apply: kubernetes/server-access.yaml.j2
  servers:
    when: cluster.platform == 'kubernetes'
    needs: [prometheus-operator, server-access]
    apply: kubernetes/servers.yaml.j2
  # The operator calls a new generation available while the old pods still run.
  prometheus-pods:
    when: cluster.platform == 'kubernetes'
    needs: [servers]
    wait:
      object: {apiVersion: apps/v1, kind: StatefulSet, name: prometheus-k8s, namespace: "{{ namespace }}"}
  alertmanager-pods:
    when: cluster.platform == 'kubernetes'
    needs: [servers]
    wait:
      object: {apiVersion: apps/v1, kind: StatefulSet, name: alertmanager-main, namespace: "{{ namespace }}"}
  grafana:
    when: cluster.platform == 'kubernetes' and grafana_enabled
    needs: [nodes]
    apply: [kubernetes/grafana.yaml.j2, kubernetes/dashboards.yaml.j2]
  login:
    when: ingress_domain
    # nginx looks up the servers' Services once, as it starts.
    needs: [servers]
    apply: kubernetes/login.yaml.j2
  ingresses:
    when: ingress_domain
    apply: kubernetes/ingresses.yaml.j2

  # OpenShift 3: we install the cluster monitoring operator, and it installs the stack.

  network:
    when: openshift_3 and cluster.multitenant
    needs: [namespace]
    join_global_network: "{{ namespace }}"
  access:
    when: openshift_3
    openshift_template:
      file: openshift-3/access.yaml
      params:
        NAMESPACE: "{{ namespace }}"
        ALERTMANAGER_CONFIG: "{{ alertmanager_yaml | b64encode }}"
        KEEP_EXISTING_CONFIG: "{{ 'false' if alertmanager_config else 'true' }}"
  config:
    when: openshift_3
    apply: openshift-3/config.yaml.j2
  operator:
    when: openshift_3
    needs: [nodes, network, access, config]
    apply: openshift-3/operator.yaml.j2
  servicemonitor-crd:
    when: openshift_3
    needs: [operator]
    wait: {crd: servicemonitors.monitoring.coreos.com, retries: "{{ crd_retries }}", delay: "{{ crd_delay }}"}
  grafana-ready:
    when: openshift_3 and wait_for_stack
    needs: [servicemonitor-crd]
    wait:
      object: {apiVersion: apps/v1, kind: Deployment, name: grafana, namespace: "{{ namespace }}"}
      retries: "{{ crd_retries }}"
      delay: "{{ crd_delay }}"
  prometheus-k8s-ready:
    when: openshift_3 and wait_for_stack
    needs: [servicemonitor-crd]
    wait:
      object: {apiVersion: apps/v1, kind: StatefulSet, name: prometheus-k8s, namespace: "{{ namespace }}"}
      retries: "{{ crd_retries }}"
      delay: "{{ crd_delay }}"
  alertmanager-main-ready:
    when: openshift_3 and wait_for_stack
    needs: [servicemonitor-crd]
    wait:
      object: {apiVersion: apps/v1, kind: StatefulSet, name: alertmanager-main, namespace: "{{ namespace }}"}
      retries: "{{ crd_retries }}"
      delay: "{{ crd_delay }}"
  node-exporter-ready:
    when: openshift_3 and wait_for_stack
    needs: [servicemonitor-crd]
    wait:
      object: {apiVersion: apps/v1, kind: DaemonSet, name: node-exporter, namespace: "{{ namespace }}"}
      retries: "{{ crd_retries }}"
      delay: "{{ crd_delay }}"
  kube-state-metrics-ready:
    when: openshift_3 and wait_for_stack
    needs: [servicemonitor-crd]
    wait:
      object: {apiVersion: apps/v1, kind: Deployment, name: kube-state-metrics, namespace: "{{ namespace }}"}
      retries: "{{ crd_retries }}"
      delay: "{{ crd_delay }}"

  # OpenShift 4: the cluster owns the stack, and we only configure it.

  settings:
    when: cluster.platform == 'openshift-4' and openshift_4_config
    needs: [nodes]
    merge_config:
      configmap: cluster-monitoring-config
      namespace: "{{ namespace }}"
      key: config.yaml
      values: "{{ openshift_4_config }}"
  secret:
    when: cluster.platform == 'openshift-4' and not alertmanager_config
    read: {apiVersion: v1, kind: Secret, name: alertmanager-main, namespace: "{{ namespace }}", optional: true}
  # To drop the patch would put back the stock configuration, which notifies nobody.
  alertmanager-config:
    when: >-
      cluster.platform == 'openshift-4' and (alertmanager_config or
      (tasks.secret.object and 'monitoring.fitout.dev/configured' in tasks.secret.object.metadata.get('annotations', {})))
    patch: openshift-4/alertmanager-secret.yaml.j2
  user-workload-settings:
    when: cluster.platform == 'openshift-4' and user_workload_enabled and user_workload_config
    needs: [nodes]
    merge_config:
      configmap: user-workload-monitoring-config
      namespace: openshift-user-workload-monitoring
      key: config.yaml
      values: "{{ user_workload_config }}"
  operand:
    when: cluster.platform == 'openshift-4'
    read: {apiVersion: monitoring.coreos.com/v1, kind: Prometheus, name: k8s, namespace: "{{ namespace }}", optional: true}
  settings-taken:
    when: has_operands and openshift_4_config
    needs: [settings]
    wait:
      object: {apiVersion: monitoring.coreos.com/v1, kind: Prometheus, name: k8s, namespace: "{{ namespace }}"}
      until: >-
        object.spec | combine({{ passed_on | to_json }}, recursive=true) == object.spec
        and (object.spec.storage or {{ (not prometheus_storage_enabled) | to_json }})
  user-workload-settings-taken:
    when: has_operands and user_workload_enabled
    needs: [settings, user-workload-settings]
    wait:
      object: {apiVersion: monitoring.coreos.com/v1, kind: Prometheus, name: user-workload, namespace: openshift-user-workload-monitoring}
      until: >-
        object.spec | combine({{ passed_on_for_users | to_json }}, recursive=true) == object.spec
        and (object.spec.storage or {{ (not user_workload_storage_capacity) | to_json }})
  platform-pods:
    when: has_operands and openshift_4_config
    needs: [settings-taken]
    wait:
      object: {apiVersion: apps/v1, kind: StatefulSet, name: prometheus-k8s, namespace: "{{ namespace }}"}
  user-workload-pods:
    when: has_operands and user_workload_enabled
    needs: [user-workload-settings-taken]
    wait:
      object: {apiVersion: apps/v1, kind: StatefulSet, name: prometheus-user-workload, namespace: openshift-user-workload-monitoring}
  user-alertmanager-pods:
    when: has_operands and user_workload_enabled and user_workload_alertmanager_enabled
    needs: [user-workload-settings-taken]
    wait:
      object: {apiVersion: apps/v1, kind: StatefulSet, name: alertmanager-user-workload, namespace: openshift-user-workload-monitoring}
  cluster-operator:
    when: cluster.platform == 'openshift-4'
    needs: [alertmanager-config, platform-pods, user-workload-pods, user-alertmanager-pods]
    wait:
      object: {apiVersion: config.openshift.io/v1, kind: ClusterOperator, name: monitoring}

outputs:
  prometheus_url: >-
    {{ urls.prometheus if cluster.platform == 'kubernetes'
       else 'https://%s.openshift-monitoring.svc:9091' | format('prometheus-k8s' if openshift_3 else 'thanos-querier') }}
  alertmanager_url: "{{ urls.alertmanager if cluster.platform == 'kubernetes' else 'https://alertmanager-main.openshift-monitoring.svc:9094' }}"
  grafana_url: "{{ urls.grafana if cluster.platform == 'kubernetes' and grafana_enabled else none }}"
  admin_password: "{{ admin_password if has_login else none }}"
