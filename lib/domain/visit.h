/* A domain's stack, TLS and scratch page on one thread. They are made on its first entry. */
#ifndef JENNY_VISIT_H
#define JENNY_VISIT_H

#include "monitor/thread.h"

#define for_each_visit(each, thread)                                                               \
	for (struct visit *each = (thread)->visits;                                                \
	     (each) < (thread)->visits + (thread)->visits_used; (each)++)                          \
		if ((each)->left_by)

/* Keeps a visit from being ended, and its domain from being freed. Lies on the monitor's stack. */
struct hold {
	struct hold *next;
	struct visit *visit;
	u32 mailbox_used;
	unsigned long overflow, overflow_size;
};

/* How the program's libc lays out a thread, for the TLS of domains that have their own. */
struct tls_layout {
	size_t size;
	long errno_offset;
};

extern struct tls_layout tls_layout;

/* Leaves a new thread in the root domain, on the stack that it was given. */
void visit_reset(struct thread *thread);

/* Moves a new thread, whose FS base is its creator's business, to @domain. */
long visit_start_in(struct thread *thread, struct domain *domain);

/* A vfork child uses its suspended parent's visits. */
void visit_borrow_all(struct thread *child, struct thread *parent);

/* In the fork of a vfork child, where the lender does not go on. */
void visit_keep_borrowed(struct thread *thread);
void visit_end_all(struct thread *thread);

/* These need domains_lock. */
long visit_prepare(struct thread *thread, struct domain *domain);
void visit_end(struct visit *visit);
void visit_end_everywhere(const struct domain *domain);

/* Makes a visit with neither stack nor TLS. */
long visit_open_bare(struct thread *thread, struct visit *visit, struct domain *domain);

/* Whether @thread is inside the visit's domain, or will return to it. */
bool visit_is_busy(struct thread *thread, const struct visit *visit);

/* Returns -ESRCH if @domain no longer has @serial. Holds are dropped in reverse order. */
long visit_hold(struct hold *hold, struct domain *domain, u64 serial);
void visit_drop(struct hold *hold);

/* Memory of the held domain that the monitor may write, until the drop. Once for each hold. */
void *visit_mail(struct hold *hold, size_t size);

#endif
