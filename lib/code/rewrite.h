/* Decides what to do about a hit or a hot syscall site. Pure; a wrong plan is never unsafe. */
#ifndef JENNY_REWRITE_H
#define JENNY_REWRITE_H

#include "code/emit.h"
#include "code/unwind.h"

/* A jump may cover the first byte of its last instruction. */
#define PLAN_MAX (JUMP_SIZE - 1 + INSN_MAX)

enum remedy {
	REMEDY_STEP, /* no patch: the page runs from translated copies */
	REMEDY_SKIP, /* a real WRPKRU becomes NOPs */
	REMEDY_TRAP, /* a real WRGSBASE becomes an invalid instruction */
	REMEDY_CALL, /* the XRSTOR of lazy binding becomes a call of the gate */
	REMEDY_MOVE, /* a jump leads to a stub with the translated instructions */
};

/* Never spans two pages. */
struct plan {
	enum remedy remedy;
	unsigned long address;
	u8 size; /* of the instructions that it concerns */
	u8 overwritten;
	u8 boundaries; /* bit i: an instruction starts at byte i of the jump, which must trap */
	u8 original[PLAN_MAX];
};

/* For the hit whose first byte is at @address. */
struct plan rewrite_plan_hit(const struct image *image, unsigned long address);

/* Whether a syscall instruction starts at @site, as far as can be told without running it. */
bool rewrite_is_site(const struct image *image, unsigned long site);

/* For the instruction that ends at @end, and has just made syscall @nr. */
struct plan rewrite_plan_site(const struct image *image, unsigned long end, u32 nr);

/* Writes the patch over the original instructions at @to. */
void rewrite_apply(const struct plan *plan, unsigned long stub, u8 *to);

/* An address near @wish that the plan's jump can lead to. Each @attempt gives another. */
unsigned long rewrite_fit_stub(const struct plan *plan, unsigned long wish, unsigned int attempt);

#endif
