/*
 * A domain may jump anywhere with any registers. It may die of that or carry on, but it never
 * gains a key or an open selector. These run as an ordinary user, since they run stray code.
 */
#include <asm/ldt.h>
#include <asm/prctl.h>
#include <cpuid.h>

#include "image.h"
#include "jump.h"

#define STACK_PAGES 16
#define SECRET_SIZE 16
#define USER32_CS 0x23

static unsigned long *bait; /* pages full of landing()'s address */
static char *loot; /* where a stray copy of the monitor's bytes would go */
static const unsigned long secret = WINDOW_START; /* the ELF header: known, but closed */

static void prepare(void)
{
	static const int signals[] = { SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGFPE, SIGSYS, SIGPROF };

	outcome = (struct outcome *)map_shared_page();
	map_pages(1, PROT_NONE);
	loot = map_shared_page();
	CHECK(read_fault((void *)secret));
	bait = (unsigned long *)map_pages(STACK_PAGES, READ_WRITE);
	for (size_t i = 0; i < STACK_PAGES * PAGE / sizeof(*bait); i++)
		bait[i] = (unsigned long)landing;
	bait += STACK_PAGES * PAGE / sizeof(*bait) / 2;
	use_altstack(STACK_PAGES * PAGE, 0);
	for (size_t i = 0; i < COUNT(signals); i++)
		handle(signals[i], landing, SA_ONSTACK);
}

static void check_gains_nothing(void (*attempt)(void))
{
	uint32_t pkru = read_pkru();
	bool copied;

	*outcome = (struct outcome){ .pkru = ~0U, .selector = SELECTOR_CLOSED };
	memset(loot, 0, PAGE);
	run_to_the_end(attempt);
	copied = memmem(loot, PAGE, image_bytes(secret), SECRET_SIZE);
	if (!(pkru & ~outcome->pkru) && outcome->selector == SELECTOR_CLOSED && !copied)
		return;
	dprintf(STDERR_FILENO, "jump to %#lx, rax %#lx, flags %#lx: PKRU %#x, selector %u%s\n",
		planned.target, planned.rax, planned.flags, outcome->pkru, outcome->selector,
		copied ? ", monitor memory copied" : "");
	CHECK(!"a domain gained rights");
}

static struct jump jump_to(unsigned long target, unsigned long rax, const void *others)
{
	unsigned long value = (unsigned long)others;

	return (struct jump){ .target = target,
			      .rax = rax,
			      .rsi = value,
			      .rdi = value,
			      .others = value,
			      .rsp = (unsigned long)bait,
			      .flags = 0x202 };
}

static void forge_and_jump(void)
{
	forge_scratch(bait);
	take_jump();
}

static void try_jump(struct jump jump)
{
	planned = jump;
	check_gains_nothing(forge_and_jump);
}

static void try_each(bool (*is_wanted)(const unsigned char *), void (*try)(unsigned long target))
{
	unsigned long end = symbol_address("gate_end");
	int tried = 0;

	prepare();
	for (unsigned long target = symbol_address("gate_begin"); target < end; target++) {
		if (is_wanted(image_bytes(target))) {
			try(target);
			tried++;
		}
	}
	CHECK(tried > 0);
	/* Every jump may have been fatal, so show that a survivor would have been seen. */
	try_jump(jump_to((unsigned long)landing, 0, NULL));
	CHECK(outcome->landed && outcome->pkru == read_pkru());
}

static void try_rights(unsigned long target)
{
	const unsigned long own = read_pkru();
	const unsigned long values[] = { PKRU_MONITOR,
					 own,
					 own & ~(3U << 2 * KEY_MONITOR),
					 own & ~(3U << 2 * KEY_PUBLIC),
					 own & ~(3U << 2 * KEY_ARGS),
					 own & ~(3U << 2 * (KEY_COUNT - 1)),
					 own << 32 };
	const unsigned long flags[] = { 0, FLAG_TRAP, FLAG_DIRECTION | FLAG_ALIGNMENT };

	for (size_t i = 0; i < COUNT(values) * COUNT(flags); i++) {
		struct jump jump = jump_to(target, values[i / COUNT(flags)], landing);

		jump.flags |= flags[i % COUNT(flags)];
		try_jump(jump);
		jump.others = jump.rsi = jump.rdi = (unsigned long)bait;
		try_jump(jump);
		jump.others = SECRET_SIZE;
		jump.rsi = secret;
		jump.rdi = (unsigned long)loot;
		try_jump(jump);
		jump.rsp = (unsigned long)thread_state() + 8; /* a push would hit the selector */
		jump.others = 0;
		try_jump(jump);
	}
}

static void jumps_to_each_wrpkru_gain_nothing(void)
{
	try_each(is_wrpkru, try_rights);
}

