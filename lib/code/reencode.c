/* The constants are built in borrowed registers, which take their place as operands. */
#include "code/reencode.h"
#include "code/decoder.h"

/* Number of the general register that @reg is part of, or -1. */
static int register_number(ZydisRegister reg)
{
	if (reg >= ZYDIS_REGISTER_AL && reg <= ZYDIS_REGISTER_BL)
		return (int)(reg - ZYDIS_REGISTER_AL);
	if (reg >= ZYDIS_REGISTER_AH && reg <= ZYDIS_REGISTER_R15B)
		return (int)(reg - ZYDIS_REGISTER_AH);
	if (reg >= ZYDIS_REGISTER_AX && reg <= ZYDIS_REGISTER_R15)
		return (int)(reg - ZYDIS_REGISTER_AX) % REGISTER_COUNT;
	return -1;
}

static ZydisRegister register_of_width(int number, int width)
{
	if (width == 16)
		return ZYDIS_REGISTER_AX + number;
	return (width == 32 ? ZYDIS_REGISTER_EAX : ZYDIS_REGISTER_RAX) + number;
}

static u32 register_bit(ZydisRegister reg)
{
	int number = register_number(reg);

	return number < 0 ? 0 : BIT(number);
}

/* The registers that can be borrowed. None if the stack cannot be moved around the instruction. */
static u32 free_registers(const struct decoded *decoded)
{
	u32 used = BIT(RSP);

	for (int i = 0; i < decoded->insn.operand_count; i++) {
		const ZydisDecodedOperand *operand = &decoded->operands[i];

		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
			used |= register_bit(operand->mem.base) | register_bit(operand->mem.index);
		if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
			continue;
		if (operand->reg.value == ZYDIS_REGISTER_RIP ||
		    register_number(operand->reg.value) == RSP)
			return 0;
		used |= register_bit(operand->reg.value);
	}
	return (u16)~used;
}

static int borrow(struct output *out, u32 *free)
{
	int reg = __builtin_ctz(*free);

	*free &= *free - 1;
	emit_save(out, reg);
	return reg;
}

/* Folds base and displacement into @reg. The index stays, as it may be a vector. */
static void replace_address(struct output *out, const struct insn *insn,
			    ZydisEncoderOperand *operand, int reg, int disguise)
{
	int base = register_number(operand->mem.base);
	u64 displacement = operand->mem.displacement + (base == RSP ? out->state.depth : 0);

	if (insn->relative_at)
		emit_load_address(out, reg, insn->target);
	else
		emit_load_constant(out, reg, displacement, disguise);
	if (base >= 0) /* lea (%base,%reg), %reg */
		EMIT(out, 0x48 | (reg >> 3) * 6 | base >> 3, 0x8d, 0x44 | (reg & 7) << 3,
		     (reg & 7) << 3 | (base & 7), 0);
	operand->mem.displacement = 0;
}

static bool emit_request(struct output *out, const ZydisEncoderRequest *request)
{
	u8 bytes[INSN_MAX];
	ZyanUSize size = sizeof(bytes);

	if (!decoder_encode(request, bytes, &size))
		return false;
	emit(out, bytes, size);
	return true;
}

/* IMUL has no form with three registers, so the product is formed in the borrowed one. */
static bool emit_multiply(struct output *out, ZydisEncoderRequest *request)
{
	ZydisEncoderOperand result = request->operands[0], factor = request->operands[2];

	request->operand_count = 2;
	request->operands[0] = factor;
	if (!emit_request(out, request))
		return false;
	/* The flags have changed, but doing it all again would give the same. */
	request->mnemonic = ZYDIS_MNEMONIC_MOV;
	request->prefixes = 0;
	request->operands[0] = result;
	request->operands[1] = factor;
	return emit_request(out, request);
}

static bool emit_push(struct output *out, const ZydisDecodedInstruction *in, int disguise)
{
	if (in->operand_width != 64)
		return false;
	/* The red zone is live, so RAX cannot be saved next to the new slot. */
	emit_move_stack(out, RED_ZONE);
	emit_save(out, RAX);
	emit_load_constant(out, RAX, in->raw.imm[0].value.u, disguise);
	EMIT(out, 0x48, 0x89, 0x84, 0x24, RED_ZONE, 0, 0, 0); /* mov %rax, 128(%rsp) */
	emit_restore(out);
	emit_move_stack(out, 8 - RED_ZONE);
	return true;
}

static bool emit_replaced(struct output *out, const struct insn *insn,
			  const struct decoded *decoded, u32 free, int disguise)
{
	const ZydisDecodedInstruction *in = &decoded->insn;
	ZydisEncoderRequest request;

	if (!decoder_make_request(decoded, &request))
		return false;
	for (int i = 0; i < request.operand_count; i++) {
		ZydisEncoderOperand *operand = &request.operands[i];
		int reg;

		if (out->state.saved_count == ARRAY_SIZE(out->state.saved))
			break;
		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
			reg = borrow(out, &free);
			replace_address(out, insn, operand, reg, disguise);
			operand->mem.base = register_of_width(reg, in->address_width);
		} else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
			   in->raw.imm[0].size > 8) {
			reg = borrow(out, &free);
			emit_load_constant(out, reg, operand->imm.u, disguise);
			*operand = (ZydisEncoderOperand){
				.type = ZYDIS_OPERAND_TYPE_REGISTER,
				.reg.value = register_of_width(reg, in->operand_width),
			};
		}
	}
	if (in->mnemonic == ZYDIS_MNEMONIC_IMUL && in->raw.imm[0].size > 8)
		return emit_multiply(out, &request);
	return emit_request(out, &request);
}

bool reencode(struct output *out, const struct insn *insn, int variant)
{
	struct decoded decoded;
	u32 free;

	if (!decoder_decode(insn->bytes, insn->length, &decoded))
		return false;
	if (decoded.insn.mnemonic == ZYDIS_MNEMONIC_PUSH && decoded.insn.raw.imm[0].size)
		return emit_push(out, &decoded.insn, variant % DISGUISES);
	free = free_registers(&decoded);
	for (int skipped = 0; skipped < variant / DISGUISES; skipped++)
		free &= free - 1;
	if (!(free & (free - 1)))
		return false;
	emit_move_stack(out, RED_ZONE);
	if (!emit_replaced(out, insn, &decoded, free, variant % DISGUISES))
		return false;
	out->state.origin += insn->length;
	emit_mark(out);
	while (out->state.saved_count)
		emit_restore(out);
	emit_move_stack(out, -RED_ZONE);
	return true;
}
