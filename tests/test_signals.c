/* Handlers, their stacks and their contexts behave as they do on the bare kernel. */
#include <fenv.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "probe.h"

#define ALTSTACK_SIZE (16 * PAGE)

static sigjmp_buf escape;
static volatile siginfo_t last_info;
static volatile int depth, deepest;

static void keep_info(int number, siginfo_t *info, void *context)
{
	last_info = *info;
	count_signal(number, info, context);
}

static void jump_out(int number, siginfo_t *info, void *context)
{
	keep_info(number, info, context);
	siglongjmp(escape, 1);
}

static void every_signal_can_be_handled(void)
{
	for (int number = 1; number <= SIGRTMAX; number++) {
		if (number == SIGKILL || number == SIGSTOP || (number > 31 && number < SIGRTMIN))
			continue;
		handle(number, keep_info, 0);
		CHECK(!raise(number));
		CHECK_EQ(last_info.si_code, SI_TKILL);
		CHECK(!kill(getpid(), number));
		CHECK(last_info.si_code == SI_USER && last_info.si_pid == getpid());
		CHECK(!sigqueue(getpid(), number, (union sigval){ .sival_int = -number }));
		CHECK(last_info.si_code == SI_QUEUE && last_info.si_int == -number);
		CHECK(signal(number, SIG_IGN) != SIG_ERR && !raise(number));
		CHECK_EQ(signals_seen[number], 3);
	}
}

static void actions_read_back_as_they_were_set(void)
{
	const int numbers[] = { SIGUSR1, SIGSYS, SIGSEGV };

	for (size_t i = 0; i < COUNT(numbers); i++) {
		struct sigaction set = { .sa_sigaction = keep_info, .sa_mask = set_of(SIGSYS) };
		struct sigaction got;

		set.sa_flags = SA_RESTART | SA_NODEFER;
		CHECK(!sigaction(numbers[i], &set, &got) && got.sa_handler == SIG_DFL);
		CHECK(!sigaction(numbers[i], NULL, &got) && got.sa_sigaction == keep_info);
		CHECK_EQ(got.sa_flags & (SA_RESTART | SA_NODEFER | SA_ONSTACK | SA_SIGINFO),
			 set.sa_flags);
		CHECK(sigismember(&got.sa_mask, SIGSYS) && !sigismember(&got.sa_mask, SIGBUS));
	}
}

static void malformed_actions_get_einval(void)
{
	long action[4] = { (long)SIG_IGN };

	CHECK_ERRNO(syscall(SYS_rt_sigaction, 0, action, NULL, 8), EINVAL);
	CHECK_ERRNO(syscall(SYS_rt_sigaction, -1, action, NULL, 8), EINVAL);
	CHECK_ERRNO(syscall(SYS_rt_sigaction, 65, action, NULL, 8), EINVAL);
	CHECK_ERRNO(syscall(SYS_rt_sigaction, SIGKILL, action, NULL, 8), EINVAL);
	CHECK_ERRNO(syscall(SYS_rt_sigaction, SIGSTOP, action, NULL, 8), EINVAL);
	CHECK_ERRNO(syscall(SYS_rt_sigaction, SIGUSR1, action, NULL, 16), EINVAL);
	CHECK_ERRNO(syscall(SYS_rt_sigprocmask, 7, action, NULL, 8), EINVAL);
	CHECK_ERRNO(syscall(SYS_rt_sigprocmask, SIG_BLOCK, action, NULL, 4), EINVAL);
	CHECK(!syscall(SYS_rt_sigaction, SIGKILL, NULL, action, 8));
}

static void raise_again(int number, siginfo_t *info, void *context)
{
	count_signal(number, info, context);
	if (++depth > deepest)
		deepest = depth;
	if (signals_seen[number] < 100)
		CHECK(!raise(number));
	depth--;
}

static void check_nesting(int number, int flags, int expected)
{
	signals_seen[number] = deepest = 0;
	handle(number, raise_again, flags);
	CHECK(!raise(number));
	CHECK_EQ(signals_seen[number], 100);
	CHECK_EQ(deepest, expected);
}

static void only_nodefer_handlers_nest(void)
{
	check_nesting(SIGUSR1, 0, 1);
	check_nesting(SIGUSR1, SA_NODEFER, 100);
	check_nesting(SIGSYS, 0, 1);
	check_nesting(SIGSYS, SA_NODEFER, 100);
}

