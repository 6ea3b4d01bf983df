# It asks for more than the node has.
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
          resources: {requests: {cpu: 64}}
