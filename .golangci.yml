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
  exclusions:
    rules:
      # Temporal's successor of this field lists no pollers. A nolint comment would count as unused on some runs.
      - {path: internal/cluster/flow/census\.go, linters: [staticcheck], text: SA1019}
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
        # The layers, from the bottom. docs/architecture.md says what each is for.
        layer-1-values:
          files: ["**/workers/*.go", "**/changeset/*.go", "**/batch/*.go", "!$test"]
          deny: &muster
            - {pkg: github.com/muster/muster, desc: it is in a higher layer}
        layer-1-text-and-files:
          files: ["**/internal/text/**", "**/internal/files/**", "!$test"]
          list-mode: lax
          deny: *muster
          allow:
            - github.com/muster/muster/internal/text
            - github.com/muster/muster/internal/files
        layer-2-shell-and-formats:
          files: ["**/internal/shell/**", "**/internal/defs/**", "!$test"]
          list-mode: lax
          deny: *muster
          allow:
            - github.com/muster/muster/internal/text
            - github.com/muster/muster/internal/files
            - github.com/muster/muster/internal/shell
            - github.com/muster/muster/internal/defs
        layer-3-definitions:
          files: ["**/agenttypes/*.go", "**/skills/*.go", "**/configs/*.go", "!$test"]
          list-mode: lax
          deny: *muster
          allow:
            - github.com/muster/muster/internal/text
            - github.com/muster/muster/internal/files
            - github.com/muster/muster/internal/shell
            - github.com/muster/muster/internal/defs
            - github.com/muster/muster/agenttypes
        layer-4-models-and-workspaces:
          files: ["**/internal/model/**", "**/internal/workspace/**", "**/internal/state/runs/**", "!$test"]
          deny:
            - {pkg: github.com/muster/muster/orchestrator, desc: it is in a higher layer}
            - {pkg: github.com/muster/muster/internal/tools, desc: it is in a higher layer}
            - {pkg: github.com/muster/muster/internal/state/journal, desc: it is in a higher layer}
            - {pkg: github.com/muster/muster/internal/batch, desc: it is in a higher layer}
            - {pkg: github.com/muster/muster/internal/ui, desc: it is in a higher layer}
            - {pkg: github.com/muster/muster/internal/protocol, desc: it is in a higher layer}
        # The orchestrator declares interfaces for models, tools, workspaces and journals, and imports none of them.
        layer-5-orchestrator:
          files: ["**/orchestrator/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - golang.org/x/sync
            - github.com/muster/muster/agenttypes
            - github.com/muster/muster/changeset
            - github.com/muster/muster/orchestrator
            - github.com/muster/muster/skills
            - github.com/muster/muster/workers
            - github.com/muster/muster/internal/defs/catalog
            - github.com/muster/muster/internal/text$
            - github.com/muster/muster/internal/text/linediff
            - github.com/muster/muster/internal/text/syntax
            - github.com/muster/muster/internal/text/outline
        below-layer-7-app:
          files: ["**/internal/**", "!**/internal/app/**", "!**/internal/eval/**", "!**/internal/cli/**", "!**/internal/cluster/**", "!$test"]
          deny:
            - {pkg: github.com/muster/muster/internal/app, desc: it is in a higher layer}
        below-layer-8-commands:
          files: ["$all", "!**/internal/eval/**", "!**/internal/cli/**", "!**/internal/cluster/**", "!**/cmd/**", "!$test"]
          deny:
            - {pkg: github.com/muster/muster/internal/eval, desc: it is in a higher layer}
            - {pkg: github.com/muster/muster/internal/cli, desc: it is in a higher layer}
        below-layer-9-cluster:
          files: ["$all", "!**/internal/cluster/**", "!**/cmd/muster-cluster/**", "!$test"]
          deny:
            - {pkg: github.com/muster/muster/internal/cluster, desc: it is in a higher layer}
        the-facade-is-for-other-programs:
          files: ["$all", "!**/examples/**", "!$test"]
          deny: [{pkg: github.com/muster/muster$, desc: use internal/app}]
        testkit-is-for-tests:
          files: ["$all", "!**/internal/testkit/**", "!$test"]
          deny: [{pkg: github.com/muster/muster/internal/testkit, desc: only tests may import it}]
        workers-touch-nothing:
          files: ["**/workers/*.go", "!$test"]
          deny:
            - {pkg: os, desc: workers touches no file or process}
            - {pkg: net, desc: workers touches no network}

        # The types of each SDK stay in the packages that speak its protocol.
        no-grpc-in-muster:
          files: ["$all", "!**/internal/cluster/flow/*.go", "!**/cmd/muster-cluster/*.go", "!$test"]
          deny:
            - {pkg: go.temporal.io, desc: its types stay in internal/cluster/flow}
            - {pkg: github.com/muster/muster/internal/cluster/flow, desc: only muster-cluster may link it}
            - {pkg: google.golang.org/grpc, desc: it doubles the size and the start of the binary}
        mcp-sdk:
          files: ["$all", "!**/internal/tools/mcpclient/*.go", "!**/internal/protocol/mcpserver/*.go", "!**/internal/testkit/mcptest/*.go", "!$test"]
          deny: [{pkg: github.com/modelcontextprotocol, desc: its types stay in the MCP client and server}]
        forge-sdks:
          files: ["$all", "!**/internal/batch/forge/*.go"]
          deny:
            - {pkg: github.com/google/go-github, desc: its types stay in internal/batch/forge}
            - {pkg: gitlab.com/gitlab-org, desc: its types stay in internal/batch/forge}
            - {pkg: code.gitea.io, desc: its types stay in internal/batch/forge}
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
