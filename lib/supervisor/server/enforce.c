/*
 * Some calls only the kernel can make, in the calling thread, and it reads their memory and their
 * descriptors' numbers anew. A rule that looks at those, or changes them, is refused.
 */
#include <stdlib.h>

#include "domain/request.h"
#include "filters/policy/jail.h"
#include "supervisor/server/job.h"

#define CURE "; leave it out, or use a host with protection keys"

/* What a program of steps does. */
#define LOOKS_BEHIND 0x1 /* at more than registers */
#define CHANGES 0x2

/* The supervisor makes it, or checks what the kernel has made of it. */
static bool is_in_hand(long nr)
{
	return call_is_local(&(struct call){ .nr = nr }) || nr == NR_execve || nr == NR_execveat ||
	       nr == NR_setsockopt || syscall_table[nr].rule == RULE_DENY;
}

/* Such a call cannot be made for the sake of its result, or with other arguments. */
static bool is_fragile(long nr)
{
	for (int i = 0; i < 6; i++)
		if (syscall_table[nr].arg[i].kind > ARG_VARIES)
			return true;
	return nr == NR_fcntl || nr == NR_prctl || nr == NR_epoll_ctl || nr == NR_rt_sigreturn;
}

static bool looks_behind(const struct policy_operand *operand)
{
	return operand->kind == OPERAND_FIELD || operand->kind > OPERAND_STRING;
}

/* Every jump goes forward, so one pass from the end finds what each step leads to. */
static u8 *find_deeds(const struct jail *jail)
{
	u32 count = jail->policy->steps.count;
	u8 *deeds = allocate(count + 1);

	for (u32 i = count; i-- > 1;) {
		const struct policy_step *step = &jail->steps[i];

		if (step->op <= STEP_TERMINATE)
			continue;
		deeds[i] = deeds[step->yes] | (step->op < STEP_SET ? deeds[step->no] : CHANGES);
		if (looks_behind(&step->a) || looks_behind(&step->b) || looks_behind(&step->c))
			deeds[i] |= LOOKS_BEHIND;
	}
	return deeds;
}

static long check_call(long nr, u8 deeds, bool needs_result)
{
	bool is_exec = nr == NR_execve || nr == NR_execveat;

	if (is_in_hand(nr) && !(is_exec && needs_result))
		return 0;
	if (!(deeds & LOOKS_BEHIND) && !(is_fragile(nr) && (needs_result || (deeds & CHANGES))))
		return 0;
	return refuse(
		ENOTSUP,
		"under seccomp-user only the kernel can make %s(), so the policy's rule on it cannot be enforced" CURE,
		syscall_table[nr].name);
}

static long check_jail(const struct jail *jail)
{
	u8 *deeds = find_deeds(jail);
	long error = 0;

	for (long old = 0; old < SYSCALL_COUNT && !error; old++) {
		struct policy_call own = old < jail->policy->calls.count ?
						 jail->calls[old] :
						 (struct policy_call){ 0 };
		u8 all = own.before || own.after ? deeds[own.before] | deeds[own.after] :
						   deeds[jail->policy->otherwise];

		for (long nr = 0; nr < SYSCALL_COUNT && (all || own.after) && !error; nr++)
			if (syscall_table[nr].name && view_covers(old, nr))
				error = check_call(nr, all, own.after);
	}
	free(deeds);
	return error;
}

long enforce_check(const struct rules *rules)
{
	long error = 0;

	for (const struct jail *jail = rules->set.jails; jail && !error; jail = jail->next)
		error = check_jail(jail);
	for (long nr = 0; nr < SYSCALL_COUNT && !error && rules->set.table && !plugin_only_observes;
	     nr++)
		if (rules->needs_result[nr] && !is_in_hand(nr) && is_fragile(nr) &&
		    (rules->set.table->filter[nr] || rules->set.table->has_old_form[nr]))
			error = refuse(
				ENOTSUP,
				"under seccomp-user only the kernel can make %s(), so the plugin's filter on it cannot be enforced" CURE
				", or define jenny_plugin_observes if it only looks",
				syscall_table[nr].name);
	return error;
}
