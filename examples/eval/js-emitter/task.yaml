prompt: |
  When two listeners are added to an Emitter with once, the second is skipped by the first emit. Also, off cannot remove a
  listener that was added with once. Fix both.
tags: [js, medium, tuning]
fixture: start
verify: for f in $(find . -name '*.js'); do node --check $f || exit; done
check: {command: node --test, files: hidden}
solution: solution
