#include <fcntl.h>
#include <linux/limits.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "monitor/config.h"
#include "monitor/fd.h"
#include "monitor/memory.h"
#include "syscall/args.h"

#define TRANSFER_MAX 0x7ffff000UL /* the kernel's own limit for one call */
#define LIMITED_COPY (4UL << 20) /* under a memory limit, which copies lie outside of */
#define SOCKADDR_MAX sizeof(struct sockaddr_storage)
#define CONTROL_MAX (128 * 1024UL) /* the default of net.core.optmem_max */
#define SECTOR_SIZE 512
#define SMALL_COPY (96 * 1024UL) /* larger ones leave the thread's space to other calls */

static size_t copy_max(const struct call *call)
{
	return call->domain->has_memory_limit ? LIMITED_COPY : TRANSFER_MAX;
}

static struct arg_desc structure(u8 flags, u16 size)
{
	return (struct arg_desc){ ARG_BUFFER, flags, ARG_NO_REF, size };
}

struct arg_desc args_describe(const struct call *call, int i)
{
	struct arg_desc desc = syscall_find(call->nr)->arg[i];
	int first = (int)call->arg[0], second = (int)call->arg[1];

	if (desc.kind != ARG_VARIES)
		return desc;
	if (call->nr == NR_fcntl && (second == F_GETLK || second == F_OFD_GETLK))
		return structure(ARG_IN | ARG_OUT, sizeof(struct flock));
	if (call->nr == NR_fcntl && (second == F_SETLK || second == F_SETLKW ||
				     second == F_OFD_SETLK || second == F_OFD_SETLKW))
		return structure(ARG_IN, sizeof(struct flock));
	if (call->nr == NR_epoll_ctl && second != EPOLL_CTL_DEL)
		return structure(ARG_IN, sizeof(struct epoll_event));
	/* Longer options may hold pointers. */
	if (call->nr == NR_setsockopt && second == SOL_SOCKET && (int)call->arg[4] == sizeof(int))
		return structure(ARG_IN, sizeof(int));
	if (call->nr == NR_prctl && i == 1 && first == PR_SET_NAME)
		return (struct arg_desc){ ARG_STRING, ARG_IN, ARG_NO_REF, 0 };
	return desc;
}

long args_size(const struct call *call, struct arg_desc desc)
{
	unsigned long count = 1;

	if (desc.ref != ARG_NO_REF)
		count = syscall_value(syscall_find(call->nr), call->arg, desc.ref);
	if (count > TRANSFER_MAX || count * desc.size > TRANSFER_MAX)
		return -EINVAL;
	if (desc.kind == ARG_FD_SET)
		return (long)round_up(count, 64) / 8;
	if (desc.kind == ARG_SOCKADDR && count > SOCKADDR_MAX)
		return -EINVAL;
	return (long)(count * desc.size + (desc.kind == ARG_MESSAGE ? sizeof(long) : 0));
}

/* The kernel goes on reading such a buffer after the call, so it must never be used again. */
static bool is_zero_copy(const struct call *call)
{
	if (call->nr == NR_sendto || call->nr == NR_sendmmsg)
		return call->arg[3] & MSG_ZEROCOPY;
	return call->nr == NR_sendmsg && (call->arg[2] & MSG_ZEROCOPY);
}

/* Whole sectors start on a page, as direct I/O needs. */
static void *small_alloc(size_t size)
{
	char *memory;

	if (!size || size % SECTOR_SIZE)
		return call_alloc(size);
	memory = call_alloc(size + PAGE_SIZE);
	return memory ? (void *)round_up((unsigned long)memory, PAGE_SIZE) : NULL;
}

/* Points @slot at @size new bytes. Those that will not be read from the caller are zeroed. */
static struct arg_copy *add_copy(struct args_snapshot *snapshot, struct arg_copy copy)
{
	bool payload = copy.role == COPY_JOINED || copy.role == COPY_FLAT;

