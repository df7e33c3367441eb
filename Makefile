# Go's build cache decides what is stale, so every binary is a phony target.
.PHONY: build install dist demo test test-kafka test-deploy test-cluster chaos memory bench bench-commands bench-reports bench-routes bench-parsers lint clean bin/loader bin/devstack bin/compare bin/baseline bin/checkout

# Extra flags, as in: make test TEST='-run Crash'; make bench BENCH='--workload all --runs 1'
TEST  ?=
BENCH ?=

MODULES      := . bench/baseline examples/checkout
TAGS         := apache,cluster,deploy
LINT_VERSION := v2.16.0
LINTER       ?= $(CURDIR)/bin/golangci-lint-$(LINT_VERSION)/golangci-lint

# Tests get fresh servers, unless LOADER_TEST_CLICKHOUSE names an outside one.
STACK = $(if $(LOADER_TEST_CLICKHOUSE),,bin/devstack exec --)
# Go's test cache cannot see a change in the servers or in the loader that the tests build.
# Integration tests mostly wait, so more of them run at once than there are cores.
GO_TEST = go test -count=1 -timeout 30m -parallel 8 $(TEST)

# In a clone, the binary is stamped with its commit, whatever GOFLAGS says of -buildvcs.
STAMP := $(if $(wildcard .git),$(shell git rev-parse HEAD && git describe --tags --always --dirty --abbrev=12))
export GO_LDFLAGS := $(if $(STAMP),-X 'loader/internal/version.stamp=$(STAMP)')

build: bin/loader

bin/loader:
	CGO_ENABLED=0 go build -ldflags "$$GO_LDFLAGS" -o $@ ./cmd/loader

PREFIX ?= /usr/local
install: bin/loader
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install -m 755 bin/loader "$(DESTDIR)$(PREFIX)/bin/loader"

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
dist:
	deploy/dist.sh $(PLATFORMS)

bin/devstack:
	go build -o $@ ./cmd/devstack

bin/compare:
	go build -o $@ ./bench/compare

bin/baseline:
	CGO_ENABLED=0 go build -C bench/baseline -o $(CURDIR)/$@ .

bin/checkout:
	go build -C examples/checkout -o $(CURDIR)/$@ .

demo: bin/loader bin/devstack bin/checkout
	bin/devstack demo --loader bin/loader --checkout bin/checkout

test: bin/devstack
	$(STACK) $(GO_TEST) -race $$(go list ./... | grep -v /test/memory)
	$(STACK) $(GO_TEST) ./test/memory ./internal/delivery # with the simulation, which the race detector would only slow
	go test -C examples/checkout $(TEST) ./...

# On Apache Kafka: the chaos test, and again those that depend on the broker. Needs Java 25 and Maven.
SUITES ?= faults load repair chaos security
test-kafka: bin/devstack
	bin/devstack exec --kafka apache -- $(GO_TEST) -tags apache $(addprefix ./test/,$(SUITES))

# The alerts, dashboards and completion scripts. Needs prometheus, promtool, zsh and fish.
test-deploy:
	go test -count=1 -parallel 8 $(TEST) -tags deploy ./test/deploy

# For an outside Replicated cluster: see docs/cluster.md.
test-cluster:
	go test -count=1 $(TEST) -tags cluster ./test/cluster

# Three loaders under random faults, as in: make chaos DURATION=15m SEED=7
DURATION ?= 2m
SEED     ?= $(shell date +%s)
PROTOCOL ?= classic
chaos:
	go test -count=1 -timeout 0 -v -tags apache ./test/chaos -duration $(DURATION) -seed $(SEED) -protocol $(PROTOCOL)

# The memory tests at full size.
memory:
	go test -count=1 -timeout 1h -v ./test/memory -full

bench: bin/loader bin/devstack bin/compare bin/baseline
	bin/compare $(BENCH)

# Times backfill, verify, check and dlq replay beside run.
bench-commands: bin/loader bin/devstack
	go run ./bench/commands $(BENCH)

# Times every report on 20 million audit events and 20 million saga events.
bench-reports: bin/loader bin/devstack
	go run ./bench/reports $(BENCH)

# Measures one process with 200 idle routes, and one busy route among them.
bench-routes: bin/loader bin/devstack
	go run ./bench/routes $(BENCH)

# Compares the JSON decoder with encoding/json, encoding/json/v2, jx and fastjson.
bench-parsers:
	go test -C bench/baseline -run '^$$' -bench . $(BENCH)

lint: $(LINTER)
	go run ./cmd/stylecheck bench cmd examples internal schema test
	set -e; for module in $(MODULES); do \
		(cd $$module && go build -o /dev/null ./... && go vet -tags $(TAGS) ./... && $(LINTER) run --config $(CURDIR)/.golangci.yml ./...); \
	done

$(LINTER):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

clean:
	rm -rf bin dist