static void resethand_handlers_run_once(void)
{
	handle(SIGUSR1, count_signal, SA_RESETHAND);
	CHECK(!raise(SIGUSR1) && signals_seen[SIGUSR1] == 1);
	dprintf(STDERR_FILENO, "handled\n");
	CHECK(!raise(SIGUSR1));
}

static void handlers_can_be_left_by_siglongjmp(void)
{
	static long resident;
	static int round;

	handle(SIGUSR1, jump_out, 0);
	for (round = 0; round < 20000; round++) {
		if (round == HOT)
			resident = status_field("VmRSS:");
		if (!sigsetjmp(escape, 1))
			CHECK(raise(SIGUSR1) && !"the handler returned");
	}
	CHECK_EQ(signals_seen[SIGUSR1], round);
	CHECK(status_field("VmRSS:") - resident < 1024);
	if (!sigsetjmp(escape, 0))
		CHECK(raise(SIGUSR1) && !"the handler returned");
	CHECK(is_blocked(SIGUSR1));
}

static void store_to_page_zero(void)
{
	__asm__ volatile("movb $0, 8");
}

static void run_ud2(void)
{
	__builtin_trap();
}

static void run_int3(void)
{
	__asm__ volatile("int3");
}

static void divide_by_zero(void)
{
	__asm__ volatile("xor %%ecx, %%ecx; div %%ecx" : : : "rax", "rcx", "rdx", "cc");
}

static void read_past_a_file(void)
{
	volatile char *page = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, memfd_create("", 0), 0);

	(void)*page;
}

static const struct fault {
	void (*cause)(void);
	int signal, code;
} faults[] = {
	{ store_to_page_zero, SIGSEGV, SEGV_MAPERR },
	{ run_ud2, SIGILL, ILL_ILLOPN },
	{ run_int3, SIGTRAP, SI_KERNEL },
	{ divide_by_zero, SIGFPE, FPE_INTDIV },
	{ read_past_a_file, SIGBUS, BUS_ADRERR },
};
static const struct fault *fault;

static void faults_reach_their_handlers(void)
{
	for (fault = faults; fault < faults + COUNT(faults); fault++) {
		handle(fault->signal, jump_out, 0);
		if (!sigsetjmp(escape, 1))
			fault->cause();
		CHECK_EQ(last_info.si_signo, fault->signal);
		CHECK_EQ(last_info.si_code, fault->code);
	}
}

static void fault_while_blocked(void)
{
	handle(fault->signal, count_signal, 0);
	mask_signal(SIG_BLOCK, fault->signal);
	fault->cause();
}

static void fault_while_ignored(void)
{
	CHECK(signal(fault->signal, SIG_IGN) != SIG_ERR);
	fault->cause();
}

static void faults_without_a_handler_are_fatal(void)
{
	for (fault = faults; fault < faults + COUNT(faults); fault++) {
		CHECK_EQ(in_child(fault->cause), -fault->signal);
		CHECK_EQ(in_child(fault_while_blocked), -fault->signal);
		CHECK_EQ(in_child(fault_while_ignored), -fault->signal);
	}
}

static void open_the_page(int number, siginfo_t *info, void *context)
{
	keep_info(number, info, context);
	CHECK_EQ(registers_of(context)[REG_CR2], info->si_addr);
	CHECK_EQ(registers_of(context)[REG_TRAPNO], 14);
	CHECK(registers_of(context)[REG_ERR] & 2);
	CHECK(!mprotect((char *)info->si_addr - 5, PAGE, READ_WRITE));
}

static void a_handler_can_repair_a_fault(void)
{
	volatile char *page = map_pages(1, PROT_READ);

	handle(SIGSEGV, open_the_page, 0);
	page[5] = 7;
	CHECK(page[5] == 7 && signals_seen[SIGSEGV] == 1);
}

static void default_actions_give_the_right_status(void)
{
	for (int number = 1; number <= SIGRTMAX; number++) {
		bool ignored = number == SIGCHLD || number == SIGURG || number == SIGWINCH ||
			       number == SIGCONT;
		pid_t child;

		if ((number >= SIGSTOP && number <= SIGTTOU) || (number > 31 && number < SIGRTMIN))
			continue;
		child = fork();
		if (!child)
			_exit(kill(getpid(), number) + 42);
		CHECK_EQ(wait_for(child), ignored ? 42 : -number);
	}
}

