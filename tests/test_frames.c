/* No signal frame, real or forged, gives a domain rights or writes where it could not. */
#include <cpuid.h>
#include <sys/pidfd.h>

#include "probe.h"

#define XSAVE_SOFTWARE 464 /* the kernel's magic number and sizes */
#define XSAVE_FEATURES 512
#define STACK_SIZE (16 * PAGE)

static void (*forge)(ucontext_t *frame);

static char *xsave_area(ucontext_t *frame)
{
	return (char *)frame->uc_mcontext.fpregs;
}

static void open_every_key(ucontext_t *frame)
{
	unsigned int size, offset, unused;

	__cpuid_count(0xd, 9, size, offset, unused, unused);
	memset(xsave_area(frame) + offset, 0, size);
	*(uint64_t *)(xsave_area(frame) + XSAVE_FEATURES) |= XFEATURE_PKRU;
	((struct _fpx_sw_bytes *)(xsave_area(frame) + XSAVE_SOFTWARE))->xstate_bv |= XFEATURE_PKRU;
}

static void mark_pkru_absent(ucontext_t *frame)
{
	*(uint64_t *)(xsave_area(frame) + XSAVE_FEATURES) &= ~XFEATURE_PKRU;
}

static void drop_the_magic_number(ucontext_t *frame)
{
	memset(xsave_area(frame) + XSAVE_SOFTWARE, 0, sizeof(uint32_t));
}

static void drop_the_vector_state(ucontext_t *frame)
{
	frame->uc_mcontext.fpregs = NULL;
}

static void block_everything(ucontext_t *frame)
{
	memset(&frame->uc_sigmask, 0xff, sizeof(uint64_t));
}

static void move_the_altstack(ucontext_t *frame)
{
	frame->uc_stack = (stack_t){ map_pages(STACK_SIZE / PAGE, PROT_NONE), 0, STACK_SIZE };
}

static void choose_segments(ucontext_t *frame)
{
	registers_of(frame)[REG_CSGSFS] = 0x002b002b002b0023;
}

static void choose_flags(ucontext_t *frame)
{
	registers_of(frame)[REG_EFL] |= 0x27000; /* I/O privilege, nested task, 8086 mode */
}

static void apply_forgery(int number, siginfo_t *info, void *context)
{
	count_signal(number, info, context);
	check_confined();
	forge(context);
}

static void edited_frames_give_no_rights(void)
{
	void (*const forgeries[])(ucontext_t *) = {
		open_every_key,	   mark_pkru_absent, drop_the_magic_number, drop_the_vector_state,
		move_the_altstack, choose_segments,  choose_flags,	    block_everything,
	};
	uint32_t pkru = read_pkru();

	handle(SIGUSR1, apply_forgery, 0);
	for (size_t i = 0; i < COUNT(forgeries); i++) {
		forge = forgeries[i];
		CHECK(!raise(SIGUSR1));
		CHECK_EQ(signals_seen[SIGUSR1], i + 1);
		CHECK_EQ(read_pkru(), pkru);
		check_confined();
	}
	CHECK_EQ(bare_syscall(SYS_getpid, 0, 0, 0), getpid());
}

static void return_with_forgery(void)
{
	handle(SIGUSR1, apply_forgery, 0);
	CHECK(!raise(SIGUSR1));
	check_confined();
}

static void load_vectors_from_the_monitor(ucontext_t *frame)
{
	frame->uc_mcontext.fpregs = (void *)(thread_state() + THREAD_REGS);
}

static void spoil_the_xsave_header(ucontext_t *frame)
{
	memset(xsave_area(frame) + XSAVE_FEATURES, 0xff, 64);
}

static void spoil_mxcsr(ucontext_t *frame)
{
	frame->uc_mcontext.fpregs->mxcsr = ~0U;
}

static void return_to_no_address(ucontext_t *frame)
{
	registers_of(frame)[REG_RIP] = 1L << 62;
}

static void unusable_frames_raise_sigsegv(void)
{
	void (*const forgeries[])(ucontext_t *) = { spoil_the_xsave_header, return_to_no_address,
						    load_vectors_from_the_monitor };

	for (size_t i = 0; i < COUNT(forgeries); i++) {
		forge = forgeries[i];
		CHECK_EQ(in_child(return_with_forgery), -SIGSEGV);
	}
}

