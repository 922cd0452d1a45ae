# tests/test_*.c run their cases under the monitor; see harness.h. tests/unit/test_*.c are plain
# cmocka programs that include the sources they test. Any other tests/*.mk may add
# target-specific CFLAGS and LDLIBS, or add to TEST_PROGRAMS.

TEST_CASES := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/test_*.c))
TEST_UNITS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
TEST_FIXTURES := $(patsubst %.c,$(BUILD)/%.so,$(wildcard tests/fixtures/lib*.c))
TEST_HELPERS := $(BUILD)/tests/harness.o $(BUILD)/tests/probe.o
TEST_API := $(filter $(BUILD)/tests/test_api%,$(TEST_CASES))
TEST_PROGRAMS := $(TEST_UNITS) $(TEST_CASES)
TEST_CC = $(CC) $(CFLAGS) $(COMMON_FLAGS) -Itests -MMD -MP -MT $@ -MF $(basename $@).o.d

include $(filter-out tests/tests.mk,$(wildcard tests/*.mk))

.PHONY: test-programs
test-programs: $(TEST_PROGRAMS) $(TEST_FIXTURES)

$(TEST_HELPERS): $(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(TEST_CC) -c $< -o $@

$(TEST_CASES): $(BUILD)/%: %.c $(TEST_HELPERS)
	$(TEST_CC) $< $(filter %.o,$^) -o $@ $(LDLIBS) -lcmocka -pthread

$(BUILD)/tests/test_image: private LDLIBS += -lZydis
$(BUILD)/tests/test_signals: private LDLIBS += -lm
$(BUILD)/tests/test_threads: private COMMON_FLAGS += -fexceptions

$(TEST_API): $(BUILD)/libjenny.so
$(TEST_API): private LDLIBS += -L$(BUILD) -ljenny -Wl,-rpath,'$$ORIGIN/..'

$(TEST_UNITS): $(BUILD)/%: %.c
	@mkdir -p $(@D)
	$(TEST_CC) $< $(filter %.o,$^) -o $@ $(LDLIBS) -lcmocka -pthread

$(TEST_FIXTURES): $(BUILD)/%.so: %.c
	@mkdir -p $(@D)
	$(TEST_CC) -fPIC -shared $< -o $@ $(LDLIBS)
