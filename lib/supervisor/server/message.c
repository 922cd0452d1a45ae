/* Control data names descriptors and processes, and the supervisor's are not the caller's. */
#include <sys/socket.h>
#include <unistd.h>

#include "filters/base/inspect.h"
#include "filters/base/messages.h"
#include "filters/policy/caller.h"
#include "supervisor/server/job.h"

/* The kernel lets a sender name only itself. */
static void rename_sender(struct msghdr *header)
{
	for (struct cmsghdr *part = CMSG_FIRSTHDR(header); part; part = CMSG_NXTHDR(header, part)) {
		struct ucred *sender = (struct ucred *)CMSG_DATA(part);
		size_t room = (char *)header->msg_control + header->msg_controllen - (char *)part;

		if (part->cmsg_len < sizeof(*part) || part->cmsg_len > room)
			return;
		if (part->cmsg_level == SOL_SOCKET && part->cmsg_type == SCM_CREDENTIALS &&
		    part->cmsg_len == CMSG_LEN(sizeof(*sender)) &&
		    sender->pid == job->task->family->pid)
			sender->pid = supervisor_pid;
	}
}

/* Works on a second copy, as a filter may look at the first one again. */
static long send_message(struct call *call, long (*make)(const struct call *call))
{
	struct msghdr *header = (struct msghdr *)call->arg[1];
	void *given = header->msg_control, *control = call_alloc(header->msg_controllen);
	struct cursor at = { .header = header };
	size_t borrowed = 0;
	long result = 0;

	if (!control)
		return -ENOBUFS;
	if (given)
		header->msg_control = memcpy(control, given, header->msg_controllen);
	rename_sender(header);
	for (int *fd; !result && (fd = next_descriptor(&at)); borrowed += !result)
		result = *fd < 0 ? -EBADF : caller_borrow(call, *fd, fd);
	result = result ?: make(call);
	for (at = (struct cursor){ .header = header }; borrowed; borrowed--)
		caller_return(*next_descriptor(&at));
	header->msg_control = given;
	return result;
}

static long receive_message(struct call *call, long (*make)(const struct call *call))
{
	struct msghdr *header = (struct msghdr *)call->arg[1];
	bool close_on_exec = call->arg[call->nr == NR_recvmsg ? 2 : 3] & MSG_CMSG_CLOEXEC;
	struct cursor at = { .header = header };
	long result = make(call);

	for (int *fd; result >= 0 && (fd = next_descriptor(&at));) {
		if (*fd >= 0 && inspect_foreign(call->domain, *fd)) {
			close(*fd);
			*fd = -1;
		}
		*fd = *fd < 0 ? -1 : (int)answer_give(*fd, close_on_exec);
		if (*fd < 0) {
			*fd = -1;
			header->msg_flags |= MSG_CTRUNC;
		}
	}
	return result;
}

bool carries_message(long nr)
{
	return nr == NR_sendmsg || nr == NR_sendmmsg || nr == NR_recvmsg || nr == NR_recvmmsg;
}

long message_pass(struct call *call, long (*make)(const struct call *call))
{
	bool is_list = call->nr == NR_sendmmsg || call->nr == NR_recvmmsg;

	if (!call->arg[1] || (is_list && !(u32)call->arg[2]))
		return make(call);
	if (call->nr == NR_sendmsg || call->nr == NR_sendmmsg)
		return send_message(call, make);
	return receive_message(call, make);
}
