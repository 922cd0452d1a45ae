/* What crosses a dcall, and what does not. */
#include <fenv.h>
#include <math.h>
#include <sys/time.h>

#include "api.h"

#define POISON 0x5ec2e75ec2e75ec2UL

/* What snapshot() and call_poisoned() store. */
struct registers {
	unsigned long general[15], flags;
	unsigned long vectors[16][4], x87[8];
};

enum {
	RAX,
	RBX,
	RCX,
	RDX,
	RSI,
	RBP,
	R8,
	R9,
	R10,
	R11,
	R12,
	R13,
	R14,
	R15
};

long snapshot(struct registers *to);
long vandal(long keep_stack);
long call_poisoned(void *function, void *argument, struct registers *after);

__asm__(".macro store_all\n"
	".set n, 0\n"
	".irp r, rax, rbx, rcx, rdx, rsi, rbp, r8, r9, r10, r11, r12, r13, r14, r15\n"
	"mov %\\r, 8 * n(%rdi)\n .set n, n + 1\n .endr\n"
	"pushfq\n popq 120(%rdi)\n"
	".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
	"vmovdqu %ymm\\n, 128 + 32 * \\n(%rdi)\n .endr\n"
	".irp n, 0, 1, 2, 3, 4, 5, 6, 7\n movq %mm\\n, 640 + 8 * \\n(%rdi)\n .endr\n emms\n"
	".endm\n"
	".macro poison\n"
	"movabs $0x5ec2e75ec2e75ec2, %rax\n vmovq %rax, %xmm0\n vpbroadcastq %xmm0, %ymm0\n"
	".irp r, rbx, rcx, rdx, rsi, rbp, r8, r9, r10, r11, r12, r13, r14, r15\n"
	"mov %rax, %\\r\n .endr\n"
	".irp n, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
	"vmovdqa %ymm0, %ymm\\n\n .endr\n"
	".irp n, 0, 1, 2, 3, 4, 5, 6, 7\n movq %rax, %mm\\n\n .endr\n"
	".endm\n"
	".text\n"
	"snapshot: store_all\n ret\n"
	/* Leaves every register, control word and flag wrong, and an x87 exception pending. */
	"vandal: poison\n not %rbx\n not %rbp\n not %r12\n not %r13\n not %r14\n not %r15\n"
	"push $0x6000\n ldmxcsr (%rsp)\n fld1\n movw $0x0c00, (%rsp)\n fldcw (%rsp)\n"
	"wrfsbase %rsp\n movq $0x40602, (%rsp)\n popfq\n"
	"test %rdi, %rdi\n jnz 1f\n pop %rdi\n xor %esp, %esp\n jmp *%rdi\n"
	"1: ret\n"
	"call_poisoned:\n"
	".irp r, rbx, rbp, r12, r13, r14, r15, rdx, rdi, rdi\n push %\\r\n .endr\n"
	"mov %rsi, %rdi\n poison\n emms\n call *(%rsp)\n mov 16(%rsp), %rdi\n store_all\n"
	".irp r, rdx, rdx, rdx, r15, r14, r13, r12, rbp, rbx\n pop %\\r\n .endr\n ret\n");

static int count_poison(const void *from, size_t size)
{
	int count = 0;

	for (const uint32_t *word = from; size; size -= sizeof(*word), word++)
		count += *word == (uint32_t)POISON || *word == POISON >> 32;
	return count;
}

static void the_callee_sees_only_its_arguments(void)
{
	int domain = new_domain(0);
	struct registers *seen = checked(jenny_mmap(domain, PAGE, READ_WRITE)), after;

	call_poisoned(snapshot, seen, &after);
	CHECK(count_poison(seen, sizeof(*seen)) > 160);
	for (int round = 0; round < 2; round++) {
		call_poisoned(DCALL(domain, snapshot, "v(p)"), seen, &after);
		CHECK_EQ(count_poison(seen, sizeof(*seen)), 0);
	}
	call_poisoned(DCALL(domain, snapshot, "v(pilfd)"), seen, &after);
	CHECK_EQ(seen->general[RSI], (uint32_t)POISON);
	CHECK_EQ(seen->general[RDX], POISON);
	CHECK_EQ(count_poison(seen->vectors, sizeof(seen->vectors)), 3);
	CHECK_EQ(count_poison(seen->x87, sizeof(seen->x87)), 0);
}

