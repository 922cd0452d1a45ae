/* No worker can start a thread. The host has paid for each, and they wait here for jobs. */
#include <asm/prctl.h>
#include <linux/sched.h>

#include "sandbox/helper/stub.h"

enum {
	EMPTY,
	OFFERED,
	TAKEN
};

static struct {
	u32 lock, stage;
	struct job job;
	int tid;
} offer;

static int tids[CONTEXTS_MAX];

/* The context that the first one's pthread_create() is making. */
static int making;

static void sleep_on(u32 *word, u32 value)
{
	sys(futex, word, FUTEX_WAIT_PRIVATE, value);
}

void lock(u32 *word)
{
	u32 free = 0;

	if (!__atomic_compare_exchange_n(word, &free, 1, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
		while (__atomic_exchange_n(word, 2, __ATOMIC_SEQ_CST))
			sleep_on(word, 2);
}

void unlock(u32 *word)
{
	if (__atomic_exchange_n(word, 0, __ATOMIC_SEQ_CST) == 2)
		sys(futex, word, FUTEX_WAKE_PRIVATE, 1);
}

static void set_stage(u32 stage)
{
	WRITE_ONCE(offer.stage, stage);
	sys(futex, &offer.stage, FUTEX_WAKE_PRIVATE, INT32_MAX);
}

static void await_stage(u32 stage)
{
	for (u32 seen; (seen = READ_ONCE(offer.stage)) != stage;)
		sleep_on(&offer.stage, seen);
}

/* Returns the id of the thread that has taken it. */
static int hand_out(const struct job *job)
{
	int tid;

	lock(&offer.lock);
	offer.job = *job;
	set_stage(OFFERED);
	await_stage(TAKEN);
	tid = offer.tid;
	unlock(&offer.lock);
	return tid;
}

static void adopt(struct worker *worker)
{
	if (worker->job.set_tid)
		*worker->job.set_tid = worker->tid;
	if (worker->job.context != OWN_THREAD)
		WRITE_ONCE(tids[worker->job.context], worker->tid);
	sys(arch_prctl, ARCH_SET_FS, worker->job.fs);
}

static _Noreturn void await_job(void)
{
	static u32 next_in_line;
	struct worker *worker = self();

	lock(&next_in_line);
	await_stage(OFFERED);
	worker->job = offer.job;
	adopt(worker);
	offer.tid = worker->tid;
	set_stage(TAKEN);
	unlock(&next_in_line);
	gate_resume(worker->job.registers);
}

/* As if @function had been called with @rsp. */
static void aim(gregset_t registers, void (*function)(void), unsigned long rsp)
{
	registers[REG_RIP] = (greg_t)function;
	registers[REG_RSP] = (greg_t)(round_down(rsp, 16) - sizeof(void *));
}

static struct job job_for_parked(int context)
{
	const struct parked *parked = &state->contexts[context];
	struct job job = { .fs = parked->fs,
			   .set_tid = parked->tid,
			   .clear_tid = parked->tid,
			   .context = context };

	aim(job.registers, serve_context, parked->rsp);
	return job;
}

void start_worker(struct worker *worker)
{
	const stack_t stack = { .ss_sp = worker + 1, .ss_size = WORKER_SIZE - sizeof(*worker) };

	worker->self = worker;
	worker->tid = (int)sys(gettid);
	sys(arch_prctl, ARCH_SET_GS, worker);
	sys(sigaltstack, &stack, NULL);
	traps_unblock();
	if ((unsigned long)worker != WORKERS_START + 2 * WORKER_SIZE)
		await_job();
	if (setup.loading) {
		WRITE_ONCE(tids[0], worker->tid);
		load_guest(worker->job.registers);
	} else {
		memory_restore();
		worker->job = job_for_parked(0);
	}
	adopt(worker);
	gate_resume(worker->job.registers);
}

static bool reserve_own_thread(void)
{
	/* A snapshot could not hold a constructor's thread. */
	u32 allowed = setup.loading ? 0 : setup.threads;

	if (__atomic_fetch_add(&state->own_threads, 1, __ATOMIC_SEQ_CST) < allowed)
		return true;
	__atomic_fetch_sub(&state->own_threads, 1, __ATOMIC_SEQ_CST);
	return false;
}

long workers_clone(const ucontext_t *trap)
{
	const greg_t *r = trap->uc_mcontext.gregs;
	unsigned long flags = r[REG_RDI];
	struct job job = {
		.fs = flags & CLONE_SETTLS ? (unsigned long)r[REG_R8] : self()->job.fs,
		.set_tid = flags & CLONE_PARENT_SETTID ? (int *)r[REG_RDX] : NULL,
		.clear_tid = flags & CLONE_CHILD_CLEARTID ? (int *)r[REG_R10] : NULL,
		.context = !self()->job.context && making ? making : OWN_THREAD,
	};

	if (!(flags & CLONE_THREAD))
		return -EPERM;
	if (job.context == OWN_THREAD && !reserve_own_thread())
		return -EAGAIN;
	memcpy(job.registers, r, sizeof(job.registers));
	job.registers[REG_RAX] = 0;
	job.registers[REG_RSP] = r[REG_RSI];
	return hand_out(&job);
}

long workers_start_context(unsigned long context)
{
	if (context >= CONTEXTS_MAX || tids[context])
		return -EINVAL;
	if (state->contexts[context].rsp) {
		struct job job = job_for_parked((int)context);

		hand_out(&job);
		return 0;
	}
	making = (int)context;
	state->contexts_made++;
	state->thread_hook();
	making = 0;
	return tids[context] ? 0 : -ENOMEM;
}

void workers_end_own_thread(void)
{
	struct worker *worker = self();
	int *tid = worker->job.clear_tid;

	__atomic_fetch_sub(&state->own_threads, 1, __ATOMIC_SEQ_CST);
	if (tid) {
		WRITE_ONCE(*tid, 0);
		sys(futex, tid, FUTEX_WAKE, 1);
	}
	worker->trap = NULL;
	traps_unblock();
	aim(worker->job.registers, await_job, (unsigned long)worker + WORKER_SIZE);
	gate_resume(worker->job.registers);
}

int workers_tid(unsigned int context)
{
	return READ_ONCE(tids[context]);
}
