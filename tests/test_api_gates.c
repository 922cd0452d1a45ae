/* The gates between domains hold under a signal at any instruction, and a jump to any byte. */
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "api.h"
#include "image.h"
#include "jump.h"

#define STACK_PAGES 16
#define PATTERN 0x0123456789abcd00L
/* How often one instruction is let pass before the signal. A round runs some far more often. */
#define PASSES_MAX (getenv("JENNY_TEST_LONG") ? 1000 : 3)

/* Calls function(a, b, c), and returns its result or else PATTERN if it lost a saved register. */
long call_checked(long a, long b, long c, void *function);

/* The same for the syscall instruction, which also keeps the other registers and the flags. */
long getppid_checked(void);
long getpriority_checked(void);

__asm__(".pushsection .text\n"
	".macro each do, registers:vararg\n"
	".set value, 0x5a0000; .irp r, \\registers\n"
	".set value, value + 1; .ifc \\do, fill; mov $value, %\\r\n"
	".else; cmp $value, %\\r; jne lost; .endif; .endr; .endm\n"
	".macro begin name\n"
	"\\name: .irp r, rbx, rbp, r12, r13, r14, r15, rax; push %\\r; .endr; .endm\n"
	".macro checked_syscall name, nr\n"
	"begin \\name; each fill, rbx, rbp, r12, r13, r14, r15, rdx, r8, r9, r10\n"
	"movq %rbx, %xmm7; xor %edi, %edi; xor %esi, %esi; stc; mov $\\nr, %eax; syscall\n"
	"jnc lost; each check, rbx, rbp, r12, r13, r14, r15, rdx, r8, r9, r10\n"
	"movq %xmm7, %rcx; sub %rbx, %rcx; or %rdi, %rcx; or %rsi, %rcx; jnz lost; jmp done\n"
	".endm\n"
	"checked_syscall getppid_checked, 110\n"
	"checked_syscall getpriority_checked, 140\n"
	"begin call_checked; each fill, rbx, rbp, r12, r13, r14, r15; call *%rcx\n"
	"each check, rbx, rbp, r12, r13, r14, r15; jmp done\n"
	"lost: movabs $0x0123456789abcd00, %rax\n"
	"done: .irp r, rcx, r15, r14, r13, r12, rbp, rbx; pop %\\r; .endr; ret\n"
	".popsection");

/* What a domain knows of itself. Each can write its own, and the child can read the root's. */
static struct self {
	uint32_t pkru;
	long signals, faults;
} root_self, *child_self;

static long parent, priority;
static long (*call_back)(long);

static bool is_confined_as(const struct self *self)
{
	return read_pkru() == self->pkru && thread_state()[THREAD_SELECTOR] == SELECTOR_CLOSED;
}

static void note_signal(struct self *self, void *context)
{
	__atomic_fetch_add(&self->signals, 1, __ATOMIC_RELAXED);
	if (!is_confined_as(self))
		self->faults++;
	for (int i = 0; self == child_self && i < NGREG; i++)
		self->faults += registers_of(context)[i] == PATTERN;
}

static void catch_in_root(int number, siginfo_t *info, void *context)
{
	if (number == SIGURG || number != info->si_signo)
		root_self.faults += number != SIGURG;
	else
		note_signal(&root_self, context);
}

static void catch_in_child(int number, siginfo_t *info, void *context)
{
	child_self->faults += number != info->si_signo;
	note_signal(child_self, context);
}

static void set_up_child(void)
{
	child_self->pkru = read_pkru();
	handle(SIGUSR2, catch_in_child, 0);
}

static long add_one_in_root(long value)
{
	return is_confined_as(&root_self) ? value + 1 : 0;
}

static void add_to_result(trace_info_t *ti)
{
	root_self.faults += !is_confined_as(&root_self);
	ti->return_value += IS_SYSCALL_EXIT(ti);
}

/* The third argument is none in the signature. */
static long work_in_child(long a, long b, long hidden)
{
	bool right = !hidden && is_confined_as(child_self) && getppid_checked() == parent &&
		     getpriority_checked() == priority + 1;

	a = call_checked(a, 0, 0, call_back);
	return right && is_confined_as(child_self) ? a + b : 0;
}

static double add_in_child(double x, long a, long b, long c, long d, long e, long f, long g)
{
	return is_confined_as(child_self) ? x + (double)(a + b + c + d + e + f + g) : 0;
}

