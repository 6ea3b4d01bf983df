# The operator that should make this CRD crashes.
tasks:
  operator: {apply: operator.yaml}
  crd: {wait: {crd: databases.example.com}}
