#include "code/translate.h"
#include "code/reencode.h"
#include "gate/layout.h"

/* NOPs part two instructions that form a hit, and shift a distance that holds one. */
#define PADDING_MAX 2

/* Room that the closing jump needs. */
#define TAIL_SIZE (PADDING_MAX + JUMP_SIZE)

static unsigned long next_address(const struct insn *insn)
{
	return insn->address + insn->length;
}

/* Copies the instruction from byte @from on. */
static void emit_moved(struct output *out, const struct insn *insn, size_t from)
{
	size_t rest = insn->relative_at + sizeof(int32_t);

	if (insn->relative_at) {
		emit(out, insn->bytes + from, insn->relative_at - from);
		emit_distance(out, insn->target, insn->length - rest);
		from = rest;
	}
	emit(out, insn->bytes + from, insn->length - from);
}

/* Copies the instruction from its ModRM byte on, with @reg in that byte's middle field. */
static void emit_operand(struct output *out, struct insn insn, size_t from, int reg)
{
	insn.bytes[insn.modrm_at] = (insn.bytes[insn.modrm_at] & 0xc7) | reg << 3;
	emit_moved(out, &insn, from);
}

static void emit_jump(struct output *out, unsigned long target)
{
	out->state.jump = true;
	emit_mark(out);
	EMIT(out, OP_JUMP);
	emit_distance(out, target, 0);
}

/* The instruction has had its effect, so a thread that stops here is as good as at the target. */
static void emit_last_jump(struct output *out, unsigned long target)
{
	out->state = (struct mark){ .origin = target };
	emit_jump(out, target);
}

static void emit_branch(struct output *out, const struct insn *insn)
{
	out->state.jump = true;
	emit_mark(out);
	EMIT(out, 0x0f, 0x80 | (insn->opcode & 0x0f));
	emit_distance(out, insn->target, 0);
}

static void emit_loop(struct output *out, const struct insn *insn)
{
	emit(out, insn->bytes, insn->length - 1);
	EMIT(out, 2);
	out->state.origin = next_address(insn);
	emit_mark(out);
	EMIT(out, 0xeb, JUMP_SIZE);
	emit_last_jump(out, insn->target);
}

/* Fills the deepest slot that was pushed so far. A call leaves the red zone dead. */
static void emit_return_address(struct output *out, const struct insn *insn)
{
	emit_save(out, RAX);
	emit_load_address(out, RAX, next_address(insn));
	EMIT(out, 0x48, 0x89, 0x44, 0x24, out->state.depth - 8); /* mov %rax, slot(%rsp) */
	emit_restore(out);
}

static void emit_call(struct output *out, const struct insn *insn)
{
	emit_move_stack(out, 8);
	emit_return_address(out, insn);
	emit_last_jump(out, insn->target);
}

static void emit_call_indirect(struct output *out, const struct insn *insn)
{
	emit_operand(out, *insn, 0, 6); /* push, in place of call */
	emit_note_push(out);
	EMIT(out, 0xff, 0x34, 0x24); /* push (%rsp) */
	emit_note_push(out);
	emit_return_address(out, insn);
	EMIT(out, 0xc3); /* ret */
}

/*
 * The gate returns to RCX, or to the syscall instruction before it for a restart. Like that
 * instruction, this overwrites RCX and R11.
 */
static void emit_syscall(struct output *out, const struct insn *insn, bool overwritten)
{
	const size_t own_size = 7 + 10 + 3 + 2;

	emit_load_address(out, RCX,
			  overwritten ? out->address + out->size + own_size : next_address(insn));
	emit_load_constant(out, R11, GATE_SYSCALL, 0);
	EMIT(out, 0x41, 0xff, 0xe3); /* jmp *%r11 */
	emit(out, insn->bytes + insn->length - 2, 2); /* the syscall, marked or not */
}

static void emit_xrstor(struct output *out, const struct insn *insn)
{
	const u8 *modrm = insn->bytes + insn->modrm_at;
	bool on_stack = (modrm[0] & 7) == RSP && (modrm[1] & 7) == RSP && !(insn->rex & 1);

	emit_move_stack(out, RED_ZONE);
	emit_save(out, RDI);
	emit_save(out, R11);
	EMIT(out, 0x48 | (insn->rex & 3), 0x8d); /* lea operand, %rdi */
	emit_operand(out, *insn, insn->modrm_at, RDI);
	if (on_stack)
		EMIT(out, 0x48, 0x8d, 0xbf, out->state.depth, 0, 0, 0); /* lea depth(%rdi), %rdi */
	emit_load_constant(out, R11, GATE_XRSTOR, 0);
	EMIT(out, 0x41, 0xff, 0xd3); /* call *%r11 */
	out->state.origin = next_address(insn);
	emit_mark(out);
	emit_restore(out);
	emit_restore(out);
	emit_move_stack(out, -RED_ZONE);
}

