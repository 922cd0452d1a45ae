/* The last step before the kernel: what the table says of a call, and then its rule. */
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "code/code.h"
#include "domain/guest.h"
#include "filters/base/rules.h"
#include "loader/exe.h"
#include "monitor/config.h"
#include "monitor/fd.h"
#include "monitor/memory.h"
#include "monitor/thread.h"
#include "syscall/args.h"

#define ENTRY_CHECK(number, function) [number] = (function),
#define ENTRY_EMULATE ENTRY_CHECK
#define ENTRY_ALLOW(number, function)
#define ENTRY_MISSING ENTRY_ALLOW
#define ENTRY_DENY(error) ENTRY_ALLOW

static long (*const rules[SYSCALL_COUNT])(struct call *call) = {
#define SYSCALL(number, name, rule, ...) ENTRY_##rule(number, rule_##name)
#include "syscall/table.def"
#undef SYSCALL
};

/* No process can have a descriptor with this bit, so poll() reports it as not open. */
#define NEVER_OPEN 0x40000000
#define FEW_POLLFDS 256

static bool may_be_written(struct arg_desc arg)
{
	return (arg.flags & ARG_OUT) || arg.kind == ARG_VARIES || arg.kind == ARG_ADDRESS;
}

static bool needs_rule(const struct syscall_desc *desc, const struct domain *domain)
{
	if (desc->rule != RULE_CHECK || !config.guard_calls)
		return desc->rule == RULE_EMULATE;
	return !(desc->flags & SYSCALL_OWNERS) || fd_is_checked_for(domain);
}

bool syscall_is_fast(long nr, const struct domain *domain)
{
	const struct syscall_desc *desc = syscall_find(nr);
	bool check_owners = config.guard_calls && fd_is_checked_for(domain);

	if (desc->rule == RULE_UNKNOWN || needs_rule(desc, domain) || exe_watches(nr) ||
	    guest_watches(domain, nr))
		return false;
	if (check_owners && (desc->flags & SYSCALL_NAMES_OWNED))
		return false;
	for (int i = 0; i < desc->count && code_has_writable(); i++)
		if (may_be_written(desc->arg[i]))
			return false;
	if (!config.guard_calls)
		return true;
	if (desc->rule == RULE_DENY || (desc->flags & SYSCALL_NEW_FD))
		return false;
	return !(desc->flags & (SYSCALL_TOP_ONLY | SYSCALL_SIGNALS)) || domain_is_top(domain);
}

static void prepare_parts(const struct call *call, unsigned long parts, size_t count)
{
	struct iovec part;

	for (size_t i = 0; i < min(count, UIO_MAXIOV); i++)
		if (!caller_read(call, &part, parts + i * sizeof(part), sizeof(part)))
			code_prepare_write((unsigned long)part.iov_base, part.iov_len);
}

/* The kernel takes no fault on a page that is executable for now; it would fail the call. */
static void prepare_output(const struct call *call, int i)
{
	struct arg_desc arg = args_describe(call, i);
	struct msghdr header;

	if (arg.kind == ARG_IOVECS)
		prepare_parts(call, call->arg[i], (u32)call->arg[arg.ref]);
	else if (arg.kind == ARG_MSGHDR &&
		 !caller_read(call, &header, call->arg[i], sizeof(header)))
		prepare_parts(call, (unsigned long)header.msg_iov, header.msg_iovlen);
	else if (arg.kind == ARG_SOCKADDR_OUT || arg.kind <= ARG_VARIES)
		code_prepare_write(call->arg[i], sizeof(struct sockaddr_storage));
	else
		code_prepare_write(call->arg[i], max(args_size(call, arg), 1));
}

/* Rules may change what they are given. */
static long apply_rule(struct call *call)
{
	struct call own;

	if (!needs_rule(&syscall_table[call->nr], call->domain))
		return caller_syscall(call);
	own = *call;
	return rules[call->nr] ? rules[call->nr](&own) : -ENOSYS;
}

static long run_rule(struct call *call, const struct syscall_desc *desc)
{
	for (int i = 0; i < 6 && unlikely(code_has_writable()); i++)
		if (may_be_written(desc->arg[i]) && call->arg[i] && !(call->copied & BIT(i)) &&
		    (desc->rule != RULE_EMULATE || (desc->arg[i].flags & ARG_OUT)))
			prepare_output(call, i);
	return exe_watches(call->nr) ? exe_run(call, apply_rule) : apply_rule(call);
}

static long run_with_pollfds(struct call *call, const struct syscall_desc *desc)
{
	struct pollfd *entry = (struct pollfd *)call->arg[0];
	size_t count = entry ? (u32)call->arg[1] : 0, size = count / 8 + 1;
	u8 few[FEW_POLLFDS / 8] = { 0 }, *hidden = size <= sizeof(few) ? few : heap_alloc(size);
	long result;

	if (!hidden)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		if (entry[i].fd < 0 || entry[i].fd >= NEVER_OPEN ||
		    !fd_use(call->domain, entry[i].fd))
			continue;
		entry[i].fd |= NEVER_OPEN;
		hidden[i / 8] |= BIT(i % 8);
	}
	result = run_rule(call, desc);
	for (size_t i = 0; i < count; i++) {
		if (hidden[i / 8] & BIT(i % 8))
			entry[i].fd &= ~NEVER_OPEN;
		else if (entry[i].fd >= 0 && entry[i].fd < NEVER_OPEN)
			fd_unuse(entry[i].fd);
	}
	if (hidden != few)
		heap_free(hidden, size);
	return result;
}

