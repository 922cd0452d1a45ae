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
