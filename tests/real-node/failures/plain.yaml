# Nothing is wrong with it, but what guards.yaml sets up keeps its pod from being made.
apiVersion: apps/v1
kind: Deployment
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
