# The stub that a helper process runs is freestanding, like the monitor.

STUB_SOURCES := $(wildcard lib/sandbox/helper/*.c lib/gate/helper/*.S) \
	lib/base/string.c lib/base/format.c lib/supervisor/client.c

$(BUILD)/monitor/lib/supervisor/client.c.o: MONITOR_FLAGS += -ffunction-sections

$(BUILD)/libjenny.so: $(BUILD)/api/lib/gate/helper/cross.S.o $(call GUEST_OBJECT,domain/signature)

# For the filter of a library.
$(BUILD)/libjenny.so: $(call GUEST_OBJECT,syscall/args syscall/view) $(BUILD)/api/nameless-table.o

$(BUILD)/api/nameless-table.o: lib/syscall/table.c
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) $(API_FLAGS) -DTABLE_WITHOUT_NAMES -MMD -MP -MF $@.d -c $< -o $@

COMPANIONS += $(BUILD)/jenny-helper
all $(BUILD)/libjenny.so: | $(BUILD)/jenny-helper

$(BUILD)/jenny-helper: $(STUB_SOURCES:%=$(BUILD)/monitor/%.o) lib/sandbox/helper/helper.lds
	$(CC) -nostdlib -static $(filter %.o,$^) -o $@ \
		-Wl,-T,lib/sandbox/helper/helper.lds,--gc-sections,--no-relax,--build-id=none,-z,noexecstack
