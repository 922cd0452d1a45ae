/* What the rules on calls can read of a call. */
#include <sys/socket.h>

#include "filters/policy/caller.h"
#include "filters/policy/steps.h"

void run_make_view(struct run *run)
{
	if (run->old_form)
		view_make(&run->call, &run->view);
	else
		view_plain(&run->call, &run->view);
}

bool run_capture(struct run *run)
{
	long error = run->captured ? 0 : args_capture(run->query->call, &run->snapshot);

	if (error) {
		run_end(run, error);
	} else if (!run->captured) {
		run->captured = true;
		run->call = *run->query->call;
		run_make_view(run);
	}
	return !error;
}

int operand_copy(struct run *run, const struct policy_operand *operand)
{
	int i = run_capture(run) ? run->view.source[operand->arg] : -1;

	return i >= 0 && (run->call.copied & BIT(i)) ? i : -1;
}

void *operand_field(struct run *run, const struct policy_operand *field)
{
	int i = operand_copy(run, field);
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

bool operand_number(struct run *run, const struct policy_operand *operand, u64 *value)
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
		field = operand_field(run, operand);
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

struct iovec *argument_part(const struct call *call, int i)
{
	u8 kind = args_describe(call, i).kind;

	if (kind == ARG_IOVECS)
		return (struct iovec *)call->arg[i];
	return kind == ARG_MSGHDR ? ((struct msghdr *)call->arg[i])->msg_iov : NULL;
}

struct text argument_text(const struct run *run, int i)
{
	struct arg_desc desc = args_describe(&run->call, i);
	const struct iovec *part = argument_part(&run->call, i);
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

int argument_path_number(const struct call *call, int i)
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
	int number = argument_path_number(&run->call, i);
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
		run_end(run, error);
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
		run_end(run, length);
	else if (room[0] == '/')
		place_show(&outside, room);
	return length < 0 ? NULL : room;
}

struct text operand_text(struct run *run, const struct policy_operand *operand, char *room)
{
	bool is_argument = operand->kind == OPERAND_TEXT || operand->kind == OPERAND_PATH;
	int i = is_argument ? operand_copy(run, operand) : -1;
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
