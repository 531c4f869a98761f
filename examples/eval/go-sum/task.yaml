prompt: |
  Sum in sum.go leaves out the first number. Fix it.
tags: [go, small, tuning]
fixture: start
verify: go vet ./...
check: {command: go test ./..., files: hidden}
solution: solution
