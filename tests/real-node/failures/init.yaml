# Its init container fails.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      hostNetwork: true
      automountServiceAccountToken: false
      initContainers:
        - name: migrate
          image: busybox:1
          command: [sh, -c, 'echo migration 42 failed; exit 1']
      containers:
        - name: app
          image: busybox:1
          command: [sh, -c, 'sleep 9999']
