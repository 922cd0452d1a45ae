# The seccomp programs are generated from the syscall table, and linked into the monitor.

GENERATED := $(BUILD)/generated
MONITOR_OBJECTS += $(BUILD)/monitor/$(GENERATED)/programs.c.o

$(GENERATED)/make-programs: lib/mechanism/generate/programs.c lib/syscall/table.c \
		lib/syscall/table.def lib/syscall/table.h lib/mechanism/programs.h
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(COMMON_FLAGS) $(filter %.c,$^) -o $@ -lseccomp

$(GENERATED)/programs.c: $(GENERATED)/make-programs
	$< >$@
