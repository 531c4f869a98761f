prompt: |
  In settings.py, change the default timeout from 30 to 60 seconds.
tags: [python, small, tuning]
fixture: start
verify: python3 -B -c "import settings"
check: {command: python3 -B -m unittest -q, files: hidden}
solution: solution
