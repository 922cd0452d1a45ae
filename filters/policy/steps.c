/* Runs the rules on calls. They see and change copies, and those are what the kernel gets. */
#include "filters/policy/steps.h"
#include "filters/policy/caller.h"

static struct policy_call programs_of(const struct jail *jail, long nr)
{
	return nr < jail->policy->calls.count ? jail->calls[nr] : (struct policy_call){ 0 };
}

static bool has_work(const struct jail *jail, u32 step)
{
	return step && jail->steps[step].op != STEP_ALLOW;
}

void steps_watch(struct jail *jail)
{
	bool by_default = has_work(jail, jail->policy->otherwise);
	long nr, old;

	for (nr = 0; nr < SYSCALL_COUNT && (by_default || jail->policy->calls.count); nr++) {
		struct policy_call own = programs_of(jail, nr);

		if (own.before || own.after ?
			    has_work(jail, own.before) || has_work(jail, own.after) :
			    by_default)
			jail->watches[nr] |= WATCH_STEPS;
	}
	for (size_t i = 0; view_pair(i, &nr, &old); i++)
		if (programs_of(jail, old).before || programs_of(jail, old).after)
			jail->watches[nr] |= WATCH_STEPS | WATCH_OLD_FORM;
}

static bool test_texts(struct run *run, const struct policy_step *step)
{
	char rooms[2][PATH_MAX];
	struct text a = operand_text(run, &step->a, rooms[0]),
		    b = operand_text(run, &step->b, rooms[1]);
	bool is_path = a.data && step->a.kind >= OPERAND_PATH && a.data[0] == '/';

	if (step->op == STEP_IN_SET)
		return is_path && match_set(run->jail, step->b.value, a.data);
	if (!a.data || !b.data)
		return false;
	switch (step->op) {
	case STEP_EQUAL:
		return a.length == b.length && occurs_at(a, 0, b);
	case STEP_STARTS_WITH:
		return occurs_at(a, 0, b);
	case STEP_ENDS_WITH:
		return occurs_at(a, a.length - b.length, b);
	case STEP_BENEATH:
		return occurs_at(a, 0, b) && (a.length == b.length || a.data[b.length] == '/' ||
					      (b.length && b.data[b.length - 1] == '/'));
	default:
		for (size_t at = 0; at <= a.length && step->op == STEP_CONTAINS; at++)
			if (occurs_at(a, at, b))
				return true;
		return false;
	}
}

static bool test(struct run *run, const struct policy_step *step)
{
	u64 a, b;

	if (step->a.kind >= OPERAND_STRING)
		return test_texts(run, step);
	if (!operand_number(run, &step->a, &a) || !operand_number(run, &step->b, &b))
		return false;
	if (step->op == STEP_LESS)
		return step->a.is_signed ? (long)a < (long)b : a < b;
	return (step->op == STEP_HAS_BITS ? a & step->c.value : a) == b;
}

static void finish(struct run *run, const struct policy_step *step)
{
	struct policy_report report = { .subject = SUBJECT_STEP, .detail = step->op };
	long lost;

	report.flags = step->op == STEP_ALLOW ? 0 : REPORT_DENIED;
	lost = report_send(run->query, run->level, &report, run->jail->strings + step->origin);
	if (step->op == STEP_TERMINATE)
		run_end(run, caller_terminate(&run->call));
	else if (step->op == STEP_SKIP || (lost && !run->after))
		run_end(run, lost ?: safe_result((long)step->a.value));
}

static void run_program(struct run *run, u32 i, bool old_form)
{
	run->old_form = old_form;
	if (i && !run->ended)
		run_make_view(run);
	while (i && !run->ended) {
		const struct policy_step *step = &run->jail->steps[i];

		if (step->op <= STEP_TERMINATE) {
			finish(run, step);
			return;
		}
		if (step->op < STEP_SET) {
			i = test(run, step) ? step->yes : step->no;
			continue;
		}
		run_change(run, step);
		i = step->yes;
	}
}

static void run_call(struct run *run, struct policy_call own, struct policy_call old)
{
	struct query query = *run->query;
	struct call call;

	if (!own.before && !own.after && !old.before && !old.after)
		own.before = run->jail->policy->otherwise;
	if (own.after || old.after)
		run_capture(run);
	run_program(run, own.before, false);
	run_program(run, old.before, true);
	if (run->ended)
		return;
	call = run->call;
	query.call = &call;
	run->result = steps_run(&query, run->level + 1);
	if (is_error(run->result))
		return;
	/* The caller counts in its own bytes. */
	if (run->given && ((size_t)run->result == run->passed || (size_t)run->result > run->given))
		run->result = run->result || !run->passed ? (long)run->given : 0;
	run->after = true;
	run_program(run, old.after, true);
	run_program(run, own.after, false);
}

static __attribute__((noinline)) long run_level(const struct query *query, int level)
{
	struct policy_call old = { 0 };
	struct run run;

	memset(&run, 0, offsetof(struct run, paths));
	run.query = query;
	run.level = level;
	run.jail = query->jails[level];
	run.call = *query->call;
	if ((run.jail->watches[run.call.nr] & WATCH_OLD_FORM) && run_capture(&run) &&
	    view_make(&run.call, &run.view))
		old = programs_of(run.jail, run.view.nr);
	run_call(&run, programs_of(run.jail, run.call.nr), old);
	while (run.borrowed_count)
		caller_return(run.borrowed[--run.borrowed_count]);
	return run.captured ? args_finish(query->call, &run.snapshot, run.result) : run.result;
}

long steps_run(const struct query *query, int level)
{
	while (level < query->count &&
	       !(query->jails[level]->watches[query->call->nr] & WATCH_STEPS))
		level++;
	return level < query->count ? run_level(query, level) : jail_confine(query);
}
