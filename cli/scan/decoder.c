/* Zydis for the rewriter, linked the ordinary way. */
#include "code/decoder.h"

bool decoder_decode(const u8 *bytes, size_t size, struct decoded *decoded)
{
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return ZYAN_SUCCESS(
		ZydisDecoderDecodeFull(&decoder, bytes, size, &decoded->insn, decoded->operands));
}
