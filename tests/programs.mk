# Scripts that test_programs runs. Cases can reach only what is in the build directory.
PROGRAM_SCRIPTS := $(addprefix $(BUILD)/tests/fixtures/,make-input workout.py)

$(BUILD)/tests/test_programs: $(PROGRAM_SCRIPTS)

$(PROGRAM_SCRIPTS): $(BUILD)/%: %
	install -D $< $@
