apiVersion: config.openshift.io/v1
kind: OAuth
metadata: {name: cluster}
spec:
  identityProviders:
    - name: local
      type: HTPasswd
      mappingMethod: claim
      htpasswd: {fileData: {name: local-users}}
