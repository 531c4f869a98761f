# Runs a batch and opens a merge request, in a pipeline started by hand.
# Copy it into .gitlab-ci.yml, then set these CI/CD variables:
#   MUSTER_REPOSITORY  a URL that muster can be cloned from
#   MUSTER_REF         the tag or commit to build
#   ANTHROPIC_API_KEY  masked; or another provider's key
#   PUSH_TOKEN         masked; a project access token with the scopes api and write_repository
# Where muster doctor reports no sandbox on your runner, add --yes to the flags.
# Tests that start a server need namespaces, which a container has only if its runner allows them.
# If yours does not, muster doctor says so. Change the runner rather than turn on verify.network.
#
# Exit 0: done. Exit 1: some items failed, and the rest is in the merge request.
# Exit 3, 4, 130 or 143: nothing is delivered yet. Retry muster-batch, which does what is
# pending, and then muster-publish. MAX_COST covers all attempts, so raise it once it is reached.

.muster:
  image: golang:1.26
  rules:
    - if: $CI_PIPELINE_SOURCE == "web"
  variables:
    PROMPT: In {item}, replace io/ioutil with os and io
    TITLE: Replace io/ioutil with os and io
    BRANCH_PREFIX: muster/drop-ioutil
    MAX_COST: "20"

muster-batch:
  extends: .muster
  # To split the batch, uncomment this and --shard. Each shard gets its own cache,
  # cost limit, branch and merge request, and so must pass --verify alone.
  # parallel: 4
  #
  # A job that times out saves no cache. So muster stops first, and failing that the script.
  timeout: 60m
  variables:
    RUNNER_SCRIPT_TIMEOUT: 55m
    # GitLab keeps caches and artifacts only from inside the project's folder.
    XDG_STATE_HOME: $CI_PROJECT_DIR/.muster-state
  cache:
    # The state borrows the objects of this commit. A shard's number is in the job's name.
    key: $CI_JOB_NAME_SLUG-$CI_COMMIT_SHA
    paths: [.muster-state/muster]
    when: always
  script:
    - unset PUSH_TOKEN
    - BRANCH="$BRANCH_PREFIX-${CI_NODE_INDEX:-1}" REPORTS="$CI_PROJECT_DIR/.muster-reports/${CI_NODE_INDEX:-1}"
    - mkdir -p "$REPORTS" .git/info
    - printf '%s\n' /.muster-state/ /.muster-reports/ >> .git/info/exclude
    - |
      # A runner that reuses its clone still has the branch of an earlier job.
      git update-ref -d "refs/heads/$BRANCH"
      if git ls-remote --exit-code origin "refs/heads/$BRANCH"; then
        echo "$BRANCH exists. Delete it to run the batch again."
        exit 2
      fi
    - |
      build=$(mktemp -d)
      git clone --quiet "${MUSTER_REPOSITORY:?set this variable}" "$build/src"
      git -C "$build/src" checkout --quiet "${MUSTER_REF:-HEAD}"
      go build -C "$build/src" -o "$build/muster" ./cmd/muster
    - go mod download # what --verify needs
    - |
      flags=(
        --grep 'io/ioutil' --verify 'go test ./...' --branch "$BRANCH"
        --resume --max-cost "$MAX_COST" --timeout 45m
        --junit "$REPORTS/junit.xml" --summary "$REPORTS/summary.md"
        # --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL"
      )
      # With exec, SIGTERM reaches muster and not a shell. Nothing can follow it here.
      exec "$build/muster" batch "$PROMPT" "${flags[@]}"
  after_script:
    - |
      # The branch exists only if muster delivered something.
      shard=${CI_NODE_INDEX:-1}
      if git show-ref --quiet --verify "refs/heads/$BRANCH_PREFIX-$shard"; then
        git bundle create ".muster-reports/$shard/branch.bundle" "$CI_COMMIT_SHA..$BRANCH_PREFIX-$shard"
      fi
  artifacts:
    when: always
    paths: [.muster-reports]
    reports:
      junit: .muster-reports/*/junit.xml

# A job of its own, since a push that fails in after_script would fail nothing.
muster-publish:
  extends: .muster
  needs: [muster-batch]
  rules:
    - if: $CI_PIPELINE_SOURCE == "web"
      when: always
  script:
    - |
      for bundle in .muster-reports/*/branch.bundle; do
        [ -f "$bundle" ] || continue
        reports=$(dirname "$bundle")
        branch="$BRANCH_PREFIX-$(basename "$reports")"
        git fetch "$bundle" "refs/heads/$branch"
        git push "$CI_SERVER_PROTOCOL://muster:${PUSH_TOKEN:?set this variable}@$CI_SERVER_FQDN/$CI_PROJECT_PATH.git" "FETCH_HEAD:refs/heads/$branch"
        status=$(curl --silent --show-error --output /dev/null --write-out '%{http_code}' \
          --header "PRIVATE-TOKEN: $PUSH_TOKEN" \
          --data-urlencode "source_branch=$branch" --data-urlencode "target_branch=$CI_COMMIT_REF_NAME" \
          --data-urlencode "title=$TITLE" --data-urlencode "description@$reports/summary.md" \
          "$CI_API_V4_URL/projects/$CI_PROJECT_ID/merge_requests")
        # 409 says that an earlier attempt opened it.
        case $status in 201 | 409) ;; *) echo "no merge request for $branch: HTTP $status"; exit 1 ;; esac
      done