static void check_return(const char *signature, long keep_stack, int result_words)
{
	void *thread_pointer = __builtin_thread_pointer(), *now;
	struct registers after = { 0 };
	volatile long double half = 0.5L;

	fesetround(FE_UPWARD);
	call_poisoned(DCALL(new_domain(0), vandal, signature), (void *)keep_stack, &after);
	CHECK(after.general[RBX] == POISON && after.general[RBP] == POISON);
	for (int i = R12; i <= R15; i++)
		CHECK_EQ(after.general[i], POISON);
	CHECK_EQ(count_poison(&after, sizeof(after)), 2 * 6 + result_words);
	CHECK(!(after.flags & (FLAG_DIRECTION | FLAG_ALIGNMENT)));
	__asm__ volatile("rdfsbase %0" : "=r"(now));
	CHECK(now == thread_pointer);
	CHECK_EQ(fegetround(), FE_UPWARD);
	CHECK_EQ(__builtin_ia32_stmxcsr() & ~0x3f, 0x5f80);
	CHECK(half * 4 == 2);
}

/* An integer result also stays in R10. */
static void the_caller_gets_back_only_the_result(void)
{
	check_return("v(l)", true, 0);
	check_return("v(l)", false, 0);
	check_return("i(l)", true, 2);
	check_return("l(l)", false, 4);
	check_return("f(l)", true, 1);
	check_return("d(l)", true, 2);
}

static double mixed(int a, double b, long c, float d, int e, int f, int g, int h, int i, long j,
		    double k, double l, double m, double n, double o, double p, float q, double r)
{
	return a + 2 * b + 3 * (double)c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i +
	       10 * (double)j + 11 * k + 12 * l + 13 * m + 14 * n + 15 * o + 16 * p + 17 * q +
	       18 * r;
}

static void arguments_of_every_kind_arrive(void)
{
	typeof(mixed) *call = DCALL(new_domain(0), mixed, "d(idlfiiiiilddddddfd)");

	for (int x = -1; x < 2; x++)
		CHECK(call(x, 2, 3, 4, 5, 6, 7, 8, -9, 1L << 40, 11, 12, 13, 14, 15, 16, 17.5F,
			   x) == mixed(x, 2, 3, 4, 5, 6, 7, 8, -9, 1L << 40, 11, 12, 13, 14, 15, 16,
				       17.5F, x));
}

static long count_down(long depth, long (*next)(long, void *, void *), void *other)
{
	return depth ? next(depth - 1, other, next) + 1 : jenny_domain_caller();
}

static void calls_nest_and_come_back_in(void)
{
	int domain = new_domain(0);
	void *in = DCALL(domain, count_down, "l(lpp)"),
	     *out = DCALL(JENNY_ROOT, count_down, "l(lpp)");

	CHECK_EQ(count_down(2, in, out), 1);
	CHECK_EQ(jenny_dcall_allow(out, domain), 0);
	CHECK_EQ(count_down(100, in, out), 100 + domain);
	CHECK_EQ(count_down(101, in, out), 101 + JENNY_ROOT);
	CHECK_EQ(jenny_dcall_failed(), 0);
	CHECK(count_down(1000000, in, out) < 10000);
	CHECK_EQ(count_down(2, in, out), 2 + domain);
	CHECK_EQ(jenny_dcall_deny(out, domain), 0);
	CHECK_EQ(count_down(2, in, out), 1);
}

static long overflow(long depth)
{
	volatile char pad[512];

	pad[0] = 1;
	return depth < 0 ? 0 : overflow(depth + 1) + pad[0];
}

static void trap(void)
{
	__builtin_trap();
}

