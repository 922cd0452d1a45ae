/* The monitor's side of the C API. Filters see only the requests that map and protect memory. */
#include <linux/membarrier.h>
#include <sys/mman.h>

#include "domain/crossing.h"
#include "domain/guest.h"
#include "domain/key.h"
#include "domain/pages.h"
#include "domain/tree.h"
#include "domain/visit.h"
#include "mechanism/mechanism.h"
#include "monitor/config.h"
#include "monitor/fd.h"
#include "monitor/memory.h"
#include "monitor/signal.h"
#include "monitor/vectors.h"
#include "syscall/filter.h"
#include "syscall/table.h"

#define TLS_SIZE_MAX BIT(30)

static long (*const handlers[])(struct call *call) = {
#define X(name) request_##name,
	REQUESTS(X)
#undef X
};

static bool attached;

long refuse(int error, const char *text, ...)
{
	struct thread *thread = current();
	va_list args;

	va_start(args, text);
	vformat(thread->error, sizeof(thread->error), text, args);
	va_end(args);
	thread->error_owner = thread->domain->serial;
	return -error;
}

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
	if (!READ_ONCE(attached) && !guest && call->nr != REQUEST_plugin &&
	    call->nr != REQUEST_attach && call->nr != REQUEST_error &&
	    call->nr != REQUEST_policy_bind)
		return refuse(EPERM, "Jenny has not been started; call jenny_init() first");
	if (runs_unlocked(call->nr))
		return handlers[call->nr - REQUEST_BASE](call);
	if (call->nr == REQUEST_mmap || call->nr == REQUEST_key_mmap)
		return run_mapping(call);
	return run_locked(call);
}

/* Programs that use no domains pay for none of this. */
long request_ready_domains(void)
{
	if (key_of_constants() >= 0)
		return 0;
	if (!vectors_init())
		return refuse(ENOTSUP, "domains need a CPU with AVX");
	if (sys(membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED))
		return refuse(ENOTSUP, "membarrier() is refused; allow it in the seccomp profile");
	if (!keys_init())
		return refuse(ENOSPC, "the kernel has no protection key left for domains");
	pages_share_vdso();
	signal_catch_fatal();
	return 0;
}

long request_attach(struct call *call)
{
	long error;

	if ((int)call->arg[2] > config.guard_calls + config.guard_code)
		return refuse(
			EPERM,
			"a monitor with weaker rules already runs; start the program under base-mpk");
	/* With no size, it only asks about the rules. */
	if (attached || !call->arg[0])
		return 0;
	if (call->arg[0] > TLS_SIZE_MAX)
		return refuse(EINVAL, "the program has too much thread-local storage");
	error = request_ready_domains();
	if (error)
		return error;
	tls_layout = (struct tls_layout){ round_up(call->arg[0], PAGE_SIZE), (long)call->arg[1] };
	WRITE_ONCE(attached, true);
	return 0;
}

/* Hands the sentence over once. */
long request_error(struct call *call)
{
	struct thread *thread = current();

	if (thread->error_owner != call->domain->serial)
		return -ENOENT;
	thread->error_owner = 0;
	if (!call->arg[0])
		return 0;
	return caller_write(call, call->arg[0], thread->error, strlen(thread->error) + 1);
}

long request_share_constants(struct call *call)
{
	unsigned long start = call->arg[0], end = call->arg[1];

	if (call->domain->host != root_domain)
		return 0;
	if (!page_aligned(start | end) || end < start || end > USER_END ||
	    touches_window(start, end - start))
		return refuse(EINVAL, "0x%lx to 0x%lx is no segment of the program", start, end);
	pages_share_constants(start, end, key_of_constants());
	return 0;
}

long request_domain_current(struct call *call)
{
	return call->domain->id;
}

long request_domain_caller(struct call *call)
{
	const struct domain *caller = crossing_caller();

	return caller ? caller->id :
			refuse(ESRCH, "domain %d is not serving a dcall", call->domain->id);
}

long request_fd_give(struct call *call)
{
	struct domain *to;
	long error = tree_find((int)call->arg[1], &to);

	if (!error && fd_give(call->domain, (int)call->arg[0], to))
		return refuse(EBADF, "descriptor %d is not open, or not domain %d's",
			      (int)call->arg[0], call->domain->id);
	return error;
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
