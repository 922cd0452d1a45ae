# `make install`, `make uninstall` and the packages.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share

MANUALS := $(patsubst %.scd,$(BUILD)/%,$(wildcard man/*.scd))
INSTALLER = BUILD='$(BUILD)' VERSION=$(VERSION) SONAME=$(SONAME) DESTDIR='$(DESTDIR)' \
	BINDIR='$(BINDIR)' LIBDIR='$(LIBDIR)' INCLUDEDIR='$(INCLUDEDIR)' DATADIR='$(DATADIR)' \
	COMPANIONS='$(COMPANIONS:$(BUILD)/%=%)' scripts/install

.PHONY: man install install-files uninstall install-dkms deb test-install
man: $(MANUALS)

$(BUILD)/man/%: man/%.scd
	@mkdir -p $(@D)
	scdoc <$< >$@

install:
	@$(PACKAGES) build man
	@$(MAKE) $(PARALLEL) all man
	@$(MAKE) install-files

install-files:
	@$(INSTALLER) add

uninstall:
	@$(INSTALLER) remove

# For the package, which tells DKMS of it.
install-dkms:
	install -d '$(DESTDIR)/usr/src/jenny-$(VERSION)'
	cp --parents $(KMOD_SOURCES) '$(DESTDIR)/usr/src/jenny-$(VERSION)'

# dpkg-buildpackage cleans its tree and writes beside it, so it gets a copy.
deb:
	@$(PACKAGES) build man deb
	rm -rf $(BUILD)/deb && mkdir -p $(BUILD)/deb/jenny
	cp -r $(filter-out $(BUILD) build,$(wildcard *)) $(BUILD)/deb/jenny
	cd $(BUILD)/deb/jenny && env -u MAKEFLAGS -u MAKELEVEL dpkg-buildpackage --build=binary --no-sign
	lintian --allow-root --fail-on error,warning $(BUILD)/deb/*.changes

test-install: deb
	@$(PACKAGES) fresh-root
	@scripts/test-install $(BUILD)/deb
