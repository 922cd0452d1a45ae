# Each example is one file that links libjenny.so. tests/test_examples.c runs them.

EXAMPLES := $(patsubst %,$(BUILD)/%,$(basename $(wildcard examples/*.c examples/*.cpp)))
CXX_FLAGS := -std=gnu++17 $(WARNINGS) -Iinclude
# An isolated domain cannot bind symbols lazily, as that writes to the program's data.
LINK_JENNY = -L$(BUILD) -ljenny -Wl,-z,now,-rpath,'$$ORIGIN/..'

.PHONY: examples
examples: $(EXAMPLES)

$(BUILD)/examples/demo-hostile: private LINK_JENNY :=

$(BUILD)/examples/%: examples/%.c $(BUILD)/libjenny.so $(wildcard include/*)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(COMMON_FLAGS) $< -o $@ $(LDLIBS) $(LINK_JENNY)

$(BUILD)/examples/%: examples/%.cpp $(BUILD)/libjenny.so $(wildcard include/*)
	@mkdir -p $(@D)
	$(CXX) $(CFLAGS) $(CXX_FLAGS) $< -o $@ $(LDLIBS) $(LINK_JENNY)

$(BUILD)/examples/vault: $(BUILD)/examples/libkeeper.so
$(BUILD)/examples/libkeeper.so: examples/keeper/keeper.c examples/keeper/keeper.h
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(COMMON_FLAGS) -fPIC -shared $< -o $@ -lmbedcrypto
