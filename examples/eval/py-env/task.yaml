prompt: |
  load in envfile.py crashes on real .env files. It should skip blank lines and lines that start with #, indented or not. A value
  may also contain "=", as in URL=/search?q=1, so split only at the first one.
tags: [python, small, tuning]
fixture: start
verify: python3 -B -m unittest -q
check: {command: python3 -B -m unittest -q, files: hidden}
solution: solution
