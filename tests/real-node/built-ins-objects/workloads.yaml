# A Job that fails, and the quota and the mounted volume that two dashboard panels need.
apiVersion: v1
kind: Namespace
metadata: {name: trial}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: small, namespace: trial}
spec:
  hard: {secrets: "10"}
---
apiVersion: batch/v1
kind: Job
metadata: {name: broken, namespace: trial}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: app, image: "busybox:1", command: ["false"]}
---
# The kubelet measures a local volume, but not a hostPath.
apiVersion: v1
kind: PersistentVolume
metadata: {name: trial}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /tmp}
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, namespace: trial}
spec:
  volumeName: trial
  storageClassName: ""
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: store, namespace: trial}
spec:
  selector: {matchLabels: {app: store}}
  template:
    metadata: {labels: {app: store}}
    spec:
      containers:
        - name: app
          image: busybox:1
          command: [sleep, "86400"]
          volumeMounts: [{name: data, mountPath: /data, readOnly: true}]
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: data}}
