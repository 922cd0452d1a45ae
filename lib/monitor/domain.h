/* Domains: a tree of protection contexts, with the program itself at the root. */
#ifndef JENNY_DOMAIN_H
#define JENNY_DOMAIN_H

#include "base/base.h"
#include "gate/layout.h"

#define DOMAIN_ROOT 0
#define DOMAIN_MAX 1024

/* Lives under KEY_PUBLIC, as the gates read it after they drop their rights. No secrets. */
struct domain {
	u32 pkru;
	int id;
	int key; /* the hardware key of its own memory */
	unsigned int flags;
	struct domain *parent;
	/* Calls that the gate passes to the kernel with no rule and no filter. */
	u8 fast[SYSCALL_COUNT] __attribute__((aligned(64)));
};

_Static_assert(offsetof(struct domain, pkru) == DOMAIN_PKRU, "layout.h");
_Static_assert(offsetof(struct domain, fast) == DOMAIN_FAST, "layout.h");

extern struct domain *root_domain;

static inline u32 pkru_no_access(int key)
{
	return 1U << (2 * key);
}

static inline u32 pkru_no_write(int key)
{
	return 2U << (2 * key);
}

static inline u32 pkru_open(u32 pkru, int key)
{
	return pkru & ~(pkru_no_access(key) | pkru_no_write(key));
}

/* Only the top domain may change what the whole process shares. */
static inline bool domain_is_top(const struct domain *domain)
{
	return domain->id == DOMAIN_ROOT;
}

void domain_init(void);

/* Whether what domain @owner holds is within @domain's reach. */
bool domain_owns(const struct domain *domain, int owner);

/* Whether @domain owns everything, so that no owner needs checking. */
bool domain_owns_all(const struct domain *domain);

/* Recomputes every domain's fast calls, after a change in what syscall_is_fast() says. */
void domain_refresh_calls(void);

#endif
