.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
MAKEFLAGS += --no-builtin-rules

BUILD := build
CFLAGS ?= -O2 -g
COMMON_FLAGS := -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -Werror -Iinclude -Ilib -I.

include lib/lib.mk

.PHONY: all clean
all: $(BUILD)/libjenny.so

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD) -name '*.o.d' 2>/dev/null)
