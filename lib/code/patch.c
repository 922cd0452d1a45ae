#include "code/patch.h"
#include "code/code.h"
#include "code/install.h"
#include "code/rewrite.h"
#include "code/stub.h"
#include "gate/gate.h"
#include "mechanism/mechanism.h"
#include "monitor/config.h"
#include "monitor/memory.h"

/* A patch costs about as much as this many traps. */
#define TRAPS_BEFORE_PATCH 20
#define TRAPS_BEFORE_RETRY 2000

/* Bounds the stubs that one page can ask for. */
#define REPAIRS_PER_PAGE 16

#define CHUNK_SIZE BIT(20)
#define BUCKET_COUNT 1021

/*
 * A thread may be in a stub when its page is withdrawn, blocked in a syscall for one. So a
 * reverted patch keeps its stub for as long as the original instructions are there.
 */
struct patch {
	struct patch *next; /* in its bucket */
	struct patch *next_doubtful;
	bool is_doubtful;
	struct plan plan;
	struct stub *stub;
	enum {
		PATCH_REVERTED,
		PATCH_STAGED,
		PATCH_APPLIED
	} state;
};

/* By chunk of the address space, as each library has patches of its own. None spans two pages. */
static struct patch *buckets[BUCKET_COUNT];

/* All that are not applied, and some that have been applied since. */
static struct patch *doubtful;

static struct patch **bucket(unsigned long address)
{
	return &buckets[address / CHUNK_SIZE % BUCKET_COUNT];
}

/* Sites that share a counter only get patched sooner or later, so races do no harm either. */
static int16_t trap_counts[509];

static bool overlaps(const struct plan *plan, unsigned long start, size_t size)
{
	return plan->address < start + size && start < plan->address + plan->size;
}

/* The patch in [start, start + size) that follows @patch, or the first. */
static struct patch *next_in(const struct patch *patch, unsigned long start, size_t size)
{
	size_t first = start / CHUNK_SIZE,
	       count = min((start + size - 1) / CHUNK_SIZE - first + 1, BUCKET_COUNT);
	size_t i = patch ? (patch->plan.address / CHUNK_SIZE - first) % BUCKET_COUNT : 0;

	for (; size && i < count; i++, patch = NULL)
		for (struct patch *each = patch ? patch->next : *bucket(start + i * CHUNK_SIZE);
		     each; each = each->next)
			if (overlaps(&each->plan, start, size))
				return each;
	return NULL;
}

#define for_each_patch(each, start, size)                                                          \
	for (struct patch *each = NULL; ((each) = next_in(each, start, size));)

static void doubt(struct patch *patch, int state)
{
	patch->state = state;
	if (patch->is_doubtful)
		return;
	patch->is_doubtful = true;
	patch->next_doubtful = doubtful;
	doubtful = patch;
}

/* Undoes, in a copy of [start, start + size), the patches that are applied there. */
static void restore_original(u8 *copy, unsigned long start, size_t size)
{
	for_each_patch(patch, start, size) {
		const struct plan *plan = &patch->plan;
		unsigned long from = max(start, plan->address);

		if (patch->state == PATCH_APPLIED)
			memcpy(copy + (from - start), plan->original + (from - plan->address),
			       min(start + size, plan->address + plan->size) - from);
	}
}

/* Unwind tables can point anywhere: only the domain's memory and the code itself are read. */
static bool read_original(const struct image *image, void *to, unsigned long from, size_t size)
{
	bool is_code = from >= image->code_start && from < image->code_end &&
		       size <= image->code_end - from;

	/* Only a file has tables to look for. Without the guard, the map does not tell. */
	if (!is_code && config.guard_code &&
	    !(map_find(image->code_start).attr.flags & REGION_TEXT))
		return false;
	if (is_code ? gate_copy(to, (void *)from, size, PKRU_MONITOR) :
		      domain_read(current()->domain, to, from, size))
		return false;
	restore_original(to, from, size);
	return true;
}

static bool continues_segment(struct region_attr attr, struct region_attr segment)
{
	return attr.code != CODE_NONE && attr.key == segment.key && !(attr.flags & REGION_FIXED);
}

static struct image image_around(unsigned long address)
{
	struct region first = map_find(address), next;
	struct image image = { read_original, first.start, first.end };

	while (continues_segment((next = map_find(image.code_start - 1)).attr, first.attr))
		image.code_start = next.start;
	while (continues_segment((next = map_find(image.code_end)).attr, first.attr))
		image.code_end = next.end;
	return image;
}