	if (snapshot->count == ARRAY_SIZE(snapshot->copy))
		return NULL;
	if (copy.size <= SMALL_COPY && !(snapshot->zero_copy && payload))
		copy.data = small_alloc(copy.size);
	if (copy.data && !(copy.flags & ARG_IN))
		memset(copy.data, 0, copy.size);
	if (!copy.data) {
		copy.data = pages_alloc(copy.size ?: 1, KEY_ARGS);
		copy.own_pages = true;
	}
	if (!copy.data)
		return NULL;
	copy.origin = *copy.slot;
	*copy.slot = (unsigned long)copy.data;
	snapshot->copy[snapshot->count] = copy;
	return &snapshot->copy[snapshot->count++];
}

/* Output of unknown length is read too, so that what the kernel leaves alone stays as it was. */
static long capture_flat(const struct call *call, struct args_snapshot *snapshot,
			 struct arg_copy wanted)
{
	const struct arg_copy *copy = add_copy(snapshot, wanted);

	if (!copy)
		return -ENOMEM;
	if (copy->flags & (ARG_COUNTED | ARG_WHOLE))
		return 0;
	return caller_read(call, copy->data, copy->origin, copy->size);
}

static long capture_string(const struct call *call, struct args_snapshot *snapshot,
			   struct arg_copy wanted)
{
	char text[PATH_MAX];
	long length = caller_read_string(call, text, *wanted.slot, sizeof(text));
	const struct arg_copy *copy;

	if (length < 0)
		return length;
	wanted.role = COPY_STRING;
	wanted.size = length + 1;
	copy = add_copy(snapshot, wanted);
	if (!copy)
		return -ENOMEM;
	memcpy(copy->data, text, copy->size);
	return 0;
}

/* Moves up to @size bytes between a joined copy and the caller's parts. */
static long move_parts(const struct call *call, const struct arg_copy *copy, size_t size, bool out)
{
	const struct iovec *part = (const struct iovec *)copy->origin;
	char *data = copy->data;
	long error = 0;

	for (size_t i = 0; i < copy->parts && size && !error; i++) {
		size_t step = min(part[i].iov_len, size);
		unsigned long base = (unsigned long)part[i].iov_base;

		error = out ? caller_write(call, base, data, step) :
			      caller_read(call, data, base, step);
		data += step;
		size -= step;
	}
	return error;
}

/* Returns the bytes that the parts add up to. */
static long check_parts(const struct iovec *part, size_t count)
{
	size_t total = 0;

	for (size_t i = 0; i < count; i++) {
		if ((long)part[i].iov_len < 0)
			return -EINVAL;
		if (part[i].iov_len &&
		    touches_window((unsigned long)part[i].iov_base, part[i].iov_len))
			return -EFAULT;
		total = min(total + part[i].iov_len, TRANSFER_MAX);
	}
	return (long)total;
}

static long capture_iovecs(const struct call *call, struct args_snapshot *snapshot,
			   struct arg_copy wanted, unsigned long *count)
{
	struct arg_copy array = { .slot = wanted.slot,
				  .arg = wanted.arg,
				  .role = COPY_IOVECS,
				  .flags = ARG_IN,
				  .size = (*count + 1) * sizeof(struct iovec) };
	struct arg_copy *copy = add_copy(snapshot, array);
	struct iovec *part, *joined;
	long total;

	if (!copy)
		return -ENOMEM;
	/* The caller's parts are kept behind the joined one. */
	joined = copy->data;
	part = joined + snapshot->join;
	total = caller_read(call, part, copy->origin, *count * sizeof(*part)) ?:
			check_parts(part, *count);
	copy->size = (snapshot->join ? 1 : *count) * sizeof(*part);
	copy->parts = *count + 1;
	if (total < 0 || !snapshot->join)
		return min(total, 0);

	total = (long)min((size_t)total, copy_max(call));
	*joined = (struct iovec){ part, total };
	wanted.slot = (unsigned long *)&joined->iov_base;
	wanted.role = COPY_JOINED;
	wanted.size = total;
	wanted.parts = *count;
	*count = 1;
	copy = add_copy(snapshot, wanted);
	if (!copy)
		return -ENOMEM;
	return copy->flags & ARG_IN ? move_parts(call, copy, total, false) : 0;
}