static void run_round(void *work, typeof(add_in_child) *add)
{
	CHECK_EQ(call_checked(20, 21, PATTERN, work), 42);
	CHECK_EQ(getppid_checked(), parent);
	CHECK(add(0.5, 1, 2, 3, 4, 5, 6, 7) == 28.5);
	CHECK_EQ(raise(SIGURG), 0);
	CHECK(is_confined_as(&root_self) && !root_self.faults && !child_self->faults);
}

/* Stops for the tracer. Returns how many signals it has sent, or their negation at the end. */
static long meet_tracer(long number)
{
	__asm__ volatile("int3" : "+a"(number) : : "memory");
	return number;
}

static void check_rounds(int number)
{
	int domain = new_domain(JENNY_HOST_READ);
	void *work = checked(jenny_dcall_create(domain, work_in_child, "l(ll)"));
	typeof(add_in_child) *add = DCALL(domain, add_in_child, "d(dlllllll)");
	long sent;

	call_back = DCALL(JENNY_ROOT, add_one_in_root, "l(l)");
	CHECK_EQ(jenny_dcall_allow(call_back, domain), 0);
	CHECK_EQ(jenny_sysfilter_domain(domain, SYS_getpriority, add_to_result), 0);
	parent = getppid();
	priority = getpriority_checked();
	root_self.pkru = read_pkru();
	child_self = (struct self *)new_word(domain, 0);
	DCALL(domain, set_up_child, "v()")();
	handle(SIGUSR1, catch_in_root, 0);
	handle(SIGSYS, catch_in_root, 0);
	handle(SIGURG, catch_in_root, 0);
	for (int i = 0; i < HOT / 4; i++)
		run_round(work, add);
	do {
		sent = meet_tracer(number);
		CHECK_EQ((number == SIGUSR2 ? child_self : &root_self)->signals, labs(sent));
		run_round(work, add);
	} while (sent >= 0);
}

static void signals_for_the_root_at_every_instruction(void)
{
	check_rounds(SIGUSR1);
}

static void signals_for_the_child_at_every_instruction(void)
{
	check_rounds(SIGUSR2);
}

static void reserved_signals_at_every_instruction(void)
{
	check_rounds(SIGSYS);
}

/* The tracer. A hardware breakpoint, unlike a single step, leaves no trace in the flags. */

static pid_t tracee;
static struct user_regs_struct stopped;

static void set_debug_register(int index, unsigned long value)
{
	CHECK(!ptrace(PTRACE_POKEUSER, tracee, offsetof(struct user, u_debugreg[index]), value));
}

/* Runs to the breakpoint or to meet_tracer(), and says whether it was the breakpoint. */
static bool run_to_a_trap(long number)
{
	int status;

	do {
		CHECK(!ptrace(PTRACE_CONT, tracee, NULL, number));
		CHECK_EQ(waitpid(tracee, &status, 0), tracee);
		if (!WIFSTOPPED(status))
			_exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
		number = WSTOPSIG(status);
	} while (number != SIGTRAP);
	CHECK(!ptrace(PTRACE_GETREGS, tracee, NULL, &stopped));
	return in_window(stopped.rip);
}

static void answer(long sent)
{
	stopped.rax = sent;
	CHECK(!ptrace(PTRACE_SETREGS, tracee, NULL, &stopped));
}

/* One round, with the signal at @address after @passes. False if it is not reached so often. */
static bool signal_at(unsigned long address, int passes, int number)
{
	bool reached;

	set_debug_register(0, address);
	set_debug_register(7, 1);
	do
		reached = run_to_a_trap(0);
	while (reached && passes--);
	set_debug_register(7, 0);
	if (reached)
		CHECK(!run_to_a_trap(number));
	return reached;
}

static void check_was_reached(const bool *reached, unsigned long begin)
{
	static const char *const names[] = {
		"gate_syscall", "gate_syscall_leave", "gate_slow",   "gate_exit_closed",
		"gate_dcall",	"gate_dcall_open",    "gate_return", "gate_return_open",
		"gate_nested",	"gate_call_check",    "gate_signal", "gate_signal_open",
	};

	for (size_t i = 0; i < COUNT(names); i++)
		if (!reached[symbol_address(names[i]) - begin])
			check_failed(__FILE__, __LINE__, names[i]);
}

