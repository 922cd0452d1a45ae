/* Sockets, and the descriptors that travel over them. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "filters/base/inspect.h"
#include "filters/base/messages.h"
#include "filters/base/rules.h"
#include "monitor/fd.h"
#include "monitor/thread.h"
#include "syscall/args.h"

#define SO_PEERPIDFD 77

long rule_socket(struct call *call)
{
	int family = (int)call->arg[0];

	if (family == AF_RDS || family == AF_XDP)
		return deny(call, EAFNOSUPPORT, "this family reaches memory by itself");
	return caller_syscall(call);
}

long rule_getsockopt(struct call *call)
{
	int level = (int)call->arg[1], option = (int)call->arg[2];

	if (level == IPPROTO_TCP && option == TCP_ZEROCOPY_RECEIVE)
		return deny(call, ENOPROTOOPT, "it replaces pages whoever owns them");
	if (level == SOL_SOCKET && option == SO_PEERPIDFD)
		return deny(call, ENOPROTOOPT, "use SO_PEERCRED and pidfd_open()");
	return caller_syscall(call);
}

static long send_owned(struct call *call, const struct msghdr *header)
{
	struct cursor at = { .header = header };
	size_t used = 0;
	long result = 0;

	for (const int *fd; !result && (fd = next_descriptor(&at)); used += !result)
		if (*fd < 0 || fd_use(call->domain, *fd))
			result = deny(call, EBADF, "the descriptor is not this domain's");
	result = result ?: caller_syscall(call);
	for (at = (struct cursor){ .header = header }; used; used--)
		fd_unuse(*next_descriptor(&at));
	return result;
}

/* Returns the descriptor, or -1 after closing it. */
static int admit(const struct call *call, int fd)
{
	const char *why;

	if (fd_hold(fd) < 0)
		return -1;
	why = inspect_foreign(call->domain, fd);
	if (why) {
		fd_release(fd);
		deny(call, EACCES, why);
		return -1;
	}
	fd_adopt(call->domain, fd);
	fd_unpin(fd);
	return fd;
}

static long receive_inspected(struct call *call, struct msghdr *header)
{
	struct cursor at = { .header = header };
	long result = caller_syscall(call);

	for (int *fd; result >= 0 && (fd = next_descriptor(&at));) {
		if (*fd < 0)
			continue;
		*fd = admit(call, *fd);
		if (*fd < 0)
			header->msg_flags |= MSG_CTRUNC;
	}
	return result;
}

static long pass_message(struct call *call)
{
	struct args_snapshot snapshot;
	long result = call->arg[1] ? args_capture_some(call, &snapshot, BIT(1)) : -EFAULT;
	struct msghdr *header = (struct msghdr *)call->arg[1];

	if (result)
		return result;
	if (call->nr == NR_sendmsg || call->nr == NR_sendmmsg)
		result = send_owned(call, header);
	else
		result = receive_inspected(call, header);
	return args_finish(call, &snapshot, result);
}

long rule_sendmsg(struct call *call)
{
	return pass_message(call);
}

long rule_recvmsg(struct call *call)
{
	return pass_message(call);
}

static bool time_is_up(const struct call *call)
{
	struct timespec left;

	return call->nr == NR_recvmmsg && call->arg[4] &&
	       (call_read_arg(call, 4, &left, sizeof(left)) || !(left.tv_sec | left.tv_nsec));
}

/* One message at a time, as the kernel does it. */
static long pass_messages(struct call *call)
{
	long count = min((u32)call->arg[2], UIO_MAXIOV), done = 0;
	size_t args_used = current()->args_used;

	if (!count)
		return caller_syscall(call);
	call->arg[2] = 1;
	do {
		long result = pass_message(call);

		current()->args_used = args_used;
		if (result <= 0)
			return done ?: result;
		call->arg[1] += sizeof(struct mmsghdr);
		if (call->nr == NR_recvmmsg && (call->arg[3] & MSG_WAITFORONE))
			call->arg[3] |= MSG_DONTWAIT;
	} while (++done < count && !time_is_up(call));
	return done;
}

long rule_sendmmsg(struct call *call)
{
	return pass_messages(call);
}

long rule_recvmmsg(struct call *call)
{
	return pass_messages(call);
}
