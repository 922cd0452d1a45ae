# `make kmod` builds the module for KDIR: the running kernel, or else the one that the tests boot.

KMOD := pku-user-delegate.ko
KMOD_SOURCES := Kbuild $(wildcard kmod/*.[ch]) include/pku-user-delegate.h
TEST_MODULE := $(BUILD)/kmod/6.12/$(KMOD)
KDIR ?= $(wildcard /lib/modules/$(shell uname -r)/build)

# build_module(kernel, folder, options). Kbuild writes beside its sources, so it gets a copy.
# The module takes none of this build's flags, and its type information would need pahole.
define build_module
@rm -rf $(2) && mkdir -p $(2) && cp --parents $(KMOD_SOURCES) $(2)
@kernel="$(1)" && env -u MAKEFLAGS -u CFLAGS -u LDFLAGS \
	make --silent -C "$$kernel" M=$(abspath $(2)) CONFIG_DEBUG_INFO_BTF_MODULES= $(3) modules
endef

.PHONY: kmod lint-kmod
kmod:
	$(call build_module,$(or $(KDIR),$$(scripts/vm-kernel --headers 6.12)),$(BUILD)/kmod/chosen)
	cp $(BUILD)/kmod/chosen/$(KMOD) $(BUILD)

# For a guest kernel, by its series.
$(BUILD)/kmod/%/$(KMOD): $(KMOD_SOURCES)
	$(call build_module,$$(scripts/vm-kernel --headers $*),$(@D))

lint-kmod: $(BUILD)/kmod/6.1/$(KMOD)
	$(call build_module,$$(scripts/vm-kernel --headers 6.12),$(BUILD)/kmod/sparse,W=1 C=1 CF=-Wsparse-error)
