/* Just enough of a dynamic linker to bring Zydis into the monitor. */
#ifndef JENNY_LIBRARY_H
#define JENNY_LIBRARY_H

#include <elf.h>

#include "base/base.h"

struct library {
	u8 *base;
	size_t size;
	const Elf64_Sym *symbols;
	const char *names;
};

/* Loads a scanned copy of DECODER_PATH. Its constructors do not run. */
int library_load(struct library *library);

/* NULL if it defines no such symbol. */
void *library_find(const struct library *library, const char *name);

#endif
