/* Calls into a helper, the callbacks that they make, and the threads that make them. */
#include <stdlib.h>

#include "sandbox/remote.h"

#define LOCAL __thread __attribute__((tls_model("initial-exec")))

/* A frame is a word that goes with the return address above it, until either is overwritten. */
#define FRAME_MARK 0x6a656e6e79c0ffeeUL

/* Its address names the thread. */
static LOCAL int failure;
static pthread_key_t farewell;

static bool is_intact(const volatile u64 *frame)
{
	return (frame[0] ^ frame[1]) == FRAME_MARK;
}

static bool on_alternate_stack(void)
{
	stack_t stack;

	return !sigaltstack(NULL, &stack) && (stack.ss_flags & SS_ONSTACK);
}

/* Forgets the calls that this thread has jumped out of, as seen from @here on its stack. */
static void reclaim(struct remote *remote, struct caller *caller, const volatile void *here)
{
	u32 depth = 0;

	for (const volatile u64 *frame; depth < caller->depth; depth++) {
		frame = caller->frames[depth];
		if (frame == here || !is_intact(frame) ||
		    ((uintptr_t)frame < (uintptr_t)here && !on_alternate_stack()))
			break;
	}
	if (depth == caller->depth)
		return;
	if (caller->waiting)
		remote_fail(remote, (struct guest_failure){ .cause = GUEST_LEFT });
	caller->waiting = false;
	WRITE_ONCE(caller->depth, depth);
}

static void release(struct caller *caller)
{
	caller->waiting = false;
	caller->depth = 0;
	WRITE_ONCE(caller->thread, NULL);
}

static void leave_all(void *thread)
{
	struct remote *remote;

	for (int i = 0; i < REMOTES_MAX && (remote = READ_ONCE(remotes[i])); i++) {
		for (struct caller *each = READ_ONCE(remote->callers); each; each = each->next) {
			if (READ_ONCE(each->thread) != thread)
				continue;
			remote_lock(remote);
			if (each->waiting)
				remote_fail(remote, (struct guest_failure){ .cause = GUEST_LEFT });
			release(each);
			remote_unlock(remote);
		}
	}
}

static void make_key(void)
{
	pthread_key_create(&farewell, leave_all);
}

/* The lowest free context, so that a library has no more stacks than callers at one time. */
static struct caller *claim(struct remote *remote)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct caller *caller = NULL;

	pthread_once(&once, make_key);
	pthread_setspecific(farewell, &failure);
	remote_lock(remote);
	for (struct caller *each = remote->callers; each; each = each->next)
		caller = each->thread ? caller : each;
	if (!caller && remote->callers_made < CONTEXTS_MAX - 1 &&
	    (caller = calloc(1, sizeof(*caller)))) {
		caller->next = remote->callers;
		caller->context = ++remote->callers_made;
		WRITE_ONCE(remote->callers, caller);
	}
	if (caller)
		WRITE_ONCE(caller->thread, &failure);
	remote_unlock(remote);
	return caller;
}

/* A signal handler that interrupts a call gets another context, so a thread may have several. */
static struct caller *find_caller(struct remote *remote, const volatile u64 *frame)
{
	static LOCAL bool has_several;
	struct caller *found = NULL;

	for (struct caller *each = READ_ONCE(remote->callers); each && (!found || has_several);
	     each = each->next) {
		if (READ_ONCE(each->thread) != &failure)
			continue;
		if (each->depth)
			reclaim(remote, each, frame);
		if (each->waiting)
			has_several = true;
		else if (!found || !found->depth)
			found = each;
	}
	return found ?: claim(remote);
}

static bool start_context(struct remote *remote, struct caller *caller)
{
	int error = errno;

	remote_lock(remote);
	if (caller->generation != remote->generation && !remote->cause) {
		if (remote_start(remote, -1) || arena_pay_context(remote, caller->context) ||
		    process_add_workers(&remote->process, 1) ||
		    remote_order(remote, MESSAGE_START, caller->context, 0, 0))
			if (!remote_has_failed(remote, true))
				remote_fail(remote,
					    (struct guest_failure){ .cause = GUEST_NO_THREAD });
		caller->generation = remote->generation;
	}
	remote_unlock(remote);
	errno = error;
	return !READ_ONCE(remote->cause);
}

static const struct entry *callback_for(struct remote *remote, const struct channel *channel)
{
	const struct thunk *thunk = &thunks[READ_ONCE(channel->number) % THUNKS_MAX];

	if (__atomic_load_n(&thunk->remote, __ATOMIC_ACQUIRE) == remote && thunk->is_callback)
		return &thunk->entry;
	remote_fail(remote, (struct guest_failure){ .cause = GUEST_TRESPASS });
	return NULL;
}

/* Answers a message that is neither a call nor a return. */
static long serve(struct remote *remote, const struct channel *channel, u32 message,
		  long *time_left)
{
	if (remote->deputy && (message == MESSAGE_SYSCALL || message == MESSAGE_FETCH))
		return filter_syscall(remote, channel, message == MESSAGE_FETCH, time_left);
	remote_lock(remote);
	if (message == MESSAGE_CLOSED)
		fds_close(remote, (int)READ_ONCE(channel->number));
	else
		remote_fail(remote, (struct guest_failure){ .cause = GUEST_TRESPASS });
	remote_unlock(remote);
	return 0;
}

