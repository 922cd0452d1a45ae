#include "code/rewrite.h"
#include "gate/layout.h"

#define FUNCTION_MAX (1UL << 20)
#define SYSCALL_SIZE 2
#define SWEEP_SIZE 128

static const struct plan no_plan = { .remedy = REMEDY_STEP };

static bool read_insn(const struct image *image, unsigned long address, struct insn *insn)
{
	u8 bytes[INSN_MAX];
	size_t size = min(sizeof(bytes), image->code_end - address);

	return address < image->code_end && image->read(image, bytes, address, size) &&
	       insn_decode(insn, address, bytes, size);
}

static bool has_bytes(const struct image *image, unsigned long address, const char *wanted,
		      size_t size)
{
	u8 bytes[INSN_MAX];

	return address >= image->code_start && address + size <= image->code_end &&
	       image->read(image, bytes, address, size) && !memcmp(bytes, wanted, size);
}

#define HAS_BYTES(image, address, text) has_bytes(image, address, text, sizeof(text) - 1)

static bool add_insn(struct plan *plan, const struct insn *insn)
{
	memcpy(plan->original + plan->size, insn->bytes, insn->length);
	plan->size += insn->length;
	return plan->address % PAGE_SIZE + plan->size <= PAGE_SIZE;
}

/* Moves the instructions from @address on, until they make room for a jump. */
static struct plan plan_move(const struct image *image, unsigned long address)
{
	struct plan plan = { .remedy = REMEDY_MOVE, .address = address };
	struct insn insn = { 0 };

	while (plan.size < JUMP_SIZE) {
		if (plan.size)
			plan.boundaries |= BIT(plan.size);
		if (insn.ends_flow || !read_insn(image, address + plan.size, &insn) ||
		    insn.kind == INSN_IMMOVABLE || !add_insn(&plan, &insn))
			return no_plan;
	}
	plan.overwritten = plan.size;
	return plan;
}

/*
 * Finds the instruction that holds @address, and the one before it. The whole function must
 * decode, or it may hold data.
 */
static bool find_insn(const struct image *image, unsigned long address, unsigned long found[2])
{
	unsigned long at, end;
	struct insn insn;

	if (!unwind_find_function(image, address, &at, &end) || end - at > FUNCTION_MAX)
		return false;
	for (found[0] = found[1] = at; at < end; at += insn.length) {
		if (!read_insn(image, at, &insn))
			return false;
		if (at <= address) {
			found[1] = found[0];
			found[0] = at;
		}
	}
	return at == end;
}

/* glibc's two idioms, with their neighbours. The first has just cleared RDX. */
static bool is_lazy_binding(const struct image *image, unsigned long address)
{
	return HAS_BYTES(image, address - 4, "\x00\x00\x31\xd2\x0f\xae\x6c\x24\x40");
}

static bool is_pkey_set(const struct image *image, unsigned long address)
{
	return HAS_BYTES(image, address - 2, "\x09\xf0\x0f\x01\xef\x31\xc0\xc3");
}

static struct plan plan_in_place(enum remedy remedy, const struct insn *insn)
{
	struct plan plan = { .remedy = remedy,
			     .address = insn->address,
			     .overwritten = insn->length };

	return add_insn(&plan, insn) ? plan : no_plan;
}

struct plan rewrite_plan_hit(const struct image *image, unsigned long address)
{
	unsigned long found[2] = { address, address };
	struct plan plan;
	struct insn insn;

	if (is_lazy_binding(image, address) && read_insn(image, address, &insn))
		return plan_in_place(REMEDY_CALL, &insn);
	if (!is_pkey_set(image, address) && !find_insn(image, address, found))
		return no_plan;
	if (!read_insn(image, found[0], &insn))
		return no_plan;
	if (insn.kind == INSN_WRPKRU || insn.kind == INSN_WRGSBASE)
		return plan_in_place(insn.kind == INSN_WRPKRU ? REMEDY_SKIP : REMEDY_TRAP, &insn);
	plan = plan_move(image, found[0]);
	if (plan.remedy == REMEDY_STEP)
		plan = plan_move(image, found[1]);
	return plan.address + plan.size > address ? plan : no_plan;
}

/* Whether a byte B8 after @before could be something other than the start of `mov $, %eax`. */
static bool may_continue(const u8 before[3])
{
	/* Opcodes whose 8-bit displacement, after ModRM and perhaps SIB, precedes an immediate. */
	static const u8 opcodes[] = { 0x69, 0x81, 0xc7, 0xf7 };

	for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++)
		if ((before[1] == opcodes[i] && (before[2] & 0xc0) == 0x40) ||
		    (before[0] == opcodes[i] && (before[1] & 0xc7) == 0x44))
			return true;
	return (before[2] & 0xf1) == 0x41 || before[2] == 0x8d; /* REX.B, or LEA */
}

