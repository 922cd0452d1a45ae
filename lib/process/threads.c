/* The memory of threads, and the list of them. */
#include <asm/prctl.h>
#include <sys/mman.h>

#include "domain/crossing.h"
#include "domain/guest.h"
#include "domain/visit.h"
#include "gate/gate.h"
#include "monitor/memory.h"
#include "process/threads.h"

#define STACK_SIZE (512 * 1024UL - PAGE_SIZE)
/* For the handler's own use when a domain makes a frame land at the very bottom. */
#define ALTSTACK_SLACK (16 * 1024UL)
#define RETIRED_KEPT 16

static struct thread *retired;
static size_t altstack_size;

/* Each signal is blocked while its frame is live, so one frame for each is the most. */
void thread_init(size_t frame_size)
{
	altstack_size = round_up((frame_size + 512) * SIGNAL_COUNT, PAGE_SIZE);
}

/* Arguments, scratch page, struct thread, slack, alternate stack. */
static size_t altstack_offset(void)
{
	return ARGS_SIZE + PAGE_SIZE + round_up(sizeof(struct thread), PAGE_SIZE) + ALTSTACK_SLACK;
}

static long set_key(void *start, size_t size, int key)
{
	return sys(pkey_mprotect, start, size, PROT_READ | PROT_WRITE, key);
}

static void destroy(char *block, char *stack)
{
	if (stack)
		pages_free(stack, STACK_SIZE);
	if (block)
		pages_free(block, altstack_offset() + altstack_size);
}

static struct thread *create(void)
{
	char *stack = pages_alloc(STACK_SIZE, KEY_MONITOR);
	char *block = pages_alloc(altstack_offset() + altstack_size, KEY_MONITOR);
	struct thread *thread;

	if (!stack || !block || set_key(block, ARGS_SIZE, KEY_ARGS) ||
	    set_key(block + ARGS_SIZE, PAGE_SIZE, KEY_ROOT) ||
	    set_key(block + ARGS_SIZE + PAGE_SIZE, PAGE_SIZE, KEY_PUBLIC)) {
		destroy(block, stack);
		return NULL;
	}
	thread = (struct thread *)(block + ARGS_SIZE + PAGE_SIZE);
	thread->self = thread;
	thread->xrstor_gate = gate_xrstor_lazy;
	thread->args = block;
	thread->root_scratch = (struct scratch *)(block + ARGS_SIZE);
	thread->stack_base = stack;
	thread->altstack = (unsigned long)block + altstack_offset();
	thread->altstack_size = altstack_size;
	return thread;
}

static bool is_gone(struct thread *thread)
{
	if (thread->tid && sys(tgkill, thread->retired_from, thread->tid, 0) == -ESRCH)
		thread->tid = 0;
	return !thread->tid;
}

/* Takes the first retired thread that is gone, after skipping @kept of any kind. */
static struct thread *take_retired(int kept)
{
	for (struct thread **link = &retired; *link; link = &(*link)->next) {
		struct thread *thread = *link;

		if (kept-- <= 0 && is_gone(thread)) {
			*link = thread->next;
			return thread;
		}
	}
	return NULL;
}

struct thread *thread_alloc(struct process *process)
{
	struct thread *thread;

	lock(&threads_lock);
	thread = take_retired(0) ?: create();
	if (thread) {
		memset(&thread->signals, 0, offsetof(struct signal_state, queue));
		thread->selector = SELECTOR_OPEN;
		thread->pending = 0;
		crossing_reset(thread, (unsigned long)thread->stack_base + STACK_SIZE);
		visit_reset(thread);
		thread->process = process;
		thread->starting = (struct lock){ 0 };
		thread->locks_held = thread->guest_work = 0;
		thread->failed_guest = NULL;
		thread->forking = NULL;
		thread->interrupted_call = -1;
		thread->args_used = thread->error_owner = 0;
		thread->asleep = thread->rights_stale = thread->crossing = false;
		thread->previous = NULL;
		thread->next = threads;
		if (threads)
			threads->previous = thread;
		threads = thread;
	}
	unlock(&threads_lock);
	return thread;
}

static void retire(struct thread *thread)
{
	*(thread->previous ? &thread->previous->next : &threads) = thread->next;
	if (thread->next)
		thread->next->previous = thread->previous;
	thread->retired_from = thread->process->pid;
	thread->next = retired;
	retired = thread;
}

void thread_retire(struct thread *thread)
{
	struct thread *spare;

	visit_end_all(thread);
	lock(&threads_lock);
	retire(thread);
	while ((spare = take_retired(RETIRED_KEPT)))
		destroy(spare->args, spare->stack_base);
	unlock(&threads_lock);
}

void thread_forget_others(void)
{
	for (struct thread *thread = threads, *next; thread; thread = next) {
		next = thread->next;
		if (thread == current())
			continue;
		guest_forget_thread(thread);
		visit_end_all(thread);
		retire(thread);
	}
	for (struct thread *thread = retired; thread; thread = thread->next)
		thread->tid = 0;
}

void thread_adopt(struct thread *thread)
{
	stack_t stack = { .ss_sp = (void *)thread->altstack, .ss_size = thread->altstack_size };

	if (sys(arch_prctl, ARCH_SET_GS, thread) || sys(sigaltstack, &stack, NULL))
		fatal("cannot protect a thread: its GS base or signal stack cannot be set; do not start Jenny from a signal handler");
	thread->tid = (int)sys(gettid);
}