static void a_fault_fails_the_call_and_no_more(void)
{
	int domain = new_domain(0);

	handle(SIGSEGV, count_signal, 0);
	CHECK_REFUSED(DCALL(domain, overflow, "l(l)")(0), EFAULT, "segmentation fault");
	CHECK_EQ(jenny_dcall_failed(), EFAULT);
	CHECK_EQ(jenny_dcall_failed(), 0);
	CHECK(!((void *(*)(void))jenny_dcall_create(domain, trap, "p()"))());
	CHECK(strstr(jenny_error(), "illegal instruction"));
	CHECK(isnan(((double (*)(void))jenny_dcall_create(domain, trap, "d()"))()));
	CHECK(isnan(((float (*)(void))jenny_dcall_create(domain, trap, "f()"))()));
	CHECK_REFUSED(
		((int (*)(void))jenny_dcall_create(new_domain(JENNY_HOST_WRITE), abort, "i()"))(),
		EFAULT, "abort");
	CHECK_EQ(call_from(domain, SYS_exit, 0, 0, 0), -EPERM);
	CHECK_EQ(peek_from(domain, new_word(domain, 3)), 3);
	CHECK_EQ(signals_seen[SIGSEGV], 0);
}

static long call_back(long (*function)(void))
{
	return function() + 1;
}

static sigjmp_buf escape;

static long jump_out(void)
{
	siglongjmp(escape, 1);
}

static void a_callback_can_jump_out(void)
{
	int domain = new_domain(0);
	long (*out)(void) = DCALL(JENNY_ROOT, jump_out, "l()");
	typeof(call_back) *in = DCALL(domain, call_back, "l(p)");

	CHECK_EQ(jenny_dcall_allow(out, domain), 0);
	for (volatile int round = 0; round < 20000; round++)
		if (!sigsetjmp(escape, false))
			CHECK(!in(out) && false);
	CHECK_EQ(jenny_domain_free(domain), 0);
}

static long stack_address(void)
{
	return (long)__builtin_frame_address(0);
}

static void *call_often(void *function)
{
	long (*call)(void) = function, first = call();

	for (int i = 0; i < 10000; i++)
		CHECK_EQ(call(), first);
	return (void *)first;
}

static void each_thread_has_its_own_stack(void)
{
	void *function = DCALL(new_domain(0), stack_address, "l()");
	void *own = call_often(function);
	pthread_t thread = start_thread(call_often, function);
	void *other = (call_often(function), join_thread(thread));

	CHECK(own != other);
	for (int i = 0; i < 1000 && read_fault(other) != SEGV_MAPERR; i++)
		usleep(1000);
	CHECK_EQ(read_fault(other), SEGV_MAPERR);
}

static long start_a_thread(void *function)
{
	return (long)join_thread(start_thread(call_often, function));
}

static long fork_and_wait(void)
{
	pid_t child = fork();

	if (!child)
		_exit(jenny_domain_current());
	return wait_for(child);
}

static void a_domain_can_start_threads_and_fork(void)
{
	int domain = new_domain(JENNY_HOST_WRITE);
	void *in_root = DCALL(JENNY_ROOT, stack_address, "l()");

	CHECK_EQ(jenny_dcall_allow(in_root, domain), 0);
	CHECK_EQ(DCALL(domain, start_a_thread, "l(p)")(jenny_domain_current), domain);
	CHECK(DCALL(domain, start_a_thread, "l(p)")(in_root) > 0);
	CHECK_EQ(DCALL(domain, fork_and_wait, "l()")(), domain);
}

static void check_blank(int number, siginfo_t *info, void *context)
{
	CHECK_EQ(jenny_domain_current(), JENNY_ROOT);
	CHECK(!registers_of(context)[REG_RIP] && !registers_of(context)[REG_RSP]);
	registers_of(context)[REG_RIP] = (greg_t)trap;
	count_signal(number, info, context);
}

static void a_foreign_handler_sees_a_blank_context(void)
{
	int domain = new_domain(0);

	handle(SIGUSR1, check_blank, 0);
	CHECK_EQ(call_from(domain, SYS_tgkill, getpid(), gettid(), SIGUSR1), 0);
	CHECK_EQ(signals_seen[SIGUSR1], 1);
	handle(SIGALRM, check_blank, 0);
	ualarm(20000, 20000);
	CHECK_EQ(call_from(domain, SYS_pause, 0, 0, 0), -EINTR);
	ualarm(0, 0);
	CHECK(signals_seen[SIGALRM] >= 1);
}

static atomic_int handled_in;

static void note_domain(int number)
{
	handled_in = number ? jenny_domain_current() : -1;
}

static long catch_signal(int number)
{
	return signal(number, note_domain) == SIG_ERR ? -errno : 0;
}

