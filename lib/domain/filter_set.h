/*
 * Nested filters. Each domain has a list of sets: what its parent installed on it, then all that
 * binds the parent. Releasing a domain adds to its list and never takes from it.
 */
#ifndef JENNY_FILTER_SET_H
#define JENNY_FILTER_SET_H

#include "syscall/call.h"

#define FILTER_ALLOWED 0UL
#define FILTER_DENIED 1UL

/* Read with no lock: it lives as long as any domain that it binds. */
struct filter_set {
	struct filter_set *next;
	struct domain *installer;
	u64 serial; /* the installer's */
	int users;
	struct filter_table {
		unsigned long filter[SYSCALL_COUNT];
		bool named[SYSCALL_COUNT]; /* set for this number, and not with all the others */
		bool has_old_form[SYSCALL_COUNT]; /* a named filter on an old call may apply */
	} * table; /* NULL while it is empty */
	struct jail *jails; /* policies, the newest first */
};

/* These need domains_lock. */
long filter_add_set(struct domain *domain);

/* No thread may be inside a domain that the first set of @domain binds. */
long filter_hand_over(struct domain *domain, struct domain *heir);
void filter_drop_sets(struct domain *domain);
bool filter_is_bound_by(const struct domain *domain, const struct filter_set *set);
int filter_depth(const struct domain *domain);

#endif
