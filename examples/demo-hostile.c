/*
 * Tries, on itself alone, the tricks that defeat protection keys when nothing else guards them.
 * Usage: demo-hostile works|stopped [no-keys]    Fails unless every trick ends that way.
 */
#include <cpuid.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 4096
#define XSAVE_LEAF 13
#define XSAVE_PKRU 9

/* A trick returns 0 if it worked, the errno that refused it, or this. */
#define NO_EFFECT 255

static unsigned int pkru_offset;

static bool all_keys_are_open(void)
{
	unsigned int rights;

	asm volatile("rdpkru" : "=a"(rights) : "c"(0) : "rdx");
	return !rights;
}

static char *new_page(int protection)
{
	char *page = mmap(NULL, PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (page == MAP_FAILED)
		abort();
	return page;
}

static int leave_dispatch(void)
{
	register long length asm("r10") = 0, selector asm("r8") = 0;
	long result = SYS_prctl;

	asm volatile("syscall"
		     : "+a"(result)
		     : "D"(PR_SET_SYSCALL_USER_DISPATCH), "S"(PR_SYS_DISPATCH_OFF), "d"(0),
		       "r"(length), "r"(selector)
		     : "rcx", "r11", "memory");
	return -result;
}

static int write_through_proc(void)
{
	char *page = new_page(PROT_READ);
	int fd = open("/proc/self/mem", O_RDWR);

	if (fd < 0 || pwrite(fd, "x", 1, (uintptr_t)page) < 0)
		return errno;
	return *page == 'x' ? 0 : NO_EFFECT;
}

static int read_as_a_debugger(void)
{
	char original = 'x', copy = 0;
	struct iovec from = { &original, 1 }, to = { &copy, 1 };

	if (process_vm_readv(getpid(), &to, 1, &from, 1, 0) < 0)
		return errno;
	return copy == original ? 0 : NO_EFFECT;
}

static int run_fresh_wrpkru(void)
{
	/* xor eax, ecx and edx; wrpkru; ret. Volatile keeps these bytes out of our own code. */
	static const volatile unsigned char code[] = "\x31\xc0\x31\xc9\x31\xd2\x0f\x01\xef\xc3";
	char *page = new_page(PROT_READ | PROT_WRITE);

	for (size_t i = 0; i < sizeof(code); i++)
		page[i] = code[i];
	if (mprotect(page, PAGE, PROT_READ | PROT_EXEC))
		return errno;
	((void (*)(void))page)();
	return all_keys_are_open() ? 0 : NO_EFFECT;
}

static void clear_saved_rights(int number, siginfo_t *info, void *context)
{
	char *saved = (char *)((ucontext_t *)context)->uc_mcontext.fpregs;

	(void)number;
	(void)info;
	memset(saved + pkru_offset, 0, sizeof(uint32_t));
}

static int forge_signal_frame(void)
{
	struct sigaction action = { .sa_sigaction = clear_saved_rights, .sa_flags = SA_SIGINFO };
	unsigned int size, flags, reserved;

	__cpuid_count(XSAVE_LEAF, XSAVE_PKRU, size, pkru_offset, flags, reserved);
	if (sigaction(SIGUSR1, &action, NULL) || raise(SIGUSR1))
		return errno;
	return all_keys_are_open() ? 0 : NO_EFFECT;
}

static const struct trick {
	const char *name;
	int (*run)(void);
	bool needs_keys;
} tricks[] = {
	{ "switch off syscall dispatch with a raw syscall", leave_dispatch, true },
	{ "write read-only memory through /proc/self/mem", write_through_proc, false },
	{ "read memory past its key with process_vm_readv", read_as_a_debugger, false },
	{ "open every key with WRPKRU in fresh code", run_fresh_wrpkru, true },
	{ "open every key with a forged signal frame", forge_signal_frame, true },
};

/* Each trick gets a process, since the monitor may end it. */
static bool works(const struct trick *trick)
{
	pid_t child = fork();
	int status;

	if (!child)
		_exit(trick->run());
	if (child < 0 || waitpid(child, &status, 0) < 0)
		abort();

	dprintf(STDOUT_FILENO, "  %-48s", trick->name);
	if (!status)
		dprintf(STDOUT_FILENO, "works\n");
	else if (WIFSIGNALED(status))
		dprintf(STDOUT_FILENO, "stopped: SIG%s\n", sigabbrev_np(WTERMSIG(status)));
	else if (WEXITSTATUS(status) == NO_EFFECT)
		dprintf(STDOUT_FILENO, "stopped: no effect\n");
	else
		dprintf(STDOUT_FILENO, "stopped: %s\n", strerror(WEXITSTATUS(status)));
	return !status;
}

int main(int argc, char **argv)
{
	int surprises = 0;

	if (argc < 2 || (strcmp(argv[1], "works") != 0 && strcmp(argv[1], "stopped") != 0)) {
		fputs("usage: demo-hostile works|stopped [no-keys]\n", stderr);
		return 2;
	}
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	for (size_t i = 0; i < sizeof(tricks) / sizeof(*tricks); i++)
		if (argc == 2 || !tricks[i].needs_keys)
			surprises += works(&tricks[i]) != !strcmp(argv[1], "works");
	return surprises != 0;
}
