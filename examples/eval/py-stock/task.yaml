prompt: |
  When an order is refused with OutOfStock because of its second item, the first item still disappears from the stock. A refused
  order should raise OutOfStock as it does now, but leave every count as it was.
tags: [python, small, holdout]
fixture: start
verify: python3 -B -c "import stock, orders"
check: {command: python3 -B -m unittest -q, files: hidden}
solution: solution