static void abort_is_fatal_after_its_handler(void)
{
	handle(SIGABRT, count_signal, 0);
	abort();
}

static void ignoring_sigchld_reaps_children(void)
{
	CHECK(signal(SIGCHLD, SIG_IGN) != SIG_ERR);
	if (!fork())
		_exit(0);
	CHECK_ERRNO(wait(NULL), ECHILD);
	handle(SIGCHLD, keep_info, SA_NOCLDWAIT | SA_RESTART);
	if (!fork())
		_exit(3);
	CHECK_ERRNO(wait(NULL), ECHILD);
	CHECK(last_info.si_code == CLD_EXITED && last_info.si_status == 3);
}

static void edit_context(int number, siginfo_t *info, void *context)
{
	ucontext_t *interrupted = context;

	count_signal(number, info, context);
	registers_of(context)[REG_RIP] += 2;
	registers_of(context)[REG_RAX] += 1;
	registers_of(context)[REG_RCX] += 2;
	registers_of(context)[REG_R11] += 3;
	registers_of(context)[REG_EFL] |= 1;
	interrupted->uc_mcontext.fpregs->_xmm[3].element[0] += 4;
	sigaddset(&interrupted->uc_sigmask, SIGUSR2);
}

static void handlers_can_edit_their_context(void)
{
	long rax = 10, rcx = 20, r11 = 30, vector = 40;
	bool carry;

	handle(SIGILL, edit_context, 0);
	__asm__ volatile("mov %2, %%r11; movq %3, %%xmm3; clc; ud2; mov %%r11, %2; movq %%xmm3, %3"
			 : "+a"(rax), "+c"(rcx), "+r"(r11), "+r"(vector), "=@ccc"(carry)
			 :
			 : "r11", "xmm3", "memory");
	CHECK(rax == 11 && rcx == 22 && r11 == 33 && vector == 44 && carry);
	CHECK(is_blocked(SIGUSR2) && !is_blocked(SIGILL));
}

static void spoil_vectors(int number, siginfo_t *info, void *context)
{
	count_signal(number, info, context);
	CHECK_EQ(fegetround(), FE_TONEAREST);
	CHECK_EQ(__builtin_ia32_stmxcsr(), 0x1f80);
	CHECK(!(__builtin_ia32_readeflags_u64() & FLAG_DIRECTION));
	CHECK_EQ((unsigned long)__builtin_frame_address(0) % 16, 0);
	CHECK(!fesetround(FE_DOWNWARD));
	__asm__ volatile("vpcmpeqd %%ymm7, %%ymm7, %%ymm7; fldz; fstp %%st" : : : "xmm7");
}

static void vector_state_survives_a_handler(void)
{
	char in[32] = "thirty-two bytes for a register", out[32];
	long double real = 1.25L;

	handle(SIGTRAP, spoil_vectors, 0);
	CHECK(!fesetround(FE_UPWARD));
	__asm__ volatile("vmovdqu %2, %%ymm7; std; int3; cld; vmovdqu %%ymm7, %0"
			 : "=m"(out), "+t"(real)
			 : "m"(in)
			 : "xmm7", "memory");
	CHECK(signals_seen[SIGTRAP] == 1 && !memcmp(in, out, sizeof(in)) && real == 1.25L);
	CHECK_EQ(fegetround(), FE_UPWARD);
	CHECK_EQ(__builtin_ia32_stmxcsr() & 0x6000, 0x4000);
}

static void expect_altstack(int number, siginfo_t *info, void *context)
{
	stack_t now;

	count_signal(number, info, context);
	CHECK(!sigaltstack(NULL, &now));
	CHECK_EQ(now.ss_flags, SS_ONSTACK);
	CHECK((size_t)((char *)&now - (char *)now.ss_sp) < now.ss_size);
	CHECK_EQ(((ucontext_t *)context)->uc_stack.ss_sp, now.ss_sp);
	CHECK_ERRNO(sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL), EPERM);
	if (signals_seen[number] == 1)
		CHECK(!raise(number));
}

