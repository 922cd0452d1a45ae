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

# A million tries in each race, where `make test` has 10,000. CASES picks some.
.PHONY: test-races
test-races:
	@$(PACKAGES) build test vm
	@$(MAKE) $(PARALLEL) all $(BUILD)/tests/test_jail_races
	@scripts/vm --if-needed --timeout 86400 env JENNY_TEST_LONG=1 \
		$(BUILD)/tests/test_jail_races $(CASES)
