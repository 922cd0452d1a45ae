/* Faults, and the syscalls that the filter sends back to be emulated. */
#include <fcntl.h>
#include <sys/stat.h>

#include "domain/guest_calls.h"
#include "sandbox/helper/stub.h"

#define SA_RESTORER 0x04000000
#define CAUSED_BY_SECCOMP 1
#define SIGNALS 64
#define CAUGHT                                                                                     \
	(BIT(SIGILL - 1) | BIT(SIGTRAP - 1) | BIT(SIGBUS - 1) | BIT(SIGFPE - 1) |                  \
	 BIT(SIGSEGV - 1) | BIT(SIGALRM - 1) | BIT(SIGSYS - 1))

void fail(struct guest_failure failure)
{
	static u32 first;
	const ucontext_t *trap = self()->trap;

	lock(&first);
	if (trap && !setup.sealed) {
		failure.rip = trap->uc_mcontext.gregs[REG_RIP];
		failure.rsp = trap->uc_mcontext.gregs[REG_RSP];
	}
	/* Field by field: the padding holds a piece of the stack. */
	control->failure.cause = failure.cause;
	control->failure.value = failure.value;
	control->failure.is_fault = failure.is_fault;
	control->failure.rip = failure.rip;
	control->failure.rsp = failure.rsp;
	control->failure.address = setup.sealed ? 0 : failure.address;
	WRITE_ONCE(control->failed, true);
	for (int i = 0; i < CONTEXTS_MAX; i++)
		if ((!i || workers_tid(i)) && channel_break(&control->channels[i]))
			sys(futex, &control->channels[i].turn, FUTEX_WAKE, INT32_MAX);
	for (;;)
		sys(exit_group, EXIT_JENNY);
}

static long emulate_open(const char *path, int flags)
{
	return (flags & ~O_CLOEXEC) == O_RDONLY ? serve_open(path) : -EPERM;
}

/* The loader asks only whether a folder is worth searching. */
static long emulate_stat(int fd, const char *path, struct stat *file, int flags)
{
	if ((flags & AT_EMPTY_PATH) && (!path || !*path))
		return sys(fstat, fd, file);
	if (!setup.loading)
		return -EPERM;
	*file = (struct stat){ .st_mode = S_IFDIR };
	return 0;
}

static long emulate(int nr, const ucontext_t *trap)
{
	const greg_t *r = trap->uc_mcontext.gregs;
	long a = r[REG_RDI], b = r[REG_RSI], c = r[REG_RDX], d = r[REG_R10];

	if (is_filtered() && !IS_AMONG(nr, harmless))
		return serve_ask(MESSAGE_SYSCALL, nr,
				 (const long[]){ a, b, c, d, r[REG_R8], r[REG_R9] });
	switch (nr) {
	case __NR_mmap:
		return memory_map(a, b, (int)c, (int)d, (int)r[REG_R8], r[REG_R9]);
	case __NR_munmap:
		return memory_unmap(a, b);
	case __NR_mremap:
		return memory_remap(a, b, c, (int)d);
	case __NR_mprotect:
		return memory_protect(a, b, (int)c);
	case __NR_madvise:
		return memory_advise(a, b, (int)c);
	case __NR_clone:
		return workers_clone(trap);
	case __NR_set_tid_address:
		self()->job.clear_tid = (int *)a;
		return self()->tid;
	case __NR_rt_sigprocmask:
		if (c)
			*(u64 *)c = 0;
		return 0;
	case __NR_tgkill:
		if ((int)b != self()->tid || (int)c <= 0 || (int)c > SIGNALS)
			return -EPERM;
		fail((struct guest_failure){ .cause = GUEST_SIGNAL, .value = (int)c });
	case __NR_close:
		return serve_close((int)a);
	case __NR_open:
		return emulate_open((char *)a, (int)b);
	case __NR_openat:
		return emulate_open((char *)b, (int)c);
	case __NR_newfstatat:
		return emulate_stat((int)a, (char *)b, (struct stat *)c, (int)d);
	default:
		if (nr == __NR_exit && self()->job.context == OWN_THREAD)
			workers_end_own_thread();
		fail((struct guest_failure){ .cause = GUEST_EXIT, .value = (int)a });
	}
}

/* The host's signal reaches any worker. Only the late one can say where it is. */
static void on_alarm(void)
{
	unsigned int context = READ_ONCE(control->late) - 1;

	if (context >= CONTEXTS_MAX)
		return;
	if (workers_tid(context) == self()->tid)
		fail((struct guest_failure){ .cause = GUEST_TIME });
	sys(tgkill, sys(getpid), workers_tid(context), SIGALRM);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	const ucontext_t *outer = self()->trap;
	ucontext_t *trap = context;

	self()->trap = outer ?: trap;
	if (number == SIGALRM)
		on_alarm();
	else if (number == SIGSYS && info->si_code == CAUSED_BY_SECCOMP)
		trap->uc_mcontext.gregs[REG_RAX] = emulate(info->si_syscall, trap);
	else
		fail((struct guest_failure){
			.cause = GUEST_SIGNAL,
			.value = number,
			.is_fault = true,
			.address = info->si_code > 0 ? (unsigned long)info->si_addr : 0 });
	self()->trap = outer;
}

long traps_install(void)
{
	const unsigned long action[] = { (unsigned long)on_signal,
					 SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART |
						 SA_RESTORER,
					 (unsigned long)gate_sigreturn, BIT(SIGALRM - 1) };
	long error = sys(rt_sigprocmask, SIG_SETMASK, &(u64){ ~0UL }, NULL, sizeof(u64));

	for (int number = 1; number <= SIGNALS && !error; number++)
		if (CAUGHT & BIT(number - 1))
			error = sys(rt_sigaction, number, action, NULL, sizeof(u64));
	return error;
}

void traps_unblock(void)
{
	sys(rt_sigprocmask, SIG_SETMASK, &(u64){ ~CAUGHT }, NULL, sizeof(u64));
}
