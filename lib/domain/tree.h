/* Making, freeing and finding domains. All of it needs domains_lock. */
#ifndef JENNY_TREE_H
#define JENNY_TREE_H

#include "syscall/call.h"

/* These give the current domain the reason when they fail. */
long tree_find(int id, struct domain **domain);
long tree_find_governed(const struct call *call, int id, struct domain **domain);
long tree_find_child(const struct call *call, int id, struct domain **domain);

/* Gives the root, while it is the only domain, a parent. A failure cannot be undone. */
long tree_add_top(struct domain **made);

/* Maps arg[1] bytes with the rights in arg[2], for @owner under @key; at arg[3] unless 0. */
long tree_map(const struct call *call, const struct domain *owner, int key);

#endif
