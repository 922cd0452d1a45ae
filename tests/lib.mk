$(BUILD)/tests/test_api_lib: private LDLIBS += -Wl,-rpath,'$$ORIGIN/fixtures'
$(BUILD)/tests/test_api_lib $(BUILD)/tests/test_api_lib_faults: $(TEST_FIXTURES)
$(BUILD)/tests/test_api_plugins $(BUILD)/tests/test_plugins: $(TEST_FIXTURES)
$(BUILD)/tests/test_plugins: $(BUILD)/examples/zlib
$(BUILD)/tests/test_lib_examples: $(EXAMPLES) $(TEST_FIXTURES) $(BUILD)/tests/fixtures/gradient.png

$(BUILD)/tests/fixtures/gradient.png: tests/fixtures/gradient.py
	@mkdir -p $(@D)
	/usr/bin/python3 $< >$@
$(BUILD)/tests/test_api_lib_cpp: $(TEST_FIXTURES)
$(BUILD)/tests/test_api_lib_helper: $(TEST_FIXTURES)
$(BUILD)/tests/test_api_lib_filter: $(TEST_FIXTURES)
