#include <linux/membarrier.h>
#include <sys/mman.h>

#include "code/code.h"
#include "domain/crossing.h"
#include "domain/guest.h"
#include "domain/key.h"
#include "domain/request.h"
#include "domain/signature.h"
#include "domain/tree.h"
#include "domain/visit.h"
#include "gate/gate.h"
#include "monitor/memory.h"
#include "monitor/upcalls.h"
#include "monitor/vectors.h"
#include "signal/signal.h"

#define DCALL_MAX BIT(DCALL_BITS)
#define BUCKET_BITS 11
#define MANY_CALLERS DOMAIN_MAX

/* movabs $number << (64 - DCALL_BITS), %rax; jmp *%gs:THREAD_DCALL_GATE */
struct thunk {
	u8 load[2];
	u64 number;
	u8 jump[4];
	u32 slot;
	u8 padding[14];
} __attribute__((packed));

#define THUNKS_PER_PAGE (PAGE_SIZE / sizeof(struct thunk))

bool dcall_prepare(unsigned int number);
unsigned long dcall_copy_arguments(const struct crossing *crossing, unsigned long rsp);

struct dcall *dcalls;
static struct thunk *thunks;
static size_t dcalls_used;
/* First in, first out, so that a stale pointer names a free number for as long as possible. */
static struct dcall *first_free, *last_free;
static struct dcall *buckets[BIT(BUCKET_BITS)];

bool dcall_is_thunk(unsigned long address)
{
	return thunks && address - (unsigned long)thunks < DCALL_MAX * sizeof(*thunks);
}

static size_t visit_offset(int id)
{
	return offsetof(struct thread, visits) + id * sizeof(struct visit);
}

static void point_at(struct domain *domain, int id)
{
	for (struct dcall *dcall = domain->dcalls; dcall; dcall = dcall->next)
		WRITE_ONCE(dcall->visit, visit_offset(domain->failed ? DOMAIN_MAX : id));
	WRITE_ONCE(domain->closed, id != domain->id);
}

void dcall_open(struct domain *domain)
{
	point_at(domain, domain->id);
}

/* The gate has no fence of its own between raising its flag and reading the dcall. */
static void fence_gates(void)
{
	if (threads->next && sys(membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED))
		fatal("stopped: membarrier() is refused; allow it in the seccomp profile");
}

bool dcall_close(struct domain *domain)
{
	bool busy = false;

	if (domain->closed)
		return true;
	point_at(domain, DOMAIN_MAX);
	lock(&threads_lock);
	fence_gates();
	for_each_thread(thread)
		busy = busy || visit_is_busy(thread, &thread->visits[domain->id]);
	unlock(&threads_lock);
	if (busy)
		dcall_open(domain);
	return !busy;
}

void dcall_distrust_callers(struct domain *domain)
{
	for (struct dcall *dcall = domain->dcalls; dcall; dcall = dcall->next)
		dcall->extra |= EXTRA_DISTRUST;
}

static struct dcall **bucket_of(const struct domain *domain, unsigned long function)
{
	return &buckets[(function + domain->id * PAGE_SIZE) * 0x9e3779b97f4a7c15 >>
			(64 - BUCKET_BITS)];
}

static void forbid_all(const struct dcall *dcall)
{
	if (dcall->only_caller != MANY_CALLERS) {
		root_domain[dcall->only_caller].may_call[dcall - dcalls] = false;
		return;
	}
	for_each_domain(caller)
		if (caller->may_call[dcall - dcalls])
			caller->may_call[dcall - dcalls] = false;
}

void dcall_forget_domain(struct domain *domain)
{
	struct dcall *dcall;

	while ((dcall = domain->dcalls)) {
		struct dcall **link = bucket_of(domain, dcall->function);

		while (*link != dcall)
			link = &(*link)->next_in_bucket;
		*link = dcall->next_in_bucket;
		domain->dcalls = dcall->next;
		forbid_all(dcall);
		dcall->domain = NULL;
		dcall->next = NULL;
		*(first_free ? &last_free->next : &first_free) = dcall;
		last_free = dcall;
	}
	/* A gate that has found a call allowed must be done before the number is used again. */
	lock(&threads_lock);
	fence_gates();
	for_each_thread(thread)
		while (READ_ONCE(thread->crossing))
			sys(sched_yield);
	unlock(&threads_lock);
}

