/* Every way into the kernel leads to the monitor, and keeps the kernel's calling convention. */
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>

#include "probe.h"

#define X32_BIT 0x40000000L
#define I386_GETPID 20
#define ARITHMETIC_FLAGS 0x8d5UL

/* The layout is known to the assembly below. */
struct machine {
	unsigned long rax, flags, general[12], red_zone[16];
	unsigned char vectors[16][32];
};

struct machine before, after;

/* Each loads @before, calls getppid at its site, and stores @after. */
void call_with_constant(void), call_with_register(void);
extern const unsigned char call_with_constant_site[];

__asm__(".macro define_call name, load_number:vararg\n"
	".pushsection .text\n"
	".type \\name, @function\n"
	"\\name: .cfi_startproc\n"
	".irp r, rbx, rbp, r12, r13, r14, r15; push %\\r; .endr\n"
	"pushq before+8(%rip); popfq\n"
	".set at, 0; .rept 16; mov before+112+at(%rip), %rax; mov %rax, at-128(%rsp)\n"
	".set at, at+8; .endr\n"
	".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
	"vmovdqu before+240+32*\\n(%rip), %ymm\\n; .endr\n"
	".set at, 16; .irp r, rbx, rdx, rsi, rdi, rbp, r8, r9, r10, r12, r13, r14, r15\n"
	"mov before+at(%rip), %\\r; .set at, at+8; .endr\n"
	"mov before(%rip), %rcx\n"
	"\\name\\()_site: \\load_number; syscall\n"
	"mov %rax, after(%rip)\n"
	".set at, 16; .irp r, rbx, rdx, rsi, rdi, rbp, r8, r9, r10, r12, r13, r14, r15\n"
	"mov %\\r, after+at(%rip); .set at, at+8; .endr\n"
	".set at, 0; .rept 16; mov at-128(%rsp), %rax; mov %rax, after+112+at(%rip)\n"
	".set at, at+8; .endr\n"
	"pushfq; popq after+8(%rip); pushq $0x202; popfq\n"
	".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
	"vmovdqu %ymm\\n, after+240+32*\\n(%rip); .endr\n"
	".irp r, r15, r14, r13, r12, rbp, rbx; pop %\\r; .endr\n"
	"vzeroupper; ret; .cfi_endproc\n"
	".size \\name, .-\\name\n"
	".popsection\n"
	".endm\n"
	"define_call call_with_constant, mov $110, %eax\n"
	"define_call call_with_register, mov %rcx, %rax\n");

static void check_call(void (*call)(void), long nr, long result, unsigned long flags)
{
	static uint32_t seed = 1;

	for (size_t i = 0; i < sizeof(before); i++) {
		seed = seed * 1664525 + 1013904223;
		((unsigned char *)&before)[i] = seed >> 24;
	}
	before.rax = nr;
	before.flags = (before.flags & ARITHMETIC_FLAGS) | flags | 0x202;
	call();
	CHECK_EQ(after.rax, result);
	CHECK_EQ(after.flags, before.flags);
	for (size_t i = 0; i < COUNT(before.general); i++)
		CHECK_EQ(after.general[i], before.general[i]);
	CHECK(!memcmp(after.red_zone, before.red_zone, sizeof(before.red_zone)));
	CHECK(!memcmp(after.vectors, before.vectors, sizeof(before.vectors)));
}

/* The first rounds trap, and the later ones take the patch. */
static void check_calls(int rounds, unsigned long flags)
{
	long parent = getppid();

	for (int i = 0; i < rounds; i++) {
		check_call(call_with_constant, SYS_getppid, parent, flags);
		check_call(call_with_register, SYS_getppid, parent, flags);
		check_call(call_with_register, 9999, -ENOSYS, flags);
	}
}

static void registers_flags_and_red_zone_survive(void)
{
	check_calls(HOT, 0);
}

static void the_direction_flag_turns_no_copy(void)
{
	for (int i = 0; i < HOT; i++) {
		volatile long masks[2] = { -1, -1 };

		__asm__ volatile("std");
		bare_syscall6(SYS_rt_sigprocmask, SIG_BLOCK, 0, (long)&masks[1], sizeof(long), 0,
			      0);
		__asm__ volatile("cld");
		CHECK(masks[0] == -1 && !masks[1]);
	}
}

static void the_direction_flag_survives(void)
{
	check_calls(HOT, FLAG_DIRECTION);
}

static void the_alignment_flag_survives(void)
{
	check_calls(HOT, FLAG_ALIGNMENT);
}

static void hot_sites_are_patched(void)
{
	unsigned char original[7];

	memcpy(original, call_with_constant_site, sizeof(original));
	check_calls(HOT, 0);
	CHECK(memcmp(original, call_with_constant_site, sizeof(original)) != 0);
}

