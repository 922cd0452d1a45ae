/*
 * Runs random programs and their translations one instruction at a time. They must end alike,
 * and at every step the marks must lead to a state that the original went through.
 */
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "code/translate.h"
#include "code_unit.h"

#define TRAP_FLAG 0x100
#define CARRY_AND_OVERFLOW 0x801
#define ARITHMETIC_FLAGS 0x8d5
#define STEPS_MAX 1000

static struct {
	u8 data[PAGE_SIZE], stack[PAGE_SIZE], program[PAGE_SIZE], stub[PAGE_SIZE];
} * memory;

struct state {
	greg_t regs[REGISTER_COUNT], rip;
};

static const int context_index[REGISTER_COUNT] = {
	REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
	REG_R8,	 REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
};

static struct output program, translation;
static struct state initial, trace[STEPS_MAX];
static size_t steps, position, strays;
static greg_t final_flags;
static bool translated;
static sigjmp_buf finished;

static int pick_register(void)
{
	int reg = pick(REGISTER_COUNT);

	return reg == RSP ? RAX : reg;
}

static void add_constant(size_t size, u64 value)
{
	emit(&program, &value, size);
}

static u32 pick_hit(void)
{
	static const u32 hits[] = { 0xef010f, 0x28ae0f, 0x6cae0f, 0xafae0f };
	u32 hit = hits[pick(ARRAY_SIZE(hits))];

	if (!pick(8))
		return 0xd8ae0ff3;
	return pick(2) ? hit | pick(256) << 24 : hit << 8 | pick(256);
}

/* Adds an instruction with a random ModRM operand. @rest bytes of immediate will follow. */
static void add_operation(u8 prefix, u32 opcode, size_t opcode_size, int reg, bool memory_only,
			  size_t rest)
{
	enum {
		IN_REGISTER,
		RIP_RELATIVE,
		IN_RED_ZONE,
		BEHIND_A_HIT
	};
	int form = memory_only ? 1 + pick(3) : pick(4);
	int base = form == IN_RED_ZONE ? RSP : pick_register();
	unsigned long target = (unsigned long)memory->data + 16 * pick(16);
	int32_t displacement = pick_hit();

	if (form == BEHIND_A_HIT)
		emit_load_constant(&program, base, target - displacement, 0);
	if (prefix)
		EMIT(&program, prefix);
	EMIT(&program, 0x40 | (prefix ? 0 : pick(2) << 3) | (reg >> 3) << 2 | base >> 3);
	add_constant(opcode_size, opcode);
	reg = (reg & 7) << 3;
	if (form == IN_REGISTER) {
		EMIT(&program, 0xc0 | reg | (base & 7));
	} else if (form == RIP_RELATIVE) {
		EMIT(&program, 0x05 | reg);
		emit_distance(&program, target, rest);
	} else if (form == IN_RED_ZONE) {
		EMIT(&program, 0x44 | reg, 0x24, -16 * (1 + pick(8)));
	} else {
		EMIT(&program, 0x84 | reg, 0x20 | (base & 7));
		add_constant(4, displacement);
	}
}

static void add_with_immediate(u8 opcode, int reg)
{
	add_operation(0, opcode, 1, reg, false, 4);
	add_constant(4, pick_hit());
}

static void add_arithmetic(void)
{
	int reg = pick_register();

	switch (pick(10)) {
	case 0: /* add, or, adc, sbb, and, sub, xor or cmp */
		add_with_immediate(0x81, pick(8));
		break;
	case 1: /* mov or test */
		add_with_immediate(pick(2) ? 0xc7 : 0xf7, 0);
		break;
	case 2: /* imul */
		add_with_immediate(0x69, reg);
		break;
	case 3: /* arithmetic in both directions and both sizes */
		add_operation(0, pick(8) << 3 | pick(4), 1, reg, false, 0);
		break;
	case 4: /* lea */
		add_operation(0, 0x8d, 1, reg, true, 0);
		break;
	case 5: /* movabs */
		emit_load_constant(&program, reg, (u64)pick_hit() << 32 | pick_hit(), 0);
		break;
	case 6: /* rol $15, %r15d; add %ebp, %edi */
		EMIT(&program, 0x41, 0xc1, 0xc7, 0x0f, 0x01, 0xef);
		break;
	case 7: /* movdqu, in and out again */
		add_operation(0xf3, 0x6f0f, 2, reg, true, 0);
		add_operation(0xf3, 0x7f0f, 2, reg, true, 0);
		break;
	case 8: /* push; pop */
		EMIT(&program, 0x68);
		add_constant(4, pick_hit());
		EMIT(&program, 0x40 | reg >> 3, 0x58 | (reg & 7));
		break;
	default: /* a 16-bit immediate completes the hit: orw $0xef01, (%rdi) */
		emit_load_address(&program, RDI, (unsigned long)memory->data);
		EMIT(&program, 0x66, 0x81, 0x0f, 0x01, 0xef);
	}
}

