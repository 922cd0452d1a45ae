#include <alloca.h>

#include "domain/crossing.h"
#include "domain/guest.h"
#include "domain/request.h"
#include "domain/visit.h"
#include "gate/gate.h"
#include "monitor/vectors.h"
#include "signal/frame.h"
#include "signal/signal.h"

/* What the deepest rule needs, with a decoder and a path or two on the stack. */
#define STACK_RESERVE (128 * 1024UL)
/* Calls that were jumped out of are looked for each time this many more have piled up. */
#define CROSSINGS_UNCHECKED 8UL
/* A stack limit that sends every dcall to the slow path. */
#define DETAINED (~0UL)

/* A call that the monitor makes. */
struct nested {
	struct dcall dcall;
	unsigned long outer; /* what thread->stack was */
	const void *filter;
	size_t args_used;
	int filtering;
	bool failed;
};

void crossing_find_return(unsigned long rsp);

static const struct dcall no_caller = { .extra = EXTRA_NO_CALLER };

static struct crossing *latest(const struct thread *thread)
{
	return (struct crossing *)thread->stack;
}

static bool is_call(const struct crossing *crossing)
{
	return crossing->dcall != &no_caller;
}

static struct nested *nested_of(const struct crossing *crossing)
{
	return crossing->dcall->extra & EXTRA_MONITOR ? (struct nested *)crossing->dcall : NULL;
}

static struct crossing *outer(struct crossing *crossing)
{
	return nested_of(crossing) ? (struct crossing *)nested_of(crossing)->outer : crossing + 1;
}

static bool renew_limit(struct thread *thread)
{
	unsigned long floor = (unsigned long)thread->stack_base + STACK_RESERVE;

	thread->stack_limit = max(floor, thread->stack - CROSSINGS_UNCHECKED * CROSSING_SIZE);
	return thread->stack - CROSSING_SIZE >= floor;
}

void crossing_detain(struct thread *thread)
{
	__atomic_store_n(&thread->stack_limit, DETAINED, __ATOMIC_SEQ_CST);
}

/* Whoever lifts the limit must take the lock afterwards. */
static void wait_if_detained(struct thread *thread)
{
	if (likely(READ_ONCE(thread->stack_limit) != DETAINED))
		return;
	renew_limit(thread);
	lock(&domains_lock);
	unlock(&domains_lock);
}

void crossing_reset(struct thread *thread, unsigned long stack_top)
{
	thread->stack = stack_top - CROSSING_SIZE;
	*latest(thread) = (struct crossing){ .dcall = &no_caller };
	thread->dcall_gate = gate_dcall;
	thread->holds = NULL;
	thread->filtering = 0;
	renew_limit(thread);
}

/* Signals that waited for a filter are looked at again. */
static void end_nested(struct thread *thread, const struct nested *nested)
{
	thread->stack = nested->outer;
	thread->filtering = nested->filtering;
	if (thread->signals.parked)
		__atomic_fetch_or(&thread->pending, thread->signals.parked, __ATOMIC_RELEASE);
	thread->signals.parked = 0;
}

static long keeping_wide_vectors(long (*work)(void *data), void *data)
{
	char *image = (char *)round_up((unsigned long)alloca(vector_size + 64), 64);
	long result;

	memset(image + 512, 0, 64);
	gate_save_vectors((unsigned long)image, vector_features, PKRU_MONITOR);
	result = work(data);
	gate_load_vectors((unsigned long)image, vector_features, PKRU_MONITOR);
	return result;
}

long crossing_set_aside(long (*work)(void *data), void *data)
{
	struct thread *thread = current();
	struct regs regs = thread->regs;
	bool exact_exit = thread->exact_exit;
	char plain[PLAIN_VECTORS_SIZE];
	long result;

	frame_take_up_vectors();
	if (vector_features == XFEATURES_AVX && gate_save_plain_vectors(plain)) {
		result = work(data);
		gate_load_plain_vectors(plain);
	} else {
		result = keeping_wide_vectors(work, data);
	}
	thread->regs = regs;
	thread->exact_exit = exact_exit;
	return result;
}