static bool in_sets(const struct call *call, int fd)
{
	for (int i = 1; i <= 3; i++)
		if (call->arg[i] && (((const u8 *)call->arg[i])[fd / 8] & BIT(fd % 8)))
			return true;
	return false;
}

static long run_with_sets(struct call *call, const struct syscall_desc *desc)
{
	int count = call->arg[1] || call->arg[2] || call->arg[3] ? (int)call->arg[0] : 0;
	size_t size = count / 8 + 1;
	u8 *used = heap_alloc(size);
	long result = used ? 0 : -ENOMEM;

	for (int fd = 0; fd < count && !result; fd++) {
		if (!in_sets(call, fd))
			continue;
		result = fd_use(call->domain, fd);
		used[fd / 8] |= result ? 0 : BIT(fd % 8);
	}
	result = result ?: run_rule(call, desc);
	for (int fd = 0; used && fd < count; fd++)
		if (used[fd / 8] & BIT(fd % 8))
			fd_unuse(fd);
	heap_free(used, size);
	return result;
}

/* poll() and select() name their descriptors in memory. */
static long run_with_lists(struct call *call, const struct syscall_desc *desc)
{
	bool polls = desc->arg[0].kind == ARG_POLLFDS;
	struct args_snapshot snapshot;
	struct call copy;
	long result;

	if (!polls && desc->arg[1].kind != ARG_FD_SET)
		return run_rule(call, desc);
	result = args_capture_some(call, &snapshot, polls ? BIT(0) : BIT(1) | BIT(2) | BIT(3));
	if (result)
		return result;
	copy = *call;
	result = polls ? run_with_pollfds(&copy, desc) : run_with_sets(&copy, desc);
	return args_finish(call, &snapshot, result);
}

/* Negative numbers are left to the kernel: some calls give them a meaning. */
static bool is_descriptor(const struct call *call, const struct syscall_desc *desc, int i)
{
	u8 kind = desc->arg[i].kind;

	if (call->nr == NR_signalfd || call->nr == NR_signalfd4)
		kind = i ? kind : ARG_FD;
	return (kind == ARG_FD || kind == ARG_DIRFD) && (int)call->arg[i] >= 0;
}

static long run_as_owner(struct call *call, const struct syscall_desc *desc)
{
	int used[6], count = 0;
	long result = 0;

	for (int i = 0; i < desc->count && !result; i++) {
		u8 kind = desc->arg[i].kind;
		int id = (int)call->arg[i];

		if (kind >= ARG_SHM_ID && kind <= ARG_TIMER_ID && !object_owned(call, kind, id))
			result = deny(call, EINVAL, "the id is another domain's");
		else if (is_descriptor(call, desc, i) && fd_use(call->domain, id))
			result = deny(call, EBADF, "the descriptor is not this domain's");
		else if (is_descriptor(call, desc, i))
			used[count++] = id;
	}
	result = result ?: run_with_lists(call, desc);
	while (count)
		fd_unuse(used[--count]);
	return result;
}

static long run_file_mapping(struct call *call, const struct syscall_desc *desc)
{
	int fd = (int)call->arg[4];
	long result;

	if (fd < 0 || fd_pin(config.guard_calls ? call->domain : NULL, fd))
		return -EBADF;
	if (call->domain->guest)
		guest_before_file_mapping(call);
	result = run_rule(call, desc);
	fd_unpin(fd);
	return result;
}

/* These act on the state of whichever domain runs, which would be the filter's. */
static bool is_personal(long nr)
{
	return nr == NR_set_tid_address || nr == NR_set_robust_list || nr == NR_get_robust_list ||
	       nr == NR_sigaltstack || nr == NR_arch_prctl || nr == NR_exit;
}

static const char *objection(const struct call *call, const struct syscall_desc *desc)
{
	if (domain_is_top(call->domain))
		return NULL;
	if (desc->flags & SYSCALL_TOP_ONLY)
		return "only the top domain may change what the process shares";
	if ((desc->flags & SYSCALL_SIGNALS) && !signal_target_allowed(call))
		return "only the top domain may signal other threads and processes";
	return NULL;
}

static long run_base(struct call *call)
{
	const struct syscall_desc *desc = syscall_find(call->nr);
	const char *why;
	long result;

	if (desc->rule == RULE_UNKNOWN)
		return deny(call, ENOSYS, "the monitor does not offer this call");
	if (is_personal(call->nr) && call->domain != current()->domain)
		return deny(call, EPERM,
			    "a filter cannot make this call for a domain; let it pass");
	if (call->nr == NR_mmap && !(call->arg[3] & MAP_ANONYMOUS))
		return run_file_mapping(call, desc);
	if (!config.guard_calls)
		return run_rule(call, desc);
	if (desc->rule == RULE_DENY)
		return deny(call, desc->error, "the base rules never allow this call");
	why = objection(call, desc);
	if (why)
		return deny(call, EPERM, why);

	if ((desc->flags & SYSCALL_NAMES_OWNED) && fd_is_checked_for(call->domain))
		result = run_as_owner(call, desc);
	else
		result = run_rule(call, desc);
	/* signalfd() can also return the descriptor that it was given. */
	if (!(desc->flags & SYSCALL_NEW_FD) ||
	    (desc->arg[0].kind == ARG_RULE_FD && (int)call->arg[0] != -1))
		return result;
	return fd_adopt(call->domain, result);
}

long syscall_run(struct call *call)
{
	struct call own;
	long result;

	if (likely(!call->domain->guest) || (unsigned long)call->nr >= SYSCALL_COUNT)
		return run_base(call);
	own = *call;
	if (guest_before_call(&own, &result))
		return result;
	result = run_base(&own);
	guest_after_call(&own, result);
	return result;
}
