/* The ways of catching a syscall. Each ends in engine_run(); filters know nothing of them. */
#ifndef JENNY_MECHANISM_H
#define JENNY_MECHANISM_H

#include "monitor/thread.h"

/* Any function may be NULL. */
struct mechanism {
	/* NULL if this host can do it, else the cause and the cure. Changes nothing. */
	const char *(*probe)(void);
	void (*start)(void);
	long (*arm)(void);
	void (*filter_calls)(const struct domain *domain);
	void (*await_filters)(void);
	void (*await_thread)(struct thread *child);
};

extern const struct mechanism mechanism_module, mechanism_dispatch, mechanism_ptrace;

/* Sets config.mechanism from a user's spelling. NULL, or the cause and the cure. */
const char *mechanism_choose(const char *name);

/* Once in each image, with all signals blocked and before privileges are dropped. */
void mechanism_start(void);

/*
 * Catches the calling thread's syscalls from now on, while its selector is closed. For each new
 * thread and process. Failure is fatal.
 */
void mechanism_arm(void);

/* The caller has just started @child, which still has its GS base. */
void mechanism_await_thread(struct thread *child);

/* After a change to @domain->fast. On return, no thread of this process makes any other call
 * uncaught. */
void mechanism_filter_calls(const struct domain *domain);

/* Waits until that holds for vfork children too. They may need any lock, so none may be held. */
void mechanism_await_filters(void);

/* Whether the call in the syscall gate was caught at its site, and did not jump there. */
bool mechanism_caught_call(const struct thread *thread);

/* Whether no syscall instruction of a domain ever runs. */
bool mechanism_traps_all(void);

/* Whether the last syscall instruction before this signal can only have raised SIGSYS. */
bool mechanism_trapped_last(const struct thread *thread);

/* Whether syscall instructions are caught only where they were found in the code. */
bool mechanism_needs_sites(void);

/* Whether the process has to be dumpable. */
bool mechanism_needs_dumpable(void);

/* A signal has interrupted a domain. Notes the call that it cut short, if that ran uncaught. */
void mechanism_note_signal(struct thread *thread);

/* A handler is about to interrupt @regs. Keeps it from resuming the call that was cut short. */
void mechanism_forget_restart(const struct regs *regs);

#endif
