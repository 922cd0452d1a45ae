/* Calls Zydis inside the monitor. Callers hold map_lock. */
#include "code/decoder.h"
#include "code/library.h"
#include "code/vectors.h"

#define CANARY_SLOT 5

static struct {
	bool ready, complained;
	ZydisDecoder decoder;
	typeof(ZydisDecoderDecodeFull) *decode;
	typeof(ZydisEncoderDecodedInstructionToEncoderRequest) *make_request;
	typeof(ZydisEncoderEncodeInstruction) *encode;
	unsigned long thread_block[CANARY_SLOT + 1]; /* what its stack protector reads */
} zydis;

/* The domain's state that ordinary compiled code would use or change. */
struct saved_state {
	struct vectors vectors;
	unsigned long fs_base;
};

__attribute__((target("fsgsbase"))) static void enter(struct saved_state *saved)
{
	static const struct vectors initial = { .control = 0x37f, .mxcsr = 0x1f80 };

	vectors_save(&saved->vectors);
	vectors_load(&initial);
	saved->fs_base = __builtin_ia32_rdfsbase64();
	__builtin_ia32_wrfsbase64((unsigned long)zydis.thread_block);
}

__attribute__((target("fsgsbase"))) static void leave(const struct saved_state *saved)
{
	__builtin_ia32_wrfsbase64(saved->fs_base);
	vectors_load(&saved->vectors);
}

#define CALL(function, ...)                                                                        \
	({                                                                                         \
		struct saved_state saved;                                                          \
		ZyanStatus status;                                                                 \
                                                                                                   \
		enter(&saved);                                                                     \
		status = (function)(__VA_ARGS__);                                                  \
		leave(&saved);                                                                     \
		ZYAN_SUCCESS(status);                                                              \
	})

static bool bind_functions(const struct library *library)
{
	typeof(ZydisDecoderInit) *init = library_find(library, "ZydisDecoderInit");

	zydis.decode = library_find(library, "ZydisDecoderDecodeFull");
	zydis.make_request =
		library_find(library, "ZydisEncoderDecodedInstructionToEncoderRequest");
	zydis.encode = library_find(library, "ZydisEncoderEncodeInstruction");
	if (!init || !zydis.decode || !zydis.make_request || !zydis.encode)
		fatal("%s lacks a function; reinstall Zydis 4.0", DECODER_PATH);
	sys(getrandom, &zydis.thread_block[CANARY_SLOT], sizeof(long), 0);
	return CALL(init, &zydis.decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
}

/* A failure may pass, as when no descriptor is free, so the next use tries again. */
static bool load(void)
{
	struct library library;
	int error;

	if (zydis.ready)
		return true;
	error = library_load(&library);
	if (!error) {
		zydis.ready = bind_functions(&library);
	} else if (!zydis.complained) {
		zydis.complained = true;
		say("cannot load %s (error %d), so code that needs rewriting cannot run; restart the program if that file was replaced",
		    DECODER_PATH, -error);
	}
	return zydis.ready;
}

bool decoder_decode(const u8 *bytes, size_t size, struct decoded *decoded)
{
	return load() &&
	       CALL(zydis.decode, &zydis.decoder, bytes, size, &decoded->insn, decoded->operands);
}

bool decoder_make_request(const struct decoded *decoded, ZydisEncoderRequest *request)
{
	return load() && CALL(zydis.make_request, &decoded->insn, decoded->operands,
			      decoded->insn.operand_count_visible, request);
}

bool decoder_encode(const ZydisEncoderRequest *request, u8 *bytes, ZyanUSize *size)
{
	return load() && CALL(zydis.encode, request, bytes, size);
}
