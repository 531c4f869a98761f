# ast-grep rules for the names of io/ioutil that have moved without a change of meaning.
id: ioutil-to-os
language: go
rule:
  pattern: {context: "func f() { _ = ioutil.$NAME }", selector: selector_expression}
constraints:
  NAME: {regex: ^(ReadFile|WriteFile)$}
fix: os.$NAME
---
id: ioutil-to-io
language: go
rule:
  pattern: {context: "func f() { _ = ioutil.$NAME }", selector: selector_expression}
constraints:
  NAME: {regex: ^(ReadAll|NopCloser|Discard)$}
fix: io.$NAME
