#include "code/insn.h"
#include "code/decoder.h"

/* The instructions that glibc needs moved. Knowing them spares most programs the decoder. */
static const struct idiom {
	u8 prefix[5], prefix_size, length, kind, modrm_at;
} idioms[] = {
	{ { 0x0f, 0x05 }, 2, 2, INSN_SYSCALL, 0 },
	{ MARKED_SYSCALL, 2, 2, INSN_SYSCALL, 0 },
	{ { 0xb8 }, 1, 5, INSN_PLAIN, 0 }, /* mov $imm32, %eax */
	{ { 0x48, 0xc7, 0xc0 }, 3, 7, INSN_PLAIN, 2 }, /* mov $imm32, %rax */
	{ { 0x3d }, 1, 5, INSN_PLAIN, 0 }, /* cmp $imm32, %eax */
	{ { 0x48, 0x3d }, 2, 6, INSN_PLAIN, 0 }, /* cmp $imm32, %rax */
	{ { 0x0f, 0x01, 0xef }, 3, 3, INSN_WRPKRU, 2 },
	{ { 0x0f, 0xae, 0x6c, 0x24, 0x40 }, 5, 5, INSN_XRSTOR, 2 }, /* xrstor 0x40(%rsp) */
};

static bool decode_idiom(struct insn *insn, const u8 *bytes, size_t size)
{
	for (const struct idiom *idiom = idioms; idiom < idioms + ARRAY_SIZE(idioms); idiom++) {
		if (idiom->length > size || memcmp(bytes, idiom->prefix, idiom->prefix_size) != 0)
			continue;
		insn->kind = idiom->kind;
		insn->length = idiom->length;
		insn->modrm_at = idiom->modrm_at;
		return true;
	}
	return false;
}

static enum insn_kind classify_branch(const ZydisDecodedInstruction *in)
{
	bool direct = in->raw.imm[0].is_relative;
	bool call = in->mnemonic == ZYDIS_MNEMONIC_CALL;

	if (!direct && !call)
		return INSN_PLAIN;
	/* Vendors disagree on what a 16-bit branch does. */
	if (in->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
	    ((in->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE) && !in->raw.rex.W))
		return INSN_IMMOVABLE;
	if (call)
		return direct ? INSN_CALL : INSN_CALL_INDIRECT;
	if (in->mnemonic == ZYDIS_MNEMONIC_JMP)
		return INSN_JUMP;
	if (in->mnemonic == ZYDIS_MNEMONIC_XBEGIN)
		return in->raw.imm[0].size == 32 ? INSN_PLAIN : INSN_IMMOVABLE;
	return (in->opcode & 0xfc) == 0xe0 ? INSN_LOOP : INSN_BRANCH;
}

static enum insn_kind classify(const ZydisDecodedInstruction *in)
{
	const u64 odd_address = ZYDIS_ATTRIB_HAS_SEGMENT_FS | ZYDIS_ATTRIB_HAS_SEGMENT_GS |
				ZYDIS_ATTRIB_HAS_ADDRESSSIZE;

	if (in->encoding == ZYDIS_INSTRUCTION_ENCODING_MVEX ||
	    in->meta.isa_ext == ZYDIS_ISA_EXT_KNC || in->meta.isa_ext == ZYDIS_ISA_EXT_KNCV)
		return INSN_IMMOVABLE;
	switch (in->mnemonic) {
	case ZYDIS_MNEMONIC_SYSCALL:
		return INSN_SYSCALL;
	case ZYDIS_MNEMONIC_WRPKRU:
		return INSN_WRPKRU;
	case ZYDIS_MNEMONIC_WRGSBASE:
		return INSN_WRGSBASE;
	case ZYDIS_MNEMONIC_XRSTOR:
	case ZYDIS_MNEMONIC_XRSTOR64:
		return in->attributes & odd_address ? INSN_IMMOVABLE : INSN_XRSTOR;
	default:
		return classify_branch(in);
	}
}

static bool decode_fully(struct insn *insn, const u8 *bytes, size_t size)
{
	struct decoded decoded;
	const ZydisDecodedInstruction *in = &decoded.insn;

	if (!decoder_decode(bytes, size, &decoded))
		return false;
	insn->kind = classify(in);
	insn->length = in->length;
	insn->opcode = in->opcode;
	insn->rex = in->attributes & ZYDIS_ATTRIB_HAS_REX ? bytes[in->raw.rex.offset] : 0;
	insn->modrm_at = in->raw.modrm.offset;
	insn->ends_flow = in->meta.category == ZYDIS_CATEGORY_UNCOND_BR ||
			  in->meta.category == ZYDIS_CATEGORY_RET ||
			  in->mnemonic == ZYDIS_MNEMONIC_UD2 || in->mnemonic == ZYDIS_MNEMONIC_HLT;
	if (in->raw.imm[0].is_relative) {
		insn->target = insn->address + in->length + in->raw.imm[0].value.s;
		insn->relative_at = in->raw.imm[0].size == 32 ? in->raw.imm[0].offset : 0;
	} else if (in->raw.disp.size == 32 && in->raw.modrm.mod == 0 && in->raw.modrm.rm == 5) {
		insn->target = insn->address + in->length + in->raw.disp.value;
		insn->relative_at = in->raw.disp.offset;
	}
	return true;
}

bool insn_decode(struct insn *insn, unsigned long address, const u8 *bytes, size_t size)
{
	*insn = (struct insn){ .address = address };
	if (!decode_idiom(insn, bytes, size) && !decode_fully(insn, bytes, size))
		return false;
	memcpy(insn->bytes, bytes, insn->length);
	return true;
}
