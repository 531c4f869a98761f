prompt: |
  toQuery({q: 'salt & pepper', page: undefined}) gives "q=salt & pepper&page=undefined". It should give "q=salt%20%26%20pepper":
  run keys and values through encodeURIComponent, and leave out values that are null or undefined. Keep 0, false and ''.
tags: [js, small, tuning]
fixture: start
verify: for f in $(find . -name '*.js'); do node --check $f || exit; done
check: {command: node --test, files: hidden}
solution: solution
