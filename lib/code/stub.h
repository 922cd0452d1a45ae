/* Pages of translated code, one stub each, near their originals. Callers hold map_lock. */
#ifndef JENNY_STUB_H
#define JENNY_STUB_H

#include "code/translate.h"
#include "monitor/thread.h"

#define STUB_ATTEMPTS 40

/* Its code never changes. */
struct stub {
	struct stub *next;
	unsigned long address;
	size_t source_size;
	size_t mark_count;
	bool jumped_to; /* from a patch */
	struct mark marks[];
};

/* An address within a jump's reach of @near that is likely to be free. */
unsigned long stub_suggest(unsigned long near, unsigned int attempt);

/* Translates at least @needed bytes of @source to @address. NULL if that cannot be done. */
struct stub *stub_create(unsigned long address, const struct source *source, size_t needed);
void stub_free(struct stub *stub);

/* Moves @regs->rip from an original instruction to its translation, if @stub has one. */
bool stub_enter(const struct stub *stub, struct regs *regs);

/* The reverse, from anywhere in any stub. */
bool stub_leave(struct regs *regs);

/* Whether a single step that ends at @rip has not yet finished an original instruction. */
bool stub_hides_step(unsigned long rip);

#endif