static long capture_message(const struct call *call, struct args_snapshot *snapshot,
			    struct arg_copy wanted)
{
	struct arg_copy piece = { .arg = wanted.arg, .flags = wanted.flags };
	struct msghdr *header;
	long error;

	wanted.role = COPY_HEADER;
	wanted.flags = ARG_IN | ARG_OUT;
	error = capture_flat(call, snapshot, wanted);
	if (error)
		return error;
	header = (struct msghdr *)*wanted.slot;
	if (header->msg_iovlen > UIO_MAXIOV)
		return -EMSGSIZE;
	if (header->msg_name && (int)header->msg_namelen < 0)
		return -EINVAL;
	if (header->msg_controllen > CONTROL_MAX && (piece.flags & ARG_IN))
		return -ENOBUFS;
	if (!header->msg_control && header->msg_controllen && (piece.flags & ARG_IN))
		return -EFAULT;
	header->msg_controllen = header->msg_control ? min(header->msg_controllen, CONTROL_MAX) : 0;

	piece.slot = (unsigned long *)&header->msg_iov;
	error = capture_iovecs(call, snapshot, piece, &header->msg_iovlen);
	if (!error && header->msg_name) {
		piece.slot = (unsigned long *)&header->msg_name;
		piece.role = COPY_NAME;
		piece.size = header->msg_namelen = min(header->msg_namelen, SOCKADDR_MAX);
		error = capture_flat(call, snapshot, piece);
	}
	if (!error && header->msg_control) {
		piece.slot = (unsigned long *)&header->msg_control;
		piece.role = COPY_CONTROL;
		piece.size = header->msg_controllen;
		error = capture_flat(call, snapshot, piece);
	}
	return error;
}

/* The room for a socket address, from the copy of its length. */
static long name_size(const struct call *call, struct arg_desc desc)
{
	int length;

	if (!(call->copied & BIT(desc.ref)))
		return -EFAULT;
	length = *(const int *)call->arg[desc.ref];
	return length < 0 ? -EINVAL : (long)min((size_t)length, SOCKADDR_MAX);
}

/* Lowers a count where the kernel would, or where the call may do less than it was asked. */
static void limit_count(struct call *call, struct arg_desc desc)
{
	unsigned long *count = &call->arg[desc.ref];

	*count = syscall_value(syscall_find(call->nr), call->arg, desc.ref);
	if (desc.kind == ARG_MMSGHDRS)
		*count = min(*count, 1);
	else if (desc.kind == ARG_BUFFER && (desc.size == 1 || (desc.flags & ARG_COUNTED)) &&
		 (long)*count > 0)
		*count = min(*count, copy_max(call) / desc.size);
	else if (desc.kind == ARG_FD_SET && config.guard_calls && (long)*count > FD_SETSIZE)
		*count = min(*count, max(fd_limit(), FD_SETSIZE));
}

static long capture_arg(struct call *call, struct args_snapshot *snapshot, int i)
{
	struct arg_desc desc = args_describe(call, i);
	struct arg_copy wanted = { .slot = &call->arg[i], .arg = i, .flags = desc.flags };
	long size;

	if (desc.kind == ARG_STRING || desc.kind == ARG_PATH)
		return capture_string(call, snapshot, wanted);
	if (desc.kind == ARG_SOCKADDR_OUT) {
		wanted.role = COPY_NAME;
		size = name_size(call, desc);
	} else {
		if (desc.ref != ARG_NO_REF)
			limit_count(call, desc);
		size = args_size(call, desc);
	}
	if (size < 0)
		return size;
	wanted.size = size;
	if (desc.kind == ARG_IOVECS && call->arg[desc.ref] > UIO_MAXIOV)
		return -EINVAL;
	if (size > (long)LIMITED_COPY && call->domain->has_memory_limit)
		return -ENOMEM;
	if (desc.kind == ARG_IOVECS)
		return capture_iovecs(call, snapshot, wanted, &call->arg[desc.ref]);
	if (size && (desc.kind == ARG_MSGHDR || desc.kind == ARG_MMSGHDRS))
		return capture_message(call, snapshot, wanted);
	return capture_flat(call, snapshot, wanted);
}

