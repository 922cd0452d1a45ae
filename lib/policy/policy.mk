# The policy compiler is part of the command, and a module that libjenny.so loads when asked for a
# policy. inih's settings are global, so each has a copy that no program shares.

POLICY_SOURCES := $(filter-out %/module.c,$(wildcard lib/policy/*.c)) lib/syscall/view.c
POLICY_OBJECTS := $(POLICY_SOURCES:%=$(BUILD)/api/%.o)
POLICY_LIBS := -l:libinih.a -Wl,--exclude-libs,libinih.a

COMPANIONS += $(BUILD)/libjenny-policy.so
$(BUILD)/libjenny.so: | $(BUILD)/libjenny-policy.so

$(BUILD)/libjenny-policy.so: $(POLICY_OBJECTS) \
	$(patsubst %,$(BUILD)/api/lib/%.c.o,policy/module base/format syscall/table)
	$(CC) $(LDFLAGS) -shared -Wl,-z,defs $^ -o $@ $(POLICY_LIBS)
