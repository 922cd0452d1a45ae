#include <time.h>

#include "mechanism/mechanism.h"
#include "mechanism/names.h"
#include "monitor/config.h"
#include "pku-user-delegate.h"

/* Needs nothing of the kernel: lib/code finds the sites. */
static const struct mechanism sites_only;

static const struct mechanism *const mechanisms[MECHANISM_COUNT] = {
	[MECHANISM_MODULE] = &mechanism_module, [MECHANISM_DISPATCH] = &mechanism_dispatch,
	[MECHANISM_PTRACE] = &mechanism_ptrace, [MECHANISM_INDIRECT] = &sites_only,
	[MECHANISM_NONE] = &sites_only,
};

static const struct mechanism *chosen(void)
{
	return mechanisms[config.mechanism];
}

static int find(const char *text)
{
	for (int id = 0; id < MECHANISM_COUNT; id++)
		if (mechanisms[id] && mechanism_spells(text, id))
			return id;
	return -1;
}

static const char *try(int id)
{
	config.mechanism = id;
	return chosen()->probe ? chosen()->probe() : NULL;
}

/* Of all the cures, the one for dispatch asks for least. */
static const char *choose_first_secure(void)
{
	for (int id = 0; id < MECHANISM_SUPERVISOR; id++)
		if (!try(id))
			return NULL;
	return try(MECHANISM_DISPATCH);
}

const char *mechanism_choose(const char *name)
{
	static char unknown[200];
	int id = find(name);

	if (!strcmp(name, "auto"))
		return choose_first_secure();
	if (id == MECHANISM_INDIRECT)
		say("libc-indirect is not secure: a program can make syscalls that no filter sees");
	if (id >= 0)
		return try(id);
	format(unknown, sizeof(unknown),
	       "MECHANISM=%.*s is not known; use auto, pku-user-delegate, dispatch, seccomp-ptrace, seccomp-user, libc-indirect or none",
	       20, name);
	return unknown;
}

void mechanism_start(void)
{
	if (chosen()->start)
		chosen()->start();
}

void mechanism_arm(void)
{
	long error = chosen()->arm ? chosen()->arm() : 0;

	if (error)
		fatal("stopped: %s cannot catch this thread's syscalls (error %ld); check the seccomp profile",
		      mechanism_names[config.mechanism][0], -error);
}

void mechanism_await_thread(struct thread *child)
{
	if (chosen()->await_thread)
		chosen()->await_thread(child);
}

void mechanism_filter_calls(const struct domain *domain)
{
	if (chosen()->filter_calls)
		chosen()->filter_calls(domain);
	/* The gate and the module read the table itself. */
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
}

void mechanism_await_filters(void)
{
	if (chosen()->await_filters)
		chosen()->await_filters();
}

/* A domain can forge the mark, as it can jump to any syscall instruction and be caught there. */
bool mechanism_caught_call(const struct thread *thread)
{
	return (thread->scratch->rax & PKU_DELEGATE_MARK) && thread->regs.rip - 1 < USER_END;
}

bool mechanism_traps_all(void)
{
	return config.mechanism == MECHANISM_DISPATCH;
}

/* The module leaves a call to the kernel when the selector's page has to be fetched. */
bool mechanism_trapped_last(const struct thread *thread)
{
	return mechanism_traps_all() || (config.mechanism == MECHANISM_MODULE &&
					 thread->signals.fault[0] == PKU_DELEGATE_UNDECIDED);
}

bool mechanism_needs_sites(void)
{
	return chosen() == &sites_only;
}

bool mechanism_needs_dumpable(void)
{
	return config.mechanism == MECHANISM_PTRACE;
}

void mechanism_note_signal(struct thread *thread)
{
	struct regs *regs = &thread->regs;
	u64 call = config.mechanism == MECHANISM_MODULE ? thread->signals.fault[0] : regs->r11;

	if (regs->rcx != regs->rip || regs->rax != -(unsigned long)EINTR ||
	    !(call & PKU_DELEGATE_MARK))
		return;
	/* close() has let go of the descriptor even when it fails. */
	if ((u32)call != __NR_close)
		thread->interrupted_call = (u32)call;
	regs->rcx = regs->r11 = 0;
}

/* The kernel forgets the call in a real rt_sigreturn, or in a sleep, even one that is over. */
void mechanism_forget_restart(const struct regs *regs)
{
	if (!mechanism_traps_all() &&
	    (regs->rax == -(unsigned long)EINTR || (u32)regs->rax == __NR_restart_syscall))
		sys(clock_nanosleep, CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){ 0 });
}
