/*
 * All that a folder of the monitor calls in a later one, beside the table's rules and
 * syscall_run(). MONITOR_DIRS in lib/lib.mk gives the order.
 */
#ifndef JENNY_UPCALLS_H
#define JENNY_UPCALLS_H

#include "monitor/domain.h"

struct jail;

/* With map_lock held, when syscall_is_fast() has become false for more calls. */
void domain_refresh_calls(void);

/* With domains_lock held, after a change in @domain's filters or its place in the tree. */
void domain_refresh(struct domain *domain);

/* Frees a list of jails that binds nothing any more. */
void policy_free(struct jail *jails);

/* Hands a SIGSEGV to the current domain's handler, or ends the process. */
void signal_force_segv(void);

/* Runs before every exit to a domain. Returns whether the exit must be exact. */
bool monitor_finish(void);

#endif