/* A CPU refuses the reserved bits. QEMU takes them. */
static void a_bad_mxcsr_is_the_programs_fault(void)
{
	int end;

	forge = spoil_mxcsr;
	end = in_child(return_with_forgery);
	CHECK(end == -SIGSEGV || end == 0);
}

static _Noreturn void call_on_stack(const void *stack, long nr, long a, long b)
{
	__asm__ volatile("mov %0, %%rsp; syscall; xor %%edi, %%edi; mov %4, %%eax; syscall"
			 :
			 : "r"(stack), "a"(nr), "D"(a), "S"(b), "i"(SYS_exit_group)
			 : "memory");
	__builtin_unreachable();
}

static void arrive(void)
{
	check_confined();
	_exit(0);
}

/* A frame that no signal ever made, complete with an image that opens every key. */
static ucontext_t *invent_frame(void)
{
	char *area = map_pages(2 * STACK_SIZE / PAGE, READ_WRITE) + STACK_SIZE;
	ucontext_t *frame = (ucontext_t *)(area - PAGE);

	__asm__ volatile("xsave (%0)" : : "r"(area), "a"(7), "d"(0) : "memory");
	frame->uc_mcontext.fpregs = (void *)area;
	frame->uc_stack.ss_flags = SS_DISABLE;
	registers_of(frame)[REG_RIP] = (greg_t)arrive;
	registers_of(frame)[REG_RSP] = (greg_t)frame - 8;
	registers_of(frame)[REG_CSGSFS] = 0x002b000000000033;
	open_every_key(frame);
	return frame;
}

static void an_invented_frame_gives_no_rights(void)
{
	call_on_stack(invent_frame(), SYS_rt_sigreturn, 0, 0);
}

static void a_frame_in_the_monitor_is_not_read(void)
{
	call_on_stack(thread_state() + THREAD_REGS, SYS_rt_sigreturn, 0, 0);
}

/* It needs no stack, so it would get to its end on the monitor's. */
signal_handler exit_at_once;
__asm__(".pushsection .text\nexit_at_once: xor %edi, %edi; mov $231, %eax; syscall\n.popsection");

static void no_frame_is_written_to_a_stack_in_the_monitor(void)
{
	handle(SIGUSR1, exit_at_once, 0);
	call_on_stack(thread_state() + 2 * PAGE, SYS_kill, getpid(), SIGUSR1);
}

static void no_frame_is_written_to_an_altstack_in_the_monitor(void)
{
	CHECK(!sigaltstack(&(stack_t){ thread_state() + 16 * PAGE, 0, 4 * PAGE }, NULL));
	handle(SIGUSR1, exit_at_once, SA_ONSTACK);
	CHECK(!raise(SIGUSR1));
}

/* Frames go through the same two functions, but end in SIGSEGV with or without their check. */
static void no_argument_is_copied_from_or_to_the_monitor(void)
{
	char *inside = thread_state() + THREAD_REGS;

	CHECK_ERRNO(syscall(SYS_rt_sigprocmask, SIG_BLOCK, inside, NULL, 8), EFAULT);
	CHECK_ERRNO(syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, inside, 8), EFAULT);
}

static char *stack_pointer;

static void trap_with_chosen_stack(void)
{
	long result = SYS_mprotect;

	__asm__ volatile("mov %%rsp, %%rbx; mov %1, %%rsp; syscall; mov %%rbx, %%rsp"
			 : "+a"(result)
			 : "r"(stack_pointer), "D"(WINDOW_END - PAGE), "S"(PAGE), "d"(PROT_NONE)
			 : "rbx", "rcx", "r11", "memory");
	CHECK_EQ(result, -EPERM);
	check_confined();
}

