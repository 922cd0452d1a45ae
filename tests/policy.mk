$(BUILD)/tests/unit/test_policy_parser: $(POLICY_OBJECTS) \
	$(patsubst %,$(BUILD)/api/lib/%.c.o,base/format syscall/table)
$(BUILD)/tests/unit/test_policy_parser: private LDLIBS += $(POLICY_LIBS)

$(BUILD)/tests/test_policy_run: | $(BUILD)/tests/fixtures/terminal.py \
	$(BUILD)/tests/fixtures/job.py
$(BUILD)/tests/test_policy_users: | $(BUILD)/tests/fixtures/serve.py
$(BUILD)/tests/test_policy_files: | $(BUILD)/tests/fixtures/policies

$(addprefix $(BUILD)/tests/fixtures/,job.py serve.py): $(BUILD)/%: %
	install -D $< $@

$(BUILD)/tests/fixtures/policies: $(wildcard examples/policies/*.ini)
	install -D -m 644 -t $@ $^
	@touch $@

# The jail's long cases: pip, and a million tries in each race where `make test` has 10,000.
JAIL_LONG := $(BUILD)/tests/test_policy_users $(BUILD)/tests/test_jail_races

.PHONY: test-jail
test-jail:
	@$(PACKAGES) build test workloads vm
	@$(MAKE) $(PARALLEL) all $(JAIL_LONG)
	@for program in $(JAIL_LONG); do \
		scripts/vm --if-needed --timeout 86400 env JENNY_TEST_LONG=1 $$program || exit; \
	done
