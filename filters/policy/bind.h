/* Policies, as the rest of the monitor sees them. They come after all filters of a domain. */
#ifndef JENNY_POLICY_BIND_H
#define JENNY_POLICY_BIND_H

#include "syscall/call.h"

/* Binds the policies in config_policy to the process, or ends it. Follows the base rules. */
void policy_start(void);

/* Takes @call through its domain's policies and the base rules. */
long policy_run(struct call *call);

/* Whether call @nr of @domain must go through policy_run(). */
bool policy_watches(const struct domain *domain, long nr);

bool policy_binds(const struct domain *domain);

enum program_role {
	PROGRAM_NAMED, /* by the call */
	PROGRAM_NEXT, /* what that stands for, such as a script's interpreter */
	PROGRAM_LOADER, /* an ELF interpreter, which need only be readable */
};

/* Takes an openat() of exec's through the rules on paths and the base rules. */
long policy_open_program(struct call *call, enum program_role role);

/* Counts a new process, in that process. */
void policy_enter_process(const struct call *call);

#endif
