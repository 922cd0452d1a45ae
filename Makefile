.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
MAKEFLAGS += --no-builtin-rules --no-print-directory

VERSION := 0.1.0
SONAME := libjenny.so.0
BUILD := build
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Werror
COMMON_FLAGS := -std=gnu11 -D_GNU_SOURCE -DVERSION='"$(VERSION)"' $(WARNINGS) -Iinclude -Ilib -I.

# Goals that install packages build in a second make, which sees what was installed.
PACKAGES := scripts/packages
PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc)) --silent

include lib/lib.mk
include lib/policy/policy.mk
include lib/sandbox/sandbox.mk
include lib/sandbox/remote.mk
include lib/supervisor/supervisor.mk
include cli/cli.mk
include kmod/kmod.mk
include examples/examples.mk
include examples/nginx/nginx.mk
include scripts/install.mk
include tests/tests.mk
include bench/bench.mk
include scripts/lint.mk

.PHONY: all test test-all demo clean
all: $(BUILD)/libjenny.so $(COMPANIONS)

test:
	@$(PACKAGES) build test libraries workloads vm
	@$(MAKE) $(PARALLEL) all test-programs $(TEST_MODULE)
	@scripts/run-tests $(TEST_MODULE) $(TEST_PROGRAMS)

test-all:
	@JENNY_TEST_ALL=1 $(MAKE) test

demo:
	@$(PACKAGES) build demo
	@$(MAKE) $(PARALLEL) all $(BUILD)/examples/demo-hostile
	@examples/demo.sh $(BUILD)

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD) -name '*.o.d' 2>/dev/null)
