# It needs more than its limit.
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
          command: [sh, -c, 'echo loading; exec dd if=/dev/zero of=/dev/null bs=200M']
          resources: {limits: {memory: 32Mi}}
          readinessProbe: {tcpSocket: {port: 8081}, initialDelaySeconds: 600}
