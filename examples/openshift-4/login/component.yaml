description: A local administrator beside the identity providers that are there, in place of kubeadmin.
vars:
  admin: {default: admin}
  password: {generate: {length: 24}}
  certificate: {description: "The Secret in openshift-ingress whose ca.crt has signed the login page's certificate."}
tasks:
  users:
    apply: users.yaml.j2
  provider:
    needs: users
    patch: {file: provider.yaml, merge_keys: {/spec/identityProviders: name}}
  authority:
    read:
      apiVersion: v1
      kind: Secret
      name: "{{ certificate }}"
      namespace: openshift-ingress
      until: "'ca.crt' in object.data"
  works:
    description: Logs in as `oc login` does. A wrong password gets 401.
    needs: provider
    wait:
      http:
        url: "https://oauth-openshift.{{ cluster.apps_domain }}/oauth/authorize?client_id=openshift-challenging-client&response_type=token&idp=local"
        ca: "{{ tasks.authority.object.data['ca.crt'] | b64decode }}"
        headers:
          Authorization: "Basic {{ (admin ~ ':' ~ password) | b64encode }}"
          X-CSRF-Token: "1"
        status: 302
  kubeadmin:
    description: This cannot be undone, so it comes only once the other login works.
    needs: works
    absent: {apiVersion: v1, kind: Secret, name: kubeadmin, namespace: kube-system}
outputs:
  user: "{{ admin }}"
  password: "{{ password }}"
