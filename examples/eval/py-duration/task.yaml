prompt: |
  parse in duration.py takes only one unit, such as "90s". Make it take several, largest first, such as "1h30m" or
  "2d4h5s". Anything else, such as "", "10", "5x", "30m1h" or "1h1h", raises ValueError.
tags: [python, medium, tuning]
fixture: start
verify: python3 -B -c "import duration"
check: {command: python3 -B -m unittest -q, files: hidden}
solution: solution
