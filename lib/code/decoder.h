/*
 * Zydis, as the pure parts of this folder see it. The monitor loads it on first use; a host
 * program links it and defines these itself. They return false if it is not to be had.
 */
#ifndef JENNY_DECODER_H
#define JENNY_DECODER_H

#include <Zydis/Decoder.h>
#include <Zydis/Encoder.h>

#include "base/base.h"

struct decoded {
	ZydisDecodedInstruction insn;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

bool decoder_decode(const u8 *bytes, size_t size, struct decoded *decoded);
bool decoder_make_request(const struct decoded *decoded, ZydisEncoderRequest *request);

/* @size is the room at @bytes, and becomes the length. */
bool decoder_encode(const ZydisEncoderRequest *request, u8 *bytes, ZyanUSize *size);

#endif
