#include "monitor/domain.h"
#include "monitor/memory.h"
#include "syscall/table.h"

struct domain *root_domain;

void domain_init(void)
{
	root_domain = pages_alloc(DOMAIN_MAX * sizeof(struct domain), KEY_PUBLIC);
	if (!root_domain)
		fatal("cannot start: out of memory; raise the process's memory limit");
	root_domain->pkru = pkru_open(~0U, KEY_ROOT) & ~pkru_no_access(KEY_PUBLIC);
	domain_refresh_calls();
}

bool domain_owns(const struct domain *domain, int owner)
{
	return domain->id == owner;
}

bool domain_owns_all(const struct domain *domain)
{
	return domain_is_top(domain);
}

void domain_refresh_calls(void)
{
	for (long nr = 0; nr < SYSCALL_COUNT; nr++)
		root_domain->fast[nr] = syscall_is_fast(nr, root_domain);
}
