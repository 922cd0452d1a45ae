# The pure parts of lib/code run on the host as they were built for the monitor.

CODE_PURE := $(patsubst %,$(BUILD)/monitor/lib/code/%.c.o,scan insn emit reencode translate \
	unwind rewrite)
CODE_UNITS := $(filter $(BUILD)/tests/unit/test_rewrite%,$(TEST_UNITS))

$(BUILD)/tests/unit/test_scan: $(BUILD)/monitor/lib/code/scan.c.o
$(CODE_UNITS): $(CODE_PURE)
$(CODE_UNITS): private LDLIBS += -lZydis
