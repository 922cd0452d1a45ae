/* The tracer's birth. It is a fork of the monitor, made before any domain code has run. */
#include <linux/prctl.h>
#include <linux/ptrace.h>
#include <linux/wait.h>
#include <signal.h>
#include <sys/socket.h>

#include "gate/layout.h"
#include "mechanism/tracer.h"

#define OPTIONS                                                                                    \
	(PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE |                     \
	 PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK)
#define STACK_KEPT (64 * 1024UL)

static void tell(int channel, long value)
{
	sys(sendto, channel, &value, sizeof(value), MSG_NOSIGNAL);
}

static long hear(int channel)
{
	long value = 0, size;

	do
		size = sys(read, channel, &value, sizeof(value));
	while (size == -EINTR);
	return size == sizeof(value) ? value : -ECHILD;
}

/* With no exit signal, the child raises no SIGCHLD and a plain wait() does not see it. */
static long fork_unseen(void)
{
	return sys(clone, 0);
}

static void reap(long child)
{
	while (sys(wait4, child, NULL, __WCLONE) == -EINTR)
		;
}

static void attach(int channel, long program, long options)
{
	long error;

	sys(prctl, PR_SET_DUMPABLE, 0);
	sys(setsid);
	tell(channel, sys(getpid));
	error = hear(channel) ?: sys(ptrace, PTRACE_SEIZE, program, 0, options);
	tell(channel, error);
	if (error)
		sys(exit_group, 0);
}

/* Yama lets a process trace only its descendants, and whoever has named it. */
static long admit_tracer(int channel)
{
	long dumpable = sys(prctl, PR_GET_DUMPABLE), tracer = hear(channel), error;

	if (tracer < 0)
		return tracer;
	sys(prctl, PR_SET_DUMPABLE, 1);
	sys(prctl, PR_SET_PTRACER, tracer);
	tell(channel, 0);
	error = hear(channel);
	sys(prctl, PR_SET_PTRACER, 0);
	sys(prctl, PR_SET_DUMPABLE, dumpable == 1);
	return error ?: tracer;
}

/* Runs @role in @child, which talks to admit_tracer(). Returns as that does. */
static long spawn(void (*role)(int channel, long program), long *child)
{
	long program = sys(getpid), result;
	int ends[2] = { -1, -1 };

	*child = sys(socketpair, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends);
	if (*child)
		return *child;
	*child = fork_unseen();
	sys(close, ends[!!*child]);
	if (!*child) {
		role(ends[1], program);
		sys(exit_group, 0);
	}
	result = *child < 0 ? *child : admit_tracer(ends[0]);
	sys(close, ends[0]);
	return result;
}

static void attach_and_leave(int channel, long program)
{
	attach(channel, program, 0);
}

long tracer_try(void)
{
	u64 all = ~0UL, mask;
	long child, result;

	sys(rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof(mask));
	result = spawn(attach_and_leave, &child);
	if (child > 0)
		reap(child);
	sys(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof(mask));
	return min(result, 0);
}

static void unmap_but_stack(unsigned long start, unsigned long end)
{
	unsigned long here = round_down((unsigned long)__builtin_frame_address(0), PAGE_SIZE);

	if (here < start || here >= end) {
		sys(munmap, start, end - start);
		return;
	}
	sys(munmap, start, here - STACK_KEPT - start);
	sys(munmap, here + STACK_KEPT, end - here - STACK_KEPT);
}

/* It must hold no pipe open, no file system busy and no copy of the program's memory. */
static void become_tracer(int channel, long program)
{
	attach(channel, program, OPTIONS | PTRACE_O_EXITKILL);
	sys(close_range, 0, ~0U, 0);
	sys(chdir, "/");
	sys(prctl, PR_SET_NAME, "jenny-tracer");
	unmap_but_stack(LOW_END, WINDOW_START);
	unmap_but_stack(WINDOW_END, USER_END);
	tracer_serve();
}

static void become_orphaned_tracer(int channel, long program)
{
	if (!fork_unseen())
		become_tracer(channel, program);
}

long tracer_start(void)
{
	int adopts_orphans = 0;
	long child, tracer;

	/* An orphan would come back to such a program as an ordinary child. */
	sys(prctl, PR_GET_CHILD_SUBREAPER, &adopts_orphans);
	if (adopts_orphans || sys(getpid) == 1)
		return spawn(become_tracer, &child);
	tracer = spawn(become_orphaned_tracer, &child);
	if (child > 0)
		reap(child);
	return tracer;
}
