description: A default certificate for every Route, from cert-manager.
let:
  secret: default-certificate
tasks:
  operator:
    operator:
      name: openshift-cert-manager-operator
      channel: stable-v1
      namespace: cert-manager-operator
      target_namespaces: [cert-manager-operator]
  namespace:
    apply: namespace.yaml
  certificate:
    needs: operator
    apply: certificate.yaml.j2
  router:
    needs: certificate
    patch: router.yaml.j2
outputs:
  secret: "{{ secret }}"