static bool is_copyable(const struct call *call, int i)
{
	u8 kind = args_describe(call, i).kind;

	if (kind <= ARG_VARIES || kind == ARG_STRINGS || !call->arg[i])
		return false;
	return kind != ARG_SOCKLEN || call->arg[i - 1];
}

/* With copies about, the kernel could follow any other pointer into another thread's. */
static long check_other_pointers(const struct call *call)
{
	const struct syscall_desc *desc = syscall_find(call->nr);

	for (int i = 0; i < 6 && call->copied; i++)
		if (desc->arg[i].kind >= ARG_ADDRESS && !(call->copied & BIT(i)) &&
		    touches_window(call->arg[i], 1))
			return -EFAULT;
	return 0;
}

static long capture(struct call *call, struct args_snapshot *snapshot, unsigned int mask, bool join)
{
	long error = 0;

	snapshot->count = 0;
	snapshot->before = *call;
	snapshot->join = join;
	snapshot->zero_copy = join && is_zero_copy(call);
	/* Backwards, as an address needs the length that follows it. */
	for (int i = syscall_find(call->nr)->count - 1; i >= 0 && !error; i--) {
		if (!(mask & ~call->copied & BIT(i)) || !is_copyable(call, i))
			continue;
		error = capture_arg(call, snapshot, i);
		call->copied |= BIT(i);
	}
	for (int i = 0; i < snapshot->count; i++)
		if (snapshot->copy[i].flags & ARG_OUT)
			call->kernel_writes_copy = true;
	error = error ?: check_other_pointers(call);
	return error ? args_finish(call, snapshot, error) : 0;
}

long args_capture(struct call *call, struct args_snapshot *snapshot)
{
	return capture(call, snapshot, ~0U, true);
}

long args_capture_some(struct call *call, struct args_snapshot *snapshot, unsigned int mask)
{
	return capture(call, snapshot, mask, false);
}

static bool copy_fits(const struct call *call, const struct arg_copy *copy)
{
	struct arg_desc desc = args_describe(call, copy->arg);
	long size;

	if (call->arg[copy->arg] != (unsigned long)copy->data || desc.kind <= ARG_VARIES)
		return false;
	if (copy->role == COPY_STRING)
		return memchr(copy->data, 0, copy->size);
	size = desc.kind == ARG_SOCKADDR_OUT ? name_size(call, desc) : args_size(call, desc);
	return size >= 0 && (size_t)size <= copy->size;
}

long args_verify(const struct call *call, const struct args_snapshot *snapshot)
{
	unsigned int seen = 0;

	if (call->nr != snapshot->before.nr &&
	    (call->nr != NR_open || snapshot->before.nr != NR_creat))
		return -EINVAL;
	if (is_zero_copy(call) && !snapshot->zero_copy)
		return -EINVAL;
	/* An argument's first copy is the one that it points at. */
	for (int i = 0; i < snapshot->count; i++) {
		const struct arg_copy *copy = &snapshot->copy[i];

		if (!(seen & BIT(copy->arg)) && !copy_fits(call, copy))
			return -EINVAL;
		seen |= BIT(copy->arg);
	}
	/* A pointer that was NULL has no copy, and could lead to further pointers. */
	for (int i = 0; i < syscall_find(call->nr)->count; i++)
		if (!(call->copied & BIT(i)) && is_copyable(call, i))
			return -EINVAL;
	return check_other_pointers(call);
}

static const struct mmsghdr *header_of(const struct args_snapshot *snapshot)
{
	for (int i = 0; i < snapshot->count; i++)
		if (snapshot->copy[i].role == COPY_HEADER)
			return snapshot->copy[i].data;
	return NULL;
}