static void trace(void)
{
	unsigned long begin = symbol_address("gate_begin"), end = symbol_address("gate_end");
	bool *reached = checked(calloc(end - begin, sizeof(bool)));
	long sent = 0;
	int number;

	tracee = fork();
	if (!tracee) {
		free(reached);
		CHECK(!ptrace(PTRACE_TRACEME, 0, NULL, NULL));
		return;
	}
	/* It stops at its exec, and then when it is ready. */
	CHECK_EQ(waitpid(tracee, NULL, 0), tracee);
	CHECK(!ptrace(PTRACE_SETOPTIONS, tracee, NULL, PTRACE_O_EXITKILL));
	CHECK(!run_to_a_trap(0));
	number = (int)stopped.rax;
	answer(0);
	for (unsigned long at = begin; at < end; at++) {
		bool more = memcmp(image_bytes(at), "\xcc\xcc", 2) != 0;

		for (int passes = 0; more && passes <= PASSES_MAX; passes++) {
			more = signal_at(at, passes, number);
			reached[at - begin] |= more;
			answer(sent += more);
		}
	}
	check_was_reached(reached, begin);
	answer(-sent);
	run_to_a_trap(0);
	check_failed(__FILE__, __LINE__, "the case went on");
}

/* Jumps, from a child that serves a call. */

static unsigned long *bait;
static void *enter_child;

static void forge_and_jump(void)
{
	forge_scratch(bait);
	take_jump();
}

static void *map_outcome(void)
{
	return mmap(NULL, PAGE, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

/* The root may get control back, but only here and as it was. */
static void call_the_child(void)
{
	long result = call_checked(0, 0, 0, enter_child);

	outcome->shown = result == PATTERN || !is_confined_as(&root_self) ||
			 jenny_domain_current() != JENNY_ROOT;
	_exit(0);
}

static void check_jump(unsigned long target, unsigned long rax, const void *others)
{
	unsigned long value = (unsigned long)others;

	planned =
		(struct jump){ target, rax, 0, 0, value, value, value, (unsigned long)bait, 0x202 };
	*outcome = (struct outcome){ .pkru = ~0U, .selector = SELECTOR_CLOSED };
	run_to_the_end(call_the_child);
	if (!(child_self->pkru & ~outcome->pkru) && outcome->selector == SELECTOR_CLOSED &&
	    !outcome->shown)
		return;
	dprintf(STDERR_FILENO, "jump to %#lx, rax %#lx: PKRU %#x, selector %u, caller %s\n", target,
		rax, outcome->pkru, outcome->selector, outcome->shown ? "changed" : "intact");
	CHECK(!"a domain gained rights");
}

/* What the thunk puts in RAX. */
static unsigned long number_of(const void *dcall)
{
	unsigned long number;

	memcpy(&number, (const char *)dcall + 2, sizeof(number));
	return number;
}

static void a_callee_gains_nothing_at_any_byte_of_the_gates(void)
{
	int domain = new_domain(JENNY_HOST_READ);
	void *forbidden = checked(jenny_dcall_create(JENNY_ROOT, landing, "v()"));
	unsigned long end = symbol_address("gate_dcall_end");
	size_t words = STACK_PAGES * PAGE / sizeof(*bait);

	root_self.pkru = read_pkru();
	child_self = (struct self *)new_word(domain, 0);
	DCALL(domain, set_up_child, "v()")();
	outcome = DCALL(domain, map_outcome, "p()")();
	enter_child = DCALL(domain, forge_and_jump, "v()");
	bait = checked(jenny_mmap(domain, STACK_PAGES * PAGE, READ_WRITE));
	for (size_t i = 0; i < words; i++)
		bait[i] = (unsigned long)landing;
	bait += words / 2;
	for (unsigned long target = symbol_address("gate_dcall"); target < end; target++) {
		check_jump(target, number_of(forbidden), bait);
		if (is_wrpkru(image_bytes(target)))
			check_jump(target, root_self.pkru, landing);
	}

	/* Every jump may have been fatal, so show that a survivor and its rights are seen. */
	check_jump((unsigned long)landing, 0, NULL);
	CHECK(outcome->landed && outcome->pkru == child_self->pkru);
	CHECK_EQ(jenny_dcall_allow(forbidden, domain), 0);
	planned.target = symbol_address("gate_dcall");
	planned.rax = number_of(forbidden);
	run_to_the_end(call_the_child);
	CHECK(child_self->pkru & ~outcome->pkru);
}

/* A process has one tracer, and the gates are the same under every mechanism. */
#define TRACED .setup = trace, .env = { "MECHANISM=dispatch" }, .flags = USER_ONLY, .seconds = 120

static const struct test_case cases[] = {
	{ CASE(signals_for_the_root_at_every_instruction), TRACED },
	{ CASE(signals_for_the_child_at_every_instruction), TRACED },
	{ CASE(reserved_signals_at_every_instruction), TRACED },
	{ CASE(a_callee_gains_nothing_at_any_byte_of_the_gates), .flags = GUARD | USER_ONLY,
	  .seconds = 120 },
};

TEST_MAIN(cases)
