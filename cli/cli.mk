# The jenny command is static, so that it starts fast. `jenny scan` needs libraries, and is a
# program of its own beside it. Both link the parts of the monitor that need no monitor.

CLI_SOURCES := $(wildcard cli/*.c)
CLI_SHARED := $(patsubst %,$(BUILD)/monitor/lib/%.c.o,base/format base/say base/stderr loader/headers \
	loader/handover loader/target syscall/table)
SCAN_SOURCES := $(wildcard cli/scan/*.c) cli/message.c
SCAN_SHARED := $(patsubst %,$(BUILD)/monitor/lib/%.c.o,base/format base/say base/stderr code/scan code/insn \
	code/emit code/unwind code/rewrite)

all: $(BUILD)/jenny
COMPANIONS += $(BUILD)/jenny-scan

$(BUILD)/cli/%.o: cli/%
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) $(COMMON_FLAGS) -MMD -MP -MF $@.d -c $< -o $@

$(BUILD)/jenny: $(CLI_SOURCES:%=$(BUILD)/%.o) $(CLI_SHARED) $(BUILD)/api/lib/api/image.c.o \
	$(BUILD)/api/lib/api/companion.c.o $(POLICY_OBJECTS)
	$(CC) $(LDFLAGS) -static $^ -o $@ $(POLICY_LIBS)

$(BUILD)/jenny $(BUILD)/jenny-scan: $(BUILD)/api/lib/api/syscall.c.o

$(BUILD)/jenny-scan: $(SCAN_SOURCES:%=$(BUILD)/%.o) $(SCAN_SHARED)
	$(CC) $(LDFLAGS) $^ -o $@ -lelf -lZydis
