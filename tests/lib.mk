$(BUILD)/tests/test_api_lib: private LDLIBS += -Wl,-rpath,'$$ORIGIN/fixtures'
$(BUILD)/tests/test_api_lib $(BUILD)/tests/test_api_lib_faults: $(TEST_FIXTURES)
$(BUILD)/tests/test_api_plugins $(BUILD)/tests/test_plugins: $(TEST_FIXTURES)