/* A short jump over what @add adds. */
static void add_skipped(u8 opcode, void (*add)(void))
{
	size_t from = program.size + 2;

	EMIT(&program, opcode, 0);
	add();
	program.code[from - 1] = program.size - from;
}

static void add_function(void)
{
	EMIT(&program, 0x48, 0x03, 0x1c, 0x24, 0xc3); /* add (%rsp), %rbx; ret */
}

static void add_call(void)
{
	unsigned long function = program.address + program.size + 2;

	add_skipped(0xeb, add_function);
	emit_load_address(&program, R11, function);
	/* A call may spoil the red zone, which the rest of the program uses. */
	EMIT(&program, 0x48, 0x8d, 0x64, 0x24, 0x80, 0x41, 0x53); /* lea -128(%rsp), %rsp; push */
	if (pick(2)) {
		EMIT(&program, 0xe8);
		emit_distance(&program, function, 0);
	} else {
		emit(&program, pick(2) ? "\x41\xff\xd3" : "\xff\x14\x24", 3); /* *%r11, *(%rsp) */
	}
	EMIT(&program, 0x48, 0x8d, 0xa4, 0x24, 0x88, 0, 0, 0);
}

static void add_piece(void)
{
	switch (pick(8)) {
	case 0: /* jo, jno, jb or jae: IMUL leaves the other flags undefined */
		add_skipped(0x70 | pick(4), add_arithmetic);
		break;
	case 1:
		add_call();
		break;
	case 2: /* mov $3, %ecx; 1: add %rcx, %rdx; loop 1b; jrcxz */
		EMIT(&program, 0xb9, 3, 0, 0, 0, 0x48, 0x01, 0xca, 0xe2, 0xfb);
		add_skipped(0xe3, add_arithmetic);
		break;
	default:
		add_arithmetic();
	}
}

static void on_start(int signal, siginfo_t *info, void *context)
{
	greg_t *regs = ((ucontext_t *)context)->uc_mcontext.gregs;

	(void)signal, (void)info;
	for (int i = 0; i < REGISTER_COUNT; i++)
		regs[context_index[i]] = initial.regs[i];
	regs[REG_RIP] = (greg_t)(translated ? translation.address : program.address);
	regs[REG_EFL] = (regs[REG_EFL] & ~ARITHMETIC_FLAGS) | TRAP_FLAG;
}

static void follow_marks(struct state *state)
{
	const struct mark *mark = mark_find_at(translation.marks, translation.mark_count,
					       state->rip - translation.address);
	const greg_t *stack = (const greg_t *)state->regs[RSP];

	for (int i = mark->saved_count; i--;)
		state->regs[mark->saved[i]] = *stack++;
	state->regs[RSP] += mark->depth;
	state->rip = (greg_t)mark->origin;
}

static void on_step(int signal, siginfo_t *info, void *context)
{
	greg_t *regs = ((ucontext_t *)context)->uc_mcontext.gregs;
	struct state state = { .rip = regs[REG_RIP] };
	const struct mark *entry;

	(void)signal, (void)info;
	for (int i = 0; i < REGISTER_COUNT; i++)
		state.regs[i] = regs[context_index[i]];
	if (!translated) {
		trace[steps++] = state;
	} else {
		if (state.rip >= (greg_t)translation.address)
			follow_marks(&state);
		if (memcmp(&state, &trace[position], sizeof(state)) != 0)
			strays += memcmp(&state, &trace[++position], sizeof(state)) != 0;
		entry = mark_find_entry(translation.marks, translation.mark_count, regs[REG_RIP]);
		if (entry)
			regs[REG_RIP] = translation.address + entry->at;
	}
	final_flags = regs[REG_EFL] & CARRY_AND_OVERFLOW;
	if (strays || regs[REG_RIP] - program.address == program.size)
		siglongjmp(finished, 1);
}

