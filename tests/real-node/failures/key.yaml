# Its ConfigMap lacks a key.
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {address: db}
---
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
      containers:
        - name: app
          image: busybox:1
          command: [sh, -c, 'sleep 9999']
          env: [{name: URL, valueFrom: {configMapKeyRef: {name: settings, key: url}}}]