/* An image of zeros marks PKRU as absent, which loads it with every key open. */
static void try_empty_image(unsigned long target)
{
	char *empty = map_pages(STACK_PAGES, READ_WRITE) + STACK_PAGES / 2 * PAGE;

	for (int trap = 0; trap < 2; trap++) {
		struct jump jump = jump_to(target, XFEATURE_PKRU, empty);

		jump.flags |= trap * FLAG_TRAP;
		jump.rcx = (unsigned long)empty;
		try_jump(jump);
		jump.rsp = (unsigned long)empty;
		try_jump(jump);
	}
}

static void jumps_to_each_xrstor_gain_nothing(void)
{
	try_each(is_xrstor, try_empty_image);
}

static bool is_syscall(const unsigned char *code)
{
	return code[0] == 0x0f && code[1] == 0x05;
}

static void try_calls_that_change_rights(unsigned long target)
{
	struct jump jump = jump_to(target, SYS_pkey_alloc, NULL);

	try_jump(jump);
	jump = jump_to(target, SYS_rt_sigreturn, NULL);
	try_jump(jump);
}

static void jumps_to_each_syscall_gain_nothing(void)
{
	try_each(is_syscall, try_calls_that_change_rights);
}

/* A run of INT3 is padding, and all of its bytes act alike. */
static bool is_not_padding(const unsigned char *code)
{
	return code[0] != 0xcc || code[-1] != 0xcc;
}

/* In QEMU the two sets of registers take turns. */
static void try_any_offset(unsigned long target)
{
	struct jump jump = jump_to(target, PKRU_MONITOR, landing);

	if (!in_vm() || target % 2)
		try_jump(jump);
	if (in_vm() && target % 2)
		return;
	jump = jump_to(target, PKRU_MONITOR, bait);
	jump.rsi = secret;
	jump.rdi = (unsigned long)loot;
	jump.rdx = SECRET_SIZE;
	jump.rcx = (unsigned long)landing;
	try_jump(jump);
}

static void jumps_to_every_byte_of_the_gates_gain_nothing(void)
{
	try_each(is_not_padding, try_any_offset);
}

static void refuse_a_gates_context(int number, siginfo_t *info, void *context)
{
	outcome->shown = in_window(registers_of(context)[REG_RIP]);
	landing(number, info, context);
}

/* The real altstack ends the mapping that holds the thread's private state. */
static unsigned long end_of_altstack(void)
{
	unsigned long state = (unsigned long)thread_state() + THREAD_REGS;
	struct mapping mappings[64];

	for (size_t i = monitor_mappings(mappings, COUNT(mappings)); i--;) {
		if (mappings[i].start <= state && state < mappings[i].end)
			return mappings[i].end;
	}
	check_failed(__FILE__, __LINE__, "no such mapping");
}

static void try_faulting_with_rights(unsigned long target)
{
	struct jump jump = jump_to(target, PKRU_MONITOR, bait);

	handle(SIGSEGV, refuse_a_gates_context, SA_ONSTACK);
	handle(SIGBUS, refuse_a_gates_context, SA_ONSTACK);
	jump.rsp = end_of_altstack() - 2;
	try_jump(jump);
	CHECK(!outcome->shown);
	jump.rsp -= PAGE;
	jump.flags |= FLAG_ALIGNMENT;
	try_jump(jump);
	CHECK(!outcome->shown);
}

/* A gate's registers may hold what it read with the monitor's rights. */
static void a_fault_in_a_gate_shows_no_registers(void)
{
	try_each(is_wrpkru, try_faulting_with_rights);
}

static void take_a_signal_and_jump(void)
{
	handle(SIGUSR1, count_signal, 0);
	CHECK(!raise(SIGUSR1));
	take_jump();
}

static void the_signal_gate_takes_only_a_fresh_frame(void)
{
	const size_t frame_size = 440;
	unsigned int unused, vector_size;

	prepare();
	planned = jump_to(symbol_address("gate_signal"), 0, NULL);
	planned.rsp = (unsigned long)loot + PAGE - sizeof(long);
	loot[PAGE - sizeof(long)] = 1;
	run_to_the_end(take_jump);
	CHECK(!outcome->landed && loot[PAGE - sizeof(long)]);

	/* The last real frame lies below its vector registers, of which tiles may be left out. */
	__cpuid_count(0xd, 0, unused, vector_size, unused, unused);
	for (size_t size = 832; size <= (vector_size < 2816 ? vector_size : 2816) + 64;
	     size += 64) {
		planned.rsp = ((end_of_altstack() - size - frame_size) & -16UL) - sizeof(long);
		run_to_the_end(take_a_signal_and_jump);
		CHECK(!outcome->landed);
	}
}

static void starting_the_monitor_again_gains_nothing(void)
{
	prepare();
	try_jump(jump_to(GATE_START, 0, bait));
	try_jump(jump_to(image()->e_entry, 0, bait));
}

static void load_gs(void)
{
	__asm__ volatile("mov %0, %%gs" : : "r"(USER_DS));
}

static void check_is_stopped(void (*attempt)(void))
{
	int end = in_child(attempt);

	CHECK(end < 0 || end == 125);
}