static bool original_is_in_place(const struct plan *plan)
{
	u8 bytes[PLAN_MAX];

	if (map_find(plan->address).attr.code == CODE_NONE &&
	    sys(msync, round_down(plan->address, PAGE_SIZE), PAGE_SIZE, MS_ASYNC))
		return false; /* unmapped, and a fault would cost more */
	if (gate_copy(bytes, (void *)plan->address, plan->size, PKRU_MONITOR))
		return false;
	restore_original(bytes, plan->address, plan->size);
	return !memcmp(bytes, plan->original, plan->size);
}

static void free_patch(struct patch *patch)
{
	struct patch **link = bucket(patch->plan.address);

	while (*link != patch)
		link = &(*link)->next;
	*link = patch->next;
	if (patch->stub)
		stub_free(patch->stub);
	heap_free(patch, sizeof(*patch));
}

static void free_stale_patches(void)
{
	for (struct patch **link = &doubtful, *patch; (patch = *link);) {
		if (patch->state == PATCH_REVERTED && original_is_in_place(&patch->plan)) {
			link = &patch->next_doubtful;
			continue;
		}
		*link = patch->next_doubtful;
		patch->is_doubtful = false;
		if (patch->state == PATCH_REVERTED)
			free_patch(patch);
	}
}

/* Writes the patch into @copy of its page. False if that makes a hit of its own. */
static bool write_patch(const struct plan *plan, unsigned long stub, u8 *copy)
{
	size_t start = plan->address % PAGE_SIZE;
	struct hit hit;

	rewrite_apply(plan, stub, copy + start);
	return !scan_next(copy, min(PAGE_SIZE, start + plan->overwritten + INSN_MAX), start,
			  &hit) ||
	       hit.start >= start + plan->overwritten;
}

static struct stub *create_stub(const struct plan *plan, u8 *copy)
{
	struct source source = { plan->address, plan->original, plan->size, plan->overwritten };
	struct stub *stub = NULL;

	for (unsigned int attempt = 0; !stub && attempt < STUB_ATTEMPTS; attempt++) {
		unsigned long wish = stub_suggest(plan->address, attempt);
		unsigned long address = rewrite_fit_stub(plan, wish, attempt);

		if (write_patch(plan, address, copy))
			stub = stub_create(address, &source, plan->size);
	}
	return stub;
}

static struct patch *create_patch(const struct plan *plan, u8 *copy)
{
	struct patch *patch = heap_alloc(sizeof(*patch));

	if (!patch)
		return NULL;
	*patch = (struct patch){ .next = *bucket(plan->address), .plan = *plan };
	if (plan->remedy == REMEDY_MOVE && !(patch->stub = create_stub(plan, copy))) {
		heap_free(patch, sizeof(*patch));
		return NULL;
	}
	doubt(patch, PATCH_REVERTED);
	return *bucket(plan->address) = patch;
}

static bool is_same_plan(const struct plan *a, const struct plan *b)
{
	return a->address == b->address && a->size == b->size && a->overwritten == b->overwritten &&
	       !memcmp(a->original, b->original, a->size);
}

/* Carries out @plan in @copy of its page. */
static struct patch *stage(const struct plan *plan, u8 *copy)
{
	struct patch *patch = NULL;

	if (plan->remedy == REMEDY_STEP)
		return NULL;
	for_each_patch(other, plan->address, plan->size) {
		if (other->state != PATCH_REVERTED)
			return NULL;
		if (is_same_plan(&other->plan, plan))
			patch = other;
	}
	/* The plan was read from the mapping, which a file may have changed since the copy. */
	if (memcmp(copy + plan->address % PAGE_SIZE, plan->original, plan->size) != 0)
		return NULL;
	if (!patch)
		patch = create_patch(plan, copy);
	if (!patch || !write_patch(plan, patch->stub ? patch->stub->address : 0, copy))
		return NULL;
	doubt(patch, PATCH_STAGED);
	return patch;
}

/* Installs @copy if @ready, and frees it. Its staged patches stand or fall with it. */
static int commit(struct region page, u8 *copy, bool ready)
{
	int error = ready ? install_code(page, copy, page.start) : -EILSEQ;

	pages_free(copy, PAGE_SIZE);
	for (struct patch *patch = doubtful; patch; patch = patch->next_doubtful)
		if (patch->state == PATCH_STAGED)
			patch->state = error ? PATCH_REVERTED : PATCH_APPLIED;
	free_stale_patches();
	return error;
}