/* Runs callbacks until the call that has been posted returns. Returns an errno. */
static int converse(struct remote *remote, struct caller *caller, struct channel *channel)
{
	const u32 depth = caller->depth;
	const volatile u64 *frame = caller->frames[depth - 1];
	long allowed, *time_left = remote->setup.is_deputy ? filter_time_left() :
							     remote_allowance(remote, &allowed);
	const struct entry *callback;
	u64 result;

	while (remote_await(remote, caller->context, &caller->misses, time_left)) {
		u32 message = READ_ONCE(channel->message);

		if (message == MESSAGE_RETURN)
			return 0;
		if (message != MESSAGE_CALL) {
			channel->arguments.words[0] = serve(remote, channel, message, time_left);
			remote_post(channel, MESSAGE_RETURN, depth);
			continue;
		}
		callback = callback_for(remote, channel);
		if (!callback)
			break;
		caller->waiting = false;
		result = channel_invoke(channel, callback);
		/* A callback that switched stacks was taken for gone, and so may the arena be. */
		if (caller->depth < depth || caller->frames[depth - 1] != frame)
			return ESTALE;
		caller->waiting = true;
		WRITE_ONCE(caller->depth, depth);
		if (remote_has_failed(remote, false))
			break;
		channel->arguments.words[0] = result;
		remote_post(channel, MESSAGE_RETURN, depth);
	}
	return guest_errno(READ_ONCE(remote->cause));
}

/* With the caller marked as inside, which keeps the arena in place. Returns an errno. */
static int call(struct remote *remote, struct caller *caller, const struct thunk *thunk,
		const struct arguments *arguments, u64 *result)
{
	int cause = __atomic_load_n(&remote->cause, __ATOMIC_SEQ_CST), error;
	struct channel *channel;

	if (cause || READ_ONCE(thunk->remote) != remote)
		return guest_errno(cause);
	if (unlikely(caller->generation != READ_ONCE(remote->generation)) &&
	    !start_context(remote, caller))
		return guest_errno(READ_ONCE(remote->cause));
	channel = &control_of(remote)->channels[caller->context];
	channel->number = thunk - thunks;
	arguments_copy(&channel->arguments, arguments, &thunk->entry.signature);
	remote_post(channel, MESSAGE_CALL, caller->depth - 1);
	error = converse(remote, caller, channel);
	if (!error)
		*result = READ_ONCE(channel->arguments.words[0]) &
			  result_bits(&thunk->entry.signature);
	return error;
}

/* All ones are -1 and NaN alike. */
static u64 fail_call(const struct thunk *thunk, int error, const char *why)
{
	api_fail(error, "%s", why);
	failure = error;
	return thunk->entry.signature.result == 'p' ? 0 : ~0UL;
}

u64 cross(unsigned int number, struct arguments *arguments)
{
	const struct thunk *thunk = &thunks[number];
	struct remote *remote = READ_ONCE(thunk->remote);
	volatile u64 *frame = arguments->frame;
	struct caller *caller;
	u64 result = 0;
	u32 depth;
	int error;

	if (unlikely(!remote))
		return fail_call(thunk, EPERM, "the library of this function has been closed");
	if (unlikely(thunk->is_callback))
		return gate_invoke(thunk->entry.function, arguments,
				   thunk->entry.signature.stack_words,
				   thunk->entry.signature.vector_result_mask);
	caller = find_caller(remote, frame);
	if (unlikely(!caller))
		return fail_call(thunk, ENOMEM, "no room for another thread in the library");
	depth = caller->depth;
	if (unlikely(depth == CALLS_NESTED_MAX))
		return fail_call(thunk, ELOOP, "calls are nested too deeply");
	caller->waiting = true;
	frame[0] = frame[1] ^ FRAME_MARK;
	caller->frames[depth] = frame;
	__atomic_store_n(&caller->depth, depth + 1, __ATOMIC_SEQ_CST);
	error = call(remote, caller, thunk, arguments, &result);
	if (unlikely(error == ESTALE))
		return fail_call(thunk, ECANCELED, "the call was given up during a callback");
	WRITE_ONCE(caller->depth, depth);
	caller->waiting = false;
	return likely(!error) ? result : fail_call(thunk, error, GUEST_REFUSAL);
}

enum presence callers_inside(struct remote *remote)
{
	enum presence found = NOBODY;

	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	for (struct caller *each = remote->callers; each; each = each->next) {
		if (each->thread == &failure) {
			reclaim(remote, each, &found);
			found = each->depth ? THIS_THREAD : found;
		} else if (READ_ONCE(each->depth) && is_intact(READ_ONCE(each->frames[0]))) {
			found = found ?: OTHER_THREAD;
		}
	}
	return found;
}

void callers_after_fork(struct remote *remote)
{
	for (struct caller *each = remote->callers; each; each = each->next)
		if (each->thread != &failure)
			release(each);
}

int callers_take_failure(void)
{
	int last = failure;

	failure = 0;
	return last;
}
