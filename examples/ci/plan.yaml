# .github/workflows/plan.yaml: posts the plan on each pull request, and saves it for the merge.
name: plan
on:
  pull_request:
    branches: [main]
permissions:
  contents: read
  pull-requests: write
concurrency:
  group: plan-${{ github.event.pull_request.number }}
  cancel-in-progress: true
jobs:
  plan:
    # A runner that has fitout, helm and gh, and can reach the cluster.
    runs-on: [self-hosted, platform]
    environment: plan
    steps:
      - uses: actions/checkout@v4
      - name: Plan
        env:
          FITOUT_PLAN_KEY: ${{ secrets.FITOUT_PLAN_KEY }}
          KUBECONFIG_TEXT: ${{ secrets.KUBECONFIG }}
        run: |
          export KUBECONFIG="$RUNNER_TEMP/kubeconfig"
          (umask 077 && printf '%s\n' "$KUBECONFIG_TEXT" > "$KUBECONFIG")
          fitout plan --prune --out plan.json --format markdown > comment.md
      - name: Comment
        # A plan that fails has a comment too, which says why.
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --body-file comment.md
      - uses: actions/upload-artifact@v4
        with:
          name: plan
          path: plan.json
          if-no-files-found: error
