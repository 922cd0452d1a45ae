/* The steps that change a call's arguments, or what it returns. */
#include <sys/socket.h>

#include "filters/policy/steps.h"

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
		run_end(run,
			deny(&call, EINVAL, "a rule of the policy cannot change that argument"));
		return;
	}
	run->call = call;
	run_make_view(run);
}

static void set_number(struct run *run, const struct policy_step *step)
{
	void *field;
	u64 value;

	if (!run_capture(run) || !operand_number(run, &step->b, &value))
		return;
	if (step->a.kind == OPERAND_RESULT) {
		run->result = safe_result((long)value);
	} else if (step->a.kind == OPERAND_ARG) {
		set_argument(run, step->a.arg, value);
	} else if (step->a.kind == OPERAND_FIELD) {
		field = operand_field(run, &step->a);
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
	struct iovec *part = argument_part(&run->call, i);

	if (is_string(desc)) {
		data[length] = '\0';
		run->resolved &= ~BIT(argument_path_number(&run->call, i));
		run->call.judged[argument_path_number(&run->call, i)] = NULL;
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
	run_make_view(run);
}

static void set_text(struct run *run, const struct policy_step *step)
{
	char rooms[3][PATH_MAX], *data;
	struct text texts[3] = { operand_text(run, &step->a, rooms[0]),
				 operand_text(run, &step->b, rooms[1]),
				 operand_text(run, &step->c, rooms[2]) };
	int i = step->a.kind == OPERAND_TEXT || step->a.kind == OPERAND_PATH ?
			operand_copy(run, &step->a) :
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
		run_end(run, -ENOMEM);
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

void run_change(struct run *run, const struct policy_step *step)
{
	if (step->a.kind >= OPERAND_STRING)
		set_text(run, step);
	else
		set_number(run, step);
}
