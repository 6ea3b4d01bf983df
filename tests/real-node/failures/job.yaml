# A Job that fails.
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  backoffLimit: 0
  template:
    metadata: {labels: {app: migrate}}
    spec:
      hostNetwork: true
      automountServiceAccountToken: false
      restartPolicy: Never
      containers:
        - name: app
          image: busybox:1
          command: [sh, -c, 'echo table users is locked; exit 2']
