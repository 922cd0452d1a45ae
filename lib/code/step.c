#include "code/step.h"
#include "code/install.h"
#include "code/stub.h"
#include "gate/gate.h"
#include "monitor/memory.h"

#define BLOCKS_MAX 256

struct block {
	struct block *next;
	struct stub *stub;
	unsigned long origin;
	int runners;
	bool stale;
	/* One instruction, whose page may change at any time: it is known by its bytes. */
	bool single;
	u8 bytes[INSN_MAX];
};

/*
 * Threads enter blocks only through this file, and a syscall or a signal handler resumes at
 * the original. So a thread can be in no block but the last that it entered.
 */
struct runner {
	struct runner *next;
	const struct thread *thread;
	struct block *block;
};

static struct block *blocks; /* the most recently used first */
static struct runner *runners;

/* Frees the blocks that are stale or beyond the limit, unless a thread may be in them. */
static void trim(void)
{
	size_t count = 0;

	for (struct block **link = &blocks, *block; (block = *link);) {
		if (block->runners || (!block->stale && ++count <= BLOCKS_MAX)) {
			link = &block->next;
			continue;
		}
		*link = block->next;
		stub_free(block->stub);
		heap_free(block, sizeof(*block));
	}
}

/* An ended thread's record passes to the next thread at its address. */
static struct runner *this_runner(void)
{
	struct runner *runner = runners;

	while (runner && runner->thread != current())
		runner = runner->next;
	if (!runner && (runner = heap_alloc(sizeof(*runner)))) {
		*runner = (struct runner){ .next = runners, .thread = current() };
		runners = runner;
	}
	return runner;
}

static bool enter(struct block **link, struct regs *regs)
{
	struct runner *runner = this_runner();
	struct block *block = *link;

	if (!runner || !stub_enter(block->stub, regs))
		return false;
	if (runner->block)
		runner->block->runners--;
	runner->block = block;
	block->runners++;
	*link = block->next;
	block->next = blocks;
	blocks = block;
	return true;
}

static bool enter_new(const struct source *source, bool single, struct regs *regs)
{
	struct block *block = heap_alloc(sizeof(*block));
	struct stub *stub = NULL;

	if (!block)
		return false;
	trim();
	for (unsigned int attempt = 0; !stub && attempt < STUB_ATTEMPTS; attempt++)
		stub = stub_create(stub_suggest(source->address, attempt), source, 1);
	if (!stub) {
		heap_free(block, sizeof(*block));
		return false;
	}
	*block = (struct block){ blocks, stub, source->address, .single = single };
	if (single)
		memcpy(block->bytes, source->bytes, source->size);
	blocks = block;
	return enter(&blocks, regs);
}

/* Reads as far as this domain could run, and returns how far that is. */
static size_t fetch(u8 *to, unsigned long from, size_t size)
{
	size_t done = 0;

	while (done < size) {
		struct region_attr attr = map_find(from + done).attr;
		size_t part = min(size - done, PAGE_SIZE - (from + done) % PAGE_SIZE);
		bool hidden = current()->domain->pkru & pkru_no_access(attr.key);

		if (attr.code == CODE_NONE || (hidden && (attr.prot & PROT_WRITE)) ||
		    gate_copy(to + done, (void *)(from + done), part, PKRU_MONITOR))
			break;
		done += part;
	}
	return done;
}

bool step_once(struct regs *regs)
{
	u8 bytes[INSN_MAX];
	struct source source = { regs->rip, bytes, fetch(bytes, regs->rip, sizeof(bytes)), 0 };
	struct insn insn;

	for (struct block **link = &blocks, *block; (block = *link); link = &block->next)
		if (block->single && block->origin == regs->rip &&
		    block->stub->source_size <= source.size &&
		    !memcmp(block->bytes, bytes, block->stub->source_size))
			return enter(link, regs);
	if (insn_decode(&insn, regs->rip, bytes, source.size)) {
		source.size = insn.length;
	} else if (source.size == INSN_MAX) {
		source.size = 2;
		memcpy(bytes, "\x0f\x0b", source.size); /* ud2, for the SIGILL that is due */
	} else {
		return false;
	}
	if (enter_new(&source, true, regs))
		return true;
	say("cannot run the instruction at 0x%lx: it has no safe form, or no address near it is free; rebuild that code, or raise vm.max_map_count",
	    regs->rip);
	return false;
}

bool step_block(struct regs *regs)
{
	static u8 bytes[PAGE_SIZE];
	struct source source = { regs->rip, bytes, PAGE_SIZE - regs->rip % PAGE_SIZE, 0 };
	struct block **best = NULL;
	struct insn insn;

	/* Only the end of the instruction may lie in the stepped page. */
	if (map_find(regs->rip).attr.code != CODE_STEPPED)
		return step_once(regs);
	/* The block that starts first has the most loops inside it. */
	for (struct block **link = &blocks, *block; (block = *link); link = &block->next)
		if (!block->single && !block->stale &&
		    regs->rip - block->origin < block->stub->source_size &&
		    (!best || block->origin < (*best)->origin) &&
		    mark_find_entry(block->stub->marks, block->stub->mark_count, regs->rip))
			best = link;
	if (best)
		return enter(best, regs);
	source.size = fetch(bytes, regs->rip, source.size);
	return (insn_decode(&insn, regs->rip, bytes, source.size) &&
		enter_new(&source, false, regs)) ||
	       step_once(regs);
}

void step_forget(unsigned long start, unsigned long end)
{
	for (struct block *block = blocks; block; block = block->next) {
		if (block->single || block->stale || block->origin < start || block->origin >= end)
			continue;
		block->stale = true;
		/* A thread may be looping in it. The fault takes it back to the original. */
		if (block->runners)
			sys(mprotect, round_down(block->stub->address, PAGE_SIZE), PAGE_SIZE,
			    PROT_READ);
	}
	trim();
}

bool step_is_stale(unsigned long page)
{
	const struct runner *runner = this_runner();

	return runner && runner->block && runner->block->stale &&
	       round_down(runner->block->stub->address, PAGE_SIZE) == page;
}
