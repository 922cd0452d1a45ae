/* Signal actions: what domains have asked for, and the real ones that stand for them. */
#include "gate/gate.h"
#include "monitor/memory.h"
#include "signal/signal.h"

#define SA_RESTORER 0x04000000UL
#define SA_EXPOSE_TAGBITS 0x800UL
#define KNOWN_FLAGS                                                                                \
	(SA_NOCLDSTOP | SA_NOCLDWAIT | SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_NODEFER |         \
	 SA_RESETHAND | SA_RESTORER | SA_EXPOSE_TAGBITS)

static DEFINE_LOCK(actions_lock, 2);

/*
 * The kernel copies the restorer to the start of each frame, and the monitor never returns to
 * it, so it serves as the cookie. It is set once: it must not pass through a register while
 * signals can arrive.
 */
static struct kernel_sigaction real_action;
u64 signal_cookie;

static bool is_handler(unsigned long handler)
{
	return handler != (unsigned long)SIG_DFL && handler != (unsigned long)SIG_IGN;
}

static bool must_catch(int signal, const struct kernel_sigaction *action)
{
	return is_handler(action->handler) || signal_is_reserved(signal) ||
	       (current()->process->catches_fatal && action->handler == (unsigned long)SIG_DFL &&
		(SIGNALS_FATAL & ~SIGNALS_UNBLOCKABLE & SIGNAL_BIT(signal)));
}

/* Never SA_NODEFER for a signal that can be queued: a thread has one slot for each. */
static long install(int signal, const struct kernel_sigaction *action)
{
	bool handled = is_handler(action->handler), reserved = signal_is_reserved(signal);

	real_action.handler =
		must_catch(signal, action) ? (unsigned long)gate_signal : action->handler;
	real_action.flags = SA_SIGINFO | SA_ONSTACK | SA_RESTORER | (reserved ? SA_NODEFER : 0) |
			    (action->flags & (SA_NOCLDSTOP | SA_NOCLDWAIT | SA_RESTART)) |
			    (handled ? 0 : SA_RESTART);
	real_action.mask = reserved ? 0 : action->mask & ~SIGNALS_RESERVED;
	return sys(rt_sigaction, signal, &real_action, NULL, sizeof(u64));
}

void signal_init(u64 caught, u64 ignored, u64 cookie)
{
	struct signal_action *actions = current()->process->actions;

	real_action.restorer = signal_cookie = cookie | BIT(63) | BIT(31);
	for (int signal = 1; signal <= SIGNAL_COUNT; signal++) {
		struct kernel_sigaction *action = &actions[signal].sa;

		actions[signal].serial = root_domain->serial;
		if (ignored & SIGNAL_BIT(signal))
			action->handler = (unsigned long)SIG_IGN;
		if (caught & SIGNAL_BIT(signal))
			sys(rt_sigaction, signal, NULL, action, sizeof(u64));
		if (((caught | SIGNALS_RESERVED) & SIGNAL_BIT(signal)) && install(signal, action))
			fatal("cannot start: the handler of signal %d cannot be set; allow rt_sigaction in the seccomp profile",
			      signal);
	}
}

void signal_catch_fatal(void)
{
	struct process *process = current()->process;

	/* The first process of a namespace does not die of such signals. */
	if (process->catches_fatal || process->pid == 1)
		return;
	lock(&actions_lock);
	process->catches_fatal = true;
	for (int signal = 1; signal <= SIGNAL_COUNT; signal++)
		if (must_catch(signal, &process->actions[signal].sa))
			install(signal, &process->actions[signal].sa);
	unlock(&actions_lock);
}

static long replace(int signal, const struct kernel_sigaction *action, const struct domain *owner)
{
	struct signal_action *slot = &current()->process->actions[signal];
	long error = install(signal, action);

	if (error)
		return error;
	*slot = (struct signal_action){ *action, owner->id, owner->serial };
	slot->sa.flags &= KNOWN_FLAGS;
	slot->sa.mask &= ~SIGNALS_UNBLOCKABLE;
	if (action->handler == (unsigned long)SIG_IGN)
		current()->signals.held &= ~SIGNAL_BIT(signal);
	return 0;
}

static bool is_foreign(const struct domain *domain, const struct signal_action *action)
{
	return action->sa.handler != (unsigned long)SIG_DFL && !domain_owns(domain, action->owner);
}

