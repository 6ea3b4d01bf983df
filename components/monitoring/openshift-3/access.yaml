apiVersion: template.openshift.io/v1
kind: Template
metadata:
  name: cluster-monitoring-access
parameters:
  - name: NAMESPACE
    required: true
  - name: ALERTMANAGER_CONFIG
    description: alertmanager.yaml, in base64.
    required: true
  - name: KEEP_EXISTING_CONFIG
    description: Whether the configuration is only a default, which gives way to one that is already there.
    value: "false"
objects:
  - apiVersion: v1
    kind: Secret
    metadata:
      name: alertmanager-main
      namespace: ${NAMESPACE}
      labels:
        k8s-app: alertmanager
      annotations:
        fitout.dev/if-absent: ${KEEP_EXISTING_CONFIG}
    data:
      alertmanager.yaml: ${ALERTMANAGER_CONFIG}

  - apiVersion: v1
    kind: ServiceAccount
    metadata:
      name: cluster-monitoring-operator
      namespace: ${NAMESPACE}

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata:
      name: cluster-monitoring-operator
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-monitoring-operator}
    subjects:
      - kind: ServiceAccount
        name: cluster-monitoring-operator
        namespace: ${NAMESPACE}

  # The operator creates the roles of the whole stack, and may grant only what it holds. Trim nothing here.
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: cluster-monitoring-operator
    rules:
      # What it and the Prometheus operator manage.
      - {apiGroups: [""], resources: [configmaps, secrets], verbs: ["*"]}
      - {apiGroups: [""], resources: [serviceaccounts], verbs: &manage [get, list, watch, create, update, delete]}
      - {apiGroups: [""], resources: [endpoints, services], verbs: [get, list, watch, create, update]}
      - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, delete]}
      - {apiGroups: [apps], resources: [daemonsets, deployments], verbs: *manage}
      - {apiGroups: [apps], resources: [statefulsets], verbs: ["*"]}
      - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: ["*"]}
      - {apiGroups: [route.openshift.io], resources: [routes], verbs: *manage}
      - {apiGroups: [security.openshift.io], resources: [securitycontextconstraints], verbs: *manage}
      - apiGroups: [rbac.authorization.k8s.io]
        resources: [roles, rolebindings, clusterroles, clusterrolebindings]
        verbs: *manage
      - apiGroups: [monitoring.coreos.com]
        resources:
          - alertmanagers
          - alertmanagers/finalizers
          - prometheuses
          - prometheuses/finalizers
          - prometheusrules
          - servicemonitors
        verbs: ["*"]

      # For Prometheus.
      - {apiGroups: [""], resources: [namespaces, nodes], verbs: [get, list, watch]}
      - {apiGroups: [""], resources: [nodes/metrics], verbs: [get]}
      - {nonResourceURLs: [/metrics], verbs: [get]}

      # For the proxies that guard the stack's endpoints.
      - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
      - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}

      # For kube-state-metrics.
      - apiGroups: [""]
        resources: [limitranges, persistentvolumeclaims, persistentvolumes, replicationcontrollers, resourcequotas]
        verbs: [list, watch]
      - {apiGroups: [apps], resources: [replicasets], verbs: [list, watch]}
      - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
      - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [list, watch]}
      - {apiGroups: [extensions], resources: [daemonsets, deployments, replicasets], verbs: [list, watch]}
      - {apiGroups: [extensions], resources: [deployments], resourceNames: [kube-state-metrics], verbs: [get, update]}
