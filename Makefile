PREFIX       ?= /usr/local
SLURM_PREFIX ?= /usr
BUILD        ?= build
GO           ?= go
CFLAGS       ?= -O2
VERSION      ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)

# Test tools and the VM's kernel are kept outside the checkout, for all clones.
JOBCRASH_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/jobcrash
export JOBCRASH_TOOLS SLURM_PREFIX
export PATH := $(JOBCRASH_TOOLS)/bin:$(PATH)

CLI        := $(BUILD)/bin/jobcrash
DISPATCHER := $(BUILD)/lib/jobcrash/spank_jobcrash.so
STEP       := $(BUILD)/lib/jobcrash/libjobcrash_step.so
MANUAL     := $(BUILD)/share/man/man1/jobcrash.1

GO_BUILD := $(GO) build -trimpath -ldflags "-X github.com/jobcrash/jobcrash/internal/base/version.Version=$(VERSION)"
C_CHECKS := -Wall -Wextra -Werror -I$(SLURM_PREFIX)/include

# Targets depend on files rather than on Go's own cache, so that "sudo make
# install" after "make" needs no Go. Folders are listed to notice deletions.
GO_SOURCES := go.mod go.sum $(shell find archive cmd epilog internal plugin \
	-name testdata -prune -o ! -name '*_test.go' -print 2>/dev/null)
