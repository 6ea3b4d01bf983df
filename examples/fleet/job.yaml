# Rolls the fleet out from inside a cluster, as two pods that each take their share of it.
#
# It needs an image that holds fitout and this folder at /fleet, and a Secret with a kubeconfig that has a context
# for each cluster:  kubectl create secret generic fleet-kubeconfig --from-file=config=KUBECONFIG
apiVersion: batch/v1
kind: Job
metadata:
  name: fleet
spec:
  completionMode: Indexed
  completions: 2
  # The shards wait for each other, so all must run at once.
  parallelism: 2
  # A pod that is evicted is replaced, and the next one finishes its work.
  backoffLimit: 2
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: fitout
          image: registry.example/platform/fleet:1
          # The timeout covers every soak that comes before a shard's last cluster.
          command: [fitout, install, --fleet, /fleet/fleet.yaml, --shard, $(SHARD)/2, --timeout, 1h]
          env:
            - name: SHARD
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
            - name: KUBECONFIG
              value: /kube/config
          volumeMounts:
            - {name: kubeconfig, mountPath: /kube, readOnly: true}
      volumes:
        - name: kubeconfig
          secret: {secretName: fleet-kubeconfig}
