/* A thread's room for copied arguments. */
#include "monitor/thread.h"
#include "syscall/call.h"

void *call_alloc(size_t size)
{
	struct thread *thread = current();
	char *memory = thread->args + thread->args_used;

	if (size > ARGS_SIZE - thread->args_used)
		return NULL;
	thread->args_used += round_up(size, 16);
	return memory;
}
