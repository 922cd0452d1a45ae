/* The caller's memory, as syscall/call.h offers it. */
#include <sys/uio.h>
#include <unistd.h>

#include "supervisor/server/job.h"

#define STRING_FIRST_STEP 256UL

struct move {
	long nr;
	struct iovec local, remote;
};

static long move_in(int id, const struct move *move)
{
	return raw_syscall(id, (long)&move->local, 1, (long)&move->remote, 1, 0, move->nr);
}

static long move_in_task(struct task *task, void *move)
{
	return move_in(task->tid, move);
}

/* A loan is a plugin's memory, which is this process's. */
static int copy(const struct call *call, long nr, const void *here, unsigned long there,
		size_t size)
{
	struct move move = { nr, { (void *)here, size }, { (void *)there, size } };
	const struct loan *loan = call ? call->loan : NULL;
	bool is_lent = loan && there - loan->start < loan->size &&
		       size <= loan->size - (there - loan->start);

	if (!size)
		return 0;
	if ((is_lent ? move_in(supervisor_pid, &move) : ids_reach(move_in_task, &move)) !=
	    (long)size)
		return -EFAULT;
	return 0;
}

int caller_read(const struct call *call, void *to, unsigned long from, size_t size)
{
	return copy(call, NR_process_vm_readv, to, from, size);
}

int caller_write(const struct call *call, unsigned long to, const void *from, size_t size)
{
	return copy(call, NR_process_vm_writev, from, to, size);
}

long caller_read_string(const struct call *call, char *to, unsigned long from, size_t size)
{
	const struct loan *loan = call ? call->loan : NULL;

	/* A string that starts in a loan must end in it. */
	if (loan && from - loan->start < loan->size)
		size = min(size, loan->size - (from - loan->start));
	for (size_t done = 0, step; done < size; done += step) {
		const char *end;

		step = min(size - done, PAGE_SIZE - (from + done) % PAGE_SIZE);
		step = done ? step : min(step, STRING_FIRST_STEP);
		if (caller_read(call, to + done, from + done, step))
			return -EFAULT;
		end = memchr(to + done, '\0', step);
		if (end)
			return end - to;
	}
	return -ENAMETOOLONG;
}
