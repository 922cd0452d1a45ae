# libjenny.so and the command carry the two programs that guests run.

SANDBOX_OBJECTS := $(patsubst %,$(BUILD)/api/%.o,$(wildcard lib/sandbox/*.c))
GUEST_FOLDER := $(BUILD)/guest
GUEST_OBJECT = $(patsubst %,$(BUILD)/api/lib/%.c.o,$(1))
GUEST_LINK = $(CC) $(LDFLAGS) -pie -s -Wl,-z,now,-z,noseparate-code,--build-id=none $^ -o $@
PLUGINS := $(patsubst filters/plugins/%.c,$(BUILD)/plugins/%.so,$(wildcard filters/plugins/*.c))

COMPANIONS += $(PLUGINS)
$(BUILD)/libjenny.so: $(SANDBOX_OBJECTS)
$(BUILD)/jenny: $(call GUEST_OBJECT,api/plan)

$(call GUEST_OBJECT,api/plan): $(GUEST_FOLDER)/guest_library $(GUEST_FOLDER)/guest_plugin
$(call GUEST_OBJECT,api/plan): private API_FLAGS += -Wa,-I$(GUEST_FOLDER)

$(GUEST_FOLDER)/guest_library: $(call GUEST_OBJECT,sandbox/guest/main sandbox/guest/library)
	@mkdir -p $(@D)
	$(GUEST_LINK)

$(GUEST_FOLDER)/guest_plugin: $(call GUEST_OBJECT,sandbox/guest/main sandbox/guest/plugin \
		api/request api/domain base/format syscall/table)
	@mkdir -p $(@D)
	$(GUEST_LINK) -rdynamic -Wl,-soname,$(SONAME)

$(PLUGINS): $(BUILD)/plugins/%.so: filters/plugins/%.c $(call GUEST_OBJECT,syscall/table)
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) $(COMMON_FLAGS) $(LDFLAGS) -fPIC -shared -MMD -MP -MT $@ \
		-MF $(basename $@).o.d $< $(filter %.o,$^) -o $@
