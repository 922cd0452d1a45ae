/*
 * Runs filters. One sees copies of the arguments in its own memory; what it leaves there goes
 * back into the monitor's copies, and those are what the kernel gets.
 */
#include "engine/filter.h"
#include "domain/crossing.h"
#include "domain/request.h"
#include "domain/visit.h"
#include "filters/policy/bind.h"
#include "include/jenny.h"
#include "syscall/args.h"

/* A call, and its copies once a filter has needed them. */
struct passage {
	struct call call;
	bool captured;
	struct args_snapshot snapshot;
};

/* A set can have two filters for a call: one on its old form, and then one on its own number. */
struct position {
	const struct filter_set *set;
	bool old_form_done;
};

/* One filter function at work on one call. */
struct showing {
	struct passage *passage;
	struct position next;
	unsigned long function;
	bool trusted; /* the filter's domain can reach the caller's memory anyway */
	bool old_form;
	bool needs_registers; /* the caller's, between the halves */
	struct call_view view;
	unsigned long args[6]; /* view.arg as the filter was given it */
	struct hold hold;
	struct loan mailbox;
	trace_info_t *info; /* hostile, as are the copies behind it */
	char *shown[ARRAY_SIZE(((struct args_snapshot *)NULL)->copy)];
};

static long pass(struct passage *passage, struct position at);

static long capture(struct passage *passage)
{
	long error;

	if (passage->captured || !(syscall_find(passage->call.nr)->flags & SYSCALL_POINTS))
		return 0;
	error = args_capture(&passage->call, &passage->snapshot);
	passage->captured = !error;
	return error;
}

/* Copies with the rights in @call->loan, if there is one; the call itself runs without. */
static long run_from(const struct call *call, struct position at, u8 must_stay_pointers)
{
	struct passage passage;
	long result;

	passage.call = *call;
	passage.captured = false;
	passage.snapshot.count = 0;
	result = call->loan ? capture(&passage) : 0;
	passage.call.loan = NULL;
	if (!result && (passage.call.copied & must_stay_pointers))
		result = -EFAULT;
	result = result ?: pass(&passage, at);
	passage.call.loan = call->loan;
	return passage.captured ? args_finish(&passage.call, &passage.snapshot, result) : result;
}

long filter_run(struct call *call, const struct filter_set *set)
{
	return set ? run_from(call, (struct position){ .set = set }, 0) : policy_run(call);
}

bool filter_watches(const struct domain *domain, long nr)
{
	for (const struct filter_set *set = domain->filters; set; set = set->next)
		if (set->table && (set->table->filter[nr] || set->table->has_old_form[nr]))
			return true;
	return policy_watches(domain, nr);
}

/* Where the filter sees what lies at @address, if that is one of the copies. */
static unsigned long as_shown(const struct showing *showing, unsigned long address)
{
	const struct args_snapshot *snapshot = &showing->passage->snapshot;

	for (int i = 0; i < snapshot->count; i++)
		if (address == (unsigned long)snapshot->copy[i].data)
			return (unsigned long)showing->shown[i];
	return address;
}

static bool holds_pointers(const struct arg_copy *copy)
{
	return copy->role >= COPY_IOVECS;
}

static void show_copy(const struct showing *showing, int i, size_t size)
{
	const struct arg_copy *copy = &showing->passage->snapshot.copy[i];
	unsigned long *words = (unsigned long *)showing->shown[i];

	memcpy(words, copy->data, size);
	for (size_t n = 0; holds_pointers(copy) && n < size / sizeof(*words); n++)
		words[n] = as_shown(showing, ((const unsigned long *)copy->data)[n]);
}

static void show_inputs(const struct showing *showing)
{
	const struct args_snapshot *snapshot = &showing->passage->snapshot;

	for (int i = 0; i < snapshot->count; i++) {
		const struct arg_copy *copy = &snapshot->copy[i];

		if ((copy->flags & ARG_IN) || holds_pointers(copy))
			show_copy(showing, i, copy->size);
		else
			memset(showing->shown[i], 0, copy->size);
	}
}

static long show(struct showing *showing)
{
	const struct passage *passage = showing->passage;
	const struct call_view *view = &showing->view;
	size_t size = sizeof(trace_info_t), offset[ARRAY_SIZE(showing->shown)];
	trace_info_t *info;

	/* A byte apart, so that an empty copy has an address of its own. */
	for (int i = 0; i < passage->snapshot.count; i++) {
		offset[i] = round_up(size + 1, 16);
		size = offset[i] + passage->snapshot.copy[i].size;
	}
	showing->info = info = visit_mail(&showing->hold, size + 1);
	if (!info)
		return -ENOMEM;
	showing->mailbox =
		(struct loan){ showing->hold.visit->domain, (unsigned long)info, size + 1 };
	for (int i = 0; i < passage->snapshot.count; i++)
		showing->shown[i] = (char *)info + offset[i];
	show_inputs(showing);
	*info = (trace_info_t){
		.did = passage->call.domain->id,
		.syscall_nr = view->nr,
		.real_nr = passage->call.nr,
		.directory = { view->directory[0], view->directory[1] },
	};
	memcpy(showing->args, view->arg, sizeof(showing->args));
	for (int i = 0; i < 6 && passage->call.copied; i++)
		showing->args[i] = as_shown(showing, view->arg[i]);
	memcpy(info->args, showing->args, sizeof(info->args));
	return 0;
}