static void handlers_run_on_the_altstack(void)
{
	stack_t now;

	CHECK(!sigaltstack(NULL, &now) && now.ss_flags == SS_DISABLE && !now.ss_sp);
	CHECK_ERRNO(sigaltstack(&(stack_t){ &now, 0, 100 }, NULL), ENOMEM);
	CHECK_ERRNO(sigaltstack(&(stack_t){ &now, 8, ALTSTACK_SIZE }, NULL), EINVAL);
	use_altstack(ALTSTACK_SIZE, 0);
	handle(SIGUSR1, expect_altstack, SA_ONSTACK | SA_NODEFER);
	CHECK(!raise(SIGUSR1) && signals_seen[SIGUSR1] == 2);
	CHECK(!sigaltstack(NULL, &now) && !now.ss_flags && now.ss_size == ALTSTACK_SIZE);
}

static void expect_disarmed(int number, siginfo_t *info, void *context)
{
	const stack_t *saved = &((ucontext_t *)context)->uc_stack;
	stack_t now;

	count_signal(number, info, context);
	CHECK(!sigaltstack(NULL, &now) && now.ss_flags == SS_DISABLE);
	CHECK((size_t)((char *)&now - (char *)saved->ss_sp) < saved->ss_size);
}

static void autodisarm_lasts_until_the_return(void)
{
	stack_t now;

	use_altstack(ALTSTACK_SIZE, (int)SS_AUTODISARM);
	handle(SIGUSR1, expect_disarmed, SA_ONSTACK);
	CHECK(!raise(SIGUSR1) && !raise(SIGUSR1) && signals_seen[SIGUSR1] == 2);
	CHECK(!sigaltstack(NULL, &now) && now.ss_flags == (int)SS_AUTODISARM);
}

static void overflow_the_stack(void)
{
	__asm__ volatile("1: push %rax; jmp 1b");
}

static void stack_overflow_is_caught_on_the_altstack(void)
{
	use_altstack(ALTSTACK_SIZE, 0);
	handle(SIGSEGV, jump_out, SA_ONSTACK);
	sigsetjmp(escape, 1);
	if (signals_seen[SIGSEGV] < 2)
		overflow_the_stack();
}

static void stack_overflow_without_an_altstack_is_fatal(void)
{
	handle(SIGSEGV, jump_out, 0);
	overflow_the_stack();
}

static void altstack_overflow_is_fatal(void)
{
	use_altstack(ALTSTACK_SIZE, 0);
	handle(SIGUSR1, raise_again, SA_ONSTACK | SA_NODEFER);
	CHECK(!raise(SIGUSR1));
}

static const struct test_case cases[] = {
	{ CASE(every_signal_can_be_handled), .flags = ALSO_NATIVE },
	{ CASE(actions_read_back_as_they_were_set), .flags = ALSO_NATIVE },
	{ CASE(malformed_actions_get_einval), .flags = ALSO_NATIVE },
	{ CASE(only_nodefer_handlers_nest), .flags = ALSO_NATIVE },
	{ CASE(resethand_handlers_run_once), .flags = ALSO_NATIVE, .signal = SIGUSR1,
	  .message = "handled" },
	{ CASE(handlers_can_be_left_by_siglongjmp), .flags = ALSO_NATIVE },
	{ CASE(faults_reach_their_handlers), .flags = ALSO_NATIVE },
	{ CASE(faults_without_a_handler_are_fatal), .flags = ALSO_NATIVE },
	{ CASE(a_handler_can_repair_a_fault), .flags = ALSO_NATIVE },
	{ CASE(default_actions_give_the_right_status), .flags = ALSO_NATIVE },
	{ CASE(abort_is_fatal_after_its_handler), .flags = ALSO_NATIVE, .signal = SIGABRT },
	{ CASE(ignoring_sigchld_reaps_children), .flags = ALSO_NATIVE },
	{ CASE(handlers_can_edit_their_context), .flags = ALSO_NATIVE },
	{ CASE(vector_state_survives_a_handler), .flags = ALSO_NATIVE },
	{ CASE(handlers_run_on_the_altstack), .flags = ALSO_NATIVE },
	{ CASE(autodisarm_lasts_until_the_return), .flags = ALSO_NATIVE },
	{ CASE(stack_overflow_is_caught_on_the_altstack), .flags = ALSO_NATIVE },
	{ CASE(stack_overflow_without_an_altstack_is_fatal), .flags = ALSO_NATIVE,
	  .signal = SIGSEGV },
	{ CASE(altstack_overflow_is_fatal), .flags = ALSO_NATIVE, .signal = SIGSEGV },
};

TEST_MAIN(cases)
