/* All that binds a process. It never changes, and is never freed. */
#ifndef JENNY_SUPERVISOR_RULES_H
#define JENNY_SUPERVISOR_RULES_H

#include <linux/seccomp.h>

#include "engine/filter.h"
#include "monitor/config.h"
#include "supervisor/protocol.h"

#define CLONE_SHARED (CLONE_THREAD | CLONE_FS | CLONE_FILES)

/* Who must see a call. Some of its forms may be known to pass, up to some level. */
enum level {
	LEVEL_NONE,
	LEVEL_BASE,
	LEVEL_POLICY,
	LEVEL_STRICT, /* a filter, or a rule on calls */
};

struct rules {
	struct domain domain;
	struct filter_set set;
	const struct rules *outer;
	const struct rules *scope; /* the innermost that keeps signals inside, or NULL */
	u8 level[SYSCALL_COUNT];
	bool needs_result[SYSCALL_COUNT];
	bool is_judged[SYSCALL_COUNT]; /* by more than a plugin that only observes */
};

const struct rules *rules_base(void);

/* Adds @parts, which must stay, inside @outer. Returns 0, or what refuse() does. */
long rules_add(const struct rules *outer, struct config_policy parts, int pid,
	       const struct rules **made);

/* Counts one process more or less. False if a limit allows no more. */
bool rules_count_process(const struct rules *rules, int change);

/* Refuses what would rest on memory or descriptors that the program can still change. */
long enforce_check(const struct rules *rules);

/* program.c: seccomp programs. They return their lengths. */
u16 program_make_first(const struct rules *rules, struct sock_filter *program);
u16 program_make_inner(const struct rules *rules, const struct rules *outer,
		       struct sock_filter *program);

/* Whether the first program sends this call to the listener. */
bool program_notifies(const struct seccomp_data *call);

#endif
