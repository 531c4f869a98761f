prompt: |
  Add a method Peek() (int, bool) to Stack in stack.go. It returns the top value without removing it, or 0 and false
  if the stack is empty.
tags: [go, small, holdout]
fixture: start
verify: go vet ./...
check: {command: go test ./..., files: hidden}
solution: solution
