# `exec` and `wait.http` need containers that really run. On a cluster that can pull busybox:1, an install of this
# succeeds only if both work.
name: tasks
components:
  web: {source: ., namespace: web}
