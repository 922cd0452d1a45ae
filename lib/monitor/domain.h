/* Domains: a tree of protection contexts, with the program itself at the root. */
#ifndef JENNY_DOMAIN_H
#define JENNY_DOMAIN_H

#include "base/base.h"
#include "gate/layout.h"
#include "monitor/lock.h"

#define DOMAIN_ROOT 0
#define DOMAIN_MAX 1024
#define DOMAIN_DEPTH_MAX 16

/* Lives under KEY_PUBLIC, as the gates read it after they drop their rights. No secrets. */
struct domain {
	u32 pkru;
	int id;
	/* Calls that the gate passes to the kernel with no rule and no filter. */
	u8 fast[SYSCALL_COUNT];
	bool closed; /* no thread may enter without domains_lock */
	bool has_storage; /* its directory under localstorage has been made */
	int key; /* the hardware key that its own pages carry */
	u32 granted; /* the PKRU bits that gifts of keys clear */
	unsigned int flags;
	u64 serial; /* never used twice; zero while the id is free */
	struct domain *parent; /* NULL for the root, and for what the root has released */
	struct domain *creator; /* NULL once that has been freed */
	struct domain *host; /* whose heap and TLS it uses: its own, without JENNY_HOST_WRITE */
	int dependents; /* domains that name it as their parent, creator or host */
	struct filter_set *filters; /* the innermost first */
	struct dcall *dcalls;
	u8 *may_call; /* by dcall number */
	struct guest *guest; /* NULL unless it has a libc of its own */
	bool failed; /* only a guest can be */
	bool has_memory_limit; /* so copies of its arguments are kept small */
};

_Static_assert(offsetof(struct domain, pkru) == DOMAIN_PKRU, "layout.h");
_Static_assert(offsetof(struct domain, fast) == DOMAIN_FAST, "layout.h");

/* The first of DOMAIN_MAX. */
extern struct domain *root_domain;
extern int domains_used;

/* The key of the program's read-only segments. Zero until there are domains. */
extern int constants_key;

/* Guards the tree, keys, dcalls, filter sets and visits. Only a first dcall needs it. */
extern struct lock domains_lock;

#define for_each_domain(each)                                                                      \
	for (struct domain *each = root_domain; (each) < root_domain + domains_used; (each)++)     \
		if ((each)->serial)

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

/* For a copy whose domain's side is known to lie outside the window. */
static inline u32 domain_copy_rights(const struct domain *domain)
{
	return pkru_open(pkru_open(READ_ONCE(domain->pkru), KEY_MONITOR), KEY_ARGS);
}

/* -1 until there are domains. */
static inline int key_of_constants(void)
{
	return constants_key ?: -1;
}

void domain_init(void);

/* Copies from memory that @domain may read. Returns 0 or -EFAULT. */
int domain_read(const struct domain *domain, void *to, unsigned long from, size_t size);

/* Whether @domain is @other or one of its ancestors. */
bool domain_governs(const struct domain *domain, const struct domain *other);

/* Whether what domain @owner holds is within @domain's reach. */
bool domain_owns(const struct domain *domain, int owner);

/* Whether @domain owns everything, so that no owner needs checking. */
bool domain_owns_all(const struct domain *domain);

/* Counts the live domains that the root does not govern. */
void domain_count_strangers(void);

/* Changes that count for one domain that comes or goes. */
void domain_count_stranger(const struct domain *domain, int change);

#endif