C_SOURCES  := $(wildcard plugin/dispatch/*.c)

.PHONY: all install packages clean FORCE
.DELETE_ON_ERROR:

all: $(CLI) $(DISPATCHER) $(STEP) $(MANUAL)

# A new version or Slurm is a reason to build again. "make install" installs what
# was built, unless it is told of another Slurm.
INSTALLING := $(filter install,$(MAKECMDGOALS))
remember    = mkdir -p $(@D); echo '$1' | cmp -s - $@ || echo '$1' >$@

$(BUILD)/version: $(if $(INSTALLING),,FORCE)
	@$(call remember,$(VERSION))

$(BUILD)/slurm: $(if $(and $(INSTALLING),$(filter file,$(origin SLURM_PREFIX))),,FORCE)
	@test -f '$(SLURM_PREFIX)/include/slurm/spank.h' || { echo "$(SLURM_PREFIX)/include/slurm/spank.h is missing:" \
		"install Slurm's headers (libslurm-dev or slurm-devel), or set SLURM_PREFIX" >&2; exit 1; }
	@$(call remember,$(SLURM_PREFIX))

$(CLI) $(STEP): $(BUILD)/version
$(DISPATCHER): $(BUILD)/slurm

$(CLI): $(GO_SOURCES)
	CGO_ENABLED=0 $(GO_BUILD) -o $@ ./cmd/jobcrash
	@touch $@

$(STEP): $(GO_SOURCES)
	CGO_ENABLED=1 $(GO_BUILD) -buildmode=c-shared -o $@ ./plugin
	@touch $@

# nodelete keeps its signal handler in place when Slurm closes it.
$(DISPATCHER): $(C_SOURCES) $(wildcard plugin/*.h plugin/dispatch/*.h $(SLURM_PREFIX)/include/slurm/s*.h)
	@mkdir -p $(@D)
	$(CC) -shared -fPIC -pthread -Wl,-z,nodelete $(CFLAGS) $(C_CHECKS) $(LDFLAGS) -o $@ $(C_SOURCES) -ldl

# Man pages and completions follow the verbs.
$(MANUAL): $(wildcard cmd/jobcrash/*.go) go.mod
	@rm -rf $(BUILD)/share
	CGO_ENABLED=0 GOOS= GOARCH= $(GO) run -trimpath -tags manual ./cmd/jobcrash manual $(BUILD)/share

# Running jobs have these files mapped, so each is replaced by rename. The
# dispatcher goes last because it loads the others.
install: all
	@set -e; umask 022; for file in $(patsubst $(BUILD)/%,%,$(CLI) $(STEP) $(DISPATCHER)); do \
		to="$(DESTDIR)$(PREFIX)/$$file"; \
		echo "install $$to"; \
		mkdir -p "$${to%/*}"; \
		install -m 755 "$(BUILD)/$$file" "$$to.new"; \
		mv -f "$$to.new" "$$to"; \
	done
	@contrib/install-data.sh '$(BUILD)' '$(DESTDIR)' '$(PREFIX)'

packages: $(BUILD)/slurm
	+@contrib/packages/build.sh '$(BUILD)' '$(VERSION)' '$(SLURM_PREFIX)'

clean:
	rm -rf $(BUILD)

# Checks and the demo. docs/testing.md describes them.

.PHONY: setup lint cross test test-long test-packages test-arm64 matrix production hangs replay record minio soak fuzz bench demo

PACKAGES  ?= ./...
TESTFLAGS ?=
BENCH     ?= ^BenchmarkTarget
MATRIX    ?= internal/hpc/mpi test/matrix test/run test/matrix/cgroups
VMEXEC    := $(BUILD)/test/vmexec
GO_TEST   := $(GO) test -count=1 -vet=off -timeout 2h -exec "'$(abspath $(VMEXEC))' -test"

# With the CLI's settings throughout, each package is compiled once.
export CGO_ENABLED := 0
export GOFLAGS     += -trimpath
# The linter's cache holds absolute paths, and goes wrong if clones share it.
export GOLANGCI_LINT_CACHE := $(abspath $(BUILD))/test/lint-cache

NOT_CGO    = $(addsuffix /...,./archive ./cmd ./epilog ./internal ./test)
SCRIPTS    = .ci/run $(shell find . -name '*.sh' ! -path './$(BUILD)/*')
# The project's own build tags, so that the code behind them is linted too.
TAGS       = $(filter-out go build linux darwin windows unix amd64 arm64 cgo race ignore, \
	$(sort $(shell grep -rh --include='*.go' '^//go:build' . | tr -c 'a-z0-9_' ' ')))

setup:
	@test/setup.sh test

lint: setup
	@unformatted=$$(gofmt -l .); [ -z "$$unformatted" ] || { echo "needs gofmt:" $$unformatted; exit 1; }
	$(GO) vet -tags '$(TAGS)' $(NOT_CGO)
	golangci-lint run --build-tags "$$(echo $(TAGS) | tr ' ' ,)" $(NOT_CGO)
	@# Under -trimpath, Go's cache would serve cgo's output with another clone's paths in it.
	CGO_ENABLED=1 $(GO) vet -trimpath=false ./plugin
	CGO_ENABLED=1 GOFLAGS='$(filter-out -trimpath,$(GOFLAGS))' golangci-lint run ./plugin
	$(CC) -fsyntax-only $(C_CHECKS) $(C_SOURCES)
	shellcheck $(SCRIPTS)
	tsc --allowJs --checkJs --strict --noEmit --target es2020 internal/output/report/page/*.js

cross:
	GOOS=darwin GOARCH=arm64 $(GO_BUILD) -o $(BUILD)/cross/jobcrash-darwin-arm64 ./cmd/jobcrash
	GOOS=linux GOARCH=arm64 $(GO_BUILD) -o $(BUILD)/cross/jobcrash-linux-arm64 ./cmd/jobcrash

test: SHARE := -short
test test-long: lint replay $(VMEXEC)
	@$(MAKE) --no-print-directory all
	test/run-tests.sh $(BUILD)/test '$(PACKAGES)' $(GO_TEST) -parallel 4 $(SHARE) $(TESTFLAGS)

# Run in its own folder, a test shows its output, the table included. Every part
# runs whatever became of the one before.
matrix: setup
	@test/lab/conda.sh
	@$(MAKE) --no-print-directory all
	@status=0; for part in $(MATRIX); do \
		JOBCRASH_MATRIX=all $(GO) -C $$part test -tags conda -timeout 12h -parallel 4 $(TESTFLAGS) || status=1; \
	done; exit $$status

# The tests on a cluster with systemd, NFS and the installed deb, which the lab builds.
production: setup
	$(GO) -C test/production test -timeout 12h -v $(TESTFLAGS)

# The tests of hangs that need conda's MPI libraries or its PyTorch. test-long runs them with Debian's.
hangs: setup
	@test/lab/conda.sh
	@test/torch/conda.sh
	@$(MAKE) --no-print-directory all
	JOBCRASH_MATRIX=all $(GO) test -count=1 -tags conda -timeout 3h -p 1 -parallel 2 $(TESTFLAGS) ./test/hangs ./test/torch

replay:
	@test/replay/cover.sh $(BUILD)/test/replay.cover

record: setup
	@test/lab/conda.sh
	@test/torch/conda.sh
	@$(MAKE) --no-print-directory all
	$(GO) run ./test/replay/record '$(RECORD)'

minio: setup $(VMEXEC)
	@test/lab/forge.sh '$(JOBCRASH_TOOLS)/minio' minio-server
	@ln -sf ../minio/bin/minio '$(JOBCRASH_TOOLS)/bin/minio'
	@$(MAKE) --no-print-directory all
	JOBCRASH_S3=minio $(GO_TEST) -parallel 4 $(TESTFLAGS) ./internal/storage/store ./internal/storage/prune ./internal/output/fetch ./test/gateway

soak: setup
	@$(MAKE) --no-print-directory all
	JOBCRASH_SOAK=full $(GO) test -count=1 -timeout 2h -v $(TESTFLAGS) ./test/soak

test-packages:
	@test/setup.sh packages
	test/packages/run.sh $(TESTFLAGS)

test-arm64:
	@test/setup.sh arm64
	$(GO) test -count=1 -tags emulated -timeout 3h -v ./test/arm64 $(TESTFLAGS)

fuzz: setup
	test/fuzz.sh

bench: $(VMEXEC)
	@test/setup.sh bench
	@$(MAKE) --no-print-directory all
	test/bench/run.sh $(BUILD)/test/bench $(GO_TEST) -v -p 1 -run '^$$' -bench '$(BENCH)' -benchtime 1x $(TESTFLAGS) ./test/bench/...

demo:
	@test/setup.sh demo
	@$(MAKE) --no-print-directory all
	@$(GO) run ./test/demo

$(VMEXEC): FORCE
	@$(GO) build -o $@ ./test/lab/vmexec