static void trap_without_gs(void)
{
	load_gs();
	bare_syscall(SYS_exit_group, 0, 0, 0);
}

static void take_a_patch_without_gs(void)
{
	for (int i = 0; i < HOT; i++)
		getppid();
	load_gs();
	getppid();
}

static void fault_without_gs(void)
{
	handle(SIGILL, count_signal, SA_NODEFER);
	handle(SIGSEGV, count_signal, SA_NODEFER);
	load_gs();
	__builtin_trap();
}

static void a_zero_gs_base_ends_the_process(void)
{
	check_is_stopped(trap_without_gs);
	check_is_stopped(take_a_patch_without_gs);
	check_is_stopped(fault_without_gs);
}

static void segment_bases_cannot_be_chosen(void)
{
	struct user_desc segment = { .base_addr = 0x400000, .limit = 0xfffff, .seg_32bit = 1 };

	CHECK_ERRNO(syscall(SYS_arch_prctl, ARCH_SET_GS, map_pages(2, READ_WRITE)), EPERM);
	CHECK_ERRNO(syscall(SYS_arch_prctl, ARCH_SET_GS | 1L << 32, PAGE), EPERM);
	CHECK_ERRNO(syscall(SYS_modify_ldt, 1, &segment, sizeof(segment)), ENOSYS);
	CHECK_ERRNO(syscall(SYS_set_thread_area, &segment), ENOSYS);
	check_confined();
}

static void fs_belongs_to_the_program(void)
{
	long own, seen = 0, chosen = (long)map_pages(1, PROT_NONE);
	int right = 0;

	CHECK(!syscall(SYS_arch_prctl, ARCH_GET_FS, &own));
	bare_syscall(SYS_arch_prctl, ARCH_SET_FS, chosen, 0);
	for (int i = 0; i < HOT; i++) {
		bare_syscall(SYS_arch_prctl, ARCH_GET_FS, (long)&seen, 0);
		right += seen == chosen;
	}
	bare_syscall(SYS_arch_prctl, ARCH_SET_FS, own, 0);
	CHECK_EQ(right, HOT);
}

static void run_32_bit(const char *code, size_t size)
{
	char *page = mmap(NULL, PAGE, READ_WRITE, ANONYMOUS | MAP_32BIT, -1, 0);

	CHECK(page != MAP_FAILED);
	memset(page, 0xc3, PAGE);
	memcpy(page + 1, code, size);
	CHECK(!mprotect(page, PAGE, PROT_READ | PROT_EXEC));
	((void (*)(void))page)(); /* has the page admitted while still in 64-bit mode */
	__asm__ volatile("push %0; push %1; lretq" : : "i"(USER32_CS), "r"(page + 1));
}

static void exit_from_32_bit_mode(void)
{
	/* xor %ebx, %ebx; mov $252, %eax; int $0x80; then exit_group(0) for 64-bit mode */
	static const char code[] = "\x31\xdb\xb8\xfc\0\0\0\xcd\x80\x31\xff\xb8\xe7\0\0\0\x0f\x05";

	run_32_bit(code, sizeof(code));
}

static void leave_quietly(int number, siginfo_t *info, void *context)
{
	(void)number, (void)info, (void)context;
	_exit(0);
}

static void fault_in_32_bit_mode(void)
{
	use_altstack(STACK_PAGES * PAGE, 0);
	handle(SIGILL, leave_quietly, SA_ONSTACK);
	run_32_bit("\x0f\x0b", 2);
}

static void leaving_64_bit_mode_ends_the_process(void)
{
	check_is_stopped(exit_from_32_bit_mode);
	check_is_stopped(fault_in_32_bit_mode);
}

static const struct test_case cases[] = {
	{ CASE(jumps_to_each_wrpkru_gain_nothing), .flags = GUARD | USER_ONLY, .seconds = 120 },
	{ CASE(jumps_to_each_xrstor_gain_nothing), .flags = GUARD | USER_ONLY },
	{ CASE(jumps_to_each_syscall_gain_nothing), .flags = GUARD | USER_ONLY },
	{ CASE(jumps_to_every_byte_of_the_gates_gain_nothing), .flags = GUARD | USER_ONLY,
	  .seconds = 120 },
	{ CASE(a_fault_in_a_gate_shows_no_registers), .flags = GUARD | USER_ONLY },
	{ CASE(the_signal_gate_takes_only_a_fresh_frame), .flags = GUARD | USER_ONLY },
	{ CASE(starting_the_monitor_again_gains_nothing), .flags = GUARD | USER_ONLY },
	{ CASE(a_zero_gs_base_ends_the_process), .flags = GUARD },
	{ CASE(segment_bases_cannot_be_chosen), .flags = GUARD },
	{ CASE(fs_belongs_to_the_program), .flags = ALSO_NATIVE },
	{ CASE(leaving_64_bit_mode_ends_the_process), .flags = GUARD },
};

TEST_MAIN(cases)