static long enter_filter(void *data)
{
	const struct showing *showing = data;

	return crossing_enter(showing->hold.visit, showing->function, showing,
			      (unsigned long[]){ (unsigned long)showing->info, 0, 0 });
}

static long call_filter(struct showing *showing)
{
	if (showing->needs_registers ? crossing_set_aside(enter_filter, showing) :
				       enter_filter(showing))
		return deny(&showing->passage->call, EPERM,
			    "a filter crashed, or filters nest too deeply");
	return 0;
}

static long take_inputs(const struct showing *showing)
{
	const struct passage *passage = showing->passage;

	for (int i = 0; i < passage->snapshot.count; i++) {
		const struct arg_copy *copy = &passage->snapshot.copy[i];

		if (!(copy->flags & ARG_IN) || holds_pointers(copy))
			continue;
		if (showing->trusted)
			memcpy(copy->data, showing->shown[i], copy->size);
		else if (memcmp(copy->data, showing->shown[i], copy->size) != 0)
			return deny(&passage->call, EPERM,
				    "a filter changed the call of a released domain");
	}
	return args_verify(&passage->call, &passage->snapshot);
}

/* Copies what a call with @result has filled in, to the filter or back. */
static void move_outputs(const struct showing *showing, long result, bool to_filter)
{
	const struct passage *passage = showing->passage;

	/* Lengths come before the buffers that they measure. */
	for (int i = 0; i < passage->snapshot.count; i++) {
		const struct arg_copy *copy = &passage->snapshot.copy[i];
		size_t size =
			copy->flags & ARG_OUT ?
				args_filled(&passage->call, &passage->snapshot, copy, result) :
				0;

		if (to_filter)
			show_copy(showing, i, size);
		else if (copy->role == COPY_HEADER && size)
			args_take_header(copy, showing->shown[i]);
		else if (!holds_pointers(copy))
			memcpy(copy->data, showing->shown[i],
			       is_error(result) || (copy->flags & ARG_COUNTED) ?
				       size :
				       (copy->flags & ARG_OUT ? copy->size : 0));
	}
}

/* The filter has changed arguments: the call is made anew, from the filter's memory. */
static long redirect(struct showing *showing, const unsigned long args[6])
{
	const struct loan everything = { showing->mailbox.domain, 0, ~0UL };
	const struct call *original = &showing->passage->call;
	struct call call = *original;
	struct call_view changed = showing->view;
	u8 callers_pointers = 0;
	long error = 0;

	if (!showing->trusted)
		return deny(original, EPERM, "a filter changed the call of a released domain");
	for (int i = 0; i < 6; i++)
		if (args[i] != showing->args[i])
			changed.arg[i] = args[i];
	if (showing->old_form)
		error = view_apply(&call, &changed);
	else
		memcpy(call.arg, changed.arg, sizeof(call.arg));
	if (error)
		return error;
	show_inputs(showing);
	for (int i = 0; i < 6; i++) {
		/* What the caller passed, and nobody has copied, is never read with more rights. */
		if (call.arg[i] == original->arg[i] && !(original->copied & BIT(i)) &&
		    call.nr == original->nr)
			callers_pointers |= BIT(i);
		call.arg[i] = as_shown(showing, call.arg[i]);
	}
	call.copied = 0;
	call.loan = &everything;
	return run_from(&call, showing->next, callers_pointers);
}

/* From the end of the enter half to the start of the exit half. */
static long proceed(struct showing *showing)
{
	unsigned long args[6], differences = 0;
	long result = showing->passage->snapshot.count ? take_inputs(showing) : 0;

	if (result)
		return result;
	for (int i = 0; i < 6; i++) {
		args[i] = READ_ONCE(showing->info->args[i]);
		differences |= args[i] ^ showing->args[i];
	}
	if (differences)
		return redirect(showing, args);
	result = pass(showing->passage, showing->next);
	if (showing->passage->snapshot.count)
		move_outputs(showing, result, true);
	return result;
}

