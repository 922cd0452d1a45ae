# `make test-mutants`, or `make test-mutants CASES=lib/gate`. `make lint` checks the table.

MUTANT_PROGRAMS = $(sort $(shell sed -En '/^and /d; \
	s|^(unit/)?([a-z_]+) .* ;; .*|$(BUILD)/tests/\1test_\2|p' tests/mutants/table.txt))

.PHONY: test-mutants lint-mutants
test-mutants:
	@$(PACKAGES) build test libraries workloads vm
	@$(MAKE) $(PARALLEL) all $(MUTANT_PROGRAMS) $(TEST_FIXTURES) $(TEST_MODULE) \
		$(BUILD)/tests/fixtures/report-static
	@python3 -B tests/mutants/run.py $(BUILD) $(CASES)

lint-guards: lint-mutants
lint-mutants:
	@python3 -B tests/mutants/table.py