size_t args_filled(const struct call *call, const struct args_snapshot *snapshot,
		   const struct arg_copy *copy, long result)
{
	struct arg_desc desc = syscall_find(call->nr)->arg[copy->arg];
	const struct mmsghdr *header = header_of(snapshot);
	size_t size = copy->size;

	if (!(copy->flags & ARG_OUT))
		return 0;
	if (copy->flags & ARG_ON_EINTR)
		return result == -EINTR ? size : 0;
	/* An interrupted wait still reports the time that is left. */
	if (result < 0)
		return result == -EINTR && (copy->flags & ARG_IN) && !header ? size : 0;
	if (copy->flags & ARG_COUNTED)
		size = min((size_t)result, size) * desc.size +
		       (desc.kind == ARG_MESSAGE ? sizeof(long) : 0);
	else if (copy->role == COPY_JOINED)
		size = header && desc.kind == ARG_MMSGHDRS ? header->msg_len : (size_t)result;
	else if (copy->role == COPY_NAME)
		size = header ? header->msg_hdr.msg_namelen : *(const u32 *)call->arg[desc.ref];
	else if (copy->role == COPY_CONTROL && header)
		size = header->msg_hdr.msg_controllen;
	return min(size, copy->size);
}

void args_take_header(const struct arg_copy *copy, const void *from)
{
	struct mmsghdr *header = copy->data;
	const struct mmsghdr *source = from;

	header->msg_hdr.msg_namelen = source->msg_hdr.msg_namelen;
	header->msg_hdr.msg_controllen = source->msg_hdr.msg_controllen;
	header->msg_hdr.msg_flags = source->msg_hdr.msg_flags;
	if (copy->size == sizeof(*header))
		header->msg_len = source->msg_len;
}

#define WRITE_FIELD(call, copy, field)                                                             \
	caller_write(call, (copy)->origin + offsetof(struct mmsghdr, field),                       \
		     &((const struct mmsghdr *)(copy)->data)->field,                               \
		     sizeof(((const struct mmsghdr *)(copy)->data)->field))

static long write_header(const struct call *call, const struct arg_copy *copy)
{
	struct arg_desc desc = syscall_find(call->nr)->arg[copy->arg];

	if (desc.kind == ARG_MMSGHDRS && WRITE_FIELD(call, copy, msg_len))
		return -EFAULT;
	if ((desc.flags & ARG_OUT) && (WRITE_FIELD(call, copy, msg_hdr.msg_namelen) ||
				       WRITE_FIELD(call, copy, msg_hdr.msg_controllen) ||
				       WRITE_FIELD(call, copy, msg_hdr.msg_flags)))
		return -EFAULT;
	return 0;
}

static long write_back(const struct call *call, const struct arg_copy *copy, size_t size)
{
	if (!size)
		return 0;
	if (copy->role == COPY_HEADER)
		return write_header(call, copy);
	if (copy->role == COPY_JOINED)
		return move_parts(call, copy, size, true);
	return caller_write(call, copy->origin, copy->data, size);
}

static void free_copy(const struct arg_copy *copy)
{
	size_t size = copy->role == COPY_IOVECS ? copy->parts * sizeof(struct iovec) : copy->size;

	if (copy->own_pages)
		pages_free(copy->data, size ?: 1);
}

long args_finish(struct call *call, struct args_snapshot *snapshot, long result)
{
	long error = 0;

	for (int i = 0; i < snapshot->count && !error; i++)
		error = write_back(call, &snapshot->copy[i],
				   args_filled(call, snapshot, &snapshot->copy[i], result));
	while (snapshot->count)
		free_copy(&snapshot->copy[--snapshot->count]);
	*call = snapshot->before;
	return error ?: result;
}

long args_stabilize(struct call *call, int i, size_t size)
{
	void *copy;

	if (call->copied & BIT(i))
		return 0;
	copy = call_alloc(size);
	if (!copy)
		return -ENOMEM;
	if (caller_read(call, copy, call->arg[i], size))
		return -EFAULT;
	call->arg[i] = (unsigned long)copy;
	call->copied |= BIT(i);
	return check_other_pointers(call);
}

long args_read_path(const struct call *call, int i, char *path)
{
	size_t length;

	if (!(call->copied & BIT(i)))
		return caller_read_string(call, path, call->arg[i], PATH_MAX);
	length = strlen((const char *)call->arg[i]);
	if (length >= PATH_MAX)
		return -ENAMETOOLONG;
	memcpy(path, (const char *)call->arg[i], length + 1);
	return (long)length;
}
