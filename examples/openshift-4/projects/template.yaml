apiVersion: template.openshift.io/v1
kind: Template
metadata: {name: project-request, namespace: openshift-config}
parameters:
  - name: PROJECT_NAME
  - name: PROJECT_DISPLAYNAME
  - name: PROJECT_DESCRIPTION
  - name: PROJECT_ADMIN_USER
  - name: PROJECT_REQUESTING_USER
objects:
  - apiVersion: project.openshift.io/v1
    kind: Project
    metadata:
      name: ${PROJECT_NAME}
      annotations:
        openshift.io/display-name: ${PROJECT_DISPLAYNAME}
        openshift.io/description: ${PROJECT_DESCRIPTION}
        openshift.io/requester: ${PROJECT_REQUESTING_USER}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: admin, namespace: "${PROJECT_NAME}"}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}
    subjects:
      - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "${PROJECT_ADMIN_USER}"}
  - apiVersion: v1
    kind: LimitRange
    metadata: {name: defaults, namespace: "${PROJECT_NAME}"}
    spec:
      limits:
        - {type: Container, default: {memory: 512Mi}, defaultRequest: {cpu: 50m, memory: 128Mi}}
