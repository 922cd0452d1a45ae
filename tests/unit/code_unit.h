/* What the unit tests of lib/code share: cmocka, seeded numbers and Zydis on the host. */
#ifndef JENNY_TESTS_CODE_UNIT_H
#define JENNY_TESTS_CODE_UNIT_H

#include <setjmp.h>
#include <stdlib.h>

#include "base/base.h"

#include <cmocka.h>

static inline u32 pick(u32 limit)
{
	return random() % limit;
}

/* Mostly bytes that hits are made of. */
static inline u8 pick_byte(void)
{
	static const u8 bytes[] = { 0x0f, 0x0f, 0x0f, 0x01, 0xef, 0xae, 0xae, 0x28,
				    0x6c, 0xd8, 0xf3, 0x48, 0x66, 0xd5, 0x80 };

	return pick(4) ? bytes[pick(sizeof(bytes))] : pick(256);
}

#ifdef JENNY_INSN_H
#include "code/decoder.h"

static int decoder_calls;

/* NOLINTBEGIN(misc-definitions-in-headers): each test is one file */
bool decoder_decode(const u8 *bytes, size_t size, struct decoded *decoded)
{
	ZydisDecoder decoder;

	decoder_calls++;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return ZYAN_SUCCESS(
		ZydisDecoderDecodeFull(&decoder, bytes, size, &decoded->insn, decoded->operands));
}

bool decoder_make_request(const struct decoded *decoded, ZydisEncoderRequest *request)
{
	return ZYAN_SUCCESS(ZydisEncoderDecodedInstructionToEncoderRequest(
		&decoded->insn, decoded->operands, decoded->insn.operand_count_visible, request));
}

bool decoder_encode(const ZydisEncoderRequest *request, u8 *bytes, ZyanUSize *size)
{
	return ZYAN_SUCCESS(ZydisEncoderEncodeInstruction(request, bytes, size));
}
/* NOLINTEND(misc-definitions-in-headers) */
#endif

#endif
