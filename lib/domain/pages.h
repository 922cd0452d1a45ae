/* What the monitor does with the pages of domains. All of these take map_lock. */
#ifndef JENNY_PAGES_H
#define JENNY_PAGES_H

#include "monitor/domain.h"

/* Memory that @domain can use but not unmap, whose first @guard bytes fault. */
long pages_map_fixed(struct domain *domain, size_t size, size_t guard);
void pages_unmap(unsigned long start, size_t size);

/* These act on what @owner has under @key, or under any if that is -1. */
void pages_unmap_all(int owner, int key);
bool pages_exist(int owner, int key);
void pages_change_owner(int owner, int key, int new_owner);

/* Unmaps what @owner has, unless it carries one of these flags. */
void pages_unmap_except(int owner, int flags);

/* Changes a domain's own key. They stay the same pages, so their holders must stay too. */
void pages_rekey(struct domain *domain, int key, int new_key);

/* Puts copies in their place, out of reach of any I/O that a former holder has started. */
long pages_renew(int owner, int key);

/* Puts copies in place of a mapping of @fd, unless nobody here can change that file. */
long pages_detach(int fd, unsigned long start, unsigned long end);

/* Lets every domain read the vDSO. */
void pages_share_vdso(void);

/* Gives the root's read-only pages in the range @key. */
void pages_share_constants(unsigned long start, unsigned long end, int key);

/* No domain can change the mappings under @key any more. */
void pages_seal(int key);

#endif
