prompt: |
  Could you add chunk(items, size) to the helpers in lists.js? chunk([1, 2, 3, 4, 5], 2) is [[1, 2], [3, 4], [5]], and an empty
  list gives []. Throw a RangeError if size is less than 1. Like the other helpers, it is exported and leaves its input alone.
tags: [js, small, holdout]
fixture: start
verify: node --test
check: {command: node --test, files: hidden}
solution: solution
