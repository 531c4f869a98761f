GO ?= go
GOLANGCI_LINT_VERSION := v2.12.2
GOLANGCI_LINT ?= $(GO) run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
PACKAGES ?= ./...

.PHONY: build test lint lint-scripts bench fuzz dist demo eval

build:
	CGO_ENABLED=0 $(GO) build -o bin/ ./cmd/...

# Needs no key and no model. Pass TESTFLAGS=-race for the race detector.
test:
	$(GO) test $(TESTFLAGS) $(PACKAGES)

lint:
	$(GO) vet ./...
	$(GOLANGCI_LINT) run ./...

# Needs ruff, mypy and types-PyYAML.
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