/* Keeps a descendant's handler, and gives it back when the ancestor lets the signal go. */
static long take(const struct domain *domain, int signal, const struct kernel_sigaction *action)
{
	struct process *process = current()->process;
	struct signal_action old = process->actions[signal], *kept;
	bool displaces = is_handler(old.sa.handler) && old.owner != domain->id;
	long error;

	if (displaces && !process->displaced)
		process->displaced = heap_alloc(sizeof(process->actions));
	if (!process->displaced)
		return displaces ? -ENOMEM : replace(signal, action, domain);
	kept = &process->displaced[signal];
	if (action->handler != (unsigned long)SIG_DFL || displaces || !kept->sa.handler) {
		error = replace(signal, action, domain);
		*kept = displaces && !error ? old : *kept;
		return error;
	}
	error = replace(signal, &kept->sa, &root_domain[kept->owner]);
	*kept = (struct signal_action){ 0 };
	return error;
}

long signal_set_action(const struct call *call, int signal, const struct kernel_sigaction *action,
		       struct kernel_sigaction *old)
{
	struct signal_action *slot = &current()->process->actions[signal];
	long error = 0;

	lock(&actions_lock);
	/* Programs call and reinstall the old handler, which would give it their rights. */
	*old = is_handler(slot->sa.handler) && slot->owner != call->domain->id ?
		       (struct kernel_sigaction){ 0 } :
		       slot->sa;
	if (action && is_foreign(call->domain, slot))
		error = deny(call, EPERM, "another domain handles this signal");
	else if (action)
		error = take(call->domain, signal, action);
	unlock(&actions_lock);
	return error;
}

struct signal_action signal_get_displaced(const struct domain *domain, int signal)
{
	const struct process *process = current()->process;
	struct signal_action action = { 0 };

	lock(&actions_lock);
	if (process->displaced && process->actions[signal].owner == domain->id &&
	    domain_owns(domain, process->displaced[signal].owner))
		action = process->displaced[signal];
	unlock(&actions_lock);
	return action;
}

void signal_forget_domain(const struct domain *domain)
{
	struct process *process = current()->process;

	lock(&actions_lock);
	for (int signal = 1; signal <= SIGNAL_COUNT; signal++) {
		if (process->displaced && process->displaced[signal].owner == domain->id)
			process->displaced[signal] = (struct signal_action){ 0 };
		if (process->actions[signal].owner == domain->id)
			replace(signal, &(struct kernel_sigaction){ 0 }, root_domain);
	}
	unlock(&actions_lock);
}

struct signal_action signal_get_action(int signal)
{
	struct signal_action action;

	lock(&actions_lock);
	action = current()->process->actions[signal];
	/* A vfork child's table may name a domain that its parent has freed. */
	if (action.owner && action.serial != READ_ONCE(root_domain[action.owner].serial)) {
		replace(signal, &(struct kernel_sigaction){ 0 }, root_domain);
		action = current()->process->actions[signal];
	}
	unlock(&actions_lock);
	return action;
}

void signal_reset_action(int signal)
{
	struct kernel_sigaction action;

	lock(&actions_lock);
	action = current()->process->actions[signal].sa;
	action.handler = (unsigned long)SIG_DFL;
	replace(signal, &action, root_domain);
	unlock(&actions_lock);
}

u64 signals_foreign_to(const struct domain *domain)
{
	u64 foreign = 0;

	if (domain_owns_all(domain))
		return 0;
	lock(&actions_lock);
	for (int signal = 1; signal <= SIGNAL_COUNT; signal++)
		if (is_foreign(domain, &current()->process->actions[signal]))
			foreign |= SIGNAL_BIT(signal);
	unlock(&actions_lock);
	return foreign;
}

u64 signals_handled_by(const struct domain *domain)
{
	u64 handled = 0;

	for (int signal = 1; signal <= SIGNAL_COUNT; signal++)
		if (READ_ONCE(current()->process->actions[signal].owner) == domain->id)
			handled |= SIGNAL_BIT(signal);
	return handled;
}

u64 signal_permitted_mask(const struct domain *domain, u64 mask)
{
	u64 foreign = signals_foreign_to(domain);

	return (mask & ~foreign) | (current()->signals.mask & foreign);
}