static void emit_insn(struct output *out, const struct insn *insn, bool overwritten)
{
	switch (insn->kind) {
	case INSN_PLAIN:
		emit_moved(out, insn, 0);
		break;
	case INSN_JUMP:
		emit_jump(out, insn->target);
		break;
	case INSN_BRANCH:
		emit_branch(out, insn);
		break;
	case INSN_LOOP:
		emit_loop(out, insn);
		break;
	case INSN_CALL:
		emit_call(out, insn);
		break;
	case INSN_CALL_INDIRECT:
		emit_call_indirect(out, insn);
		break;
	case INSN_SYSCALL:
		emit_syscall(out, insn, overwritten);
		break;
	case INSN_WRPKRU:
		EMIT(out, OP_NOP);
		break;
	case INSN_WRGSBASE:
		EMIT(out, OP_INVALID);
		break;
	case INSN_XRSTOR:
		emit_xrstor(out, insn);
		break;
	case INSN_IMMOVABLE:
		out->failed = true;
		break;
	}
}

/* Whether no hit touches [start, end) of the output. */
static bool is_clean(const struct output *out, size_t start, size_t end)
{
	start -= min(start, INSN_MAX);
	return scan_is_clean(out->code + start, min(end + INSN_MAX, out->size) - start);
}

/* Tries the instruction as it is, then its other encodings. Leaves no trace if all fail. */
static bool append(struct output *out, const struct insn *insn, bool overwritten, bool entry)
{
	int variants = insn->kind == INSN_PLAIN ? REENCODE_VARIANTS : 0;
	size_t size = out->size, mark_count = out->mark_count;

	for (int variant = -1; variant < variants; variant++) {
		for (int padding = 0; padding <= PADDING_MAX; padding++) {
			out->state = (struct mark){ .origin = insn->address, .entry = entry };
			emit_mark(out);
			for (int i = 0; i < padding; i++)
				EMIT(out, OP_NOP);
			if (variant < 0)
				emit_insn(out, insn, overwritten);
			else if (!reencode(out, insn, variant))
				out->failed = true;
			if (!out->failed && is_clean(out, size, out->size))
				return true;
			/* Another encoding is no shorter, and reaches no further. */
			if (out->failed && variant < 0)
				variants = 0;
			out->size = size;
			out->mark_count = mark_count;
			out->failed = false;
		}
	}
	return false;
}

/* Keeps jumps between translated instructions inside the translation. */
static void link_jumps(struct output *out)
{
	for (size_t i = 0; i + 1 < out->mark_count; i++) {
		size_t end = out->marks[i + 1].at;
		const struct mark *entry;
		int32_t outside, inside;
		u8 *field;

		if (!out->marks[i].jump)
			continue;
		field = out->code + end - sizeof(outside);
		memcpy(&outside, field, sizeof(outside));
		entry = mark_find_entry(out->marks, out->mark_count, out->address + end + outside);
		if (!entry)
			continue;
		inside = entry->at - (int32_t)end;
		memcpy(field, &inside, sizeof(inside));
		if (!is_clean(out, end - sizeof(inside), end))
			memcpy(field, &outside, sizeof(outside));
	}
}

size_t translate(struct output *out, const struct source *source, unsigned long address,
		 size_t capacity)
{
	const size_t marks_per_insn = 16;
	struct insn insn;
	size_t done = 0;

	if (capacity < TAIL_SIZE)
		return 0;
	out->address = address;
	out->capacity = min(capacity, sizeof(out->code)) - TAIL_SIZE;
	out->size = out->mark_count = 0;
	out->failed = false;
	while (done < source->size && out->mark_count + marks_per_insn < MARKS_MAX &&
	       insn_decode(&insn, source->address + done, source->bytes + done,
			   source->size - done) &&
	       append(out, &insn, done < source->overwritten, true))
		done += insn.length;

	out->capacity += TAIL_SIZE;
	insn = (struct insn){ .address = source->address + done, .kind = INSN_JUMP };
	insn.target = insn.address;
	if (!append(out, &insn, false, false))
		return 0;
	link_jumps(out);
	return done;
}

const struct mark *mark_find_entry(const struct mark *marks, size_t count, unsigned long origin)
{
	for (const struct mark *mark = marks; mark < marks + count; mark++)
		if (mark->entry && mark->origin == origin)
			return mark;
	return NULL;
}

const struct mark *mark_find_at(const struct mark *marks, size_t count, size_t offset)
{
	while (count > 1 && marks[count - 1].at > offset)
		count--;
	return &marks[count - 1];
}