static void registers_survive_signals_at_any_point(void)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGALRM };
	timer_t timer;

	handle(SIGALRM, count_signal, 0);
	CHECK(!timer_create(CLOCK_MONOTONIC, &event, &timer));
	for (int seen = 0; seen < 5000; seen++) {
		struct itimerspec soon = { .it_value.tv_nsec = 5000 + 7 * seen };

		CHECK(!timer_settime(timer, 0, &soon, NULL));
		while (signals_seen[SIGALRM] == seen)
			check_calls(1, seen & 1 ? FLAG_DIRECTION : 0);
	}
}

/* With LD_BIND_NOT, each call passes the gate that stands in for the loader's XRSTOR. */
static void lazy_binding_survives_signals_at_any_point(void)
{
	timer_t timer;
	char text[32];

	handle(SIGALRM, count_signal, 0);
	CHECK(!timer_create(CLOCK_MONOTONIC, NULL, &timer));
	for (int seen = 0; seen < 1000; seen++) {
		struct itimerspec soon = { .it_value.tv_nsec = 5000 + 7 * seen };

		CHECK(!timer_settime(timer, 0, &soon, NULL));
		while (signals_seen[SIGALRM] == seen) {
			snprintf(text, sizeof(text), "%g %d", seen + 0.5, seen);
			CHECK(strtod(text, NULL) == seen + 0.5);
		}
	}
}

static void single_stepping_never_shows_the_monitor(void)
{
	handle(SIGTRAP, count_signal, 0);
	check_calls(1, FLAG_TRAP);
	CHECK(signals_seen[SIGTRAP] > 300);
	check_calls(HOT, 0);
	signals_seen[SIGTRAP] = 0;
	check_calls(1, FLAG_TRAP);
	CHECK(signals_seen[SIGTRAP] > 300);
}

static void a_call_needs_no_stack(void)
{
	for (int i = 0; i < HOT; i++) {
		long result;

		__asm__ volatile("mov %%rsp, %%rbx; xor %%esp, %%esp\n"
				 "mov %1, %%eax; syscall; mov %%rbx, %%rsp"
				 : "=a"(result)
				 : "i"(SYS_getppid)
				 : "rbx", "rcx", "r11", "cc");
		CHECK_EQ(result, getppid());
	}
}

static void raw_syscalls_are_judged_cold_and_hot(void)
{
	for (int i = 0; i < HOT; i++) {
		CHECK_EQ(bare_syscall(SYS_munmap, WINDOW_START, PAGE, 0), -EPERM);
		CHECK_ERRNO(syscall(SYS_munmap, WINDOW_START, PAGE), EPERM);
	}
	check_confined();
}

static atomic_bool swaps_wanted, swapping;

static void *swap_the_number(void *scratch)
{
	volatile long *number = (long *)((char *)scratch + SCRATCH_RAX);

	while (!swaps_wanted)
		__builtin_ia32_pause();
	swapping = true;
	while (swaps_wanted) {
		*number = SYS_mprotect;
		*number = SYS_getppid;
	}
	swapping = false;
	return NULL;
}

/* Unjudged, the mprotect would give ENOMEM. */
static void another_thread_cannot_swap_the_number(void)
{
	long parent = getppid();

	start_thread(swap_the_number, *(void **)(thread_state() + THREAD_SCRATCH));
	swaps_wanted = true;
	while (!swapping)
		__builtin_ia32_pause();
	for (int i = repeats(500 * HOT); i; i--) {
		long result = bare_syscall(SYS_getppid, WINDOW_END - PAGE, PAGE, PROT_NONE);

		if (result != parent && result != -EPERM)
			__builtin_trap(); /* a report would need syscalls that go unswapped */
	}
	swaps_wanted = false;
	while (swapping)
		__builtin_ia32_pause();
}

static void a_syscall_inside_another_instruction_is_judged(void)
{
	for (int i = 0; i < HOT; i++) {
		long result = SYS_munmap;
		unsigned int constant;

		/* The constant's bytes are a syscall and two NOPs. */
		__asm__ volatile("test $1, %4; jz 1f + 1; 1: mov $0x9090050f, %%edx"
				 : "+a"(result), "=&d"(constant)
				 : "D"(WINDOW_START), "S"(PAGE), "r"(i)
				 : "rcx", "r11", "cc");
		if (i & 1)
			CHECK_EQ(constant, 0x9090050f);
		else
			CHECK_EQ(result, -EPERM);
	}
}

static void high_bits_of_the_number_are_ignored(void)
{
	for (int i = 0; i < HOT; i++)
		CHECK_EQ(syscall(SYS_getpid | 1L << (32 + i % 32)), getpid());
}

