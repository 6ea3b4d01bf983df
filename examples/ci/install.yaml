# .github/workflows/install.yaml: on a merge, installs the plan that its pull request showed.
name: install
on:
  push:
    branches: [main]
permissions:
  actions: read
  contents: read
  pull-requests: read
concurrency:
  group: install
jobs:
  install:
    runs-on: [self-hosted, platform]
    environment: production
    steps:
      - uses: actions/checkout@v4
      - name: Fetch the plan of the pull request's last commit
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          head=$(gh api "repos/$GITHUB_REPOSITORY/commits/$GITHUB_SHA/pulls" --jq '.[0].head.sha')
          test -n "$head"
          run=$(gh run list --workflow plan.yaml --commit "$head" --status success --limit 1 --json databaseId --jq '.[0].databaseId')
          test -n "$run"
          gh run download "$run" --name plan
      - name: Install
        env:
          FITOUT_PLAN_KEY: ${{ secrets.FITOUT_PLAN_KEY }}
          KUBECONFIG_TEXT: ${{ secrets.KUBECONFIG }}
          MESSAGE: ${{ github.event.head_commit.message }}
        run: |
          export KUBECONFIG="$RUNNER_TEMP/kubeconfig"
          (umask 077 && printf '%s\n' "$KUBECONFIG_TEXT" > "$KUBECONFIG")
          subject=${MESSAGE%%$'\n'*}
          fitout install --plan plan.json --rollback-on-failure=failed --message="${subject:0:200}"
