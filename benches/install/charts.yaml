# The platform that the `charts` scenario installs. Each name is a folder under --charts, with upstream's chart of that
# name. The values are the fewest with which a chart renders, and is ready without a load balancer.
kube-prometheus-stack:
  namespace: monitoring
  made_by_hook: {name: kube-prometheus-stack-admission, keys: [cert, key]}
cert-manager:
  namespace: cert-manager
  values: {crds: {enabled: true}}
ingress-nginx:
  namespace: ingress-nginx
  made_by_hook: {name: ingress-nginx-admission, keys: [cert, key]}
  values: {controller: {service: {type: ClusterIP}}}
traefik:
  namespace: traefik
  values: {service: {spec: {type: ClusterIP}}}
  # It restarts no pod, and the chart has no hook.
  change: {service: {annotations: {changed: "true"}}}
argo-cd:
  namespace: argocd
  made_by_hook: {name: argocd-redis, keys: [auth]}
  # It restarts no pod, but the chart's upgrade hook runs one.
  change: {server: {service: {annotations: {changed: "true"}}}}
istio-base:
  namespace: istio-system
istiod:
  namespace: istio-system
  needs: [istio-base]
loki:
  namespace: loki
  values: {loki: {useTestSchema: true, storage: {bucketNames: {chunks: chunks, ruler: ruler, admin: admin}}}}
fluent-bit:
  namespace: fluent-bit
external-dns:
  namespace: external-dns
  values: {policy: upsert-only}
sealed-secrets:
  namespace: sealed-secrets
cloudnative-pg:
  namespace: cnpg-system