static void high_bits_hide_nothing(void)
{
	for (int i = 0; i < HOT; i++) {
		long high = 1L << (32 + i % 32);

		CHECK_ERRNO(syscall(SYS_munmap | high, WINDOW_START, PAGE), EPERM);
		CHECK_ERRNO(syscall(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH | high, 0, 0, 0, 0),
			    EINVAL);
	}
	check_confined();
}

static void unknown_and_x32_numbers_get_enosys(void)
{
	const long numbers[] = {
		SYSCALL_COUNT,	     400, 512, 1 << 16, -1, INT32_MIN, X32_BIT | SYS_getpid,
		X32_BIT | SYS_munmap
	};

	for (size_t i = 0; i < HOT; i++)
		CHECK_ERRNO(syscall(numbers[i % COUNT(numbers)], WINDOW_START, PAGE), ENOSYS);
}

static void call_int80(void)
{
	for (int i = 0; i < HOT; i++) {
		int result = I386_GETPID;

		__asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11");
		CHECK_EQ(result, -ENOSYS);
	}
	check_confined();
}

/* A kernel without the 32-bit table raises SIGSEGV. */
static void int80_is_refused(void)
{
	int end = in_child(call_int80);

	CHECK(end == 0 || end == -SIGSEGV);
}

static void call_sysenter(void)
{
	char *stack = mmap(NULL, PAGE, READ_WRITE, ANONYMOUS | MAP_32BIT, -1, 0);

	/* exit_group(0) in the 32-bit table */
	__asm__ volatile("mov %0, %%rbp; sysenter" : : "r"(stack), "a"(252), "b"(0));
}

static void sysenter_ends_the_process(void)
{
	int end = in_child(call_sysenter);

	CHECK(end < 0 || end == 125);
}

static void dispatch_cannot_be_switched_off(void)
{
	static char selector;

	CHECK_ERRNO(prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF, 0, 0, 0), EINVAL);
	CHECK_ERRNO(prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0, &selector),
		    EINVAL);
	check_confined();
}

static void restart_syscall_resumes_nothing(void)
{
	handle(SIGALRM, count_signal, 0);
	ualarm(20000, 20000);
	CHECK_ERRNO(nanosleep(&(struct timespec){ 10, 0 }, NULL), EINTR);
	ualarm(0, 0);
	CHECK_ERRNO(syscall(SYS_restart_syscall), EINTR);
}

/* The kernel restarts this one through restart_syscall. */
static void a_sleep_goes_on_after_a_stop(void)
{
	atomic_int child = fork();
	int status;

	if (!child)
		_exit(usleep(300000) ? errno : 0);
	wait_until_asleep(&child);
	CHECK(!kill(child, SIGSTOP));
	CHECK_EQ(waitpid(child, &status, WUNTRACED), child);
	CHECK(WIFSTOPPED(status) && !kill(child, SIGCONT));
	CHECK_EQ(wait_for(child), 0);
}

static void check_unwritable(void *target)
{
	int ends[2];

	CHECK(!pipe(ends) && write(ends[1], "\0\0\0\0\0\0\0", 8) == 8);
	CHECK_ERRNO(read(ends[0], target, 8), EFAULT);
	CHECK_ERRNO(readv(ends[0], &(struct iovec){ target, 8 }, 1), EFAULT);
	CHECK_ERRNO(syscall(SYS_fstat, ends[0], target), EFAULT);
	CHECK_ERRNO(syscall(SYS_pipe2, target, 0), EFAULT);
	CHECK_ERRNO(syscall(SYS_readlink, "/proc/self/cwd", target, 8), EFAULT);
	CHECK_ERRNO(syscall(SYS_rt_sigaction, SIGUSR1, NULL, target, 8), EFAULT);
	CHECK_ERRNO(syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, target, 8), EFAULT);
	CHECK_ERRNO(syscall(SYS_rt_sigpending, target, 8), EFAULT);
	CHECK_ERRNO(syscall(SYS_sigaltstack, NULL, target), EFAULT);
	CHECK_ERRNO(syscall(SYS_arch_prctl, 0x1003 /* ARCH_GET_FS */, target), EFAULT);
	CHECK_ERRNO(syscall(SYS_get_robust_list, 0, target, target), EFAULT);
	CHECK_ERRNO(syscall(SYS_prctl, PR_GET_NAME, target), EFAULT);
	CHECK(!close(ends[0]) && !close(ends[1]));
}

