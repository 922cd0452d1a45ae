# `make bench`, or `make bench ROWS='getppid start'` for the rows whose names hold one of the words.
# `make bench-report` then puts a whole run's figures into docs/performance.md.

# A probe is a table of operations, linked with the driver in probe.c.
BENCH_PROBES := $(addprefix $(BUILD)/bench/,syscalls floors domains libraries)
BENCH_TOOLS := $(addprefix $(BUILD)/bench/,spawn count resident)

.PHONY: bench bench-report bench-programs
bench:
	@$(PACKAGES) build libraries workloads nginx bench vm-if-needed
	@$(MAKE) $(PARALLEL) all bench-programs $(NGINX_FILES)
	@/usr/bin/python3 -B bench/measure.py --build $(BUILD) \
		--json $(BUILD)/bench$(if $(ROWS),-some).json $(ROWS)

bench-report:
	@$(PACKAGES) charts
	@/usr/bin/python3 -B bench/report.py $(BUILD)/bench.json docs/performance.md

bench-programs: $(BENCH_PROBES) $(BENCH_TOOLS) $(BUILD)/bench/libdispatch.so

$(BUILD)/bench/libdispatch.so: bench/libdispatch.c
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(COMMON_FLAGS) -fPIC -shared $< -o $@

$(BENCH_PROBES): bench/probe.c
$(BUILD)/bench/domains $(BUILD)/bench/libraries: $(BUILD)/libjenny.so
$(BUILD)/bench/domains $(BUILD)/bench/libraries: private LDLIBS += \
	-L$(BUILD) -ljenny -Wl,-z,now,-rpath,'$$ORIGIN:$$ORIGIN/..'
$(BENCH_PROBES) $(BENCH_TOOLS): $(BUILD)/%: %.c $(wildcard bench/*.h)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(COMMON_FLAGS) $(filter %.c,$^) -o $@ $(LDLIBS) -pthread
