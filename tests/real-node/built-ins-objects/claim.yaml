apiVersion: v1
kind: Namespace
metadata:
  name: claimant
  # Poolboy fails on a claim whose namespace has no annotation.
  annotations: {purpose: trial}
---
apiVersion: poolboy.gpte.redhat.com/v1
kind: ResourceClaim
metadata: {name: scratch, namespace: claimant}
spec:
  resources:
    - template: {apiVersion: v1, kind: ConfigMap}