static bool write_thunks(size_t first)
{
	struct thunk *page = &thunks[first];

	memset(page, 0xcc, PAGE_SIZE);
	for (size_t i = 0; i < THUNKS_PER_PAGE; i++) {
		memcpy(page[i].load, "\x48\xb8", sizeof(page->load));
		page[i].number = (first + i) << (64 - DCALL_BITS);
		memcpy(page[i].jump, "\x65\xff\x24\x25", sizeof(page->jump));
		page[i].slot = THREAD_DCALL_GATE;
	}
	return !code_has_hit(page, PAGE_SIZE) &&
	       !sys(pkey_mprotect, page, PAGE_SIZE, PROT_READ | PROT_EXEC, KEY_PUBLIC);
}

static struct dcall *dcall_alloc(void)
{
	struct dcall *dcall = first_free;

	dcalls = dcalls ?: pages_alloc(DCALL_MAX * sizeof(*dcalls), KEY_MONITOR);
	thunks = thunks ?: pages_alloc(DCALL_MAX * sizeof(*thunks), KEY_MONITOR);
	if (!dcalls || !thunks)
		return NULL;
	if (dcall && dcalls_used % THUNKS_PER_PAGE == 0) {
		first_free = dcall->next;
		return dcall;
	}
	if (dcalls_used == DCALL_MAX ||
	    (dcalls_used % THUNKS_PER_PAGE == 0 && !write_thunks(dcalls_used)))
		return NULL;
	return &dcalls[dcalls_used++];
}

static void permit(struct dcall *dcall, struct domain *caller, bool allowed)
{
	if (allowed && !domain_governs(caller, dcall->domain))
		dcall->extra |= EXTRA_DISTRUST;
	if (allowed && dcall->only_caller != caller->id)
		dcall->only_caller = MANY_CALLERS;
	WRITE_ONCE(caller->may_call[dcall - dcalls], allowed);
}

static struct dcall describe(unsigned long function, const struct signature *signature)
{
	struct dcall dcall = {
		.function = function,
		.result_mask = signature->result_mask,
		.extra = dcall_host_extra() | (signature->stack_words ? EXTRA_STACK : 0),
		.stack_words = signature->stack_words,
		.vector_result_mask = signature->vector_result_mask,
		.failure = signature->result == 'p' ? 0 : -1,
	};

	if (signature->vector_masks[0] || signature->vector_result_mask)
		dcall.extra |= EXTRA_VECTORS;
	memcpy(dcall.masks, signature->masks, sizeof(dcall.masks));
	memcpy(dcall.vector_masks, signature->vector_masks, sizeof(dcall.vector_masks));
	memcpy(dcall.narrow_words, signature->narrow_words, sizeof(dcall.narrow_words));
	return dcall;
}

static bool same_entry(const struct dcall *a, const struct dcall *b)
{
	return a->function == b->function && a->creator == b->creator && a->failure == b->failure &&
	       a->result_mask == b->result_mask && a->stack_words == b->stack_words &&
	       a->vector_result_mask == b->vector_result_mask &&
	       !memcmp(a->masks, b->masks, sizeof(a->masks)) &&
	       !memcmp(a->vector_masks, b->vector_masks, sizeof(a->vector_masks)) &&
	       !memcmp(a->narrow_words, b->narrow_words, sizeof(a->narrow_words));
}

/* Asking twice gives the same pointer, so that a loop cannot use the numbers up. */
static long add(struct domain *creator, struct domain *domain, struct dcall wanted)
{
	struct dcall **bucket = bucket_of(domain, wanted.function), *dcall = *bucket;

	wanted.creator = creator->serial;
	while (dcall && (dcall->domain != domain || !same_entry(dcall, &wanted)))
		dcall = dcall->next_in_bucket;
	if (!dcall) {
		dcall = dcall_alloc();
		if (!dcall)
			return refuse(ENOSPC, "no room for more than %lu dcalls; free a domain",
				      DCALL_MAX);
		wanted.domain = domain;
		wanted.only_caller = creator->id;
		wanted.visit =
			visit_offset(domain->closed || domain->failed ? DOMAIN_MAX : domain->id);
		wanted.next = domain->dcalls;
		wanted.next_in_bucket = *bucket;
		*dcall = wanted;
		*bucket = domain->dcalls = dcall;
	}
	permit(dcall, creator, true);
	return (long)&thunks[dcall - dcalls];
}

long request_dcall_create(struct call *call)
{
	struct domain *domain;
	struct signature signature;
	char text[SIGNATURE_SIZE + 1];
	long length = caller_read_string(call, text, call->arg[2], sizeof(text) - 1);
	long error = tree_find_governed(call, (int)call->arg[0], &domain);
	const char *why;

	if (error)
		return error;
	if (length == -EFAULT)
		return refuse(EFAULT, "the signature is not a readable string");
	text[sizeof(text) - 1] = '\0';
	why = signature_parse(text, &signature);
	if (why)
		return refuse(EINVAL, "bad signature \"%.*s\": %s", 40, text, why);
	if (call->arg[1] < LOW_END || call->arg[1] >= USER_END || touches_window(call->arg[1], 1))
		return refuse(EINVAL, "0x%lx is not the address of a function", call->arg[1]);
	return add(call->domain, domain, describe(call->arg[1], &signature));
}

