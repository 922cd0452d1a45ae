/* Which calls of a domain the gate passes straight to the kernel. */
#include "engine/filter.h"
#include "mechanism/mechanism.h"
#include "monitor/map.h"
#include "monitor/upcalls.h"
#include "syscall/table.h"

void domain_refresh(struct domain *domain)
{
	lock(&map_lock);
	for (long nr = 0; nr < SYSCALL_COUNT; nr++)
		domain->fast[nr] = !filter_watches(domain, nr) && syscall_is_fast(nr, domain);
	unlock(&map_lock);
	mechanism_filter_calls(domain);
	current()->has_refreshed = true;
}

void domain_refresh_calls(void)
{
	for_each_domain(domain) {
		for (long nr = 0; nr < SYSCALL_COUNT; nr++)
			domain->fast[nr] &= syscall_is_fast(nr, domain);
		mechanism_filter_calls(domain);
	}
}
