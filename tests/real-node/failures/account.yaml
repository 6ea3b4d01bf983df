# Its service account does not exist.
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  template:
    metadata: {labels: {app: migrate}}
    spec:
      restartPolicy: Never
      serviceAccountName: absent
      containers:
        - name: app
          image: busybox:1
          command: [sh, -c, 'sleep 9999']