long request_dcall_permit(struct call *call)
{
	size_t offset = call->arg[0] - (unsigned long)thunks, number = offset / sizeof(*thunks);
	struct domain *caller;
	long error = tree_find((int)call->arg[1], &caller);

	if (error)
		return error;
	if (offset % sizeof(*thunks) || number >= dcalls_used || !dcalls[number].domain)
		return refuse(EINVAL, "0x%lx is no dcall; pass what jenny_dcall_create() returned",
			      call->arg[0]);
	if (!domain_governs(call->domain, dcalls[number].domain))
		return refuse(EPERM, "only domain %d and its ancestors say who may call it",
			      dcalls[number].domain->id);
	permit(&dcalls[number], caller, call->arg[2]);
	return 0;
}

long request_dcall_failed(struct call *call)
{
	struct visit *visit = current()->visit;
	int failure = visit->failure;

	(void)call;
	visit->failure = 0;
	return failure;
}

/* Copies words from above the caller's return address. A fault is the two domains' own loss. */
unsigned long dcall_copy_arguments(const struct crossing *crossing, unsigned long rsp)
{
	const struct dcall *dcall = crossing->dcall;
	const struct call from = { .domain = crossing->caller->domain },
			  to = { .domain = dcall->domain };
	u64 words[SIGNATURE_ARGS_MAX];
	size_t size = dcall->stack_words * sizeof(*words);

	/* The entry is made, and a write may sleep. */
	WRITE_ONCE(current()->crossing, false);
	if (caller_read(&from, words, crossing->rsp + sizeof(void *), size))
		memset(words, 0, size);
	for (size_t i = 0; i < size / sizeof(*words); i++)
		if (dcall->narrow_words[i / 64] & BIT(i % 64))
			words[i] = (u32)words[i];
	rsp -= round_up(size, 16);
	caller_write(&to, rsp, words, size);
	return rsp;
}

static long clear_the_way(struct thread *thread, unsigned int number)
{
	long error;

	if (thread->domain->guest && (!thread->may_call[number] || thread->born_in))
		guest_fail(thread->domain, (struct guest_failure){ .cause = GUEST_TRESPASS,
								   .value = !!thread->born_in });
	if (!thread->may_call[number] || thread->born_in)
		return refuse(
			EPERM,
			"domain %d may not make this dcall, or its domain is gone; see jenny_dcall_allow()",
			thread->domain->id);
	error = visit_prepare(thread, dcalls[number].domain);
	if (error == -ENOSPC)
		return refuse(ENOSPC,
			      "every key is in use by a call in progress; nest fewer domains");
	if (error == -ECANCELED)
		return guest_refusal(dcalls[number].domain);
	if (error && error != -EAGAIN && error != -ECHILD)
		return refuse(ENOMEM, "no memory for a stack in domain %d",
			      dcalls[number].domain->id);
	return error;
}

/* The gate could not make the call. The domain tries again, or else sees it fail. */
__attribute__((target("fsgsbase"))) bool dcall_prepare(unsigned int number)
{
	struct thread *thread = current();
	struct regs *regs = &thread->regs;
	struct domain *callee;
	long error = 0;
	u64 serial;

	if (!crossing_reclaim())
		error = refuse(ELOOP, "dcalls are nested too deeply");
	lock(&domains_lock);
	error = error ?: clear_the_way(thread, number);
	regs->rax = number < dcalls_used ? dcalls[number].failure : -1;
	callee = error == -ECHILD ? dcalls[number].domain : root_domain;
	serial = callee->serial;
	unlock(&domains_lock);
	if (error == -ECHILD && (error = guest_make_context(callee, serial)))
		refuse((int)-error, "no memory or key for a thread in domain %d", callee->id);

	regs->r10 = regs->r11 = regs->flags = 0;
	thread->exact_exit = true;
	if (error == -EAGAIN)
		key_pause();
	if (error && error != -EAGAIN) {
		crossing_report(thread->visit, __builtin_ia32_rdfsbase64(), (int)-error);
		regs->rip = (unsigned long)gate_dcall_refused;
	} else {
		regs->rax = (u64)number << (64 - DCALL_BITS);
		regs->rip = (unsigned long)gate_dcall;
	}
	return monitor_finish();
}
