description: Where the web console is.
tasks:
  console:
    read: {apiVersion: config.openshift.io/v1, kind: Console, name: cluster, until: object.status.consoleURL}
outputs:
  url: "{{ tasks.console.object.status.consoleURL }}"
  version: "{{ cluster.openshift_version }}"
