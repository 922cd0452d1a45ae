$(BUILD)/tests/test_api_lib: private LDLIBS += -Wl,-rpath,'$$ORIGIN/fixtures'
$(BUILD)/tests/test_api_lib $(BUILD)/tests/test_api_lib_faults: $(TEST_FIXTURES)
