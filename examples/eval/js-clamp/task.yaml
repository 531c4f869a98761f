prompt: |
  Create clamp.js, which exports a function clamp(value, low, high). It returns low if value is below low, high if value is
  above high, and value otherwise.
tags: [js, small, tuning]
fixture: start
verify: for f in $(find . -name '*.js'); do node --check $f || exit; done
check: {command: node --test, files: hidden}
solution: solution
