/* Reports go out by a socket that exists only while one is sent. */
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "filters/policy/caller.h"
#include "filters/policy/walk.h"
#include "monitor/fd.h"

struct message {
	size_t size;
	union {
		struct policy_report report;
		char room[sizeof(struct policy_report) + PATH_MAX];
	};
};

static long send_to(int target, const struct message *message)
{
	long fd = fd_hold(sys(socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	long result;

	if (fd < 0)
		return fd;
	local_path(address.sun_path, target);
	do
		result = sys(sendto, fd, message->room, message->size, MSG_NOSIGNAL, &address,
			     sizeof(address));
	while (result == -EINTR);
	fd_release((int)fd);
	return min(result, 0);
}

/* Whoever made a policy may be confined too, and gets no further by naming a socket. */
static long act_send(struct walk *walk, void *message)
{
	long fd = walk->place.rights & RIGHT_CONNECT ? walk_open(walk) : -EACCES, error;

	if (fd < 0)
		return fd;
	error = send_to((int)fd, message);
	fd_release((int)fd);
	return error;
}

static void say_denial(const struct policy_report *report)
{
	const char *name = syscall_find(report->nr)->name;

	if (report->subject == SUBJECT_ADDRESS)
		say("%s: port %d of that address is denied; add it to the policy", name,
		    report->port);
	else if (!(report->flags & REPORT_MISSING) || (report->flags & REPORT_ENTRY))
		say("%s: denied by the policy: %s", name, report->text);
}

long report_send(const struct query *query, int level, const struct policy_report *report,
		 const char *text)
{
	const struct jail *jail = query->jails[level];
	struct caller caller = caller_identify(query->call);
	struct query outside = query_outside(query, level);
	size_t length = min(strlen(text), PATH_MAX - 1);
	struct message message;
	struct walk walk;
	long error;

	if (!(report->flags & REPORT_DENIED) && !(jail->policy->flags & POLICY_LOG))
		return 0;
	memcpy(message.room, report, sizeof(*report));
	message.report.pid = caller.pid;
	message.report.domain = caller.domain;
	message.report.nr = (int)query->call->nr;
	memcpy(message.report.text, text, length);
	message.report.text[length] = '\0';
	message.size = offsetof(struct policy_report, text) + length + 1;
	if ((report->flags & REPORT_DENIED) && (jail->policy->flags & POLICY_SAY))
		say_denial(&message.report);
	if (!jail->policy->report)
		return 0;
	walk_init(&walk, &outside, AT_FDCWD, jail->strings + jail->policy->report);
	error = walk_run(&walk, 1, act_send, &message);
	if (!error || !(jail->policy->flags & POLICY_LOG))
		return 0;
	return deny(query->call, error == -EMFILE ? EMFILE : EIO, "the decision cannot be logged");
}

long report_refusal(const struct query *query, u32 flag, int error, const char *phrase)
{
	const struct policy_report report = { .subject = SUBJECT_OTHER, .flags = REPORT_DENIED };
	long lost = 0;

	for (int level = 0; level < query->count && !lost; level++)
		if (query->jails[level]->policy->flags & flag)
			lost = report_send(query, level, &report, phrase);
	return lost ?: deny(query->call, error, phrase);
}
