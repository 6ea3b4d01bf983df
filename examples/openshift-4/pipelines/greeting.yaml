# Its kind and its namespace both come with the operator.
apiVersion: tekton.dev/v1
kind: Task
metadata: {name: greeting, namespace: openshift-pipelines}
spec:
  steps:
    - name: greet
      image: registry.access.redhat.com/ubi9/ubi-minimal
      command: [echo, hello]
