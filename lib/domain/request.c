/* The requests that ready the process for domains, and those that only ask. */
#include <linux/membarrier.h>

#include "domain/crossing.h"
#include "domain/key.h"
#include "domain/pages.h"
#include "domain/request.h"
#include "domain/tree.h"
#include "domain/visit.h"
#include "monitor/config.h"
#include "monitor/fd.h"
#include "monitor/memory.h"
#include "monitor/vectors.h"
#include "signal/signal.h"

#define TLS_SIZE_MAX BIT(30)

bool request_attached;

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
	if (request_attached || !call->arg[0])
		return 0;
	if (call->arg[0] > TLS_SIZE_MAX)
		return refuse(EINVAL, "the program has too much thread-local storage");
	error = request_ready_domains();
	if (error)
		return error;
	tls_layout = (struct tls_layout){ round_up(call->arg[0], PAGE_SIZE), (long)call->arg[1] };
	WRITE_ONCE(request_attached, true);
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
