# Runs a batch and opens a pull request. Copy it to .github/workflows/muster.yml, then:
#   - set the variable MUSTER_REPOSITORY to a URL that muster can be cloned from,
#     and MUSTER_REF to the tag or commit to build;
#   - set the secret ANTHROPIC_API_KEY, or use another provider's key below;
#   - allow Actions to create pull requests, under Settings > Actions > General.
#     Other workflows do not start by themselves on one that github.token opened.
# Where muster doctor reports no sandbox on your runner, add --yes to the flags.
#
# Exit 0: done. Exit 1: some items failed, and the rest is in the pull request.
# Exit 3, 4, 130 or 143: nothing is delivered yet. Re-run the job, and it does what is
# pending. The cost limit covers all attempts, so raise it after it has been reached.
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

concurrency: muster-batch

jobs:
  batch:
    runs-on: ubuntu-latest
    # Longer than --timeout, so that muster stops first and its state is saved.
    timeout-minutes: 60
    # To split the batch, uncomment this and --shard. Each shard gets its own cache,
    # cost limit, branch and pull request, and so must pass --verify alone.
    # strategy:
    #   fail-fast: false
    #   matrix:
    #     shard: [1, 2, 3, 4]
    env:
      PROMPT: In {item}, replace io/ioutil with os and io
      TITLE: Replace io/ioutil with os and io
    steps:
      - name: Name the branch, and keep state and reports out of the tree
        env:
          INDEX: ${{ strategy.job-index }}
          TOTAL: ${{ strategy.job-total }}
        run: |
          {
            echo "SHARD=$((INDEX + 1))/$TOTAL"
            echo "BRANCH=muster/drop-ioutil-$((INDEX + 1))"
            echo "XDG_STATE_HOME=$RUNNER_TEMP/state"
            echo "REPORTS=$RUNNER_TEMP/reports"
          } >> "$GITHUB_ENV"
          mkdir -p "$RUNNER_TEMP/state/muster" "$RUNNER_TEMP/reports"

      - uses: actions/checkout@v5
        with:
          persist-credentials: false # the agents' commands get no token

      - name: Spend nothing if the branch is there already
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh auth setup-git
          if git ls-remote --exit-code origin "refs/heads/$BRANCH"; then
            echo "::error::$BRANCH exists. Delete it to run the batch again."
            exit 1
          fi

      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"

      - name: Build muster
        env:
          REPOSITORY: ${{ vars.MUSTER_REPOSITORY }}
          REF: ${{ vars.MUSTER_REF || 'HEAD' }}
        run: |
          git clone --quiet "${REPOSITORY:?set the variable MUSTER_REPOSITORY}" "$RUNNER_TEMP/muster"
          git -C "$RUNNER_TEMP/muster" checkout --quiet "$REF"
          go build -C "$RUNNER_TEMP/muster" -o "$RUNNER_TEMP/bin/muster" ./cmd/muster
          echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"

      # Ubuntu 24.04 forbids the user namespaces that give each command a loopback of its own. Without
      # them, no test can start a server. This allows them, and the commands stay off the network.
      - name: Let the sandbox use namespaces
        run: |
          if [ "$(sysctl -ne kernel.apparmor_restrict_unprivileged_userns)" = 1 ]; then
            sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          fi

      - name: Fetch what --verify needs
        run: go mod download

      # The state borrows the objects of this commit. A cache cannot be overwritten,
      # so each attempt saves its own and restores the latest.
      - name: Restore the state
        id: state
        uses: actions/cache/restore@v4
        with:
          path: ${{ runner.temp }}/state/muster
          key: muster-${{ github.sha }}-${{ env.SHARD }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: muster-${{ github.sha }}-${{ env.SHARD }}-

      # With exec, the signal of a cancellation reaches muster and not a shell.
      - name: Run the batch
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          MAX_COST: ${{ inputs.max-cost }}
        run: |
          flags=(
            --grep 'io/ioutil' --verify 'go test ./...' --branch "$BRANCH"
            --resume --max-cost "$MAX_COST" --timeout 45m
            --junit "$REPORTS/junit.xml" --summary "$REPORTS/summary.md"
            # --shard "$SHARD"
          )
          exec muster batch "$PROMPT" "${flags[@]}"

      - name: Save the state
        if: always() && steps.state.outcome == 'success'
        uses: actions/cache/save@v4
        with:
          path: ${{ runner.temp }}/state/muster
          key: ${{ steps.state.outputs.cache-primary-key }}

      - name: Keep the reports
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: muster-reports-${{ strategy.job-index }}-${{ github.run_attempt }}
          path: ${{ runner.temp }}/reports
          if-no-files-found: ignore

      # The branch exists only if muster delivered something.
      - name: Push the branch and open a pull request
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          git show-ref --quiet --verify "refs/heads/$BRANCH" || exit 0
          git push origin "refs/heads/$BRANCH"
          gh pr create --base "$GITHUB_REF_NAME" --head "$BRANCH" --title "$TITLE" --body-file "$REPORTS/summary.md"
