GO ?= go
GOLANGCI_LINT_VERSION := v2.12.2
GOLANGCI_LINT ?= $(GO) run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
PACKAGES ?= ./...

.PHONY: build test test-agents lint lint-scripts bench fuzz dist demo eval

build:
	CGO_ENABLED=0 $(GO) build -o bin/ ./cmd/...

# Needs no key and no model. Pass TESTFLAGS=-race for the race detector.
test:
	$(GO) test $(TESTFLAGS) $(PACKAGES)

# Runs other vendors' agents in the sandbox, against a scripted model. Needs Linux, Node.js 22 and about 2 GB, and no key.
AGENTS := opencode-ai@1.19.5 @agentclientprotocol/claude-agent-acp@0.117.1 @agentclientprotocol/codex-acp@2.14.1 @google/gemini-cli@0.72.0
AGENTS_DIR ?= $(CURDIR)/bin/agents
test-agents:
	npm install --prefix $(AGENTS_DIR) --no-audit --no-fund --save-exact $(AGENTS)
	MUSTER_TEST_AGENTS=$(AGENTS_DIR)/node_modules/.bin $(GO) test -count 1 -v -run '^TestRealAgents' ./cmd/muster

lint:
	$(GO) vet ./...
	$(GOLANGCI_LINT) run ./...

# Needs ruff and mypy, with types-PyYAML, types-jsonschema and agent-client-protocol.
lint-scripts:
	ruff check scripts internal/workspace/lockfiles
	mypy --strict --cache-dir /dev/null scripts internal/workspace/lockfiles

# One package at a time, so that the benchmarks do not compete. With those of large batches, it takes over an hour.
BENCH ?= .
bench:
	$(GO) test -p 1 -run '^$$' -bench '$(BENCH)' -timeout 2h $(PACKAGES)

FUZZTIME ?= 20s
fuzz:
	@$(GO) list ./... | while read -r package; do \
		for target in $$($(GO) test -list '^Fuzz' $$package | grep '^Fuzz'); do \
			$(GO) test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) $$package || exit 1; \
		done; \
	done

dist:
	scripts/dist.sh

# These two run a real model: MUSTER_MODEL if it is set, else a local one.
demo: build
	scripts/demo.sh bin/muster

eval: build
	bin/muster eval examples/eval --model "$${MUSTER_MODEL:-local}" --html bin/eval.html $(EVALFLAGS)
