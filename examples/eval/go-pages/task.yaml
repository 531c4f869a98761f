prompt: |
  With 25 results and 10 to a page, the footer says "Page 1 of 2", so nobody can get to the last five. A page that is only
  partly full should count too. With no results at all it should still say "Page 1 of 1".
tags: [go, small, tuning]
fixture: start
verify: go test ./...
check: {command: go test ./..., files: hidden}
solution: solution
