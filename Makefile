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

GO_BUILD := $(GO) build -trimpath -ldflags "-X github.com/jobcrash/jobcrash/internal/version.Version=$(VERSION)"
C_CHECKS := -Wall -Wextra -Werror -I$(SLURM_PREFIX)/include

# Targets depend on files rather than on Go's own cache, so that "sudo make
# install" after "make" needs no Go. Folders are listed to notice deletions.
GO_SOURCES := go.mod go.sum $(shell find archive cmd epilog internal plugin \
	-name testdata -prune -o ! -name '*_test.go' -print 2>/dev/null)
C_SOURCES  := $(wildcard plugin/dispatch/*.c)

.PHONY: all install clean
.DELETE_ON_ERROR:

all: $(CLI) $(DISPATCHER) $(STEP)

$(CLI): $(GO_SOURCES)
	CGO_ENABLED=0 $(GO_BUILD) -o $@ ./cmd/jobcrash
	@touch $@

$(STEP): $(GO_SOURCES)
	CGO_ENABLED=1 CGO_CPPFLAGS="$(CGO_CPPFLAGS) -I$(SLURM_PREFIX)/include" $(GO_BUILD) -buildmode=c-shared -o $@ ./plugin
	@touch $@

$(DISPATCHER): $(C_SOURCES) $(wildcard plugin/*.h plugin/dispatch/*.h) $(SLURM_PREFIX)/include/slurm/spank.h
	@mkdir -p $(@D)
	$(CC) -shared -fPIC $(CFLAGS) $(C_CHECKS) $(LDFLAGS) -o $@ $(C_SOURCES) -ldl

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

clean:
	rm -rf $(BUILD)
