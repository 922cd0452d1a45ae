# `make test-compat`, or `make test-compat CASES='node java'`.

COMPAT := $(BUILD)/tests/fixtures/compat
COMPAT_SLOW := $(BUILD)/tests/test_compat_slow
COMPAT_COPIES := $(addprefix $(COMPAT)/,concurrency.py cpython.py module.py reload.py \
	workout.js Workout.java)
TEST_PROGRAMS := $(filter-out $(COMPAT_SLOW),$(TEST_PROGRAMS))

.PHONY: test-compat
test-compat:
	@$(PACKAGES) build test compat nginx vm-if-needed
	@$(MAKE) $(PARALLEL) all $(COMPAT_SLOW)
	@scripts/vm --if-needed --timeout 36000 $(COMPAT_SLOW) $(CASES)

$(BUILD)/tests/test_compat: | $(COMPAT)/concurrency.py
$(COMPAT_SLOW): | $(COMPAT_COPIES) $(addprefix $(COMPAT)/,workout-go workout-rust source.tar)
$(COMPAT_SLOW): | $(NGINX_FILES) $(COMPAT)/server.py $(COMPAT)/libhostile.so

$(COMPAT_COPIES): $(BUILD)/%: %
	install -D $< $@

$(COMPAT)/workout-go: tests/fixtures/compat/workout.go | $(COMPAT_COPIES)
	go build -o $@ $<

$(COMPAT)/workout-rust: tests/fixtures/compat/workout.rs | $(COMPAT_COPIES)
	MAKEFLAGS= rustc -O -C strip=debuginfo -o $@ $<

$(COMPAT)/server.py: bench/server.py
	install -D $< $@

$(COMPAT)/libhostile.so: tests/fixtures/compat/hostile.c examples/nginx/compressor.c | $(COMPAT_COPIES)
	$(CC) $(CFLAGS) $(COMMON_FLAGS) -fPIC -shared $< -o $@ -lz

$(COMPAT)/source.tar: $(BUILD)/jenny $(BUILD)/libjenny.so | $(COMPAT_COPIES)
	tar -cf $@ $(filter-out $(BUILD),$(wildcard *))
