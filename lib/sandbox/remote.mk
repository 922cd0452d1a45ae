# libjenny.so carries the stub that a helper process runs. It is freestanding, like the monitor.

STUB_SOURCES := $(wildcard lib/sandbox/helper/*.c lib/gate/helper/*.S) lib/base/string.c

$(BUILD)/libjenny.so: $(BUILD)/api/lib/gate/helper/cross.S.o $(call GUEST_OBJECT,domain/signature)

$(call GUEST_OBJECT,sandbox/remote_process): $(GUEST_FOLDER)/helper_stub
$(call GUEST_OBJECT,sandbox/remote_process): private API_FLAGS += -Wa,-I$(GUEST_FOLDER)

$(GUEST_FOLDER)/helper_stub: $(STUB_SOURCES:%=$(BUILD)/monitor/%.o) lib/sandbox/helper/helper.lds
	@mkdir -p $(@D)
	$(CC) -nostdlib -static -s $(filter %.o,$^) -o $@ \
		-Wl,-T,lib/sandbox/helper/helper.lds,--no-relax,--build-id=none,-z,noexecstack
