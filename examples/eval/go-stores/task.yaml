prompt: |
  Ten packages each have a Store with a Find method that returns nil for a missing id. Give each Find a second result, an
  error. For a missing id it wraps fault.ErrNotFound, and its text is the package's name, the id and the cause, as in
  "invoice 7: not found". The packages do not depend on each other.
tags: [go, large, multi, tuning]
fixture: start
verify: go vet ./...
check: {command: go test ./..., files: hidden}
solution: solution
