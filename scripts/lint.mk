# `make lint` and `make format`. A source is checked again only when it or a header has changed.

LINT_FILES := $(shell find $(wildcard bench cli examples filters include kmod lib scripts tests) -type f)
FORMATTED := $(filter %.c %.h %.cpp %.hpp,$(LINT_FILES))
TIDIED := $(patsubst %,$(BUILD)/lint/%.ok,$(filter-out kmod/%,$(filter %.c %.cpp,$(LINT_FILES))))
SHELL_SCRIPTS = $(shell grep -lE '^\#(!.*sh$$| shellcheck shell=)' $(LINT_FILES)) .ci/run

TIDY_FLAGS = $(COMMON_FLAGS) -Itests
# Unlike GCC's, Clang's freestanding <limits.h> leaves out the system's constants.
$(MONITOR_SOURCES:%=$(BUILD)/lint/%.ok): TIDY_FLAGS = $(filter-out -ffreestanding,$(MONITOR_FLAGS))
$(API_SOURCES:%=$(BUILD)/lint/%.ok): TIDY_FLAGS = $(API_FLAGS)
$(filter %.cpp.ok,$(TIDIED)): TIDY_FLAGS = $(CXX_FLAGS) -Wno-missing-field-initializers -Itests
$(NGINX_SOURCES:%=$(BUILD)/lint/%.ok): TIDY_FLAGS += $(NGINX_INCLUDES)
$(NGINX_SOURCES:%=$(BUILD)/lint/%.ok): $(NGINX_HEADERS)

.PHONY: lint lint-format lint-includes lint-tidy lint-shell lint-python format
lint:
	@$(PACKAGES) build test libraries nginx lint vm
	@$(MAKE) $(PARALLEL) --keep-going --output-sync lint-format lint-shell lint-python \
		lint-guards lint-includes lint-kmod lint-tidy
	@echo "lint: no findings"

lint-format:
	clang-format --dry-run --Werror $(FORMATTED)

lint-tidy: $(TIDIED)

$(BUILD)/lint/%.ok: % $(filter %/.clang-tidy,$(LINT_FILES)) .clang-tidy
	@mkdir -p $(@D)
	$(CC) $(TIDY_FLAGS) -MM -MP -MT $@ -MF $(BUILD)/lint/$*.o.d $<
	clang-tidy --quiet $< -- $(TIDY_FLAGS) -fno-caret-diagnostics
	@touch $@

# tsort fails on a cycle among the folders, or with the order of the monitor's.
lint-includes:
	@{ echo $(firstword $(MONITOR_DIRS)) $(foreach each,$(MONITOR_DIRS),$(each) $(each)) \
		$(lastword $(MONITOR_DIRS)) | sed 's,lib/,,g'; \
	grep -oP '^#include "\K.*(?=/[^/]*")' $(filter cli/% filters/% lib/%,$(LINT_FILES)) | \
		sed -E 's,^(lib/)?(.*)/[^/]*:(.*),\3 \2,'; } | tsort >/dev/null

lint-shell:
	shellcheck --external-sources $(SHELL_SCRIPTS)

lint-python:
	mypy --strict --no-error-summary --cache-dir $(BUILD)/lint/mypy $(filter %.py,$(LINT_FILES))

format:
	clang-format -i $(FORMATTED)

# Every case that the tables of guards and limits name must stand in a table of tests.
.PHONY: lint-guards trusted-lines
lint-guards:
	@for case in $$({ cut -s -d '|' -f 3,4 docs/guards.md; cut -s -d '|' -f 5 docs/security.md; } | \
		grep -oP '`\K\w+(?=`)'); do \
		grep -rqw "$$case" tests --include='test_*' || \
		{ echo "docs/ names $$case, which is no case in tests/"; exit 1; }; \
	done

trusted-lines:
	@for folder in $(MONITOR_DIRS) kmod; do \
		echo "$$(cat $$folder/*.[chS] | grep -c .) $$folder"; \
	done | awk '{ print; total += $$1 } END { print total, "in all" }'
