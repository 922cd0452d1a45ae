# `make test-stress`, or `make test-stress CASES=storm`. stress-ng runs only in QEMU.

STRESS := $(BUILD)/tests/test_api_stress $(BUILD)/tests/test_stress_programs
TEST_PROGRAMS := $(filter-out $(STRESS),$(TEST_PROGRAMS))

.PHONY: test-stress
test-stress:
	@$(PACKAGES) build test stress vm
	@$(MAKE) $(PARALLEL) all $(STRESS)
	@for program in $(STRESS); do \
		scripts/vm --if-needed --timeout 3600 $$program $(CASES) || exit; \
	done
	@scripts/vm --timeout 3600 $(BUILD)/tests/test_stress_programs --vm-only $(CASES)
