#include <sys/mman.h>

#include "domain/crossing.h"
#include "domain/guest.h"
#include "domain/key.h"
#include "domain/pages.h"
#include "domain/visit.h"
#include "gate/gate.h"
#include "include/jenny.h"
#include "syscall/call.h"

/* From the bottom: guard, stack, TLS, thread control block, then the mailbox. */
#define GUARD_SIZE (64 * 1024UL)
#define STACK_SIZE (8 * 1024 * 1024UL)
#define TCB_SIZE PAGE_SIZE
#define MAILBOX_SIZE (256 * 1024UL)
/* The scratch page's place. */
#define MAILBOX_RESERVED 128

/* The words of a thread control block that the ABI fixes. */
enum {
	TCB_SELF,
	TCB_DESCRIPTOR = 2,
	TCB_CANARY = 5
};

struct tls_layout tls_layout;

static size_t size_below_mailbox(void)
{
	return GUARD_SIZE + STACK_SIZE + tls_layout.size + TCB_SIZE;
}

static void describe(struct visit *visit, struct domain *domain, struct scratch *scratch)
{
	visit->domain = domain;
	visit->scratch = scratch;
	visit->visit = visit;
	visit->may_call = domain->may_call;
	WRITE_ONCE(visit->left_by, &visit->idle_rsp);
}

static void move_to(struct thread *thread, struct visit *visit)
{
	thread->domain = visit->domain;
	thread->scratch = visit->scratch;
	thread->visit = visit;
	thread->may_call = visit->may_call;
}

void visit_reset(struct thread *thread)
{
	memset(thread->visits, 0, thread->visits_used * sizeof(struct visit));
	thread->visits_used = 1;
	thread->born_in = NULL;
	thread->lender = NULL;
	describe(thread->visits, root_domain, thread->root_scratch);
	move_to(thread, thread->visits);
}

__attribute__((target("fsgsbase"))) static unsigned long fs_of(const struct thread *thread,
							       const struct visit *visit)
{
	return visit == thread->visit ? __builtin_ia32_rdfsbase64() : visit->fs;
}

/* A domain that may read its creator's TLS starts with a copy, so that libc finds its locale. */
static void fill_tls(struct thread *thread, struct domain *domain, unsigned long *tcb)
{
	const struct visit *source = &thread->visits[domain->creator ? domain->creator->id : 0];

	if ((domain->flags & JENNY_HOST_READ) && domain->creator && source->left_by) {
		unsigned long from = fs_of(thread, source);

		/* Neither end need be mapped, and a copy stops at the first fault. */
		domain_read(domain, tcb, from, TCB_SIZE);
		for (size_t done = 0, step; done < tls_layout.size; done += step) {
			step = min(((from - done - 1) & (PAGE_SIZE - 1)) + 1,
				   tls_layout.size - done);
			if (domain_read(domain, (char *)tcb - done - step, from - done - step,
					step))
				break;
		}
	}
	sys(getrandom, &tcb[TCB_CANARY], sizeof(*tcb), 0);
	tcb[TCB_CANARY] &= ~0xffUL;
	tcb[TCB_SELF] = tcb[TCB_DESCRIPTOR] = (unsigned long)tcb;
}

/* The TLS of a domain with JENNY_HOST_WRITE is that of whoever shares it and was here first. */
static bool find_shared_tls(struct thread *thread, const struct domain *domain, unsigned long *fs)
{
	if (thread->domain->host == domain->host) {
		*fs = fs_of(thread, thread->visit);
		return true;
	}
	for_each_visit(visit, thread) {
		if (visit->domain->host == domain->host && visit->fs) {
			*fs = visit->fs;
			return true;
		}
	}
	return false;
}

static long give_memory(struct visit *visit, struct domain *domain)
{
	long start = pages_map_fixed(domain, size_below_mailbox() + MAILBOX_SIZE, GUARD_SIZE);

	if (is_error(start))
		return start;
	visit->mailbox = (char *)start + size_below_mailbox();
	visit->mailbox_used = MAILBOX_RESERVED;
	visit->idle_rsp = start + GUARD_SIZE + STACK_SIZE;
	return 0;
}

long visit_open_bare(struct thread *thread, struct visit *visit, struct domain *domain)
{
	long start = pages_map_fixed(domain, MAILBOX_SIZE, 0);

	if (is_error(start))
		return start;
	visit->mailbox = (char *)start;
	visit->mailbox_used = MAILBOX_RESERVED;
	thread->visits_used = max(thread->visits_used, domain->id + 1);
	describe(visit, domain, (struct scratch *)visit->mailbox);
	return 0;
}

long visit_prepare(struct thread *thread, struct domain *domain)
{
	struct visit *visit = &thread->visits[domain->id];
	long error;

	if (domain->failed)
		return -ECANCELED;
	/* The program has no TLS for a guest's own thread. */
	if (thread->born_in && !domain->guest)
		return -EPERM;
	error = key_wake(domain);
	if (!error && domain->guest)
		return guest_prepare_visit(thread, visit, domain);
	if (error || visit->mailbox)
		return error;
	/* Its TLS must outlive it, so it is the host's. */
	if (domain->host != domain && !thread->visits[domain->host->id].left_by)
		error = visit_prepare(thread, domain->host);
	error = error ?: give_memory(visit, domain);
	if (error || visit->left_by)
		return error;
	if (!find_shared_tls(thread, domain, &visit->fs)) {
		visit->fs = (unsigned long)visit->mailbox - TCB_SIZE;
		fill_tls(thread, domain, (unsigned long *)visit->fs);
	}
	thread->visits_used = max(thread->visits_used, domain->id + 1);
	describe(visit, domain, (struct scratch *)visit->mailbox);
	return 0;
}

