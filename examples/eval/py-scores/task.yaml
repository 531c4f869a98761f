prompt: |
  A player called "Smith, J" breaks the high score file. Change the format of a line from "name,points" to the points, a tab and
  the name, such as "120\tSmith, J\n". Update both the code that writes it and the code that reads it. Old files need not load.
tags: [python, medium, multi, tuning]
fixture: start
verify: python3 -B -m unittest -q
check: {command: python3 -B -m unittest -q, files: hidden}
solution: solution
