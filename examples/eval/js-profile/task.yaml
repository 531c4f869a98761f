prompt: |
  splitName returns [first, last], and people keep mixing up the order. Make it return an object {first, last} instead, and
  update its callers so that they give the same results as before.
tags: [js, medium, multi, holdout]
fixture: start
verify: for f in $(find . -name '*.js'); do node --check $f || exit; done
check: {command: node --test, files: hidden}
solution: solution
