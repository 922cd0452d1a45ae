/* Signatures such as "i(pppl)", and where the ABI passes each argument. */
#ifndef JENNY_SIGNATURE_H
#define JENNY_SIGNATURE_H

#include "base/base.h"

#define SIGNATURE_ARGS_MAX 127
#define SIGNATURE_SIZE (SIGNATURE_ARGS_MAX + sizeof("v()"))

/* A mask keeps the bits of a register that hold the value. */
struct signature {
	u64 masks[6], vector_masks[8];
	u64 result_mask, vector_result_mask;
	u64 narrow_words[2]; /* bit n: word n on the stack holds only 32 bits */
	u8 stack_words;
	char result;
};

/* NULL, or what is wrong with @text. */
const char *signature_parse(const char *text, struct signature *signature);

#endif
