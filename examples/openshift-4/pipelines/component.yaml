description: OpenShift Pipelines, and a Task to try it with.
tasks:
  operator:
    operator: {name: openshift-pipelines-operator-rh, channel: latest}
  greeting:
    apply: greeting.yaml
