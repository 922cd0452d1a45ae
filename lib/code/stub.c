#include "code/stub.h"
#include "code/code.h"
#include "code/install.h"
#include "monitor/memory.h"

#define AREA_SIZE (128UL << 20)

/* By page. A signal may look at a list's head without the lock. */
static struct stub *buckets[1024];

static struct stub **bucket(unsigned long address)
{
	return &buckets[address / PAGE_SIZE % ARRAY_SIZE(buckets)];
}

/* The kernel's own choice, for when the program has reserved everything else around. */
static unsigned long any_free_page(void)
{
	long page = sys(mmap, 0, PAGE_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (is_error(page))
		return 0;
	sys(munmap, page, PAGE_SIZE);
	return page;
}

/* Stubs gather some hundred megabytes away, clear of the heap and of holes in a library. */
unsigned long stub_suggest(unsigned long near, unsigned int attempt)
{
	unsigned long distance = (3 + attempt / 2 % 8) * AREA_SIZE;
	unsigned long address = round_down(near, AREA_SIZE) + (attempt % 2 ? distance : -distance);

	if (attempt == STUB_ATTEMPTS - 1)
		return any_free_page();
	/* A plan may force bytes of the distance, so later attempts differ in all of them. */
	address += attempt / 2 * 0x11110UL;
	while (address < USER_END) {
		struct region taken = map_find(address);

		if (taken.attr.flags & REGION_FIXED)
			address += 17 * PAGE_SIZE;
		else if (taken.attr.owner)
			address = taken.end + address % PAGE_SIZE;
		else
			break;
	}
	return address;
}

static bool reserve(unsigned long page)
{
	/* The map also holds room that is not mapped yet, such as the stack's. */
	if (page < LOW_END || page >= USER_END || touches_window(page, PAGE_SIZE) ||
	    map_find(page).attr.flags)
		return false;
	return !is_error(sys(mmap, page, PAGE_SIZE, PROT_NONE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0));
}

/* The stub shows the original's bytes, so it takes the original's key. */
static bool install(const struct output *out, struct region_attr source)
{
	unsigned long page = round_down(out->address, PAGE_SIZE);
	struct region region = {
		.start = page,
		.end = page + PAGE_SIZE,
		.attr = { .owner = source.owner,
			  .key = source.key,
			  .prot = PROT_READ | PROT_EXEC,
			  .flags = REGION_FIXED },
	};
	u8 *copy = pages_alloc(PAGE_SIZE, KEY_MONITOR);
	int error;

	if (!copy)
		return false;
	memset(copy, OP_INVALID, PAGE_SIZE);
	memcpy(copy + (out->address - page), out->code, out->size);
	error = install_code(region, copy, page);
	pages_free(copy, PAGE_SIZE);
	return !error;
}

static size_t record_size(size_t mark_count)
{
	return sizeof(struct stub) + mark_count * sizeof(struct mark);
}

static struct stub *build(unsigned long address, const struct source *source, size_t needed)
{
	static struct output out; /* under map_lock, and too large for every thread's stack */
	size_t done = translate(&out, source, address, PAGE_SIZE - address % PAGE_SIZE);
	struct stub *stub = done >= needed ? heap_alloc(record_size(out.mark_count)) : NULL;

	if (!stub)
		return NULL;
	if (!install(&out, map_find(source->address).attr)) {
		heap_free(stub, record_size(out.mark_count));
		return NULL;
	}
	*stub = (struct stub){ *bucket(address), address, done, out.mark_count,
			       source->overwritten };
	memcpy(stub->marks, out.marks, out.mark_count * sizeof(struct mark));
	WRITE_ONCE(*bucket(address), stub);
	return stub;
}

struct stub *stub_create(unsigned long address, const struct source *source, size_t needed)
{
	unsigned long page = round_down(address, PAGE_SIZE);
	struct stub *stub;

	if (!reserve(page))
		return NULL;
	stub = build(address, source, needed);
	if (!stub)
		sys(munmap, page, PAGE_SIZE);
	return stub;
}

void stub_free(struct stub *stub)
{
	unsigned long page = round_down(stub->address, PAGE_SIZE);
	struct stub **link = bucket(page);

	while (*link != stub)
		link = &(*link)->next;
	WRITE_ONCE(*link, stub->next);
	/* A page that is still executable must stay on the map. */
	if (!sys(munmap, page, PAGE_SIZE))
		map_set(page, page + PAGE_SIZE, (struct region_attr){ 0 });
	heap_free(stub, record_size(stub->mark_count));
}

bool stub_enter(const struct stub *stub, struct regs *regs)
{
	const struct mark *mark = mark_find_entry(stub->marks, stub->mark_count, regs->rip);

	if (mark)
		regs->rip = stub->address + mark->at;
	return mark;
}

static unsigned long *numbered_register(struct regs *regs, int number)
{
	unsigned long *const all[REGISTER_COUNT] = {
		&regs->rax, &regs->rcx, &regs->rdx, &regs->rbx, &regs->rsp, &regs->rbp,
		&regs->rsi, &regs->rdi, &regs->r8,  &regs->r9,	&regs->r10, &regs->r11,
		&regs->r12, &regs->r13, &regs->r14, &regs->r15,
	};

	return all[number];
}

static const struct stub *find(unsigned long address)
{
	const struct stub *stub = *bucket(address);

	while (stub && stub->address / PAGE_SIZE != address / PAGE_SIZE)
		stub = stub->next;
	return stub && address >= stub->address ? stub : NULL;
}

bool stub_hides_step(unsigned long rip)
{
	const struct stub *stub = find(rip);

	if (!stub)
		return false;
	for (size_t i = stub->jumped_to; i < stub->mark_count; i++)
		if (stub->marks[i].entry && stub->address + stub->marks[i].at == rip)
			return false;
	return true;
}

bool stub_leave(struct regs *regs)
{
	const struct stub *stub = find(regs->rip);
	const struct mark *mark;
	unsigned long values[2];

	if (!stub)
		return false;
	mark = mark_find_at(stub->marks, stub->mark_count, regs->rip - stub->address);
	if (mark->saved_count && domain_read(current()->domain, values, regs->rsp,
					     mark->saved_count * sizeof(values[0])))
		return false;
	for (int i = 0; i < mark->saved_count; i++)
		*numbered_register(regs, mark->saved[i]) = values[mark->saved_count - 1 - i];
	regs->rsp += mark->depth;
	regs->rip = mark->origin;
	return true;
}

void code_leave_stub(struct regs *regs)
{
	if (!READ_ONCE(*bucket(regs->rip)))
		return;
	lock(&map_lock);
	stub_leave(regs);
	unlock(&map_lock);
}
