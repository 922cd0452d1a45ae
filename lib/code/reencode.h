/* Gives an instruction other bytes, when a hit lies in its immediate or displacement. Pure. */
#ifndef JENNY_REENCODE_H
#define JENNY_REENCODE_H

#include "code/emit.h"

#define REENCODE_VARIANTS (4 * DISGUISES)

/* Emits one variant of a plain instruction, which may still hold a hit. False if it has none. */
bool reencode(struct output *out, const struct insn *insn, int variant);

#endif
