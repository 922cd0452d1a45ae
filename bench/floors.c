/* The work that the hardware and the kernel force on any monitor, with no checks. Runs natively. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"

static int key;
static unsigned int domain_rights;
static volatile char selector = SYSCALL_DISPATCH_FILTER_ALLOW;

static inline void write_rights(unsigned int rights)
{
	asm volatile("wrpkru" : : "a"(rights), "c"(0), "d"(0) : "memory");
}

static void take_key(void)
{
	key = pkey_alloc(0, 0);
	REQUIRE(key > 0);
	domain_rights = PKEY_DISABLE_ACCESS << (2 * key);
}

/* Into the monitor and out again, once for the call and once for the return. */
static void cross_twice(long times)
{
	for (times *= 2; times; times--) {
		write_rights(0);
		write_rights(domain_rights);
	}
}

static void cross_twice_with_tls(long times)
{
	void *bases[] = { __builtin_thread_pointer(), &domain_rights };

	for (times *= 2; times--;) {
		write_rights(0);
		asm volatile("wrfsbase %0" : : "r"(bases[times & 1]) : "memory");
		write_rights(domain_rights);
	}
}

/* One idle domain loses its key and another gets it, each with its pages in use. */
static char *areas[MANY_DOMAINS];

static void map_areas(void)
{
	take_key();
	for (int i = 0; i < MANY_DOMAINS; i++) {
		/* A page apart, so that each is a mapping of its own. */
		areas[i] = mmap(NULL, MAPPED_SIZE + 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS,
				-1, 0);
		REQUIRE(!mprotect(areas[i], MAPPED_SIZE, PROT_READ | PROT_WRITE));
		memset(areas[i], 1, MAPPED_SIZE);
	}
}

static void pass_key_on(long times)
{
	static int holder;

	while (times--) {
		REQUIRE(!pkey_mprotect(areas[holder], MAPPED_SIZE, PROT_READ | PROT_WRITE, 0));
		holder = (holder + 1) % MANY_DOMAINS;
		REQUIRE(!pkey_mprotect(areas[holder], MAPPED_SIZE, PROT_READ | PROT_WRITE, key));
	}
}

static void arm_dispatch(void)
{
	take_key();
	REQUIRE(!prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0, &selector));
}

/* Only the monitor may write the selector, and the call must run with the domain's rights. */
static inline void write_selector(char value)
{
	write_rights(0);
	selector = value;
	write_rights(domain_rights);
}

/* A function of its own, as libc's getppid is. */
static __attribute__((noinline)) void gated_getppid(void)
{
	long number = SYS_getppid;

	write_selector(SYSCALL_DISPATCH_FILTER_ALLOW);
	asm volatile("syscall" : "+a"(number) : : "rcx", "r11", "memory");
	write_selector(SYSCALL_DISPATCH_FILTER_BLOCK);
}

static void pass_through_dispatch(long times)
{
	while (times--)
		gated_getppid();
	selector = SYSCALL_DISPATCH_FILTER_ALLOW;
}

static int catch_call(int number, unsigned int action, unsigned int flags)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, action),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { sizeof(code) / sizeof(code[0]), code };
	int result;

	REQUIRE(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	result = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
	REQUIRE(result >= 0);
	return result;
}

static void catch_another_call(void)
{
	catch_call(SYS_reboot, SECCOMP_RET_ERRNO, 0);
}

/* A child answers each getppid, with same-CPU wake-up if the kernel has that. */
static void start_listener(void)
{
	int listener =
		catch_call(SYS_getppid, SECCOMP_RET_USER_NOTIF, SECCOMP_FILTER_FLAG_NEW_LISTENER);
	pid_t child = fork();

	REQUIRE(child >= 0);
	if (child)
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	ioctl(listener, SECCOMP_IOW(4, __u64), 1UL);
	for (;;) {
		struct seccomp_notif note = { 0 };

		REQUIRE(!ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &note));
		ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND,
		      &(struct seccomp_notif_resp){ .id = note.id });
	}
}

/* The parent resumes its child after each getppid, and does nothing else. */
static void start_tracer(void)
{
	pid_t child = fork();
	int status;

	if (!child) {
		REQUIRE(!ptrace(PTRACE_TRACEME, 0, NULL, NULL) && !raise(SIGSTOP));
		catch_call(SYS_getppid, SECCOMP_RET_TRACE, 0);
		return;
	}
	REQUIRE(child > 0 && waitpid(child, &status, 0) == child);
	REQUIRE(!ptrace(PTRACE_SETOPTIONS, child, NULL, PTRACE_O_TRACESECCOMP | PTRACE_O_EXITKILL));
	while (WIFSTOPPED(status))
		REQUIRE(!ptrace(PTRACE_CONT, child, NULL, NULL) && waitpid(child, &status, 0) > 0);
	exit(status != 0);
}

static void stop_once(long times)
{
	while (times--)
		getppid();
}

const struct operation operations[] = {
	{ "stop", stop_once, start_tracer },
	{ "seccomp", stop_once, catch_another_call },
	{ "notification", stop_once, start_listener },
	{ "dispatch", pass_through_dispatch, arm_dispatch },
	{ "wrpkru", cross_twice, take_key },
	{ "wrpkru-fs", cross_twice_with_tls, take_key },
	{ "rekey", pass_key_on, map_areas },
	{ 0 },
};
