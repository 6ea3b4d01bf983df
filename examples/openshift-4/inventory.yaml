# Day 2 of a fresh OpenShift 4 cluster.
platform: openshift-4
components:
  certificate:
    source: ./certificate
    timeout: 20m
  login:
    source: ./login
    needs: [certificate]
    timeout: 20m
    vars:
      admin: ops
      certificate: {$output: certificate.secret}
  projects:
    source: ./projects
  pipelines:
    source: ./pipelines
    namespace: openshift-operators
  machines:
    source: ./time-servers.yaml.j2
    # Each machine restarts in turn.
    timeout: 2h
    vars:
      servers: [ntp1.example.com, ntp2.example.com]
  console:
    source: ./console
