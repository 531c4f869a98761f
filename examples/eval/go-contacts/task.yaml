prompt: |
  Contacts need a phone number. Add a string field Phone to Contact. Parse should fill it from an optional third column, as in
  "Ada, ada@example.com, 555-0100", trimmed like the others. Fewer than two columns or more than three is an error. When there is
  a phone, Card adds it as a last line, "Tel: 555-0100\n". Cards without one stay as they are.
tags: [go, medium, multi, holdout]
fixture: start
verify: go test ./...
check: {command: go test ./..., files: hidden}
solution: solution
