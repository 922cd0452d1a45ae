/*
 * A library's filter. Its helper can make no call outside the default set, and asks the host,
 * which shows copies to the filter. What passes is made by the deputy: a second helper, under a
 * supervisor, that holds the library's descriptors and shares no memory with it.
 */
#include <linux/magic.h>
#include <netinet/in.h>
#include <sys/statfs.h>

#include "filters/base/messages.h"
#include "sandbox/helper/supervised.h"
#include "sandbox/remote.h"
#include "sandbox/remote_copies.h"

#define OPTION_MAX 16 /* longer socket options may hold pointers that the kernel writes through */
#define TERMIOS_SIZE 36

/* Data that the table has no layout for. SO_GET_FILTER counts in units of eight bytes. */
struct loose {
	char data[8 * OPTION_MAX];
	int length;
};

/* The syscall that this thread is dealing with, as its filter sees it. */
static __thread struct copies *shown __attribute__((tls_model("initial-exec")));

long *filter_time_left(void)
{
	return shown ? shown->time_left : NULL;
}

static long objection(const struct call *call)
{
	const struct syscall_desc *desc = syscall_find(call->nr);

	if (!IS_AMONG(call->nr, supervised) && !IS_AMONG(call->nr, supervised_on_descriptors) &&
	    !IS_AMONG(call->nr, on_descriptors))
		return desc->rule == RULE_UNKNOWN ? -ENOSYS : -EPERM;
	for (int i = 0; i < desc->count; i++)
		if (desc->arg[i].kind >= ARG_FD && desc->arg[i].kind <= ARG_RULE_FD &&
		    (u32)call->arg[i] < HELPER_FIRST_FD)
			return -EBADF;
	return 0;
}

static long objection_to_messages(const struct args_snapshot *snapshot)
{
	for (int i = 0; i < snapshot->count; i++) {
		struct cursor at = { .header = snapshot->copy[i].data };

		if (snapshot->copy[i].role != COPY_HEADER ||
		    !(syscall_find(snapshot->before.nr)->arg[1].flags & ARG_IN))
			continue;
		for (const int *fd; (fd = next_descriptor(&at));)
			if ((u32)*fd < HELPER_FIRST_FD)
				return -EBADF;
	}
	return 0;
}

/* Cuts what may be a pointer, and is no copy, to 32 bits. The deputy has no memory down there. */
static long ask_deputy(const struct copies *copies)
{
	const struct call *call = &copies->call;
	struct remote *deputy = remote_of(copies->storage);
	long arg[6], result;

	for (int i = 0; i < 6; i++)
		arg[i] = syscall_find(call->nr)->arg[i].kind < ARG_ADDRESS ||
					 (call->copied & BIT(i)) ?
				 (long)call->arg[i] :
				 (u32)call->arg[i];
	result = deputy->lib->syscall(arg[0], arg[1], arg[2], arg[3], arg[4], arg[5], call->nr);
	if (call->nr == NR_close && result != -EBADF) {
		remote_lock(deputy);
		fds_close(deputy, (int)arg[0]);
		remote_unlock(deputy);
	}
	if (READ_ONCE(deputy->cause))
		remote_fail(remote_of(copies->lib),
			    (struct guest_failure){ .cause = deputy->cause });
	return result;
}

static long loose_size(const struct copies *copies)
{
	const struct call *call = &copies->call;
	u32 command = call->arg[1], length = call->arg[4];

	if (call->nr == NR_ioctl && (command == FIONREAD || command == FIONBIO))
		return sizeof(int);
	if (call->nr == NR_ioctl && (command == TCGETS || command == TIOCGWINSZ))
		return command == TCGETS ? TERMIOS_SIZE : sizeof(struct winsize);
	/* The kernel writes as many sources as this one asks for, whatever its length. */
	if (call->nr == NR_getsockopt && command == IPPROTO_IP && (int)call->arg[2] == IP_MSFILTER)
		return 0;
	if (call->nr == NR_getsockopt && caller_read(call, &length, call->arg[4], sizeof(length)))
		return 0;
	if (call->nr == NR_getsockopt || (call->nr == NR_setsockopt && !call->copied))
		return length <= OPTION_MAX ? length : 0;
	return 0;
}

/* A socket filter is short enough, and the kernel would fetch its program from the deputy. */
static bool points_into_deputy(const struct copies *copies, const struct loose *loose)
{
	unsigned long arena = (unsigned long)remote_of(copies->storage)->setup.arena, word;

	for (size_t at = 0; at < OPTION_MAX; at += sizeof(word)) {
		memcpy(&word, loose->data + at, sizeof(word));
		if (word - arena < ARENA_SPAN)
			return true;
	}
	return false;
}

