#include <asm/hwcap2.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "filters/base/capabilities.h"
#include "mechanism/names.h"
#include "monitor/host.h"
#include "supervisor/client.h"

bool supervisor_is_running(void)
{
	return !sys(prctl, SUPERVISOR_OPTION, SUPERVISOR_PROBE);
}

bool supervisor_has_plugin(const char *name)
{
	return sys(prctl, SUPERVISOR_OPTION, SUPERVISOR_HAS_PLUGIN, name) == 1;
}

/* A key that is freed keeps its rights, and these are the default ones. */
static bool host_has_keys(void)
{
	long key = sys(pkey_alloc, 0, PKEY_DISABLE_ACCESS);

	if (key >= 0)
		sys(pkey_free, key);
	return key >= 0;
}

bool supervisor_is_chosen(const char *mechanism)
{
	if (mechanism_spells(mechanism, MECHANISM_SUPERVISOR) || supervisor_is_running())
		return true;
	return !strcmp(mechanism, "auto") &&
	       !(kernel_is_recent() && (getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE) && host_has_keys());
}

static int fail(struct supervisor_order *order, long error, const char *why)
{
	format(order->why, sizeof(order->why), "%s", why);
	return (int)error;
}

static bool transfer(long nr, int channel, void *data, size_t size)
{
	for (char *at = data; size;) {
		long done = raw_syscall(channel, (long)at, (long)size, MSG_NOSIGNAL, 0, 0, nr);

		if (done <= 0 && done != -EINTR)
			return false;
		at += max(done, 0);
		size -= max(done, 0);
	}
	return true;
}

static void reap(long child)
{
	while (sys(wait4, child, NULL, __WALL) == -EINTR)
		;
}

/* The environment is the program's, and so is none of the supervisor's business. */
static _Noreturn void execute(const char *path, int channel)
{
	char number[16];

	format(number, sizeof(number), "%ld", sys(fcntl, channel, F_DUPFD, 3));
	sys(execve, path, ((const char *[]){ SUPERVISOR_NAME, number, NULL }), NULL);
	for (;;)
		sys(exit_group, EXIT_JENNY);
}

/*
 * The program's wait() must not see the supervisor, so that becomes an orphan. Where orphans come
 * back, its parent stays: with no exit signal, that is a child which wait() passes over.
 */
static long spawn(const char *program, int channel, long *middle)
{
	int adopts_orphans = sys(getpid) == 1;
	long child;

	if (!adopts_orphans)
		sys(prctl, PR_GET_CHILD_SUBREAPER, &adopts_orphans);
	child = sys(clone, 0);
	*middle = adopts_orphans ? 0 : child;
	if (child)
		return min(child, 0);
	sys(rt_sigprocmask, SIG_SETMASK, &(u64){ ~0UL }, NULL, sizeof(u64));
	sys(setsid);
	child = sys(clone, 0);
	if (!child)
		execute(program, channel);
	if (child > 0 && adopts_orphans) {
		sys(close_range, 0, ~0U, 0);
		reap(child);
	}
	return sys(exit_group, 0);
}

static struct supervisor_greeting greeting_of(const struct supervisor_order *order)
{
	return (struct supervisor_greeting){ order->parts.size, (int)sys(getpid),
					     order->log_denials, order->from_exec };
}

static int negotiate(struct supervisor_order *order, int channel,
		     struct supervisor_verdict *verdict)
{
	struct supervisor_greeting greeting = greeting_of(order);
	int supervisor;

	if (!transfer(__NR_recvfrom, channel, &supervisor, sizeof(supervisor)))
		return fail(order, -ELIBACC,
			    SUPERVISOR_NAME " cannot be run; build or install Jenny again");
	/* Yama lets a process trace only its descendants, and whoever has named it. */
	sys(prctl, PR_SET_DUMPABLE, 1);
	sys(prctl, PR_SET_PTRACER, supervisor);
	if (transfer(__NR_sendto, channel, &greeting, sizeof(greeting)))
		transfer(__NR_sendto, channel, (void *)order->parts.data, order->parts.size);
	if (!transfer(__NR_recvfrom, channel, verdict, sizeof(*verdict)))
		return fail(order, -ECHILD, "the supervisor or its plugin ended while it started");
	memcpy(order->why, verdict->why, sizeof(order->why));
	return -verdict->error;
}

/* The kernel would write a core file past the policy. */
static int install(struct supervisor_order *order, struct supervisor_verdict *verdict)
{
	const struct sock_fprog program = { verdict->length, verdict->program };

	if (capabilities_drop() || sys(prctl, PR_SET_NO_NEW_PRIVS, 1) ||
	    (order->parts.size && sys(setrlimit, RLIMIT_CORE, &(struct rlimit){ 0 })) ||
	    sys(tkill, sys(gettid), SIGSTOP) ||
	    sys(seccomp, SECCOMP_SET_MODE_FILTER,
		SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program) < 0)
		return fail(
			order, -ENOTSUP,
			"seccomp gives this process no listener; use Linux 5.15 or later, outside any other seccomp supervisor");
	if (sys(prctl, SUPERVISOR_OPTION, SUPERVISOR_BEGIN))
		sys(exit_group, EXIT_JENNY);
	return 0;
}

static int start(struct supervisor_order *order)
{
	struct supervisor_verdict verdict;
	struct stat threads;
	int ends[2] = { -1, -1 }, error;
	long middle;

	if (sys(stat, "/proc/self/task", &threads))
		return fail(order, -ENOTSUP,
			    "/proc does not show this process; mount procfs there");
	if (threads.st_nlink > 3)
		return fail(order, -ENOTSUP,
			    "the process already has threads; start Jenny before the first one");
	error = (int)sys(socketpair, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
	if (error)
		return fail(order, error, "no descriptor is free; raise the limit with ulimit -n");
	error = (int)spawn(order->program, ends[1], &middle);
	sys(close, ends[1]);
	if (middle > 0)
		reap(middle);
	error = error ? fail(order, error, "no process can be started; check ulimit -u") :
			negotiate(order, ends[0], &verdict);
	sys(close, ends[0]);
	return error ?: install(order, &verdict);
}

int supervisor_confine(struct supervisor_order *order)
{
	struct supervisor_greeting greeting = greeting_of(order);

	if (!supervisor_is_running())
		return start(order);
	if (!greeting.size)
		return 0;
	return (int)sys(prctl, SUPERVISOR_OPTION, SUPERVISOR_BIND, &greeting, order->parts.data,
			order->why);
}
