GO ?= go
GOLANGCI_LINT_VERSION := v2.15.0

.PHONY: build test lint bench fuzz demo

build:
	CGO_ENABLED=0 $(GO) build -o bin/ ./cmd/...

# Needs no key and no model. Pass TESTFLAGS=-race for the race detector.
test:
	$(GO) test $(TESTFLAGS) ./...

lint:
	$(GO) vet ./...
	@linter=$$(command -v golangci-lint) && $$linter version | grep -q 'version $(GOLANGCI_LINT_VERSION:v%=%) ' || \
		linter="$(GO) run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)"; \
	set -x; $$linter run ./...

# One package at a time, so that the benchmarks do not compete.
bench:
	$(GO) test -p 1 -run '^$$' -bench . ./...

FUZZTIME ?= 20s
fuzz:
	@$(GO) list ./... | while read -r package; do \
		for target in $$($(GO) test -list '^Fuzz' $$package | grep '^Fuzz'); do \
			$(GO) test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) $$package || exit 1; \
		done; \
	done

# Runs a real model: MUSTER_MODEL if it is set, else a local one.
demo: build
	scripts/demo.sh bin/muster
