/* Runs the rules on calls. They see and change copies, and those are what the kernel gets. */
#include <sys/socket.h>
#include <sys/uio.h>

#include "filters/policy/caller.h"
#include "filters/policy/place.h"
#include "syscall/args.h"

/* The kernel's own codes, and the monitor's, lie from here up. */
#define ERRNO_END 512

struct text {
	char *data; /* NULL if there is none */
	size_t length;
	size_t room; /* if it is an argument */
};

/* One jail's programs at work on one call. */
struct run {
	const struct query *query;
	int level;
	const struct jail *jail;
	struct call call; /* with the changes */
	struct args_snapshot snapshot;
	bool captured;
	bool old_form;
	struct call_view view;
	bool after, ended;
	long result; /* also of a call that ends early */
	size_t given, passed; /* the length of data that a rule has resized */
	int borrowed[6], borrowed_count;
	u8 resolved; /* bit i: @paths holds where path i leads */
	char paths[2][PATH_MAX];
};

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

static void end(struct run *run, long result)
{
	run->ended = true;
	run->result = result;
}

static void make_view(struct run *run)
{
	if (run->old_form)
		view_make(&run->call, &run->view);
	else
		view_plain(&run->call, &run->view);
}

/* Comes before any change, as the copies are sized by the arguments. */
static bool capture(struct run *run)
{
	long error = run->captured ? 0 : args_capture(run->query->call, &run->snapshot);

	if (error) {
		end(run, error);
	} else if (!run->captured) {
		run->captured = true;
		run->call = *run->query->call;
		make_view(run);
	}
	return !error;
}

/* The index in the real call of an argument that has a copy, or -1. */
static int copy_of(struct run *run, const struct policy_operand *operand)
{
	int i = capture(run) ? run->view.source[operand->arg] : -1;

	return i >= 0 && (run->call.copied & BIT(i)) ? i : -1;
}

static void *find_field(struct run *run, const struct policy_operand *field)
{
	int i = copy_of(run, field);
	struct arg_desc desc;
	long size;

	if (i < 0)
		return NULL;
	desc = args_describe(&run->call, i);
	size = desc.kind == ARG_BUFFER || desc.kind == ARG_SOCKADDR ? args_size(&run->call, desc) :
								      0;
	if (size < field->size || field->value > (u64)(size - field->size))
		return NULL;
	return (char *)run->call.arg[i] + field->value;
}

static bool get_number(struct run *run, const struct policy_operand *operand, u64 *value)
{
	int unused_bits = 64 - 8 * operand->size;
	const void *field;

	switch (operand->kind) {
	case OPERAND_NUMBER:
		*value = operand->value;
		return true;
	case OPERAND_ARG:
		*value = run->view.arg[operand->arg];
		return true;
	case OPERAND_RESULT:
		*value = run->result;
		return true;
	case OPERAND_HARD_LIMIT:
		*value = caller_hard_limit(&run->call, (int)run->view.arg[operand->arg]);
		return true;
	case OPERAND_FIELD:
		field = find_field(run, operand);
		*value = 0;
		if (field)
			memcpy(value, field, operand->size);
		if (operand->is_signed && unused_bits < 64)
			*value = (long)(*value << unused_bits) >> unused_bits;
		return field;
	default:
		return false;
	}
}

/* Capturing has joined the parts into one. */
static struct iovec *joined_part(const struct call *call, int i)
{
	u8 kind = args_describe(call, i).kind;

	if (kind == ARG_IOVECS)
		return (struct iovec *)call->arg[i];
	return kind == ARG_MSGHDR ? ((struct msghdr *)call->arg[i])->msg_iov : NULL;
}

static bool is_string(struct arg_desc desc)
{
	return desc.kind == ARG_STRING || desc.kind == ARG_PATH;
}

static bool is_counted_bytes(struct arg_desc desc)
{
	return desc.kind == ARG_BUFFER && desc.size == 1 && desc.ref != ARG_NO_REF;
}

static struct text argument_text(const struct run *run, int i)
{
	struct arg_desc desc = args_describe(&run->call, i);
	const struct iovec *part = joined_part(&run->call, i);
	struct text text = { .data = (char *)run->call.arg[i] };

	if (is_string(desc))
		text.room = strlen(text.data);
	else if (part)
		text = (struct text){ .data = part->iov_base, .room = part->iov_len };
	else if (is_counted_bytes(desc))
		text.room = max(args_size(&run->call, desc), 0);
	else
		return (struct text){ 0 };
	text.length = text.room;
	if (desc.flags & ARG_OUT)
		text.length = run->after ? min((size_t)max(run->result, 0), text.room) : 0;
	return text;
}

static int path_number(const struct call *call, int i)
{
	int number = 0;

	while (i--)
		number += syscall_table[call->nr].arg[i].kind == ARG_PATH;
	return min(number, 1);
}

