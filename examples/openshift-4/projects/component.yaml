description: Every new project gets default limits.
tasks:
  template:
    apply: template.yaml
  default:
    needs: template
    patch: default.yaml
