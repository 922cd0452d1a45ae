/* State that the whole process shares. */
#include <asm/prctl.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <mqueue.h>
#include <string.h>
#include <sys/msg.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "probe.h"

#define PR_SET_MDWE 65
#define NOBODY 65534

static void keeps_the_monitor_in_charge(void)
{
	unsigned int action = SECCOMP_RET_ALLOW;

	CHECK_ERRNO(prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF, 0, 0, 0), EINVAL);
	CHECK_ERRNO(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT), EINVAL);
	CHECK_ERRNO(syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &action), EINVAL);
	CHECK_ERRNO(prctl(PR_SET_MDWE, 1, 0, 0, 0), EINVAL);
	CHECK_ERRNO(syscall(SYS_arch_prctl, ARCH_SET_GS, 0), EPERM);
	CHECK_ERRNO(syscall(SYS_arch_prctl, ARCH_SET_GS | 1UL << 32, 0), EPERM);
	CHECK_ERRNO(syscall(SYS_arch_prctl, ARCH_MAP_VDSO_32, 0), EINVAL);
	CHECK_ERRNO(personality(READ_IMPLIES_EXEC), EINVAL);
	CHECK_ERRNO(personality(MMAP_PAGE_ZERO), EINVAL);
	CHECK_EQ(prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0), 1);
}

static void changes_its_own_settings(void)
{
	struct rlimit limit = { 100, 100 };
	unsigned long base;
	char name[16];

	CHECK_EQ(prctl(PR_SET_NAME, "worker"), 0);
	CHECK_EQ(prctl(PR_GET_NAME, name), 0);
	CHECK(!strcmp(name, "worker"));
	CHECK_EQ(prctl(PR_SET_PDEATHSIG, SIGTERM), 0);
	CHECK_EQ(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
	CHECK_EQ(syscall(SYS_arch_prctl, ARCH_GET_FS, &base), 0);
	CHECK_EQ(base, __builtin_thread_pointer());
	CHECK_EQ(syscall(SYS_arch_prctl, ARCH_SET_FS, base), 0);
	CHECK(personality(ADDR_NO_RANDOMIZE) >= 0);
	CHECK_EQ(personality(0xffffffff), ADDR_NO_RANDOMIZE);
	CHECK_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
	CHECK_EQ(sysconf(_SC_OPEN_MAX), 100);
	umask(027);
	CHECK_EQ(umask(0), 027);
}

/* The files of a process that is not dumpable belong to root. */
static void is_never_dumpable(void)
{
	struct stat file;

	CHECK_EQ(prctl(PR_GET_DUMPABLE), 1);
	if (!getuid())
		CHECK_EQ(setuid(NOBODY), 0);
	CHECK_EQ(prctl(PR_SET_DUMPABLE, 0), 0);
	CHECK_EQ(prctl(PR_GET_DUMPABLE), 0);
	CHECK_EQ(prctl(PR_SET_DUMPABLE, 1), 0);
	CHECK_EQ(prctl(PR_GET_DUMPABLE), 1);
	CHECK_ERRNO(prctl(PR_SET_DUMPABLE, 2), EINVAL);
	CHECK_EQ(stat("/proc/self/mem", &file), 0);
	/* A tracer without privileges can read only a dumpable process. */
	CHECK(!file.st_uid || status_field("TracerPid:"));
}

static void root_loses_dangerous_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[2];

	CHECK_EQ(syscall(SYS_capget, &header, sets), 0);
	CHECK_EQ(sets[0].permitted & (CAP_TO_MASK(CAP_SYS_ADMIN) | CAP_TO_MASK(CAP_SYS_RAWIO) |
				      CAP_TO_MASK(CAP_SYS_PTRACE) | CAP_TO_MASK(CAP_SYS_TIME)),
		 0);
	CHECK_EQ(sets[1].permitted & CAP_TO_MASK(CAP_BPF), 0);
	CHECK(sets[0].effective & CAP_TO_MASK(CAP_CHOWN));
}

static void cannot_arrange_a_reserved_signal(void)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGSYS };
	timer_t timer;

	CHECK_ERRNO(timer_create(CLOCK_MONOTONIC, &event, &timer), EINVAL);
	CHECK_ERRNO(mq_notify(-1, &event), EINVAL);
	CHECK_ERRNO(prctl(PR_SET_PDEATHSIG, SIGSEGV), EINVAL);
}

static void uses_timers_and_queues(void)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1 };
	struct itimerspec soon = { .it_value.tv_nsec = 1000 };
	long message[2] = { 1, 42 }, received[2];
	int queue = msgget(IPC_PRIVATE, 0600);
	timer_t timer;
	sigset_t set;

	CHECK_EQ(msgsnd(queue, message, sizeof(long), 0), 0);
	CHECK_EQ(msgrcv(queue, received, sizeof(long), 0, 0), sizeof(long));
	CHECK_EQ(msgctl(queue, IPC_RMID, NULL), 0);
	CHECK_EQ(received[1], 42);

	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	CHECK_EQ(sigprocmask(SIG_BLOCK, &set, NULL), 0);
	CHECK_EQ(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
	CHECK_EQ(timer_settime(timer, 0, &soon, NULL), 0);
	CHECK_EQ(sigwaitinfo(&set, NULL), SIGUSR1);
	CHECK_EQ(timer_delete(timer), 0);
}

static const struct test_case cases[] = {
	{ CASE(keeps_the_monitor_in_charge), .flags = GUARD },
	{ CASE(changes_its_own_settings), .flags = ALSO_NATIVE },
	{ CASE(is_never_dumpable), .flags = GUARD },
	{ CASE(root_loses_dangerous_capabilities), .flags = GUARD | ROOT_ONLY },
	{ CASE(cannot_arrange_a_reserved_signal), .flags = GUARD },
	{ CASE(uses_timers_and_queues), .flags = ALSO_NATIVE },
};

TEST_MAIN(cases)
