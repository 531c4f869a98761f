prompt: |
  Rename the function calc in shop/pricing.py to gross_price, and update every use. Leave no alias behind.
tags: [python, medium, multi, holdout]
fixture: start
verify: python3 -B -c "import shop.pricing, shop.cart, shop.label, shop.postage"
check: {command: python3 -B -m unittest -q, files: hidden}
solution: solution
