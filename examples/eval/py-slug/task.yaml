prompt: |
  slugify has nothing to do with posts. Move it out of posts.py into a new file, slugs.py, and have both posts.py and tags.py
  import it from there. No change in behaviour.
tags: [python, medium, multi, tuning]
fixture: start
verify: python3 -B -c "import posts, tags"
check: {command: python3 -B -m unittest -q, files: hidden}
solution: solution
