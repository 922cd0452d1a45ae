/* What the parts of the filter that run the rules on calls share. */
#ifndef JENNY_POLICY_STEPS_H
#define JENNY_POLICY_STEPS_H

#include <sys/uio.h>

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

/* In operands.c. Those that fail may have ended the run. */

/* Comes before any change, as the copies are sized by the arguments. */
bool run_capture(struct run *run);

/* Shows the call in the form that the running program is written for. */
void run_make_view(struct run *run);

/* The index in the real call of an argument that has a copy, or -1. */
int operand_copy(struct run *run, const struct policy_operand *operand);

void *operand_field(struct run *run, const struct policy_operand *field);
bool operand_number(struct run *run, const struct policy_operand *operand, u64 *value);

/* @room has PATH_MAX bytes. */
struct text operand_text(struct run *run, const struct policy_operand *operand, char *room);

struct text argument_text(const struct run *run, int i);

/* Capturing has joined the parts into one. NULL if argument @i has none. */
struct iovec *argument_part(const struct call *call, int i);

/* Whether argument @i is the call's first path or its second. */
int argument_path_number(const struct call *call, int i);

/* Takes a step that changes the call or its result; in changes.c. */
void run_change(struct run *run, const struct policy_step *step);

static inline void run_end(struct run *run, long result)
{
	run->ended = true;
	run->result = result;
}

static inline bool is_string(struct arg_desc desc)
{
	return desc.kind == ARG_STRING || desc.kind == ARG_PATH;
}

static inline bool is_counted_bytes(struct arg_desc desc)
{
	return desc.kind == ARG_BUFFER && desc.size == 1 && desc.ref != ARG_NO_REF;
}

static inline bool occurs_at(struct text text, size_t at, struct text part)
{
	return at <= text.length && part.length <= text.length - at &&
	       (!part.length || text.data[at] == part.data[0]) &&
	       !memcmp(text.data + at, part.data, part.length);
}

static inline long safe_result(long result)
{
	return is_error(result) && result <= -ERRNO_END ? -EINVAL : result;
}

#endif
