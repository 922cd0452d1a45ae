/* Installing filters. */
#include "domain/filter_set.h"
#include "domain/request.h"
#include "domain/tree.h"
#include "include/jenny.h"
#include "monitor/memory.h"
#include "monitor/upcalls.h"
#include "syscall/args.h"

long filter_add_set(struct domain *domain)
{
	struct domain *parent = domain->parent;
	struct filter_set *set = heap_alloc(sizeof(*set));

	if (!set)
		return -ENOMEM;
	*set = (struct filter_set){
		.next = parent->filters, .installer = parent, .serial = parent->serial, .users = 1
	};
	if (set->next)
		set->next->users++;
	domain->filters = set;
	return 0;
}

/* The descendants point at the first set, so that stays in front and its contents move back. */
long filter_hand_over(struct domain *domain, struct domain *heir)
{
	struct filter_set *first = domain->filters, *kept = heap_alloc(sizeof(*kept));

	if (!kept)
		return -ENOMEM;
	*kept = *first;
	kept->users = 1;
	kept->jails = NULL;
	first->next = kept;
	first->installer = heir;
	first->serial = heir->serial;
	first->table = NULL;
	return 0;
}

void filter_drop_sets(struct domain *domain)
{
	for (struct filter_set *set = domain->filters, *next; set && !--set->users; set = next) {
		next = set->next;
		policy_free(set->jails);
		heap_free(set->table, sizeof(*set->table));
		heap_free(set, sizeof(*set));
	}
	domain->filters = NULL;
}

int filter_depth(const struct domain *domain)
{
	int depth = 0;

	for (const struct filter_set *set = domain->filters; set; set = set->next)
		depth++;
	return depth;
}

/* Each store leaves the table right for a thread that reads it meanwhile. */
static void set_filter(struct filter_table *table, long nr, unsigned long filter)
{
	bool is_old = view_is_old(nr);

	for (long each = 0; each < SYSCALL_COUNT; each++) {
		if (nr == JENNY_ALL_SYSCALLS || each == nr)
			WRITE_ONCE(table->filter[each], filter);
		else if (is_old && view_covers(nr, each))
			WRITE_ONCE(table->has_old_form[each], true);
	}
	if (nr != JENNY_ALL_SYSCALLS) {
		WRITE_ONCE(table->named[nr], true);
		return;
	}
	memset(table->named, 0, sizeof(table->named));
	memset(table->has_old_form, 0, sizeof(table->has_old_form));
}

bool filter_is_bound_by(const struct domain *domain, const struct filter_set *wanted)
{
	for (const struct filter_set *set = domain->filters; set; set = set->next)
		if (set == wanted)
			return true;
	return false;
}

long request_filter(struct call *call)
{
	long nr = (long)call->arg[1];
	unsigned long filter = call->arg[2];
	struct filter_set *set;
	struct domain *child;
	long error = tree_find_child(call, (int)call->arg[0], &child);

	if (error)
		return error;
	if (nr != JENNY_ALL_SYSCALLS && !syscall_find(nr)->name)
		return refuse(EINVAL, "%ld is no syscall; use a SYS_* number or JENNY_ALL_SYSCALLS",
			      nr);
	if (filter > FILTER_DENIED &&
	    (filter < LOW_END || filter >= USER_END || touches_window(filter, 1)))
		return refuse(EINVAL, "0x%lx is not the address of a function", filter);
	set = child->filters;
	if (!set->table)
		WRITE_ONCE(set->table, heap_alloc(sizeof(*set->table)));
	if (!set->table)
		return refuse(ENOMEM, "no memory for a filter");
	set_filter(set->table, nr, filter);
	for_each_domain(domain)
		if (filter_is_bound_by(domain, set))
			domain_refresh(domain);
	return 0;
}
