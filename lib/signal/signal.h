/* Signal actions, masks and alternate stacks. */
#ifndef JENNY_SIGNAL_H
#define JENNY_SIGNAL_H

#include "monitor/thread.h"
#include "syscall/call.h"

#define SIGNALS_UNBLOCKABLE (SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP))
#define SI_KICK (-0x4a)
#define SIGNALS_FATAL                                                                              \
	~(SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH) |  \
	  SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU))

/* Takes over the process's actions; @caught and @ignored say which are not the default. */
void signal_init(u64 caught, u64 ignored, u64 cookie);

/*
 * From now on the monitor sees a fatal signal before the process dies of it. Other processes
 * may wait for a robust mutex in shared memory, which only the monitor can mark, and an abort()
 * in a domain fails the dcall.
 */
void signal_catch_fatal(void);

/* Stores the old action in @old, then installs @action unless it is NULL. */
long signal_set_action(const struct call *call, int signal, const struct kernel_sigaction *action,
		       struct kernel_sigaction *old);
struct signal_action signal_get_action(int signal);

/* Gives @signal its default action back, whoever owns it. */
void signal_reset_action(int signal);

/* The signals whose handlers belong to domains that @domain does not own. */
u64 signals_foreign_to(const struct domain *domain);

u64 signals_handled_by(const struct domain *domain);

/* A domain leaves other domains' signals blocked or not, as they were. */
u64 signal_permitted_mask(const struct domain *domain, u64 mask);

/* What a descendant had for @signal before @domain took it over; else a default action. */
struct signal_action signal_get_displaced(const struct domain *domain, int signal);

/* Gives the signals of a domain that is being freed their default actions. */
void signal_forget_domain(const struct domain *domain);

/* Sets the mask whether or not a signal waits. */
void signal_assume_mask(u64 mask);

void signal_send(const struct thread *thread, const struct signal_info *info);

/* Sent to make a thread pass through the monitor. No domain sees it. */
void signal_kick(const struct thread *thread);

/* These return -ERESTART_CALL, with nothing changed, while a signal waits for the exit. */
long signal_set_mask(u64 mask);
long signal_block_all(void);

/* Undoes signal_block_all(). */
void signal_restore_mask(void);

/* Sets the alternate stack that the current domain sees. */
long signal_set_altstack(const stack_t *stack);
stack_t signal_get_altstack(void);

/* Has the domain make call @nr again when it resumes. */
static inline void regs_rewind(struct regs *regs, long nr)
{
	regs->rax = nr;
	regs->rip -= 2;
}

#endif
