/* Dispatches the requests of the C API. Filters see only those that map and protect memory. */
#include <sys/mman.h>

#include "domain/crossing.h"
#include "domain/guest.h"
#include "domain/request.h"
#include "engine/engine.h"
#include "engine/filter.h"
#include "mechanism/mechanism.h"
#include "syscall/table.h"

static long (*const handlers[])(struct call *call) = {
#define X(name) request_##name,
	REQUESTS(X)
#undef X
};

/* These run domain code, block, or are too frequent to share a lock. */
static bool runs_unlocked(long nr)
{
	return nr == REQUEST_impersonate || nr == REQUEST_signal_forward || nr == REQUEST_error ||
	       nr == REQUEST_domain_current || nr == REQUEST_domain_caller ||
	       nr == REQUEST_dcall_failed || nr == REQUEST_mprotect || nr == REQUEST_munmap ||
	       nr == REQUEST_guest_start || nr == REQUEST_guest_park || nr == REQUEST_plugin;
}

/* A request that stands for a syscall is bound by the filters on that. */
static long run_as_syscall(struct call call, long nr)
{
	call.nr = nr;
	return filter_run(&call, READ_ONCE(call.domain->filters));
}

static long run_locked(struct call *call)
{
	struct thread *thread = current();
	long result;

	/* It shares the domains, but not the handlers and descriptors that name them. */
	if (thread->process->vforked)
		return refuse(EPERM, "a vfork child cannot change domains; use fork()");
	crossing_reclaim();
	lock(&domains_lock);
	thread->has_refreshed = false;
	result = handlers[call->nr - REQUEST_BASE](call);
	unlock(&domains_lock);
	if (thread->has_refreshed)
		mechanism_await_filters();
	return result;
}

/* Filters see a plain mapping of the caller's, whose place the real one then takes. */
static long run_mapping(struct call *call)
{
	struct call plain = {
		.domain = call->domain,
		.arg = { 0, call->arg[1], call->arg[2], MAP_PRIVATE | MAP_ANONYMOUS, -1 },
	};
	long result = filter_watches(call->domain, NR_mmap) ? run_as_syscall(plain, NR_mmap) : 0;

	if (is_error(result))
		return refuse((int)-result, "mmap() of %lu bytes failed, or a filter denies it",
			      call->arg[1]);
	call->arg[3] = plain.arg[0] = result;
	result = run_locked(call);
	if (is_error(result) && plain.arg[0])
		rule_munmap(&plain);
	return result;
}

long request_run(struct call *call)
{
	const struct guest *guest = call->domain->guest;

	if (guest && !guest->is_plugin && call->nr != REQUEST_guest_park)
		return -EPERM;
	if (!READ_ONCE(request_attached) && !guest && call->nr != REQUEST_plugin &&
	    call->nr != REQUEST_attach && call->nr != REQUEST_error &&
	    call->nr != REQUEST_policy_bind)
		return refuse(EPERM, "Jenny has not been started; call jenny_init() first");
	if (runs_unlocked(call->nr))
		return handlers[call->nr - REQUEST_BASE](call);
	if (call->nr == REQUEST_mmap || call->nr == REQUEST_key_mmap)
		return run_mapping(call);
	return run_locked(call);
}

static long explain_range(const struct call *call, long error)
{
	if (error == -EPERM)
		return refuse(
			EPERM,
			"the memory at 0x%lx is not domain %d's to change, or a filter denies it",
			call->arg[0], call->domain->id);
	if (error)
		return refuse(
			(int)-error,
			"%lu bytes at 0x%lx are not whole mapped pages, or the rights are wrong",
			call->arg[1], call->arg[0]);
	return 0;
}

long request_mprotect(struct call *call)
{
	return explain_range(call, run_as_syscall(*call, NR_mprotect));
}

long request_munmap(struct call *call)
{
	return explain_range(call, run_as_syscall(*call, NR_munmap));
}