static long ask_with_loose_data(const struct copies *copies, size_t size)
{
	struct loose *loose = jenny_calloc(copies->storage, 1, sizeof(*loose));
	const struct call *call = &copies->call;
	const int at = call->nr == NR_ioctl ? 2 : 3;
	struct copies made = *copies;
	long result = loose ? caller_read(call, loose->data, call->arg[at], size) : -ENOMEM;

	if (!result && points_into_deputy(copies, loose))
		result = -EFAULT;
	if (!result) {
		loose->length = (int)size;
		made.call.arg[at] = (unsigned long)loose->data;
		made.call.arg[4] = call->nr == NR_getsockopt ? (unsigned long)&loose->length : size;
		made.call.copied |= BIT(at) | BIT(4);
		result = ask_deputy(&made);
	}
	if (!result && call->nr != NR_setsockopt && (u32)call->arg[1] != FIONBIO)
		result = caller_write(call, call->arg[at], loose->data, size);
	if (!result && call->nr == NR_getsockopt)
		result = caller_write(call, call->arg[4], &loose->length, sizeof(int));
	jenny_free(copies->storage, loose);
	return result;
}

static long make(long nr, const long args[6], bool into_host)
{
	struct copies made = { .call.nr = nr,
			       .storage = remote_of(shown->lib)->deputy,
			       .time_left = shown->time_left,
			       .lib = shown->lib,
			       .earlier = &shown->snapshot,
			       .into_host = into_host };
	long result, size;

	memcpy(made.call.arg, args, sizeof(made.call.arg));
	result = objection(&made.call) ?: copies_make(&made);
	if (result)
		return result;
	/* What is left is the library's own pointers. */
	made.into_host = false;
	size = loose_size(&made);
	result = objection_to_messages(&made.snapshot);
	if (!result)
		result = size ? ask_with_loose_data(&made, size) : ask_deputy(&made);
	made.into_host = into_host;
	return copies_finish(&made, result);
}

long filter_impersonate(long nr, const long args[6])
{
	return !shown ? -EPERM : args ? make(nr, args, false) : -EFAULT;
}

/* What the library has passed, and nobody has copied, is never read with the host's rights. */
static long proceed(const struct call_view *view, const long args[6])
{
	struct call changed = { .nr = shown->call.nr };

	if (!memcmp(args, view->arg, sizeof(view->arg)))
		return make(changed.nr, args, false);
	memcpy(changed.arg, args, sizeof(changed.arg));
	for (int i = 0; i < 6; i++)
		if (changed.arg[i] == view->arg[i] && !(shown->call.copied & BIT(i)) &&
		    args_describe(&changed, i).kind > ARG_VARIES)
			changed.arg[i] = 0;
	return make(changed.nr, (const long *)changed.arg, true);
}

static long run_halves(const jenny_lib *lib)
{
	struct call_view view;
	trace_info_t info;

	view_plain(&shown->call, &view);
	info = (trace_info_t){ .did = lib->domain,
			       .syscall_nr = view.nr,
			       .real_nr = view.nr,
			       .directory = { view.directory[0], view.directory[1] } };
	memcpy(info.args, view.arg, sizeof(info.args));
	lib->options.filter(&info);
	if (info.flags & JENNY_TRACE_RETURN)
		return info.return_value;
	info.return_value = proceed(&view, info.args);
	info.flags = JENNY_TRACE_EXIT;
	lib->options.filter(&info);
	return info.return_value;
}

static long run_filter(void)
{
	long result;

	if (shown->call.nr >= SYSCALL_COUNT || IS_AMONG(shown->call.nr, harmless))
		return -ENOSYS;
	result = copies_make(shown);
	if (result)
		return result;
	result = shown->lib->options.filter == SYSCALL_DENIED ? -EPERM : run_halves(shown->lib);
	return copies_finish(shown, result);
}

/* No filter sees this read, so it must give no more than a mapping would. */
static long fetch(const unsigned long args[6])
{
	struct stat file;
	struct statfs system;
	long error =
		make(NR_fstat, (const long[6]){ (long)args[0], (long)&file }, true) ?:
			make(NR_fstatfs, (const long[6]){ (long)args[0], (long)&system }, true);

	if (error == -EBADF || error == -ENOMEM)
		return error;
	if (!error && is_dev_zero(&file))
		return 0;
	if (error || !S_ISREG(file.st_mode) || system.f_type == PROC_SUPER_MAGIC ||
	    system.f_type == SYSFS_MAGIC)
		return -ENODEV;
	return args[3] < (size_t)file.st_size ? make(NR_pread64, (const long *)args, false) : 0;
}

long filter_syscall(struct remote *remote, const struct channel *channel, bool is_fetch,
		    long *time_left)
{
	struct copies *outer = shown, own = { .lib = remote->lib, .time_left = time_left };
	struct call *call = &own.call;
	int error = errno;
	long result;

	call->nr = READ_ONCE(channel->number);
	for (int i = 0; i < 6; i++)
		call->arg[i] = READ_ONCE(channel->arguments.words[i]);
	shown = &own;
	result = is_fetch ? fetch(call->arg) : run_filter();
	shown = outer;
	errno = error;
	return result;
}
