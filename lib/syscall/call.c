#include "syscall/call.h"
#include "code/code.h"
#include "gate/gate.h"
#include "monitor/config.h"
#include "monitor/memory.h"
#include "syscall/table.h"

long deny(const struct call *call, int error, const char *why)
{
	const char *name = call->nr < SYSCALL_COUNT ? syscall_table[call->nr].name : NULL;

	if (config.log_denials)
		say("domain %d: %s (%ld) refused: %s", call->domain->id, name ?: "unknown call",
		    call->nr, why);
	return -error;
}

/* Whose rights a copy of that range runs with. */
static const struct domain *holder(const struct call *call, unsigned long address, size_t size)
{
	const struct loan *loan = call->loan;

	if (loan && address - loan->start < loan->size &&
	    size <= loan->size - (address - loan->start))
		return loan->domain;
	return call->domain;
}

int caller_read(const struct call *call, void *to, unsigned long from, size_t size)
{
	return domain_read(holder(call, from, size), to, from, size);
}

int caller_write(const struct call *call, unsigned long to, const void *from, size_t size)
{
	if (size && touches_window(to, size))
		return -EFAULT;
	while (gate_copy((void *)to, from, size, domain_copy_rights(holder(call, to, size))))
		if (!code_prepare_write(to, size))
			return -EFAULT;
	return 0;
}

long caller_read_string(const struct call *call, char *to, unsigned long from, size_t size)
{
	long length;

	if (touches_window(from, size))
		return -EFAULT;
	/* A string that starts in a loan must end in it. */
	if (call->loan && from - call->loan->start < call->loan->size)
		size = min(size, call->loan->size - (from - call->loan->start));
	length = gate_copy_string(to, (char *)from, size,
				  domain_copy_rights(holder(call, from, size)));
	return length == (long)size ? -ENAMETOOLONG : length;
}

static bool within_copies(unsigned long address, size_t size)
{
	const struct thread *thread = current();
	size_t offset = address - (unsigned long)thread->args;

	return offset <= thread->args_used && size <= thread->args_used - offset;
}

int call_read_arg(const struct call *call, int i, void *to, size_t size)
{
	if (!(call->copied & BIT(i)))
		return caller_read(call, to, call->arg[i], size);
	if (!within_copies(call->arg[i], size))
		return -EFAULT;
	memmove(to, (void *)call->arg[i], size);
	return 0;
}

int call_write_arg(const struct call *call, int i, const void *from, size_t size)
{
	if (!(call->copied & BIT(i)))
		return caller_write(call, call->arg[i], from, size);
	if (!within_copies(call->arg[i], size))
		return -EFAULT;
	memmove((void *)call->arg[i], from, size);
	return 0;
}

long caller_syscall(const struct call *call)
{
	u32 pkru = READ_ONCE(call->domain->pkru);

	if (call->copied)
		pkru = pkru_open(pkru, KEY_ARGS) |
		       (call->kernel_writes_copy ? 0 : pkru_no_write(KEY_ARGS));
	return gate_call(call->nr, call->arg, pkru);
}
