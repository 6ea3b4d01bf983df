components:
  shop:
    vars: {replicas: 3}