long visit_start_in(struct thread *thread, struct domain *domain)
{
	long error;

	if (domain == root_domain)
		return 0;
	lock(&domains_lock);
	thread->born_in = domain->guest ? domain : NULL;
	error = domain->guest && !domain->guest->threads_left ? -EAGAIN :
								visit_prepare(thread, domain);
	if (!error) {
		if (domain->guest)
			domain->guest->threads_left--;
		move_to(thread, &thread->visits[domain->id]);
		/* The root has no stack here yet, and will share the new thread's TLS. */
		*thread->visits = (struct visit){ 0 };
	}
	unlock(&domains_lock);
	return error;
}

void visit_borrow_all(struct thread *child, struct thread *parent)
{
	lock(&domains_lock);
	child->lender = parent;
	child->visits_used = parent->visits_used;
	*child->visits = (struct visit){ 0 };
	for_each_visit(original, parent) {
		struct visit *copy = &child->visits[original->domain->id];

		*copy = *original;
		copy->borrowed = copy->mailbox;
		copy->holds = 0;
		copy->clear_tid = copy->robust_list = 0;
		copy->idle_rsp = *(const unsigned long *)original->left_by;
		describe(copy, copy->domain,
			 copy->domain == root_domain ? child->root_scratch : copy->scratch);
	}
	move_to(child, &child->visits[parent->domain->id]);
	unlock(&domains_lock);
}

void visit_keep_borrowed(struct thread *thread)
{
	for_each_visit(visit, thread) {
		if (visit->borrowed)
			thread->lender->visits[visit->domain->id].borrowed = true;
		visit->borrowed = false;
	}
	thread->lender = NULL;
}

void visit_end(struct visit *visit)
{
	if (visit->mailbox && !visit->borrowed) {
		size_t below = visit->domain->guest ? 0 : size_below_mailbox();

		if (visit->domain->guest)
			guest_end_visit(visit);
		pages_unmap((unsigned long)visit->mailbox - below, below + MAILBOX_SIZE);
	}
	*visit = (struct visit){ 0 };
}

void visit_end_everywhere(const struct domain *domain)
{
	lock(&threads_lock);
	for_each_thread(thread)
		if (thread->visits[domain->id].left_by)
			visit_end(&thread->visits[domain->id]);
	unlock(&threads_lock);
}

void visit_end_all(struct thread *thread)
{
	if (thread->visits_used == 1 && !thread->visits->mailbox)
		return;
	lock(&domains_lock);
	for_each_visit(visit, thread)
		visit_end(visit);
	visit_reset(thread);
	unlock(&domains_lock);
}

bool visit_is_busy(struct thread *thread, const struct visit *visit)
{
	const void *left_by;

	/* A thread that went back and forth between the reads below would be missed by each. */
	if (thread != current() && READ_ONCE(visit->left_by))
		crossing_detain(thread);
	/* A crossing sets the one before it clears the other, whichever way it goes. */
	do {
		while (READ_ONCE(thread->crossing))
			sys(sched_yield);
		if (READ_ONCE(thread->visit) == visit)
			return true;
		left_by = READ_ONCE(visit->left_by);
	} while (READ_ONCE(thread->crossing));
	return (left_by && left_by != &visit->idle_rsp) || READ_ONCE(visit->holds) ||
	       READ_ONCE(thread->visit) == visit;
}

long visit_hold(struct hold *hold, struct domain *domain, u64 serial)
{
	struct thread *thread = current();
	struct visit *visit = &thread->visits[domain->id];
	bool ready;
	long error = 0;

	/* Whoever closes the domain either sees the flag, or is seen to have closed it. */
	WRITE_ONCE(thread->crossing, true);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	ready = !READ_ONCE(domain->closed) && READ_ONCE(domain->serial) == serial && visit->mailbox;
	visit->holds += ready;
	WRITE_ONCE(thread->crossing, false);
	while (!ready && !error) {
		lock(&domains_lock);
		error = domain->serial == serial ? visit_prepare(thread, domain) : -ESRCH;
		ready = !error;
		visit->holds += ready;
		unlock(&domains_lock);
		if (error == -ECHILD)
			error = guest_make_context(domain, serial);
	}
	if (error)
		return error;
	*hold = (struct hold){ .next = thread->holds,
			       .visit = visit,
			       .mailbox_used = visit->mailbox_used };
	thread->holds = hold;
	return 0;
}

void *visit_mail(struct hold *hold, size_t size)
{
	struct visit *visit = hold->visit;
	long start;

	if (size <= MAILBOX_SIZE - visit->mailbox_used) {
		visit->mailbox_used += round_up(size, 16);
		return visit->mailbox + hold->mailbox_used;
	}
	start = pages_map_fixed(visit->domain, round_up(size, PAGE_SIZE), 0);
	if (is_error(start))
		return NULL;
	hold->overflow = start;
	hold->overflow_size = round_up(size, PAGE_SIZE);
	return (void *)start;
}

void visit_drop(struct hold *hold)
{
	struct visit *visit = hold->visit;

	if (hold->overflow)
		pages_unmap(hold->overflow, hold->overflow_size);
	visit->mailbox_used = hold->mailbox_used;
	current()->holds = hold->next;
	WRITE_ONCE(visit->holds, visit->holds - 1);
}
