/* brk(), which only the root domain has. */
#include <sys/mman.h>

#include "filters/base/memory.h"
#include "mechanism/mechanism.h"
#include "monitor/memory.h"
#include "syscall/table.h"

static unsigned long break_start, break_end;

void memory_set_break(unsigned long start, unsigned long end)
{
	break_start = start;
	break_end = end;
}

/* The kernel's own break never moves, as shrinking it would unmap whatever lies there. */
static long move_break(const struct call *call, unsigned long wanted)
{
	unsigned long from = round_up(break_end, PAGE_SIZE), to = round_up(wanted, PAGE_SIZE);
	struct call grow = {
		.domain = call->domain,
		.nr = call->nr,
		.arg = { from, to - from, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1 },
	};

	if (wanted < break_start || wanted > USER_END)
		return -ENOMEM;
	if (to > from)
		return memory_map(&grow, memory_attr(root_domain));
	return to < from ? memory_unmap(call, to, from - to) : 0;
}

/* Fails by returning the old break, on which malloc() turns to mmap(). */
long rule_brk(struct call *call)
{
	unsigned long result;

	if (!domain_owns(call->domain, DOMAIN_ROOT))
		return 0;
	/* A site that was not found moves the kernel's break, and there must be only one. */
	if (mechanism_needs_sites())
		return caller_syscall(call);
	lock(&map_lock);
	if (!is_error(move_break(call, call->arg[0])))
		break_end = call->arg[0];
	result = break_end;
	unlock(&map_lock);
	return (long)result;
}