static void check_unreadable(void *source)
{
	int ends[2];

	CHECK(!pipe(ends));
	CHECK_ERRNO(write(ends[1], source, 8), EFAULT);
	CHECK_ERRNO(writev(ends[1], &(struct iovec){ source, 8 }, 1), EFAULT);
	CHECK_ERRNO(writev(ends[1], source, 1), EFAULT);
	CHECK_ERRNO(open(source, O_RDONLY), EFAULT);
	CHECK_ERRNO(mkdir(source, 0700), EFAULT);
	CHECK_ERRNO(syscall(SYS_rt_sigaction, SIGUSR1, source, NULL, 8), EFAULT);
	CHECK_ERRNO(syscall(SYS_rt_sigprocmask, SIG_BLOCK, source, NULL, 8), EFAULT);
	CHECK_ERRNO(syscall(SYS_rt_sigsuspend, source, 8), EFAULT);
	CHECK_ERRNO(syscall(SYS_ppoll, NULL, 0, NULL, source, 8), EFAULT);
	CHECK_ERRNO(syscall(SYS_pselect6, 0, NULL, NULL, NULL, NULL, source), EFAULT);
	CHECK_ERRNO(syscall(SYS_rt_sigqueueinfo, getpid(), SIGUSR1, source), EFAULT);
	CHECK_ERRNO(syscall(SYS_sigaltstack, source, NULL), EFAULT);
	CHECK(!close(ends[0]) && !close(ends[1]));
}

static void bad_pointers_get_efault(void)
{
	void *const pointers[] = { map_pages(1, PROT_NONE), (void *)8, (void *)(1UL << 63),
				   (void *)-8L };

	for (size_t i = 0; i < COUNT(pointers); i++) {
		check_unreadable(pointers[i]);
		check_unwritable(pointers[i]);
	}
	check_unwritable(map_pages(1, PROT_READ));
}

static void pointers_into_the_monitor_get_efault(void)
{
	for (int i = 0; i < HOT; i++) {
		check_unreadable(thread_state() + THREAD_REGS);
		check_unwritable(thread_state() + THREAD_REGS);
		check_unwritable(thread_state() + THREAD_SELECTOR);
	}
	check_confined();
}

static void a_path_may_end_at_the_end_of_its_mapping(void)
{
	char *page = map_pages(2, READ_WRITE), *path = page + PAGE - sizeof("/dev/null");

	CHECK(!mprotect(page + PAGE, PAGE, PROT_NONE));
	memcpy(path, "/dev/null", sizeof("/dev/null"));
	CHECK(open(path, O_RDONLY) >= 0);
	page[PAGE - 1] = 'x';
	CHECK_ERRNO(open(path, O_RDONLY), EFAULT);
	memset(page, 'x', PAGE);
	CHECK_ERRNO(open(page, O_RDONLY), ENAMETOOLONG);
}

static const struct test_case cases[] = {
	{ CASE(registers_flags_and_red_zone_survive), .flags = ALSO_NATIVE },
	{ CASE(the_direction_flag_survives), .flags = ALSO_NATIVE },
	{ CASE(the_direction_flag_turns_no_copy), .flags = ALSO_NATIVE },
	{ CASE(the_alignment_flag_survives), .flags = ALSO_NATIVE },
	{ CASE(hot_sites_are_patched), .env = { "MECHANISM=dispatch" } },
	{ CASE(registers_survive_signals_at_any_point), .flags = ALSO_NATIVE },
	{ CASE(lazy_binding_survives_signals_at_any_point), .env = { "LD_BIND_NOT=1" } },
	{ CASE(single_stepping_never_shows_the_monitor), .flags = ALSO_NATIVE },
	{ CASE(a_call_needs_no_stack), .flags = ALSO_NATIVE },
	{ CASE(raw_syscalls_are_judged_cold_and_hot), .flags = GUARD },
	{ CASE(another_thread_cannot_swap_the_number), .flags = GUARD },
	{ CASE(a_syscall_inside_another_instruction_is_judged), .flags = GUARD },
	{ CASE(high_bits_of_the_number_are_ignored), .flags = ALSO_NATIVE },
	{ CASE(high_bits_hide_nothing), .flags = GUARD },
	{ CASE(unknown_and_x32_numbers_get_enosys), .flags = GUARD },
	{ CASE(int80_is_refused), .flags = GUARD },
	{ CASE(sysenter_ends_the_process), .flags = GUARD },
	{ CASE(dispatch_cannot_be_switched_off), .flags = GUARD },
	{ CASE(restart_syscall_resumes_nothing), .flags = ALSO_NATIVE },
	{ CASE(a_sleep_goes_on_after_a_stop), .flags = ALSO_NATIVE },
	{ CASE(bad_pointers_get_efault), .flags = ALSO_NATIVE },
	{ CASE(pointers_into_the_monitor_get_efault), .flags = GUARD },
	{ CASE(a_path_may_end_at_the_end_of_its_mapping), .flags = ALSO_NATIVE },
};

TEST_MAIN(cases)
