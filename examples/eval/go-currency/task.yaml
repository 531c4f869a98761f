prompt: |
  We are starting to sell in euros, and Price in price.go hard-codes the dollar sign. Add a last parameter, symbol string, to
  Price, Line and Receipt, and pass it down, so that Price(1250, "€") is "€12.50" and a whole receipt uses the given symbol.
tags: [go, medium, multi, tuning]
fixture: start
verify: go vet ./...
check: {command: go test ./..., files: hidden}
solution: solution
