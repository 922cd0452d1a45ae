# `make test-mutants`, or `make test-mutants CASES=lib/gate`.

MUTANT_PROGRAMS = $(sort $(shell sed -n 's|^\([a-z_]*\) .* ;; .*|$(BUILD)/tests/test_\1|p' \
	tests/mutants/table.txt))

.PHONY: test-mutants
test-mutants:
	@$(PACKAGES) build test workloads vm
	@$(MAKE) $(PARALLEL) all $(MUTANT_PROGRAMS) $(BUILD)/tests/fixtures/libcode.so
	@python3 tests/mutants/run.py $(BUILD) $(CASES)