long crossing_enter(struct visit *visit, unsigned long function, const void *filter,
		    const unsigned long arg[3])
{
	struct thread *thread = current();
	unsigned long rsp = thread->regs.rsp;
	bool waiting = thread->signals.waiting;
	long interrupted_call = thread->interrupted_call;
	u64 wait_mask = thread->signals.wait_mask;
	struct nested nested;

	if ((char *)&nested < thread->stack_base + STACK_RESERVE)
		return -ELOOP;
	/* Field by field: the gate reads no others, and this runs twice for a filtered call. */
	for (int i = 0; i < 3; i++) {
		nested.dcall.masks[i] = ~0UL;
		nested.dcall.masks[3 + i] = 0;
	}
	nested.dcall.function = function;
	nested.dcall.failure = 0;
	nested.dcall.extra = EXTRA_MONITOR | EXTRA_DISTRUST | dcall_host_extra();
	nested.outer = thread->stack;
	nested.filter = filter;
	nested.args_used = thread->args_used;
	nested.filtering = thread->filtering;
	nested.failed = false;
	wait_if_detained(thread);
	thread->filtering += filter != NULL;
	thread->signals.waiting = false;
	thread->interrupted_call = -1;
	gate_nested(arg[0], arg[1], arg[2], &nested.dcall, visit);
	end_nested(thread, &nested);
	/* The next entry leaves the interrupted domain its stack from there. */
	thread->regs.rsp = rsp;
	thread->signals.waiting = waiting;
	thread->signals.wait_mask = wait_mask;
	thread->interrupted_call = interrupted_call;
	return nested.failed ? -EFAULT : 0;
}

struct entry {
	struct visit *visit;
	unsigned long function;
	const unsigned long *arg;
};

static long enter(void *data)
{
	const struct entry *entry = data;

	return crossing_enter(entry->visit, entry->function, NULL, entry->arg);
}

long crossing_call(struct visit *visit, unsigned long function, const unsigned long arg[3])
{
	return crossing_set_aside(enter, &(struct entry){ visit, function, arg });
}

const void *crossing_filter(void)
{
	const struct nested *nested = nested_of(latest(current()));

	return nested ? nested->filter : NULL;
}

struct domain *crossing_caller(void)
{
	const struct crossing *crossing = latest(current());

	return is_call(crossing) ? crossing->caller->domain : NULL;
}

/* No domain can make an ancestor abandon what it is in the middle of. */
static bool may_abandon(const struct thread *thread, const struct crossing *crossing)
{
	const struct domain *caller = crossing->caller->domain;

	return is_call(crossing) &&
	       (caller->host == thread->domain->host || !domain_governs(caller, thread->domain));
}

/* Makes @kept the latest. The domain that it called is the current one. */
static void unwind_to(struct thread *thread, const struct crossing *kept)
{
	while (latest(thread) != kept) {
		struct crossing *crossing = latest(thread);
		const struct nested *nested = nested_of(crossing);

		WRITE_ONCE(crossing->caller->left_by, crossing->previous);
		thread->stack += CROSSING_SIZE;
		if (nested) {
			end_nested(thread, nested);
			thread->args_used = nested->args_used;
		}
	}
	while (thread->holds && (unsigned long)thread->holds < thread->stack)
		visit_drop(thread->holds);
	if (!is_call(kept))
		thread->args_used = 0;
}

/* Whether the current domain is no longer inside the function that @entry called. */
static bool has_left(const struct thread *thread, const struct crossing *entry)
{
	const char *return_address = NULL;

	if (thread->regs.rsp >= entry->callee_rsp && !(signal_get_altstack().ss_flags & SS_ONSTACK))
		return true;
	domain_read(thread->domain, &return_address, entry->callee_rsp - sizeof(void *),
		    sizeof(void *));
	return return_address != gate_return;
}

