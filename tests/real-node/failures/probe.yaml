# Its probe asks for a path that is not served.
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
          command: [sh, -c, 'echo listening on 8080; exec httpd -f -p 8080']
          readinessProbe: {httpGet: {path: /healthz, port: 8080}, timeoutSeconds: 30}
