$(BUILD)/tests/test_api_dcalls: private LDLIBS += -lm
$(TEST_API): private LDLIBS += -Wl,-z,now

TEST_CXX := $(patsubst %.cpp,$(BUILD)/%,$(wildcard tests/test_api*.cpp))
TEST_PROGRAMS += $(TEST_CXX)

$(TEST_CXX): $(BUILD)/%: %.cpp $(TEST_HELPERS) $(BUILD)/libjenny.so $(wildcard include/*)
	$(CXX) $(CFLAGS) $(CXX_FLAGS) -Wno-missing-field-initializers -Itests $< $(TEST_HELPERS) \
		-o $@ $(LDLIBS) $(LINK_JENNY) -lcmocka -pthread

$(BUILD)/tests/test_api_examples: $(EXAMPLES)
