# Replaces io/ioutil in three repositories, with one pull request for each owner.
# Put your own repositories below, set GITHUB_TOKEN and a model's key, install ast-grep and goimports, and then:
#   muster campaign run drop-ioutil.yaml --dry-run
#   muster campaign run drop-ioutil.yaml --only example/api --limit 5
#   muster campaign run drop-ioutil.yaml
#   muster campaign status drop-ioutil.yaml
prompt: In {item}, replace io/ioutil with os and io
grep: io/ioutil
files: ["*.go", "!vendor"]

# The rules rewrite the plain calls. A model gets the files in which io/ioutil is left, as after ioutil.ReadDir.
exec: ast-grep scan -U -r "$MUSTER_CAMPAIGN_DIR/ioutil-rules.yml" {item} && goimports -w {item}
setup: go mod download
verify: go test ./...

branch: drop-ioutil
split: owners
title: Replace io/ioutil with os and io
message: Replace io/ioutil in {item}

# US dollars, for all repositories and all runs together.
max_cost: 50

repositories:
  - https://github.com/example/api
  - git@github.com:example/billing.git
  - url: https://github.com/example/legacy
    base: develop
    verify: make test
