# As plain.yaml, but of a kind that tells of a refusal only in Events.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: app
          image: busybox:1
          command: [sh, -c, 'sleep 9999']