static void pass_on(int number, siginfo_t *info, void *context)
{
	count_signal(number, info, context);
	CHECK_EQ(jenny_signal_forward(number, info), 0);
}

static void a_parent_takes_a_signal_over_and_passes_it_on(void)
{
	int child = new_domain(JENNY_HOST_WRITE), sibling = new_domain(JENNY_HOST_WRITE);
	struct sigaction old;

	CHECK_EQ(DCALL(child, catch_signal, "l(i)")(SIGUSR1), 0);
	CHECK_EQ(DCALL(sibling, catch_signal, "l(i)")(SIGUSR1), -EPERM);
	raise(SIGUSR1);
	CHECK_EQ(atomic_exchange(&handled_in, 0), child);
	CHECK(!sigaction(SIGUSR1, NULL, &old) && old.sa_handler == SIG_DFL);
	handle(SIGUSR1, pass_on, 0);
	raise(SIGUSR1);
	CHECK_EQ(signals_seen[SIGUSR1], 1);
	CHECK_EQ(atomic_exchange(&handled_in, 0), child);
	signal(SIGUSR1, SIG_DFL);
	raise(SIGUSR1);
	CHECK_EQ(handled_in, child);
	CHECK_EQ(jenny_domain_free(child), 0);
	raise(SIGUSR1);
}

static long spin(void)
{
	for (;;)
		__asm__ volatile("");
	return 0;
}

static void jump_from_handler(int number)
{
	siglongjmp(escape, number);
}

static void a_handler_can_jump_out_of_a_dcall(void)
{
	int domain = new_domain(0);

	signal(SIGALRM, jump_from_handler);
	for (volatile int round = 0; round < 300; round++) {
		long (*call)(void) = DCALL(domain, spin, "l()");

		if (sigsetjmp(escape, true))
			continue;
		ualarm(300, 0);
		call();
	}
	CHECK_EQ(jenny_domain_free(domain), 0);
}

static long secret_sum(long a, long b, long c, long d)
{
	long secret = (long)POISON;

	__asm__ volatile("" : "+b"(secret));
	return a + 2 * b + 3 * c + 4 * d;
}

static void look_for_poison(int number, siginfo_t *info, void *context)
{
	CHECK_EQ(count_poison(registers_of(context), sizeof(gregset_t)), 0);
	CHECK_EQ(jenny_domain_current(), JENNY_ROOT);
	count_signal(number, info, context);
}

static void a_signal_storm_disturbs_no_dcall(void)
{
	typeof(secret_sum) *call = DCALL(new_domain(0), secret_sum, "l(llll)");
	uint32_t pkru = read_pkru();
	timer_t timer;

	handle(SIGALRM, look_for_poison, 0);
	CHECK(!timer_create(CLOCK_MONOTONIC, NULL, &timer));
	/* One at a time, so that a slow machine still makes progress. */
	for (long i = 0, armed = -1; signals_seen[SIGALRM] < 5000; i++) {
		if (armed < signals_seen[SIGALRM])
			timer_settime(timer, 0,
				      &(struct itimerspec){ .it_value.tv_nsec = 20000 + ++armed },
				      NULL);
		CHECK_EQ(call(i, 1, 2, 3), i + 20);
		CHECK_EQ(read_pkru(), pkru);
	}
}

static const struct test_case cases[] = {
	{ CASE(the_callee_sees_only_its_arguments) },
	{ CASE(the_caller_gets_back_only_the_result) },
	{ CASE(arguments_of_every_kind_arrive) },
	{ CASE(calls_nest_and_come_back_in) },
	{ CASE(a_fault_fails_the_call_and_no_more), .flags = GUARD },
	{ CASE(a_callback_can_jump_out) },
	{ CASE(each_thread_has_its_own_stack) },
	{ CASE(a_domain_can_start_threads_and_fork) },
	{ CASE(a_foreign_handler_sees_a_blank_context), .flags = GUARD },
	{ CASE(a_parent_takes_a_signal_over_and_passes_it_on), .signal = SIGUSR1 },
	{ CASE(a_handler_can_jump_out_of_a_dcall) },
	{ CASE(a_signal_storm_disturbs_no_dcall), .seconds = 60 },
};

TEST_MAIN(cases)
