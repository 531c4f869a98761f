# Runs a batch, and opens or updates a pull request for each owner. Copy it to .github/workflows/muster.yml, then:
#   - set the variable MUSTER_REPOSITORY to a URL that muster can be cloned from, and MUSTER_REF to a tag or commit;
#   - set the secret ANTHROPIC_API_KEY, or use another provider's key below;
#   - allow Actions to create pull requests, under Settings > Actions > General. Other workflows do not start
#     on those that github.token opens, so set the secret MUSTER_TOKEN to a token of your own if they must.
# Check with muster doctor that your runner has a sandbox. Without one, a command can read the token from muster's process.
#
# Exit 0: done. Exit 1: some items failed, and the rest is in the pull requests. After any other code, or once
# the base has moved, run it again. The cost limit covers all runs, so raise it after it has been reached.
name: muster batch

on:
  workflow_dispatch:
    inputs:
      max-cost:
        description: US dollars for the whole batch
        default: "20"

permissions:
  contents: write
  pull-requests: write

concurrency: muster-drop-ioutil

jobs:
  batch:
    runs-on: ubuntu-latest
    timeout-minutes: 60 # longer than --timeout, so that muster stops first and its state is saved
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # the commits that earlier runs began on
          persist-credentials: false # the agents' commands get no token

      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"

      - name: Build muster, and fetch what --verify needs
        env:
          REPOSITORY: ${{ vars.MUSTER_REPOSITORY }}
          REF: ${{ vars.MUSTER_REF || 'HEAD' }}
        run: |
          git clone --quiet "${REPOSITORY:?set the variable MUSTER_REPOSITORY}" "$RUNNER_TEMP/muster"
          git -C "$RUNNER_TEMP/muster" checkout --quiet "$REF"
          go install -C "$RUNNER_TEMP/muster" ./cmd/muster
          go mod download

      # Ubuntu 24.04 forbids the user namespaces that give each command a loopback of its own. Without
      # them, no test can start a server. This allows them, and the commands stay off the network.
      - name: Let the sandbox use namespaces
        run: |
          if [ "$(sysctl -ne kernel.apparmor_restrict_unprivileged_userns)" = 1 ]; then
            sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          fi

      # The key names no commit, so that paid work outlives one. A cache cannot be overwritten,
      # so each attempt saves its own and restores the latest.
      - uses: actions/cache/restore@v4
        id: state
        with:
          path: ${{ runner.temp }}/state/muster
          key: muster-drop-ioutil-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: muster-drop-ioutil-

      # With exec, the signal of a cancellation reaches muster and not a shell.
      - name: Run the batch
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          GITHUB_TOKEN: ${{ secrets.MUSTER_TOKEN || github.token }}
          XDG_STATE_HOME: ${{ runner.temp }}/state
          MAX_COST: ${{ inputs.max-cost }}
        run: |
          exec muster batch 'In {item}, replace io/ioutil with os and io' --grep io/ioutil --verify 'go test ./...' \
            --branch muster/drop-ioutil --split owners --pr --base "$GITHUB_REF_NAME" --title 'Replace io/ioutil' \
            --resume --max-cost "$MAX_COST" --timeout 45m \
            --junit "$RUNNER_TEMP/reports/junit.xml" --summary "$RUNNER_TEMP/reports/summary.md"

      - uses: actions/cache/save@v4
        if: always() && steps.state.outcome == 'success'
        with:
          path: ${{ runner.temp }}/state/muster
          key: ${{ steps.state.outputs.cache-primary-key }}

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: muster-reports-${{ github.run_attempt }}
          path: ${{ runner.temp }}/reports
          if-no-files-found: ignore
