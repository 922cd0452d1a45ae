/* Writes machine code, and marks that lead from each point of it back to the original. Pure. */
#ifndef JENNY_EMIT_H
#define JENNY_EMIT_H

#include "code/insn.h"

#define MARKS_MAX 1024
#define RED_ZONE 128
#define JUMP_SIZE 5

#define OP_NOP 0x90
#define OP_JUMP 0xe9
#define OP_INVALID 0x06

/* As instructions number them. */
enum {
	RAX,
	RCX,
	RDX,
	RBX,
	RSP,
	RBP,
	RSI,
	RDI,
	R11 = 11,
	REGISTER_COUNT = 16
};

/*
 * From offset @at to the next mark, the thread is as good as at @origin, once the @saved
 * registers on top of the stack are restored and @depth bytes are dropped from it.
 */
struct mark {
	unsigned long origin;
	u16 at;
	u8 depth;
	u8 saved_count, saved[2]; /* in the order of pushing */
	bool entry; /* the translation of the instruction at origin starts here */
	bool jump; /* ends in a 32-bit distance that may be led to an entry */
};

struct output {
	unsigned long address; /* where the code will run */
	size_t capacity, size, mark_count;
	bool failed; /* out of room, or out of reach */
	struct mark state;
	struct mark marks[MARKS_MAX];
	u8 code[PAGE_SIZE];
};

#define EMIT(out, ...) emit(out, (const u8[]){ __VA_ARGS__ }, sizeof((const u8[]){ __VA_ARGS__ }))
void emit(struct output *out, const void *bytes, size_t size);

/* Records out->state for the code that follows. */
void emit_mark(struct output *out);

/* The distance to @target, in an instruction that has @rest more bytes after it. */
void emit_distance(struct output *out, unsigned long target, size_t rest);

/* These keep the marks up to date. None of them changes the flags. */
void emit_move_stack(struct output *out, int down);
void emit_note_push(struct output *out);
void emit_save(struct output *out, int reg);
void emit_restore(struct output *out);

void emit_load_address(struct output *out, int reg, unsigned long target);

/* @disguise, from 0 to DISGUISES - 1, chooses the bytes that stand for @value. */
#define DISGUISES 4
void emit_load_constant(struct output *out, int reg, u64 value, int disguise);

#endif
