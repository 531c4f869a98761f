prompt: |
  isAdult in age.js wrongly says false for someone who is exactly 18. Fix it.
tags: [js, small, tuning]
fixture: start
verify: for f in $(find . -name '*.js'); do node --check $f || exit; done
check: {command: node --test, files: hidden}
solution: solution
