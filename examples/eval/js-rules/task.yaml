prompt: |
  Each of the ten files in rules/ exports a function that throws an Error for a bad value. Make each return a result
  instead and never throw for a bad value: {ok: true} for a good one, and {ok: false, error: MESSAGE} with the message
  that it throws now. Keep the names and the conditions. The files do not depend on each other.
tags: [js, large, multi, holdout]
fixture: start
verify: for f in $(find . -name '*.js'); do node --check $f || exit; done
check: {command: node --test, files: hidden}
solution: solution
