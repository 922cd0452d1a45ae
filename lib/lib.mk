# The monitor is a static image with no imports. libjenny.so carries it as data.

# Each folder includes only from those before it.
MONITOR_DIRS := lib/base lib/gate lib/monitor lib/mechanism lib/code lib/syscall lib/signal \
	filters/base lib/loader lib/domain filters/policy lib/engine lib/process
MONITOR_SOURCES := $(wildcard $(addsuffix /*.c,$(MONITOR_DIRS)) lib/gate/*.S)
MONITOR_OBJECTS := $(MONITOR_SOURCES:%=$(BUILD)/monitor/%.o)
include lib/mechanism/mechanism.mk
DECODER_PATH := $(dir $(realpath $(shell $(CC) -print-file-name=libZydis.so)))libZydis.so.4.0

# The domain's vector registers stay live while the monitor runs, so it must not touch them.
MONITOR_FLAGS := $(COMMON_FLAGS) -ffreestanding -fbuiltin -fPIE -fvisibility=hidden \
	-fno-stack-protector -fstack-clash-protection -fcf-protection=none -U_FORTIFY_SOURCE \
	-fno-asynchronous-unwind-tables -fno-strict-aliasing -mgeneral-regs-only \
	-DDECODER_PATH='"$(DECODER_PATH)"'

# Every start and every exec copies the image, so what runs seldom is built for size.
MONITOR_COLD := lib/loader/% lib/code/% lib/domain/% lib/base/format% lib/engine/request% \
	lib/signal/respite% $(patsubst %,lib/process/%.c,exec start survey) filters/base/%
MONITOR_HOT := lib/code/scan% lib/domain/dcall% lib/domain/crossing% lib/domain/visit% \
	filters/base/open% filters/base/memory.%
$(patsubst %,$(BUILD)/monitor/%.o,$(filter-out $(MONITOR_HOT),$(filter $(MONITOR_COLD), \
	$(MONITOR_SOURCES)))): MONITOR_FLAGS += -Os

API_SOURCES := $(wildcard lib/api/*.c) lib/base/format.c
API_OBJECTS := $(API_SOURCES:%=$(BUILD)/api/%.o)
API_FLAGS := $(COMMON_FLAGS) -fPIC -fvisibility=hidden -DMONITOR_IMAGE='"$(BUILD)/monitor.img"'

$(BUILD)/monitor/%.o: %
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(MONITOR_FLAGS) -MMD -MP -MF $@.d -c $< -o $@

$(BUILD)/monitor.elf: $(MONITOR_OBJECTS) lib/monitor.lds
	$(CC) -nostdlib -static -Wl,-T,lib/monitor.lds,--no-relax,--build-id=none,-z,noexecstack \
		$(MONITOR_OBJECTS) -o $@

$(BUILD)/check-code: lib/code/check/main.c $(BUILD)/monitor/lib/code/scan.c.o
	$(CC) $(CFLAGS) $(COMMON_FLAGS) $^ -o $@

# A domain can jump to any byte of the image, so only the gates may change keys.
$(BUILD)/monitor.img: $(BUILD)/monitor.elf $(BUILD)/check-code
	objcopy --output-target binary --only-section .text $< $(BUILD)/monitor.text
	$(BUILD)/check-code $(BUILD)/monitor.text
	strip -o $@ $<

$(BUILD)/api/%.o: %
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) $(API_FLAGS) -MMD -MP -MF $@.d -c $< -o $@

$(BUILD)/api/lib/api/image.c.o: $(BUILD)/monitor.img

$(BUILD)/libjenny.so: $(API_OBJECTS) lib/exports.map
	$(CC) $(LDFLAGS) -shared -Wl,-soname,$(SONAME),-z,initfirst,-z,now,-z,nodelete,-z,defs \
		-Wl,--version-script=lib/exports.map $(filter %.o,$^) -o $@
	ln -sf $(@F) $(@D)/$(SONAME)

# Every start copies the image, and these spend their time in the kernel.
$(patsubst %,$(BUILD)/monitor/filters/policy/%.c.o,census changes entries jail landlock network objects \
	operands peers processes report screen steps unix): MONITOR_FLAGS += -Os
