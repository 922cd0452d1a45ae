# test_manual gets an installed tree, and the manual's examples as built against it.

MANUAL_FILES := $(BUILD)/tests/test_manual.files
MANUAL_PAGES := $(wildcard README.md docs/*.md man/*.scd)
MANUAL_CC = -Wall -Wextra -Werror -Wl,-rpath,'$$ORIGIN/../tree/lib' \
	$$(PKG_CONFIG_PATH=../tree/lib/pkgconfig pkg-config --cflags --libs jenny)

$(BUILD)/tests/test_manual $(BUILD)/tests/unit/test_manual_pages: | $(MANUAL_FILES)/made

$(MANUAL_FILES)/made: $(MANUAL_PAGES) $(wildcard tests/fixtures/manual/* include/*) \
		cli/completion.bash scripts/install $(BUILD)/libjenny.so $(BUILD)/jenny $(COMPANIONS) $(MANUALS)
	rm -rf $(@D) && mkdir -p $(@D)/examples
	$(MAKE) install-files DESTDIR=$(abspath $(@D)) PREFIX=/elsewhere
	mv $(@D)/elsewhere $(@D)/tree
	cp tests/fixtures/manual/check $(@D)
	/usr/bin/python3 tests/fixtures/manual/extract.py $(@D)/examples $(MANUAL_PAGES)
	cd $(@D)/examples && set -e && \
	for file in *.c; do $(CC) $$file -o $$file.run $(MANUAL_CC); done; \
	for file in *.cpp; do $(CXX) $$file -o $$file.run $(MANUAL_CC); done; \
	for file in *.plugin; do $(CC) -shared -fPIC -xc $$file -o $$file.so $(MANUAL_CC); done
	@touch $@
