# `make fuzz`: each target runs for FUZZ_SECONDS. Inputs that broke one are left in build/fuzz.

FUZZ_SECONDS := 600
FUZZERS := loader rewriter policy blob signature
FUZZ := $(BUILD)/fuzz
FUZZ_CC = clang -O1 -g $(COMMON_FLAGS) -Itests -fno-strict-aliasing \
	-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all
fuzz_objects = $(patsubst %,$(FUZZ)/%.c.o,$(1))

$(FUZZ)/%.o: %
	@mkdir -p $(@D)
	$(FUZZ_CC) -MMD -MP -MF $@.d -c $< -o $@

# A target links one part of the monitor, and never calls the rest.
$(addprefix $(FUZZ)/,$(FUZZERS)): $(FUZZ)/%: $(FUZZ)/tests/fuzz/%.c.o
	$(FUZZ_CC) -fsanitize=fuzzer -no-pie -Wl,--unresolved-symbols=ignore-all,-z,lazy \
		$^ -o $@ -lZydis -linih

$(FUZZ)/loader: $(call fuzz_objects,lib/loader/headers)
$(FUZZ)/signature: $(call fuzz_objects,lib/domain/signature)
$(FUZZ)/rewriter: $(CODE_PURE:$(BUILD)/monitor/%=$(FUZZ)/%)
$(FUZZ)/policy $(FUZZ)/blob: $(POLICY_SOURCES:%=$(FUZZ)/%.o) \
	$(call fuzz_objects,lib/base/format lib/syscall/table filters/policy/match)

$(FUZZ)/syscalls: tests/fuzz/syscalls.c $(TEST_HELPERS) $(BUILD)/api/lib/syscall/table.c.o \
		$(BUILD)/libjenny.so
	@mkdir -p $(@D)
	$(TEST_CC) $(filter %.c %.o,$^) -o $@ -L$(BUILD) -ljenny -lcmocka \
		-Wl,-z,now,-rpath,'$$ORIGIN/..'

.PHONY: fuzz fuzz-syscalls $(FUZZERS:%=fuzz-%)
fuzz:
	@$(PACKAGES) build test fuzz vm
	@$(MAKE) $(PARALLEL) --keep-going $(FUZZERS:%=fuzz-%) fuzz-syscalls

fuzz-policy: FUZZ_SEEDS := examples/policies

$(FUZZERS:%=fuzz-%): fuzz-%: $(FUZZ)/%
	@mkdir -p $<.corpus
	@$< -max_total_time=$(FUZZ_SECONDS) -timeout=60 -max_len=2048 -artifact_prefix=$<- \
		-dict=tests/fuzz/words.dict $<.corpus $(FUZZ_SEEDS) 2>$<.log || \
		{ tail -n 60 $<.log; exit 1; }
	@echo "$*: $$(tail -n 1 $<.log)"

fuzz-syscalls: $(FUZZ)/syscalls
	@scripts/vm --timeout $$(($(FUZZ_SECONDS) + 300)) $< $(FUZZ_SECONDS)
