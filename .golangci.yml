version: "2"

run:
  tests: true
  allow-serial-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
  settings:
    errcheck:
      # Messages to a terminal and closes of read-only handles have no useful failure.
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - (*os.Root).Close
        - (io.ReadCloser).Close
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        workers-stand-alone:
          files: ["**/workers/*.go", "!$test"]
          deny:
            - {pkg: github.com/muster/muster, desc: workers imports nothing of muster}
            - {pkg: os, desc: workers touches no file or process}
            - {pkg: net, desc: workers touches no network}
        orchestrator-declares-interfaces:
          files: ["**/orchestrator/**/*.go", "**/orchestrator/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - golang.org/x/sync
            - github.com/muster/muster/agenttypes
            - github.com/muster/muster/orchestrator
            - github.com/muster/muster/skills
            - github.com/muster/muster/workers
            - github.com/muster/muster/internal/defs/catalog
            - github.com/muster/muster/internal/text$
        definitions-point-inward:
          files: ["**/agenttypes/*.go", "**/skills/*.go", "**/configs/*.go", "!$test"]
          deny:
            - {pkg: github.com/muster/muster$, desc: imports point inward}
            - {pkg: github.com/muster/muster/orchestrator, desc: imports point inward}
        only-the-commands-use-the-wiring:
          files: ["**/internal/**/*.go", "!**/internal/cli/*.go", "!**/internal/cluster/*.go", "!**/internal/eval/*.go", "!$test"]
          deny:
            - {pkg: github.com/muster/muster$, desc: imports point inward}
            - {pkg: github.com/muster/muster/internal/cli, desc: imports point inward}
        no-grpc-in-muster:
          files: ["$all", "!**/internal/cluster/flow/*.go", "!**/cmd/muster-cluster/*.go", "!$test"]
          deny:
            - {pkg: go.temporal.io, desc: its types stay in internal/cluster/flow}
            - {pkg: github.com/muster/muster/internal/cluster/flow, desc: only muster-cluster may link it}
            - {pkg: google.golang.org/grpc, desc: it doubles the size and the start of the binary}
        mcp-sdk:
          files: ["$all", "!**/internal/tools/mcpclient/*.go", "!**/internal/testkit/mcptest/*.go", "!$test"]
          deny: [{pkg: github.com/modelcontextprotocol, desc: its types stay in internal/tools/mcpclient}]
        otel-sdk:
          files: ["$all", "!**/internal/ui/tracing/*.go", "!$test"]
          deny: [{pkg: go.opentelemetry.io, desc: its types stay in internal/ui/tracing}]
        terminal-sdk:
          files: ["$all", "!**/internal/ui/tui/*.go", "!$test"]
          deny: [{pkg: charm.land, desc: its types stay in internal/ui/tui}]
        one-importer-for-each-sdk:
          files: ["$all", "!**/internal/model/adapter/*.go"]
          deny:
            - {pkg: github.com/sashabaranov/go-openai, desc: its types stay in internal/model/adapter}
            - {pkg: github.com/anthropics/anthropic-sdk-go, desc: its types stay in internal/model/adapter}

formatters:
  enable:
    - gofmt
    - goimports

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