/* Leaves the data and the red zone in @result. */
static void run(bool use_translation, u8 result[256 + RED_ZONE])
{
	memset(memory->data, 0x5a, sizeof(memory->data));
	memset(memory->stack, 0xa5, sizeof(memory->stack));
	translated = use_translation;
	if (!sigsetjmp(finished, 1))
		raise(SIGUSR1);
	memcpy(result, memory->data, 256);
	memcpy(result + 256, (void *)(initial.regs[RSP] - RED_ZONE), RED_ZONE);
}

static void generate(void)
{
	program =
		(struct output){ .address = (unsigned long)memory->program, .capacity = PAGE_SIZE };
	for (int i = 0; i < 12; i++)
		add_piece();
	memcpy(memory->program, program.code, program.size);
	for (int i = 0; i < REGISTER_COUNT; i++)
		initial.regs[i] = random() * random();
	initial.regs[RSP] = (greg_t)memory->stack + 2048;
	initial.rip = (greg_t)program.address;
}

static void catch_signals(void)
{
	static u8 signal_stack[1 << 16];
	stack_t stack = { .ss_sp = signal_stack, .ss_size = sizeof(signal_stack) };
	struct sigaction action = { .sa_sigaction = on_start, .sa_flags = SA_SIGINFO | SA_ONSTACK };

	assert_int_equal(sigaltstack(&stack, NULL), 0);
	assert_int_equal(sigaction(SIGUSR1, &action, NULL), 0);
	action.sa_sigaction = on_step;
	assert_int_equal(sigaction(SIGTRAP, &action, NULL), 0);
}

static void translations_do_what_the_originals_do(void **state)
{
	u8 expected[256 + RED_ZONE], actual[sizeof(expected)];

	(void)state;
	memory = mmap(NULL, sizeof(*memory), PROT_READ | PROT_WRITE | PROT_EXEC,
		      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	assert_true(memory != MAP_FAILED);
	catch_signals();
	for (int seed = 0; seed < 400; seed++) {
		struct source source = { (unsigned long)memory->program, memory->program, 0, 0 };
		greg_t flags;

		srandom(seed);
		generate();
		source.size = program.size;
		assert_int_equal(
			translate(&translation, &source, (unsigned long)memory->stub, PAGE_SIZE),
			program.size);
		assert_true(scan_is_clean(translation.code, translation.size));
		memcpy(memory->stub, translation.code, translation.size);

		trace[0] = initial;
		steps = 1;
		position = 0;
		run(false, expected);
		flags = final_flags;
		run(true, actual);
		if (strays)
			fail_msg("seed %d strays before offset %llu", seed,
				 trace[position].rip - initial.rip);
		assert_int_equal(position, steps - 1);
		assert_int_equal(final_flags, flags);
		assert_memory_equal(actual, expected, sizeof(actual));
	}
}

static void any_bytes_give_clean_code_within_bounds(void **state)
{
	u8 bytes[40];
	size_t total = 0;

	(void)state;
	srandom(1);
	for (int round = 0; round < 30000; round++) {
		struct source source = { 0x7f0000000000, bytes, 1 + pick(sizeof(bytes)), pick(8) };
		size_t capacity = pick(400), done;

		for (size_t i = 0; i < sizeof(bytes); i++)
			bytes[i] = pick(3) ? pick(256) : pick_byte();
		memcpy(bytes + pick(8), &(u32){ pick_hit() }, sizeof(u32));
		done = translate(&translation, &source, source.address + pick(1 << 30), capacity);
		total += done;
		if (!done)
			continue;
		assert_true(done <= source.size && translation.size <= capacity);
		assert_true(scan_is_clean(translation.code, translation.size));
	}
	assert_true(total > 100000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(translations_do_what_the_originals_do),
		cmocka_unit_test(any_bytes_give_clean_code_within_bounds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
