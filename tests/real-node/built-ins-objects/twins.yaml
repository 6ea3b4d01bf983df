# Two pods of one owner, which are duplicates while they share a node.
apiVersion: apps/v1
kind: Deployment
metadata: {name: twins, namespace: default}
spec:
  replicas: 2
  selector: {matchLabels: {app: twins}}
  template:
    metadata: {labels: {app: twins}}
    spec:
      nodeSelector: {twins: welcome}
      containers:
        - {name: app, image: "busybox:1"}
