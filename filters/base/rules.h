/* The base rules, as the rest of the monitor sees them. */
#ifndef JENNY_RULES_H
#define JENNY_RULES_H

#include "syscall/call.h"
#include "syscall/table.h"

#define NAMESPACE_FLAGS                                                                            \
	(CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER |             \
	 CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWTIME)

#define PERSONALITY_QUERY 0xffffffffU
#define PERSONALITY_UNSAFE (READ_IMPLIES_EXEC | MMAP_PAGE_ZERO)

/*
 * Hardens the process and vets what it inherited, or ends it. Runs once, with one thread,
 * after the descriptor table and the root domain exist and before interception is armed.
 */
void base_rules_init(void);

/* Closes the descriptors and timers of a freed domain. Its System V objects go to the root. */
void base_rules_forget_domain(int id);

/* Whether the caller owns the System V object or timer @id; @kind is its argument kind. */
bool object_owned(const struct call *call, int kind, int id);

/* Whether a domain below the top may send the signal that @call names. */
bool signal_target_allowed(const struct call *call);

/* Makes a call that names @fd in a place that the table does not know. */
long call_using(struct call *call, int fd);

#endif
