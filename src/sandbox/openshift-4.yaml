# What a fresh OpenShift 4 holds, as far as day-2 automation reads or edits it.
shapes:
  - &namespace {apiVersion: v1, kind: Namespace}
  - &singleton {apiVersion: config.openshift.io/v1, metadata: {name: cluster}, spec: {}}
  # It has no status, since only a running operator could report one.
  - &operator {apiVersion: config.openshift.io/v1, kind: ClusterOperator, spec: {}}
  - &pool {apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfigPool}
  - &catalog {apiVersion: operators.coreos.com/v1alpha1, kind: CatalogSource, spec: {sourceType: grpc}}

items:
  - {<<: *namespace, metadata: {name: openshift-monitoring, labels: {openshift.io/cluster-monitoring: "true"}}}
  - {<<: *namespace, metadata: {name: openshift-config}}
  - {<<: *namespace, metadata: {name: openshift-console}}
  - {<<: *namespace, metadata: {name: openshift-ingress}}
  - {<<: *namespace, metadata: {name: openshift-ingress-operator}}
  - {<<: *namespace, metadata: {name: openshift-marketplace}}
  - {<<: *namespace, metadata: {name: openshift-operators}}
  - {<<: *namespace, metadata: {name: openshift-user-workload-monitoring}}

  - {<<: *singleton, kind: APIServer}
  - {<<: *singleton, kind: Authentication}
  - {<<: *singleton, kind: Image}
  - {<<: *singleton, kind: Project}
  - {<<: *singleton, kind: Proxy}
  - {<<: *singleton, kind: Scheduler}
  - {<<: *singleton, kind: DNS, spec: {baseDomain: sandbox.invalid}}
  - {<<: *singleton, kind: Ingress, spec: {domain: apps.sandbox.invalid}}
  - {<<: *singleton, kind: Network, spec: {networkType: OVNKubernetes, serviceNetwork: [127.96.0.0/16]}}
  - {<<: *singleton, kind: Console, status: {consoleURL: "https://console-openshift-console.apps.sandbox.invalid"}}
  - <<: *singleton
    kind: Infrastructure
    status:
      apiServerURL: https://api.sandbox.invalid:6443
      infrastructureName: sandbox
      platform: None
      platformStatus: {type: None}
      controlPlaneTopology: HighlyAvailable
      infrastructureTopology: HighlyAvailable
  - <<: *singleton
    kind: OAuth
    spec:
      identityProviders:
        - {name: company, type: LDAP, mappingMethod: claim, ldap: {url: "ldaps://ldap.sandbox.invalid/ou=people?uid"}}
  - <<: *singleton
    kind: ClusterVersion
    metadata: {name: version}
    spec: {channel: stable-4.21}
    status:
      desired: {version: 4.21.0}
      history: [{state: Completed, version: 4.21.0}]
      conditions: [{type: Available, status: "True"}, {type: Failing, status: "False"}, {type: Progressing, status: "False"}]

  - {<<: *operator, metadata: {name: authentication}}
  - {<<: *operator, metadata: {name: console}}
  - {<<: *operator, metadata: {name: image-registry}}
  - {<<: *operator, metadata: {name: ingress}}
  - {<<: *operator, metadata: {name: kube-apiserver}}
  - {<<: *operator, metadata: {name: machine-config}}
  - {<<: *operator, metadata: {name: monitoring}}
  - {<<: *operator, metadata: {name: openshift-apiserver}}

  - apiVersion: operator.openshift.io/v1
    kind: IngressController
    metadata: {name: default, namespace: openshift-ingress-operator}
    spec: {replicas: 2}
    status: {domain: apps.sandbox.invalid}
  - apiVersion: route.openshift.io/v1
    kind: Route
    metadata: {name: console, namespace: openshift-console}
    spec: {to: {kind: Service, name: console}}
  - apiVersion: v1
    kind: Secret
    metadata: {name: kubeadmin, namespace: kube-system}
    stringData: {kubeadmin: the hash of no password}
  # In the shape of the one that OpenShift's monitoring operator creates: it notifies nobody.
  - apiVersion: v1
    kind: Secret
    metadata: {name: alertmanager-main, namespace: openshift-monitoring, labels: {app.kubernetes.io/name: alertmanager}}
    stringData:
      alertmanager.yaml: |
        route:
          receiver: Default
          group_by: [namespace]
          routes:
            - {receiver: Watchdog, matchers: [alertname = Watchdog]}
            - {receiver: Critical, matchers: [severity = critical]}
        receivers: [{name: Default}, {name: Watchdog}, {name: Critical}]

  - <<: *pool
    metadata: {name: master}
    spec: {machineConfigSelector: {matchLabels: {machineconfiguration.openshift.io/role: master}}}
  - <<: *pool
    metadata: {name: worker}
    spec: {machineConfigSelector: {matchLabels: {machineconfiguration.openshift.io/role: worker}}}

  - apiVersion: operators.coreos.com/v1
    kind: OperatorGroup
    metadata: {name: global-operators, namespace: openshift-operators}
    spec: {}
  - {<<: *catalog, metadata: {name: certified-operators, namespace: openshift-marketplace}}
  - {<<: *catalog, metadata: {name: community-operators, namespace: openshift-marketplace}}
  - <<: *catalog
    metadata:
      name: redhat-operators
      namespace: openshift-marketplace
      annotations:
        sandbox.fitout.dev/packages: |
          openshift-pipelines-operator-rh:
            cluster_kinds: {TektonConfig: operator.tekton.dev/v1alpha1}
            kinds: {Pipeline: tekton.dev/v1, Task: tekton.dev/v1}
            namespaces: [openshift-pipelines]
          openshift-gitops-operator:
            kinds: {ArgoCD: argoproj.io/v1beta1, Application: argoproj.io/v1alpha1, AppProject: argoproj.io/v1alpha1}
            namespaces: [openshift-gitops]
          openshift-cert-manager-operator:
            cluster_kinds: {ClusterIssuer: cert-manager.io/v1}
            kinds: {Certificate: cert-manager.io/v1, Issuer: cert-manager.io/v1}
            namespaces: [cert-manager]
          cluster-kube-descheduler-operator:
            kinds: {KubeDescheduler: operator.openshift.io/v1}
