# One failure a component. The pods that reach the node use its network and mount no token, as an emulated node
# takes long over both.
components:
  account: {source: failures/account.yaml, namespace: account}
  class: {source: failures/class.yaml, namespace: class}
  cpu: {source: failures/cpu.yaml, namespace: cpu}
  crash: {source: failures/crash, namespace: crash}
  image: {source: failures/image.yaml, namespace: image}
  init: {source: failures/init.yaml, namespace: init}
  job: {source: failures/job.yaml, namespace: job}
  key: {source: failures/key.yaml, namespace: key}
  memory: {source: failures/memory.yaml, namespace: memory}
  policy: {source: failures/plain.yaml, namespace: policy}
  probe: {source: failures/probe.yaml, namespace: probe}
  quota: {source: failures/plain.yaml, namespace: quota}
  secret: {source: failures/secret.yaml, namespace: secret}
  security: {source: failures/daemon.yaml, namespace: security}
  webhook: {source: failures/plain.yaml, namespace: webhook}