/* The size of the instruction before @site if it loads the constant @nr, or else zero. */
static size_t number_load_size(const struct image *image, unsigned long site, u32 nr)
{
	u8 bytes[8];

	if (!image->read(image, bytes, site - sizeof(bytes), sizeof(bytes)) ||
	    memcmp(bytes + 4, &nr, sizeof(nr)) != 0)
		return 0;
	if (!memcmp(bytes + 1, "\x48\xc7\xc0", 3))
		return 7;
	return bytes[3] == 0xb8 && !may_continue(bytes) ? 5 : 0;
}

/* The jump replaces the instruction that loads the number; the syscall stays as it is. */
static struct plan plan_numbered_site(const struct image *image, unsigned long site, u32 nr)
{
	struct plan plan = { .remedy = REMEDY_MOVE,
			     .overwritten = number_load_size(image, site, nr) };

	plan.address = site - plan.overwritten;
	plan.size = plan.overwritten + SYSCALL_SIZE;
	if (!plan.overwritten || !image->read(image, plan.original, plan.address, plan.size))
		return no_plan;
	return plan.address % PAGE_SIZE + plan.size <= PAGE_SIZE ? plan : no_plan;
}

/* A program can also jump to a syscall that lies inside another instruction. */
static bool is_whole_insn(const struct image *image, unsigned long site)
{
	unsigned long found[2], next = site + SYSCALL_SIZE;

	/* The comparison with -4096 or -4095 that glibc and Go make of every result. */
	if (HAS_BYTES(image, next, "\x48\x3d\x00\xf0\xff\xff") ||
	    HAS_BYTES(image, next, "\x48\x3d\x01\xf0\xff\xff") ||
	    HAS_BYTES(image, next, "\x3d\x00\xf0\xff\xff"))
		return true;
	return find_insn(image, site, found) && found[0] == site;
}

/*
 * For code with no unwind index. Decoding falls into step within a few instructions, and data
 * is most unlikely to hold a `mov $nr, %reg` on the way.
 */
static bool follows_number(const struct image *image, unsigned long site)
{
	unsigned long at = max(image->code_start, site - SWEEP_SIZE);
	bool loaded = false;
	struct insn insn;
	u32 value;

	while (at < site) {
		if (!read_insn(image, at, &insn)) {
			loaded = false;
			at++;
			continue;
		}
		memcpy(&value, insn.bytes + 1, sizeof(value));
		loaded |= (insn.bytes[0] & 0xf8) == 0xb8 && value && value < SYSCALL_COUNT;
		at += insn.length;
	}
	return loaded && at == site;
}

bool rewrite_is_site(const struct image *image, unsigned long site)
{
	u32 nr;

	if (!HAS_BYTES(image, site, "\x0f\x05"))
		return false;
	return (image->read(image, &nr, site - sizeof(nr), sizeof(nr)) && nr < SYSCALL_COUNT &&
		number_load_size(image, site, nr)) ||
	       is_whole_insn(image, site) || follows_number(image, site);
}

struct plan rewrite_plan_site(const struct image *image, unsigned long end, u32 nr)
{
	unsigned long site = end - SYSCALL_SIZE, function_start, function_end;
	struct plan plan;

	if (!HAS_BYTES(image, site, "\x0f\x05") && !HAS_BYTES(image, site, MARKED_SYSCALL))
		return no_plan;
	/* Unwinders know a signal's return address by its bytes, unless a table tells them. */
	if (nr == __NR_rt_sigreturn &&
	    !unwind_find_function(image, site, &function_start, &function_end))
		return no_plan;
	plan = plan_numbered_site(image, site, nr);
	if (plan.remedy == REMEDY_STEP && is_whole_insn(image, site))
		return plan_move(image, site);
	return plan;
}

void rewrite_apply(const struct plan *plan, unsigned long stub, u8 *to)
{
	/* call *%gs:THREAD_XRSTOR_GATE(%rdx), with a prefix that makes it long enough */
	static const u8 call[] = { 0x65, 0x48, 0xff, 0x52, THREAD_XRSTOR_GATE };
	u32 distance = stub - (plan->address + JUMP_SIZE);

	memset(to, plan->remedy == REMEDY_SKIP ? OP_NOP : OP_INVALID, plan->overwritten);
	if (plan->remedy == REMEDY_CALL) {
		memcpy(to, call, sizeof(call));
	} else if (plan->remedy == REMEDY_MOVE) {
		to[0] = OP_JUMP;
		memcpy(to + 1, &distance, sizeof(distance));
	}
}

unsigned long rewrite_fit_stub(const struct plan *plan, unsigned long wish, unsigned int attempt)
{
	/* Opcodes that are invalid in 64-bit mode. As a top byte they reach up to 1 GB. */
	static const u8 invalid[] = { 0x1e, 0xea, 0x27, 0xd4, 0x16, 0xce, 0x37, 0x17, 0x2f, 0x1f };
	unsigned long from = plan->address + JUMP_SIZE;
	u32 distance = wish - from;

	for (int byte = 0; byte < 4; byte++) {
		if (!(plan->boundaries & BIT(byte + 1)))
			continue;
		distance &= ~(0xffU << 8 * byte);
		distance |= (u32)invalid[attempt % ARRAY_SIZE(invalid)] << 8 * byte;
	}
	return from + (int32_t)distance;
}
