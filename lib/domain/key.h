/*
 * Hardware keys, and the rights that follow from who holds them. When they run out, idle
 * children of the root are parked: their pages move to one key that only the root holds.
 */
#ifndef JENNY_KEY_H
#define JENNY_KEY_H

#include "monitor/domain.h"

/* Whether a fault may be due to rights or pages that have changed since. Waits for the change. */
bool keys_changed_lately(void);
void keys_note_change(void);

/* Sleeps briefly, after key_wake() has said -EAGAIN. */
void key_pause(void);

/* The rest need domains_lock. */

/* Takes all keys that the kernel has left. False if that is too few. */
bool keys_init(void);

/* Gives a new domain its own key, or parks it. */
long key_assign(struct domain *domain);

bool key_is_parked(const struct domain *domain);

/* Gives a parked domain a key. -EAGAIN while other threads hold them all, else -ENOSPC. */
long key_wake(struct domain *domain);

/* Frees the keys of a domain whose pages are gone. Returns whether it had allocated any. */
bool keys_forget_domain(struct domain *domain);

/* Recomputes every domain's rights. On return no thread uses the old ones. */
void keys_apply(void);

/* The same when a key has only passed between @domain and the free ones. */
void keys_apply_upwards(struct domain *domain);

#endif
