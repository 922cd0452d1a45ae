#include "monitor/domain.h"
#include "gate/gate.h"
#include "monitor/config.h"
#include "monitor/memory.h"
#include "monitor/upcalls.h"

DEFINE_LOCK(domains_lock, 1);
struct domain *root_domain;
int domains_used;
int constants_key;
static int strangers;
static u8 root_may_call[BIT(DCALL_BITS)];

void domain_init(void)
{
	root_domain = pages_alloc(DOMAIN_MAX * sizeof(struct domain), KEY_PUBLIC);
	if (!root_domain)
		fatal("cannot start: out of memory; raise the process's memory limit");
	root_domain->pkru = pkru_open(~0U, KEY_ROOT) & ~pkru_no_access(KEY_PUBLIC);
	root_domain->serial = domains_used = 1;
	root_domain->host = root_domain;
	strangers = config.had_stranger;
	root_domain->may_call = root_may_call;
	domain_refresh(root_domain);
}

bool domain_governs(const struct domain *domain, const struct domain *other)
{
	for (int depth = 0; other && depth <= DOMAIN_DEPTH_MAX;
	     depth++, other = READ_ONCE(other->parent))
		if (other == domain)
			return true;
	return false;
}

bool domain_owns(const struct domain *domain, int owner)
{
	return domain->id == owner || domain->host->id == owner ||
	       domain_governs(domain, &root_domain[owner]);
}

bool domain_owns_all(const struct domain *domain)
{
	return domain == root_domain && !READ_ONCE(strangers);
}

static void set_strangers(int count)
{
	if (__atomic_exchange_n(&strangers, count, __ATOMIC_SEQ_CST) != count)
		domain_refresh(root_domain);
}

void domain_count_stranger(const struct domain *domain, int change)
{
	if (!domain_governs(root_domain, domain))
		set_strangers(strangers + change);
}

void domain_count_strangers(void)
{
	int count = config.had_stranger;

	for_each_domain(domain)
		count += !domain_governs(root_domain, domain);
	set_strangers(count);
}

int domain_read(const struct domain *domain, void *to, unsigned long from, size_t size)
{
	if (size && touches_window(from, size))
		return -EFAULT;
	return (int)gate_copy(to, (void *)from, size, domain_copy_rights(domain));
}
