# What every cluster holds.
components:
  shop:
    source: ./shop
    namespace: shop
    vars:
      image: "nginx:1.27"
      replicas: 1
