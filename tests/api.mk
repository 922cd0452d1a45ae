$(BUILD)/tests/test_api_dcalls: private LDLIBS += -lm
$(TEST_API): private LDLIBS += -Wl,-z,now
