# It has no probe, prints a password and exits. It is also the backend of the webhook in guards.yaml.
apiVersion: v1
kind: Service
metadata: {name: operator}
spec: {selector: {app: operator}, ports: [{port: 443, targetPort: 8443}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: operator}
spec:
  selector: {matchLabels: {app: operator}}
  template:
    metadata: {labels: {app: operator}}
    spec:
      hostNetwork: true
      automountServiceAccountToken: false
      containers:
        - name: app
          image: busybox:1
          command: [sh, -c, 'echo starting; echo "fatal: cannot log in to db:5432 with $PASSWORD"; exit 3']
          env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: db, key: password}}}]
