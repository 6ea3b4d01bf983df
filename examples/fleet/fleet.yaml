# A change goes to dev, then to staging, then to production in Europe, and last to production in America.
inventory: [platform.yaml]

clusters:
  dev:
    labels: {env: dev}
    vars:
      shop: {image: "nginx:1.28"}

  staging:
    labels: {env: staging}
    needs: [dev]
    soak: 10m

  prod-eu:
    inventory: [prod.yaml]
    labels: {env: prod, region: eu}
    needs: [env=staging]
    soak: 30m

  prod-us:
    inventory: [prod.yaml]
    labels: {env: prod, region: us}
    needs: [env=staging, prod-eu]