/* Only the second byte changes, so a site may begin in the page before. */
void patch_mark_sites(struct region region, u8 *copy)
{
	struct image image;

	if (!mechanism_needs_sites() || !(region.attr.flags & REGION_TEXT))
		return;
	image = image_around(region.start);
	for (size_t at = 0; at < region.end - region.start; at++)
		if (copy[at] == 0x05 && (!at || copy[at - 1] == 0x0f) &&
		    rewrite_is_site(&image, region.start + at - 1))
			copy[at] = MARKED_SYSCALL[1];
}

bool code_pass_marked_site(struct regs *regs)
{
	u8 bytes[2];

	/* A domain may run code that it cannot read. */
	if (!mechanism_needs_sites() || touches_window(regs->rip, sizeof(bytes)) ||
	    gate_copy(bytes, (void *)regs->rip, sizeof(bytes), PKRU_MONITOR) ||
	    memcmp(bytes, MARKED_SYSCALL, sizeof(bytes)) != 0)
		return false;
	regs->rip += sizeof(bytes);
	return true;
}

int patch_repair(struct region page)
{
	struct image image = image_around(page.start);
	u8 *copy = install_stage(page.start, PAGE_SIZE);
	struct hit hit;

	if (!copy)
		return -EFAULT;
	for (int repairs = 0; scan_next(copy, PAGE_SIZE, 0, &hit); repairs++) {
		struct plan plan = rewrite_plan_hit(&image, page.start + hit.start);

		if (repairs == REPAIRS_PER_PAGE || !stage(&plan, copy))
			return commit(page, copy, false);
	}
	patch_mark_sites(page, copy);
	return commit(page, copy, true);
}

static struct region page_at(unsigned long address)
{
	unsigned long start = round_down(address, PAGE_SIZE);

	return (struct region){ start, start + PAGE_SIZE, map_find(start).attr };
}

static int revert_page(struct region page)
{
	u8 *copy = install_stage(page.start, PAGE_SIZE);
	int error;

	if (!copy)
		return -ENOMEM;
	restore_original(copy, page.start, PAGE_SIZE);
	error = config.guard_code ? install_pending(page, copy) :
				    install_code(page, copy, page.start);
	pages_free(copy, PAGE_SIZE);
	if (error)
		return error;
	for_each_patch(patch, page.start, PAGE_SIZE)
		doubt(patch, PATCH_REVERTED);
	return 0;
}

int patch_revert(unsigned long start, unsigned long end)
{
	for_each_patch(patch, start, end - start) {
		int error = patch->state == PATCH_APPLIED ?
				    revert_page(page_at(patch->plan.address)) :
				    0;

		if (error)
			return error;
	}
	return 0;
}

/* The patch may have been reverted since the thread trapped. Its stub is still right then. */
bool patch_redirect(struct regs *regs)
{
	for_each_patch(patch, regs->rip, 1)
		if (patch->stub && original_is_in_place(&patch->plan) &&
		    stub_enter(patch->stub, regs))
			return true;
	return false;
}

static bool patch_site(struct regs *regs)
{
	struct region page = page_at(regs->rip - 1);
	const struct patch *patch;
	struct image image;
	struct plan plan;
	u8 *copy;

	if (page.attr.code != CODE_LIVE || (page.attr.prot & PROT_WRITE) ||
	    (page.attr.flags & (REGION_FIXED | REGION_SHARED | REGION_HUGE)))
		return false;
	image = image_around(page.start);
	plan = rewrite_plan_site(&image, regs->rip, regs->rax);
	if (plan.remedy == REMEDY_STEP || !(copy = install_stage(page.start, PAGE_SIZE)))
		return false;
	patch = stage(&plan, copy);
	if (commit(page, copy, patch))
		return false;
	/* The jump may now cover the instruction that this call returns to. */
	stub_enter(patch->stub, regs);
	return true;
}

void code_note_trap(struct regs *regs)
{
	int16_t *counter = &trap_counts[regs->rip % ARRAY_SIZE(trap_counts)];

	if (__atomic_add_fetch(counter, 1, __ATOMIC_RELAXED) != TRAPS_BEFORE_PATCH)
		return;
	lock(&map_lock);
	WRITE_ONCE(*counter, patch_site(regs) ? 0 : -TRAPS_BEFORE_RETRY);
	unlock(&map_lock);
}
