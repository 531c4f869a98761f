# Runs a batch, and opens or updates a merge request for each owner, in a pipeline started by hand.
# Copy it into .gitlab-ci.yml, then set these CI/CD variables:
#   MUSTER_REPOSITORY  a URL that muster can be cloned from
#   MUSTER_REF         the tag or commit to build
#   ANTHROPIC_API_KEY  masked; or another provider's key
#   GITLAB_TOKEN       masked; a project access token with the scopes api and write_repository
# Check with muster doctor that your runner has a sandbox. Without one, a command can read the token from muster's process.
# Tests that start a server need namespaces, which a container has only if its runner allows them.
# If yours does not, muster doctor says so. Change the runner rather than turn on verify.network.
#
# Exit 0: done. Exit 1: some items failed, and the rest is in the merge requests. After any other code, or once
# the base has moved, run it again. MAX_COST covers all runs, so raise it once it is reached.

muster-batch:
  image: golang:1.26
  rules:
    - if: $CI_PIPELINE_SOURCE == "web"
  resource_group: muster-drop-ioutil
  # A job that times out saves no cache. So muster stops first, and failing that the script.
  timeout: 60m
  variables:
    RUNNER_SCRIPT_TIMEOUT: 55m
    MAX_COST: "20"
    GIT_DEPTH: "0" # the commits that earlier runs began on
    GIT_STRATEGY: clone # a clone that is reused still has the branches of an earlier job
    # GitLab keeps caches and artifacts only from inside the project's folder.
    XDG_STATE_HOME: $CI_PROJECT_DIR/.muster-state
  cache:
    key: muster-drop-ioutil # it names no commit, so that paid work outlives one
    paths: [.muster-state/muster]
    when: always
  script:
    - mkdir -p .git/info && echo /.muster-state/ >> .git/info/exclude
    - |
      build=$(mktemp -d)
      git clone --quiet "${MUSTER_REPOSITORY:?set this variable}" "$build"
      git -C "$build" checkout --quiet "${MUSTER_REF:-HEAD}"
      go install -C "$build" ./cmd/muster
    - go mod download # what --verify needs
    # With exec, SIGTERM reaches muster and not a shell. Nothing can follow it here.
    - |
      exec muster batch 'In {item}, replace io/ioutil with os and io' --grep io/ioutil --verify 'go test ./...' \
        --branch muster/drop-ioutil --split owners --pr --base "$CI_COMMIT_REF_NAME" --title 'Replace io/ioutil' \
        --forge gitlab --forge-url "$CI_SERVER_URL" \
        --resume --max-cost "$MAX_COST" --timeout 45m --junit .muster-state/junit.xml --summary .muster-state/summary.md
  artifacts:
    when: always
    paths: [.muster-state/summary.md]
    reports:
      junit: .muster-state/junit.xml
