# The supervisor is a hosted program. It links the monitor's engine, filters and base rules, and
# the linker drops those of their functions that only the monitor calls.

SUPERVISOR_SHARED := lib/base/format.c lib/base/say.c lib/api/syscall.c \
	$(patsubst %,lib/syscall/%.c,args room table view) lib/domain/filter_set.c lib/engine/filter.c \
	$(patsubst %,lib/loader/%.c,headers target) \
	$(patsubst %,filters/base/%.c,init inspect ioctl open paths process socket) \
	$(filter-out %/caller.c,$(wildcard filters/policy/*.c))
SUPERVISOR_SOURCES := $(wildcard lib/supervisor/server/*.c) $(SUPERVISOR_SHARED)
SUPERVISOR_FLAGS := $(COMMON_FLAGS) -fPIE -fvisibility=hidden -fno-strict-aliasing \
	-ffunction-sections -fdata-sections -DDECODER_PATH='"$(DECODER_PATH)"'
SUPERVISOR_CLIENT := $(BUILD)/api/lib/supervisor/client.c.o

COMPANIONS += $(BUILD)/jenny-supervisor
$(BUILD)/libjenny.so $(BUILD)/jenny: | $(BUILD)/jenny-supervisor
$(BUILD)/libjenny.so $(BUILD)/jenny: $(SUPERVISOR_CLIENT)

$(BUILD)/supervisor/%.o: %
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) $(SUPERVISOR_FLAGS) -MMD -MP -MF $@.d -c $< -o $@

# Plugins find the API in the program, under the library's name.
$(BUILD)/jenny-supervisor: $(SUPERVISOR_SOURCES:%=$(BUILD)/supervisor/%.o)
	$(CC) $(LDFLAGS) -pie -rdynamic -Wl,--gc-sections,-z,now,-soname,$(SONAME) $^ -o $@ -pthread
