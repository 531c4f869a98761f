prompt: |
  A page that is read all the time still drops out of the cache. The cache should evict the entry that was read or
  written longest ago. Find the cause and fix it.
tags: [go, medium, tuning]
fixture: start
verify: go vet ./...
check: {command: go test ./..., files: hidden}
solution: solution
