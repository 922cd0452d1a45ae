/* seccomp-ptrace: seccomp stops the filtered calls, and the tracer sends them to the monitor. */
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <time.h>

#include "mechanism/mechanism.h"
#include "mechanism/programs.h"
#include "mechanism/tracer.h"
#include "monitor/config.h"

#define VFORK_PATIENCE_MS 5000

static DEFINE_LOCK(traced_lock, 6);
static bool wanted[SYSCALL_COUNT];
static bool started;

static const char *probe(void)
{
	if (sys(seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &(u32){ SECCOMP_RET_TRACE }))
		return "the kernel refuses seccomp filters; allow seccomp in the seccomp profile";
	if (tracer_try())
		return "a tracer cannot attach; detach any debugger, allow ptrace in the seccomp profile, and set kernel.yama.ptrace_scope to 0 or 1";
	return NULL;
}

/* In all threads at once. */
static void install(const struct sock_filter *steps, size_t count)
{
	const struct sock_fprog program = { count, (struct sock_filter *)steps };
	long error =
		sys(prctl, PR_SET_NO_NEW_PRIVS, 1) ?:
						     sys(seccomp, SECCOMP_SET_MODE_FILTER,
							 SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_TSYNC_ESRCH, &program);

	if (error)
		fatal("stopped: a seccomp filter cannot be added (error %ld); use another MECHANISM",
		      -error);
}

static void install_shield(u32 tracer)
{
	struct sock_filter steps[PROGRAM_SHIELD_MAX];

	for (size_t i = 0; i < program_shield.len; i++) {
		steps[i] = program_shield.filter[i];
		if (steps[i].k == PROGRAM_TRACER || steps[i].k == -(u32)PROGRAM_TRACER)
			steps[i].k = steps[i].k == PROGRAM_TRACER ? tracer : -tracer;
	}
	install(steps, program_shield.len);
}

/* Filters last across exec, and their total size is limited, so each call is added only once. */
static void trace_wanted(void)
{
	struct sock_filter steps[2 * SYSCALL_COUNT + 2];
	bool *traced = current()->process->traced;
	size_t count = 0;

	steps[count++] = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
						      offsetof(struct seccomp_data, nr));
	for (u32 nr = 0; nr < SYSCALL_COUNT; nr++) {
		if (!wanted[nr] || traced[nr])
			continue;
		steps[count++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, nr, 0, 1);
		steps[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE);
	}
	if (count == 1)
		return;
	steps[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	install(steps, count);
	for (u32 nr = 0; nr < SYSCALL_COUNT; nr++)
		WRITE_ONCE(traced[nr], traced[nr] | wanted[nr]);
}

static void filter_calls(const struct domain *domain)
{
	lock(&traced_lock);
	for (int nr = 0; nr < SYSCALL_COUNT; nr++)
		wanted[nr] |= !domain->fast[nr];
	if (started)
		trace_wanted();
	unlock(&traced_lock);
}

static bool some_process_lags(void)
{
	bool lags = false;

	lock(&threads_lock);
	for_each_thread(thread)
		for (int nr = 0; thread->process->vforked && nr < SYSCALL_COUNT; nr++)
			lags |= READ_ONCE(wanted[nr]) && !READ_ONCE(thread->process->traced[nr]);
	unlock(&threads_lock);
	return lags;
}

/* A vfork child shares the domains, but gets no filter that is added after its birth. */
static void await_vfork_children(void)
{
	for (int waited = 0; READ_ONCE(vfork_children) && some_process_lags(); waited++) {
		if (waited == VFORK_PATIENCE_MS)
			fatal("stopped: a filter cannot reach a vfork child; let the child exec or exit first");
		sys(nanosleep, &(struct timespec){ .tv_nsec = 1000000 });
	}
}

/* The process may have to be dumpable. The setting lasts across fork and exec. */
static void keep_memory_out_of_dumps(void)
{
	long fd = sys(prctl, PR_SET_DUMPABLE, 1) ?:
			  sys(open, "/proc/self/coredump_filter", O_WRONLY | O_CLOEXEC);

	if (fd < 0 ? fd != -ENOENT : sys(write, fd, "0", 1) != 1)
		fatal("cannot start: /proc/self/coredump_filter cannot be written; use another MECHANISM");
	sys(close, fd);
}

/* The tracer and the filters outlast an exec. */
static void start(void)
{
	tracer_on_guard = true;
	if (!config.tracer) {
		keep_memory_out_of_dumps();
		config.tracer = (int)tracer_start();
		if (config.tracer < 0)
			fatal("cannot start: the tracer cannot be started (error %d); raise the limits on processes and descriptors",
			      -config.tracer);
		install_shield(config.tracer);
		install(program_base.filter, program_base.len);
	}
	memcpy(current()->process->traced, config.traced, sizeof(config.traced));
	started = true;
	filter_calls(root_domain);
}

/* Until a new thread has a GS base of its own, the tracer judges it by its creator's selector. */
static void await_thread(struct thread *child)
{
	while (!READ_ONCE(child->tid))
		sys(futex, &child->tid, FUTEX_WAIT_PRIVATE, 0);
}

static long arm(void)
{
	sys(futex, &current()->tid, FUTEX_WAKE_PRIVATE, 1);
	return 0;
}

const struct mechanism mechanism_ptrace = {
	.probe = probe,
	.start = start,
	.arm = arm,
	.filter_calls = filter_calls,
	.await_filters = await_vfork_children,
	.await_thread = await_thread,
};
