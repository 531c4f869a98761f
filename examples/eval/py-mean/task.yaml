prompt: |
  mean in stats.py raises ZeroDivisionError for an empty list. Make it return 0.0 then.
tags: [python, small, holdout]
fixture: start
verify: python3 -B -c "import stats"
check: {command: python3 -B -m unittest -q, files: hidden}
solution: solution
