# One program, linked in each way that the loader must handle.

REPORT_FLAGS_pie := -fPIE -pie
REPORT_FLAGS_fixed := -fno-PIE -no-pie
REPORT_FLAGS_static := -fno-PIE -static
REPORT_FLAGS_static-pie := -fPIE -static-pie
REPORT_FLAGS_aligned := -fPIE -pie -Wl,-z,max-page-size=0x200000,-z,noseparate-code
REPORT_FLAGS_stack := -Wl,-z,execstack
REPORT_FLAGS_origin = -L$(@D) -Wl,--no-as-needed,-rpath,'$$ORIGIN' -lcode
REPORT_FLAGS_orphan := -Wl,--dynamic-linker=./loader
REPORTS := $(addprefix $(BUILD)/tests/fixtures/report-,pie fixed static static-pie aligned stack \
	origin orphan)

$(addprefix $(BUILD)/tests/test_,exec loader cli): | $(REPORTS)
$(BUILD)/tests/fixtures/report-origin: $(BUILD)/tests/fixtures/libcode.so

$(REPORTS): $(BUILD)/tests/fixtures/report-%: tests/fixtures/report.c
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(COMMON_FLAGS) $< -o $@ $(REPORT_FLAGS_$*)

$(BUILD)/tests/test_cli: | $(BUILD)/tests/fixtures/terminal.py
$(BUILD)/tests/fixtures/terminal.py: tests/fixtures/terminal.py
	install -D $< $@
