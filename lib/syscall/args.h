/*
 * Argument copies. What a filter or a rule has inspected must be what the kernel gets, so each
 * string, buffer and structure is read once, with the caller's rights, into memory that no
 * domain can write.
 *
 *	error = args_capture(call, &snapshot);
 *	... show snapshot.copy[] to a filter, and take its changes back ...
 *	error = args_verify(call, &snapshot);
 *	result = args_finish(call, &snapshot, error ?: syscall_run(call));
 *
 * To point an argument at something else, a filter's own string say, build a new call from the
 * filter's arguments and capture that with the filter's rights.
 *
 * - A buffer too large for call_alloc() gets pages of its own, so no transfer is cut short.
 *   call_read_arg() does not reach those. Without memory the call fails with ENOMEM.
 * - The parts of an iovec array are joined into one part.
 * - sendmmsg() and recvmmsg() are cut to one message, as their interface allows.
 * - NULL stays NULL. ARG_ADDRESS, ARG_STRINGS and most of ARG_VARIES are not copied; they are
 *   only shown to lie outside the window. An argument that is a copy already is left alone.
 */
#ifndef JENNY_ARGS_H
#define JENNY_ARGS_H

#include "syscall/call.h"
#include "syscall/table.h"

enum copy_role {
	COPY_FLAT,
	COPY_STRING,
	COPY_NAME, /* a socket address that the kernel fills in */
	COPY_CONTROL, /* a message's control data */
	COPY_JOINED, /* the bytes behind an iovec array */

	/* These hold pointers. A filter may see them, but they must never be taken back. */
	COPY_IOVECS,
	COPY_HEADER,
};

struct arg_copy {
	void *data;
	size_t size;
	unsigned long *slot; /* what points at it: call->arg[arg], or a field of an earlier copy */
	u8 arg;
	u8 role;
	u8 flags; /* ARG_IN, ARG_OUT or both */

	/* Private to args.c. */
	bool own_pages;
	unsigned long origin;
	size_t parts;
};

struct args_snapshot {
	int count;
	struct arg_copy copy[8];

	/* Private to args.c. */
	struct call before;
	bool join;
	bool zero_copy;
};

/* Copies every argument, and points @call at the copies. On failure nothing is left to undo. */
long args_capture(struct call *call, struct args_snapshot *snapshot);

/* For rules: only the arguments in @mask, and not the bytes behind their iovecs. */
long args_capture_some(struct call *call, struct args_snapshot *snapshot, unsigned int mask);

/*
 * Must follow any change to the call's arguments or to a copy's contents. Returns 0 if the
 * kernel would stay inside the copies, else -EINVAL or -EFAULT.
 */
long args_verify(const struct call *call, const struct args_snapshot *snapshot);

/* How many bytes of @copy hold output, after a call that returned @result. */
size_t args_filled(const struct call *call, const struct args_snapshot *snapshot,
		   const struct arg_copy *copy, long result);

/* Takes back what the kernel fills in of a COPY_HEADER. The call must not be made afterwards. */
void args_take_header(const struct arg_copy *copy, const void *from);

/*
 * Writes the output to the caller, frees the copies and gives @call its old arguments back.
 * Returns @result, or -EFAULT.
 */
long args_finish(struct call *call, struct args_snapshot *snapshot, long result);

/* For rules: makes input argument @i a copy of @size bytes, unless it is one. 0 or an errno. */
long args_stabilize(struct call *call, int i, size_t size);

/* The same for a path; @path has PATH_MAX bytes, and @call stays as it is. Returns the length. */
long args_read_path(const struct call *call, int i, char *path);

/* What argument @i is in this call, with ARG_VARIES resolved where that is known. */
struct arg_desc args_describe(const struct call *call, int i);

/* The bytes that a flat argument covers, or -EINVAL. Reads nothing from memory. */
long args_size(const struct call *call, struct arg_desc desc);

/*
 * A call as the old call that it replaces: openat(), openat2() and creat() as open(),
 * newfstatat() as stat(), lstat() or fstat(), and so on. view.c has the list. An argument whose
 * format differs between the two, such as the buffer of statx(), shows as zero.
 */
struct call_view {
	long nr;
	unsigned long arg[6];
	signed char source[6]; /* the real call's index for each argument, or -1 */
	int directory[2]; /* what the first and the second path are relative to */
};

/* Whether any other call may be shown as @nr. */
bool view_is_old(long nr);

/* Whether call @nr may ever be shown as @old. */
bool view_covers(long old, long nr);

/* Lists those pairs, from @i = 0 until it returns false. */
bool view_pair(size_t i, long *nr, long *old);

/* Takes a captured call. Returns false, with the call shown as itself, if it has no old form. */
bool view_make(const struct call *call, struct call_view *view);

/* Shows a call as itself. */
void view_plain(const struct call *call, struct call_view *view);

/* Carries changes of view->arg back. Returns 0, or -EINVAL if @call cannot express them. */
long view_apply(struct call *call, const struct call_view *view);

#endif