/* Gives a path of the innermost jail the name that it has in this one. */
static char *translate(const struct run *run, char *path)
{
	struct mapping mapping;

	for (int level = 0; level < run->level && path[0] == '/'; level++)
		if (map_to_host(run->query->jails[level], &run->call, path, &mapping))
			return NULL;
	return path;
}

/* The call will fail unless the path still leads there. */
static char *resolve(struct run *run, int i, char *room)
{
	struct query query = query_make(&run->call, run->query->jails, run->query->count);
	int number = path_number(&run->call, i);
	long error;

	if (syscall_table[run->call.nr].arg[i].kind != ARG_PATH) {
		error = files_resolve(&query, i, room);
	} else {
		error = run->resolved & BIT(number) ? 0 :
						      files_resolve(&query, i, run->paths[number]);
		if (!error) {
			run->resolved |= BIT(number);
			run->call.judged[number] = run->paths[number];
			path_copy(room, run->paths[number]);
		}
	}
	if (error && !run->after)
		end(run, error);
	return error ? NULL : translate(run, room);
}

/* The descriptor keeps its meaning until the call is over. */
static char *name_descriptor(struct run *run, int fd, char *room)
{
	struct query outside = query_outside(run->query, run->level - 1);
	bool is_replaced =
		(run->call.nr == NR_dup2 || run->call.nr == NR_dup3) && fd == (int)run->call.arg[1];
	bool is_known = false;
	int local;
	long length;

	if (fd < 0 || caller_borrow(&run->call, fd, &local))
		return NULL;
	length = local_name(local, room);
	for (int i = 0; i < run->borrowed_count; i++)
		is_known = is_known || run->borrowed[i] == local;
	if (is_known || is_replaced || run->borrowed_count == ARRAY_SIZE(run->borrowed))
		caller_return(local);
	else
		run->borrowed[run->borrowed_count++] = local;
	if (length < 0)
		end(run, length);
	else if (room[0] == '/')
		place_show(&outside, room);
	return length < 0 ? NULL : room;
}

/* @room has PATH_MAX bytes. */
static struct text get_text(struct run *run, const struct policy_operand *operand, char *room)
{
	bool is_argument = operand->kind == OPERAND_TEXT || operand->kind == OPERAND_PATH;
	int i = is_argument ? copy_of(run, operand) : -1;
	char *data = NULL;

	if (i >= 0 && operand->kind == OPERAND_TEXT)
		return argument_text(run, i);
	if (i >= 0)
		data = resolve(run, i, room);
	else if (operand->kind == OPERAND_STRING)
		data = (char *)run->jail->strings + operand->value;
	else if (operand->kind == OPERAND_FD_PATH)
		data = name_descriptor(run, (int)run->view.arg[operand->arg], room);
	return (struct text){ .data = data, .length = data ? strlen(data) : 0 };
}

static bool occurs_at(struct text text, size_t at, struct text part)
{
	return at <= text.length && part.length <= text.length - at &&
	       (!part.length || text.data[at] == part.data[0]) &&
	       !memcmp(text.data + at, part.data, part.length);
}

static bool test_texts(struct run *run, const struct policy_step *step)
{
	char rooms[2][PATH_MAX];
	struct text a = get_text(run, &step->a, rooms[0]), b = get_text(run, &step->b, rooms[1]);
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
	if (!get_number(run, &step->a, &a) || !get_number(run, &step->b, &b))
		return false;
	if (step->op == STEP_LESS)
		return step->a.is_signed ? (long)a < (long)b : a < b;
	return (step->op == STEP_HAS_BITS ? a & step->c.value : a) == b;
}

static long safe_result(long result)
{
	return is_error(result) && result <= -ERRNO_END ? -EINVAL : result;
}

/* Whether the kernel stays inside the copies, and reads them as what they were copied as. */
static bool keeps_shape(const struct call *old, const struct call *new)
{
	const struct arg_desc *arg = syscall_table[old->nr].arg;
	bool sends = old->nr == NR_sendto || old->nr == NR_sendmsg || old->nr == NR_sendmmsg;
	int flags_arg = old->nr == NR_sendmsg ? 2 : 3;

	for (int i = 0; i < 6; i++) {
		u8 ref = arg[i].ref;

		if (arg[i].kind >= ARG_ADDRESS && new->arg[i] != old->arg[i])
			return false;
		if (!(old->copied & BIT(i)))
			continue;
		if (arg[i].kind == ARG_VARIES ||
		    (arg[i].kind > ARG_PATH && ref != ARG_NO_REF && new->arg[ref] > old->arg[ref]))
			return false;
	}
	return !sends || !(new->arg[flags_arg] & ~old->arg[flags_arg] & MSG_ZEROCOPY);
}

static void set_argument(struct run *run, int i, u64 value)
{
	struct call call = run->call;
	struct call_view view = run->view;
	long error = 0;

	view.arg[i] = value;
	if (run->old_form)
		error = view_apply(&call, &view);
	else
		call.arg[i] = value;
	if (error || !keeps_shape(&run->call, &call)) {
		end(run, deny(&call, EINVAL, "a rule of the policy cannot change that argument"));
		return;
	}
	run->call = call;
	make_view(run);
}

