prompt: |
  Count in count.go treats "Go", "go" and "go!" as three different words. Change it to lower-case each word and
  trim the characters .,!? from both of its ends before counting it. Skip a word that is then empty.
tags: [go, small, tuning]
fixture: start
verify: go test -tags task ./...
check: {command: go test -tags task ./..., files: hidden}
solution: solution
