/*
 * Guests: domains with a loader, a libc, TLS and a heap of their own. Sandboxed libraries and
 * plugins run as guests.
 *
 * A guest starts as a program would, and then parks: it leaves its stack as it is, and the nested
 * call ends. For each thread that visits, its first context runs its own pthread_create(). No
 * thread comes of that; the new context parks too, and the visitor uses its stack and TLS.
 */
#ifndef JENNY_GUEST_H
#define JENNY_GUEST_H

#include "domain/guest_abi.h"
#include "monitor/thread.h"
#include "syscall/call.h"

/* thread->guest_work */
#define GUEST_WORK_FAILURE 0x1
#define GUEST_WORK_TICK 0x2
#define GUEST_WORK_PLUGIN 0x4

/* Every value in it is the guest's choice. */
struct context {
	unsigned long rsp, fs, tid_address;
	struct context *next;
};

struct guest {
	bool is_plugin;
	bool started;
	bool stopped; /* every thread has been told of the failure */
	struct guest_failure failure;
	unsigned long thread_hook, fork_hook, report;
	struct context first, *idle;
	struct thread *server; /* who has the first context */
	struct context made; /* by its latest clone() */
	unsigned long made_rip;
	unsigned long stack; /* the first context's lowest address */
	size_t memory_limit; /* zero for none */
	int contexts; /* their stacks come on top of the limit */
	int threads_left;
	struct piece *snapshot;
	u64 file_device, file_inode; /* of the file in its plan */
};

/* guest.c: contexts */

/*
 * Readies a visit, with domains_lock held. -ECANCELED if the guest has failed. After -ECHILD,
 * drop the lock, call guest_make_context() and try again.
 */
long guest_prepare_visit(struct thread *thread, struct visit *visit, struct domain *domain);
void guest_end_visit(struct visit *visit);
long guest_make_context(struct domain *domain, u64 serial);

/* Runs @start on the first context, which it gets in a held visit. -EAGAIN while that is taken. */
long guest_serve(struct domain *domain, u64 serial,
		 long (*start)(struct visit *visit, const void *data), const void *data);

/* Runs the held visit from @rip and @rsp until it parks. 0 or -ECANCELED. */
long guest_run(struct visit *visit, unsigned long rip, unsigned long rsp);
void guest_drop_contexts(struct guest *guest);

/* guest_start.c */

/* A checked copy, from heap_alloc(@size), or NULL. */
struct guest_plan *guest_read_plan(const struct call *call, unsigned long from, size_t size);

/* With domains_lock held. */
long guest_make(struct domain *domain, const struct guest_plan *plan);
void guest_free(struct domain *domain);
long guest_find(const struct call *call, struct domain **domain);

/* Returns the address of the guest's report. */
long guest_start(struct domain *domain, u64 serial, const struct guest_plan *plan);

/* guest_rule.c */
bool guest_watches(const struct domain *domain, long nr);

/* Whether it has dealt with the call. If not, the base rule follows, then guest_after_call(). */
bool guest_before_call(struct call *call, long *result);
void guest_after_call(const struct call *call, long result);

/* Before the base rule of such an mmap(), with its descriptor pinned. */
void guest_before_file_mapping(struct call *call);

/* guest_failure.c */

/* Keeps the first cause, and where the current thread is. guest_attend() does the rest. */
void guest_fail(struct domain *domain, struct guest_failure failure);

/* With domains_lock held: calls every thread out. Returns whether none is inside. */
bool guest_stop(struct domain *domain);

/* Does thread->guest_work. If the current domain has failed, it does not return. */
void guest_attend(void);

/* Sets the sentence for a call into a guest that has failed, and returns its negative errno. */
long guest_refusal(const struct domain *domain);

/* In a fork child, for each thread that is left behind. */
void guest_forget_thread(struct thread *thread);

/* guest_snapshot.c */
long guest_take_snapshot(struct domain *domain);
void guest_drop_snapshot(struct guest *guest);

/* plugin.c */

/* Has the first thread start the plugin that crossed the exec, before the program runs. */
void plugin_expect(void);
void plugin_resume(void);

/* @guest has just loaded part of @fd there. Keeps the program from changing a plugin through it. */
void plugin_secure_file(const struct guest *guest, int fd, unsigned long start, unsigned long end);

/* Runs @fork inside the plugin's own fork(), if there is one, so that its libc is ready. */
long plugin_fork(long (*fork)(void *data), void *data);

/* The plugin has called clone() for a process. */
long plugin_clone(const struct call *call);

#endif