static void set_number(struct run *run, const struct policy_step *step)
{
	void *field;
	u64 value;

	if (!capture(run) || !get_number(run, &step->b, &value))
		return;
	if (step->a.kind == OPERAND_RESULT) {
		run->result = safe_result((long)value);
	} else if (step->a.kind == OPERAND_ARG) {
		set_argument(run, step->a.arg, value);
	} else if (step->a.kind == OPERAND_FIELD) {
		field = find_field(run, &step->a);
		if (field)
			memcpy(field, &value, step->a.size);
	}
}

static bool is_replaced_at(u32 op, struct text text, size_t at, struct text old)
{
	if (op == STEP_REPLACE_END ? at + old.length != text.length : op != STEP_REPLACE_ALL && at)
		return false;
	return occurs_at(text, at, old) && (old.length || op != STEP_REPLACE_ALL);
}

/* Writes what fits into @room bytes at @to, and returns the whole length. */
static size_t replace(u32 op, const struct text texts[3], char *to, size_t room)
{
	struct text text = texts[0], old = texts[1], new = texts[2];
	size_t length = 0;

	for (size_t at = 0; at <= text.length;) {
		bool found = is_replaced_at(op, text, at, old);

		if (found && length < room)
			memmove(to + length, new.data, min(new.length, room - length));
		length += found ? new.length : 0;
		if (found && old.length) {
			at += old.length;
			continue;
		}
		if (at < text.length && length < room)
			to[length] = text.data[at];
		length += at++ < text.length;
	}
	return length;
}

/* Makes @data, which is a copy, the new contents of argument @i. */
static void put_input(struct run *run, int i, char *data, size_t length)
{
	struct arg_desc desc = args_describe(&run->call, i);
	struct iovec *part = joined_part(&run->call, i);

	if (is_string(desc)) {
		data[length] = '\0';
		run->resolved &= ~BIT(path_number(&run->call, i));
		run->call.judged[path_number(&run->call, i)] = NULL;
	} else {
		run->given = run->given ?: argument_text(run, i).length;
		run->passed = length;
	}
	if (part)
		*part = (struct iovec){ data, length };
	else
		run->call.arg[i] = (unsigned long)data;
	if (is_counted_bytes(desc))
		run->call.arg[desc.ref] = length;
	make_view(run);
}

static void set_text(struct run *run, const struct policy_step *step)
{
	char rooms[3][PATH_MAX], *data;
	struct text texts[3] = { get_text(run, &step->a, rooms[0]),
				 get_text(run, &step->b, rooms[1]),
				 get_text(run, &step->c, rooms[2]) };
	int i = step->a.kind == OPERAND_TEXT || step->a.kind == OPERAND_PATH ?
			copy_of(run, &step->a) :
			-1;
	bool is_output = i >= 0 && (args_describe(&run->call, i).flags & ARG_OUT);
	size_t length;

	if (step->op == STEP_SET) {
		texts[2] = texts[1];
		texts[1] = texts[0];
	}
	if (i < 0 || is_output != run->after || !texts[0].data || !texts[1].data || !texts[2].data)
		return;
	length = replace(step->op, texts, NULL, 0);
	length = is_output ? min(length, texts[0].room) : length;
	/* What does not grow can be rewritten where it lies, however long it is. */
	data = step->a.kind == OPERAND_TEXT && texts[2].length <= texts[1].length ?
		       texts[0].data :
		       call_alloc(length + 1);
	if (!data) {
		end(run, -ENOMEM);
		return;
	}
	replace(step->op, texts, data, length);
	if (is_output) {
		memmove(texts[0].data, data, length);
		run->result = (long)length;
	} else if (step->a.kind == OPERAND_TEXT || length != texts[0].length ||
		   memcmp(data, texts[0].data, length) != 0) {
		put_input(run, i, data, length);
	}
}

static void finish(struct run *run, const struct policy_step *step)
{
	struct policy_report report = { .subject = SUBJECT_STEP, .detail = step->op };
	long lost;

	report.flags = step->op == STEP_ALLOW ? 0 : REPORT_DENIED;
	lost = report_send(run->query, run->level, &report, run->jail->strings + step->origin);
	if (step->op == STEP_TERMINATE)
		end(run, caller_terminate(&run->call));
	else if (step->op == STEP_SKIP || (lost && !run->after))
		end(run, lost ?: safe_result((long)step->a.value));
}

static void run_program(struct run *run, u32 i, bool old_form)
{
	run->old_form = old_form;
	if (i && !run->ended)
		make_view(run);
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
		if (step->a.kind >= OPERAND_STRING)
			set_text(run, step);
		else
			set_number(run, step);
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
		capture(run);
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
	if ((run.jail->watches[run.call.nr] & WATCH_OLD_FORM) && capture(&run) &&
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
