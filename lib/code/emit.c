#include "code/emit.h"

#define DISGUISE_NOT 1
#define DISGUISE_SWAP 2

void emit(struct output *out, const void *bytes, size_t size)
{
	if (size > out->capacity - out->size) {
		out->failed = true;
		return;
	}
	memcpy(out->code + out->size, bytes, size);
	out->size += size;
}

void emit_mark(struct output *out)
{
	if (out->mark_count == MARKS_MAX) {
		out->failed = true;
		return;
	}
	out->state.at = out->size;
	out->marks[out->mark_count++] = out->state;
	out->state.entry = false;
}

void emit_distance(struct output *out, unsigned long target, size_t rest)
{
	long distance = (long)(target - (out->address + out->size + sizeof(int32_t) + rest));
	int32_t field = (int32_t)distance;

	out->failed |= field != distance;
	emit(out, &field, sizeof(field));
}

void emit_move_stack(struct output *out, int down)
{
	int32_t distance = -down;

	EMIT(out, 0x48, 0x8d, 0xa4, 0x24); /* lea distance(%rsp), %rsp */
	emit(out, &distance, sizeof(distance));
	out->state.depth += down;
	emit_mark(out);
}

void emit_note_push(struct output *out)
{
	out->state.depth += 8;
	emit_mark(out);
}

void emit_save(struct output *out, int reg)
{
	EMIT(out, 0x40 | reg >> 3, 0x50 | (reg & 7)); /* push */
	out->state.saved[out->state.saved_count++] = reg;
	emit_note_push(out);
}

void emit_restore(struct output *out)
{
	int reg = out->state.saved[--out->state.saved_count];

	EMIT(out, 0x40 | reg >> 3, 0x58 | (reg & 7)); /* pop */
	out->state.depth -= 8;
	emit_mark(out);
}

void emit_load_address(struct output *out, int reg, unsigned long target)
{
	EMIT(out, 0x48 | (reg >> 3) << 2, 0x8d, 0x05 | (reg & 7) << 3); /* lea target(%rip) */
	emit_distance(out, target, 0);
}

void emit_load_constant(struct output *out, int reg, u64 value, int disguise)
{
	u8 rex = 0x48 | reg >> 3;

	if (disguise & DISGUISE_NOT)
		value = ~value;
	if (disguise & DISGUISE_SWAP)
		value = __builtin_bswap64(value);
	EMIT(out, rex, 0xb8 | (reg & 7)); /* movabs */
	emit(out, &value, sizeof(value));
	if (disguise & DISGUISE_NOT)
		EMIT(out, rex, 0xf7, 0xd0 | (reg & 7));
	if (disguise & DISGUISE_SWAP)
		EMIT(out, rex, 0x0f, 0xc8 | (reg & 7));
}
