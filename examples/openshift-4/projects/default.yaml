apiVersion: config.openshift.io/v1
kind: Project
metadata: {name: cluster}
spec:
  projectRequestTemplate: {name: project-request}