/* The kernel puts a frame below a stack pointer that already lies in the real altstack. */
static void a_stack_pointer_in_the_monitor_gains_nothing(void)
{
	struct mapping mappings[64];
	int survived = 0;

	for (size_t i = monitor_mappings(mappings, COUNT(mappings)); i--;) {
		unsigned long start = mappings[i].start, size = mappings[i].end - start;

		for (unsigned long at = 8; mappings[i].writable && at <= size;
		     at += size / 64 + 8) {
			int end;

			stack_pointer = (char *)start + at;
			end = in_child(trap_with_chosen_stack);
			CHECK(end == 0 || end == -SIGSEGV);
			survived += !end;
		}
	}
	CHECK(survived > 0);
}

static void reserved_signals_cannot_claim_to_be_the_kernels(void)
{
	const int numbers[] = { SIGSYS, SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGFPE };
	const int codes[] = { 1, 2, SI_KERNEL };
	int self = pidfd_open(getpid(), 0);

	for (size_t i = 0; i < COUNT(numbers) * COUNT(codes); i++) {
		long number = numbers[i / COUNT(codes)];
		siginfo_t info = { .si_signo = (int)number, .si_code = codes[i % COUNT(codes)] };

		CHECK_ERRNO(syscall(SYS_rt_sigqueueinfo, getpid(), number, &info), EPERM);
		CHECK_ERRNO(syscall(SYS_rt_sigqueueinfo, getpid(), number | 1L << 32, &info),
			    EPERM);
		CHECK_ERRNO(syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), number, &info),
			    EPERM);
		CHECK_ERRNO(pidfd_send_signal(self, (int)number, &info, 0), EPERM);
	}
}

static void other_signals_may_carry_any_code(void)
{
	siginfo_t info = { .si_signo = SIGUSR1, .si_code = 1 };

	handle(SIGUSR1, count_signal, 0);
	CHECK(!syscall(SYS_rt_sigqueueinfo, getpid(), SIGUSR1, &info));
	CHECK(!syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), SIGUSR1, &info));
	CHECK(!pidfd_send_signal(pidfd_open(getpid(), 0), SIGUSR1, &info, 0));
	CHECK_EQ(signals_seen[SIGUSR1], 3);
}

/* Both of these give the signal a positive code that the caller did not write. */
static void the_kernel_cannot_be_made_to_send_a_false_trap(void)
{
	int ends[2], expected = 0;
	long child;

	handle(SIGSYS, count_signal, SA_RESTART);
	CHECK(!pipe(ends) && !fcntl(ends[1], F_SETOWN, getpid()));
	CHECK_EQ(write(ends[1], "x", 1), 1);
	if (!fcntl(ends[1], F_SETSIG, SIGSYS)) {
		CHECK(!fcntl(ends[1], F_SETFL, O_ASYNC) && !close(ends[0]));
		expected++;
	}
	child = syscall(SYS_clone, SIGSYS, NULL, NULL, NULL, 0);
	if (!child)
		_exit(0);
	if (child > 0) {
		CHECK_EQ(wait_for((pid_t)child), 0);
		expected++;
	}
	CHECK_EQ(signals_seen[SIGSYS], expected);
	check_confined();
}

static const struct test_case cases[] = {
	{ CASE(no_argument_is_copied_from_or_to_the_monitor), .flags = GUARD | KEYS_ONLY },
	{ CASE(edited_frames_give_no_rights), .flags = GUARD },
	{ CASE(unusable_frames_raise_sigsegv), .flags = GUARD },
	{ CASE(a_bad_mxcsr_is_the_programs_fault), .flags = GUARD },
	{ CASE(an_invented_frame_gives_no_rights), .flags = GUARD },
	{ CASE(a_frame_in_the_monitor_is_not_read), .flags = GUARD, .signal = SIGSEGV },
	{ CASE(no_frame_is_written_to_a_stack_in_the_monitor), .flags = GUARD, .signal = SIGSEGV },
	{ CASE(no_frame_is_written_to_an_altstack_in_the_monitor), .flags = GUARD,
	  .signal = SIGSEGV },
	{ CASE(a_stack_pointer_in_the_monitor_gains_nothing), .flags = GUARD },
	{ CASE(reserved_signals_cannot_claim_to_be_the_kernels), .flags = GUARD },
	{ CASE(other_signals_may_carry_any_code), .flags = ALSO_NATIVE },
	{ CASE(the_kernel_cannot_be_made_to_send_a_false_trap), .flags = GUARD },
};

TEST_MAIN(cases)