/* A result can steer the caller, so one from outside must be an error, or point at nothing. */
static long vet(const struct showing *showing, long result)
{
	const struct call *call = &showing->passage->call;
	const struct syscall_desc *desc = syscall_find(call->nr);
	bool harmless = desc->rule == RULE_ALLOW && !(desc->flags & SYSCALL_NEW_FD);

	if (result == -ERESTART || result == -ERESTART_CALL || result == -EJUSTRETURN)
		return result == -ERESTART && showing->trusted ? -ERESTART_CALL : -EINTR;
	if (showing->trusted || is_error(result))
		return result;
	for (int i = 0; i < 6; i++)
		harmless = harmless && desc->arg[i].kind < ARG_ADDRESS;
	return harmless ? result :
			  deny(call, EPERM, "a filter forged a result for a released domain");
}

static long run_halves(void *data)
{
	struct showing *showing = data;
	trace_info_t *info = showing->info;
	long result = call_filter(showing), seen;

	if (result)
		return result;
	if (READ_ONCE(info->flags) & JENNY_TRACE_RETURN) {
		result = vet(showing, READ_ONCE(info->return_value));
	} else {
		result = proceed(showing);
		seen = result == -ERESTART_CALL ? -ERESTART : result == -EJUSTRETURN ? 0 : result;
		info->return_value = seen;
		info->flags = JENNY_TRACE_EXIT;
		/* What the call has done to the thread stands, whatever the filter says. */
		if (call_filter(showing) && seen == result)
			return -EPERM;
		if (seen != result)
			return result;
		seen = READ_ONCE(info->return_value);
		result = seen == result ? result : vet(showing, seen);
	}
	if (showing->trusted && showing->passage->snapshot.count)
		move_outputs(showing, result, false);
	return result;
}

static long run_function(struct showing *showing, const struct filter_set *set)
{
	const struct call *call = &showing->passage->call;
	long result = capture(showing->passage);

	if (result)
		return result;
	if (visit_hold(&showing->hold, set->installer, set->serial))
		return deny(call, EPERM,
			    "a filter cannot run, as its domain is gone or has no memory");
	if (!showing->old_form)
		view_plain(call, &showing->view);
	showing->trusted = domain_governs(set->installer, call->domain);
	/* A guest can fail in a call, and its registers then say where. */
	showing->needs_registers =
		syscall_find(call->nr)->rule == RULE_EMULATE || call->domain->guest;
	result = show(showing);
	if (!result)
		result = showing->needs_registers ? run_halves(showing) :
						    crossing_set_aside(run_halves, showing);
	visit_drop(&showing->hold);
	return result;
}

/* Finds the filter at @at, and moves @at on. A negative result is an error. */
static long choose(struct showing *showing, struct position *at)
{
	const struct filter_table *table = READ_ONCE(at->set->table);
	struct passage *passage = showing->passage;
	bool old_form_done = at->old_form_done;
	long nr = passage->call.nr, error;

	*at = (struct position){ .set = at->set->next };
	showing->old_form = false;
	/* The base rules refuse a number that the table lacks. */
	if (!table || nr >= SYSCALL_COUNT)
		return FILTER_ALLOWED;
	if (old_form_done || !READ_ONCE(table->has_old_form[nr]))
		return (long)READ_ONCE(table->filter[nr]);
	error = capture(passage);
	if (error)
		return error;
	showing->old_form = view_make(&passage->call, &showing->view) &&
			    READ_ONCE(table->named[showing->view.nr]);
	return (long)READ_ONCE(table->filter[showing->old_form ? showing->view.nr : nr]);
}

static long pass(struct passage *passage, struct position at)
{
	struct showing showing;

	showing.passage = passage;
	while (at.set) {
		const struct filter_set *set = at.set;
		long filter = choose(&showing, &at);

		if (showing.old_form && READ_ONCE(set->table->named[passage->call.nr]))
			at = (struct position){ .set = set, .old_form_done = true };
		if (filter < 0)
			return filter;
		if (filter == FILTER_DENIED)
			return deny(&passage->call, EPERM, "a parent's filter denies it");
		if (filter != FILTER_ALLOWED) {
			showing.function = filter;
			showing.next = at;
			return run_function(&showing, set);
		}
	}
	return policy_run(&passage->call);
}

long request_impersonate(struct call *call)
{
	const struct showing *showing = crossing_filter();
	struct call made = { .nr = (u32)call->arg[0] };
	long result;

	if (!showing || !showing->trusted)
		return refuse(EPERM, "only a filter can impersonate, and not a released domain");
	if (caller_read(call, made.arg, call->arg[1], sizeof(made.arg)))
		return refuse(EFAULT, "the arguments are not readable; pass an array of six");
	/* The call may block until the handler of a waiting signal has run. */
	if (current()->signals.parked && made.nr == showing->passage->call.nr &&
	    IS_SYSCALL_ENTER(showing->info))
		return -ERESTART;
	made.domain = showing->passage->call.domain;
	made.loan = &showing->mailbox;
	result = run_from(&made, showing->next, 0);
	/* The filter must return before the caller's handler can run. */
	return result == -ERESTART_CALL ? -ERESTART : result;
}
