/* What it takes to move one instruction. Pure. */
#ifndef JENNY_INSN_H
#define JENNY_INSN_H

#include "code/scan.h"

/* An invalid instruction that stands for a syscall where no mechanism would catch one. */
#define MARKED_SYSCALL "\x0f\x04"

enum insn_kind {
	INSN_PLAIN,
	INSN_JUMP,
	INSN_BRANCH, /* conditional */
	INSN_LOOP, /* LOOP and JRCXZ, which have no long form */
	INSN_CALL,
	INSN_CALL_INDIRECT,
	INSN_SYSCALL,
	INSN_WRPKRU,
	INSN_WRGSBASE,
	INSN_XRSTOR,
	INSN_IMMOVABLE,
};

struct insn {
	unsigned long address;
	unsigned long target; /* of a relative branch or operand */
	enum insn_kind kind;
	u8 bytes[INSN_MAX];
	u8 length;
	u8 opcode, rex;
	u8 modrm_at;
	u8 relative_at; /* where a 32-bit field holds the distance to target, or zero */
	bool ends_flow; /* what follows it need not be code */
};

/* Decodes the instruction that has the given @address and starts at @bytes. */
bool insn_decode(struct insn *insn, unsigned long address, const u8 *bytes, size_t size);

#endif
