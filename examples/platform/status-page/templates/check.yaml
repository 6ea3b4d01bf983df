# Runs once the server is ready, and again only when the chart or its values change.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-check
  annotations:
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-delete-policy: hook-succeeded
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: check
          image: {{ .Values.image }}
          command: [curl, --fail, "http://{{ .Release.Name }}"]