bool crossing_reclaim(void)
{
	struct thread *thread = current();
	struct crossing *kept = latest(thread);

	for (struct crossing *each = kept; is_call(each) && may_abandon(thread, each);
	     each = outer(each)) {
		if (each->caller != thread->visit)
			continue;
		if (!has_left(thread, kept))
			break;
		kept = outer(each);
	}
	unwind_to(thread, kept);
	return renew_limit(thread);
}

/* Looks for the call that gave the current domain this stack. Failing that, it is the latest. */
void crossing_find_return(unsigned long rsp)
{
	struct thread *thread = current();

	/* Dropping a hold may sleep. */
	WRITE_ONCE(thread->crossing, false);
	for (struct crossing *each = latest(thread); is_call(each) && may_abandon(thread, each);
	     each = outer(each)) {
		if (each->caller == thread->visit && outer(each)->callee_rsp == rsp &&
		    is_call(outer(each))) {
			unwind_to(thread, outer(each));
			break;
		}
	}
	WRITE_ONCE(thread->crossing, true);
}

bool crossing_may_end_thread(void)
{
	const struct thread *thread = current();
	struct crossing *each = latest(thread);

	while (is_call(each) && may_abandon(thread, each))
		each = outer(each);
	return !is_call(each);
}

void crossing_report(struct visit *visit, unsigned long fs, int error)
{
	const struct call call = { .domain = visit->domain };

	visit->failure = error;
	current()->error_owner = visit->domain->serial;
	if (!visit->domain->guest)
		caller_write(&call, fs + tls_layout.errno_offset, &error, sizeof(error));
}

static const char *fault_name(int signal)
{
	static const char *const names[] = {
		[SIGILL] = "illegal instruction",
		[SIGTRAP] = "breakpoint",
		[SIGABRT] = "abort",
		[SIGBUS] = "bus error",
		[SIGFPE] = "arithmetic fault",
		[SIGSEGV] = "segmentation fault",
		[SIGSYS] = "bad syscall",
	};

	return names[signal];
}

bool crossing_is_nested(void)
{
	return nested_of(latest(current()));
}

/* The gate writes callee_rsp for each call, aligned, and a return survives a wrong one. */
unsigned int crossing_tick(void)
{
	struct crossing *crossing = latest(current());

	if (is_call(crossing) && crossing->callee_rsp % 16 < 15)
		crossing->callee_rsp++;
	return crossing->callee_rsp % 16;
}

void crossing_cut_off_failed(void)
{
	for (struct crossing *each = latest(current()); is_call(each); each = outer(each))
		if (READ_ONCE(each->caller->domain->failed))
			each->rsp = 0;
}

void crossing_abandon(int error)
{
	struct thread *thread = current();
	struct crossing *crossing = latest(thread);

	frame_take_up_vectors();
	if (nested_of(crossing))
		nested_of(crossing)->failed = error;
	else
		crossing_report(crossing->caller, crossing->caller->fs, error);
	/* It may have crashed in a handler, which would leave its signals blocked. */
	signal_assume_mask(thread->signals.mask & ~signals_handled_by(thread->domain));
	WRITE_ONCE(thread->rights_stale, false);
	WRITE_ONCE(thread->crossing, true);
	gate_fail(crossing->dcall->failure);
}

void crossing_fault(const struct signal_info *info)
{
	struct thread *thread = current();
	unsigned long address = info->code > 0 ? info->address : 0;

	if (thread->domain->guest) {
		guest_fail(thread->domain, (struct guest_failure){ .cause = GUEST_SIGNAL,
								   .value = info->signal,
								   .is_fault = true,
								   .address = address });
		guest_attend();
	}
	if (thread->domain == root_domain || !is_call(latest(thread)))
		return;
	if (!crossing_is_nested() && !domain_governs(crossing_caller(), thread->domain))
		refuse(EFAULT, "domain %d crashed: %s", thread->domain->id,
		       fault_name(info->signal));
	else if (!crossing_is_nested())
		refuse(EFAULT, "domain %d crashed: %s at 0x%lx, address 0x%lx", thread->domain->id,
		       fault_name(info->signal), thread->regs.rip, address);
	crossing_abandon(EFAULT);
}
