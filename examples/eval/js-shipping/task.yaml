prompt: |
  Export a new function shippingCost(cents) from pricing.js. It takes a subtotal and returns 499 if that is below 5000, and 0
  from 5000 up. Then use it in checkout.js: the summary gets a shipping field, and its total includes the shipping.
tags: [js, medium, multi, tuning]
fixture: start
verify: node --test
check: {command: node --test, files: hidden}
solution: solution
