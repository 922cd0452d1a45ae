/* Waiting for a helper, which may lie, die, or never answer. Success leaves errno alone. */
#include <limits.h>
#include <linux/futex.h>
#include <time.h>
#include <unistd.h>

#include "sandbox/remote.h"

/* How often a sleeping caller makes sure that the helper lives. */
#define CHECK_NS (50 * NS_PER_MS)
/* How long a late helper has to say where it is. */
#define GRACE_MS 250
/* How long an order may take. No honest library delays one, so a time limit shortens it. */
#define PATIENCE_NS (10 * NS_PER_S)

static void wake(struct channel *channel)
{
	syscall(__NR_futex, &channel->turn, FUTEX_WAKE, INT32_MAX);
}

/* NOLINTNEXTLINE(misc-no-recursion): a deputy has none of its own */
void remote_fail(struct remote *remote, struct guest_failure failure)
{
	remote_lock(remote);
	if (!remote->cause) {
		remote->failure = failure;
		__atomic_store_n(&remote->cause, failure.cause, __ATOMIC_SEQ_CST);
		process_end(&remote->process);
		for (u32 i = 1; i <= remote->callers_made; i++)
			if (channel_break(&control_of(remote)->channels[i]))
				wake(&control_of(remote)->channels[i]);
		if (remote->deputy)
			remote_fail(remote_of(remote->deputy), failure);
	}
	remote_unlock(remote);
}

/* What the helper has said, if it is something that a helper can know. */
static struct guest_failure last_words(const struct remote *remote, int otherwise)
{
	const volatile struct guest_failure *said = &control_of(remote)->failure;
	int cause = READ_ONCE(control_of(remote)->failed) ? said->cause : GUEST_HEALTHY;

	if (cause < GUEST_SIGNAL || cause > GUEST_TRESPASS)
		return (struct guest_failure){ .cause = otherwise };
	return (struct guest_failure){
		cause,	   said->value, *(const volatile u8 *)&said->is_fault,
		said->rip, said->rsp,	said->address
	};
}

bool remote_has_failed(struct remote *remote, bool thorough)
{
	if (!thorough && !READ_ONCE(remote->cause) && !READ_ONCE(control_of(remote)->failed))
		return false;
	remote_lock(remote);
	if (!remote->cause &&
	    (READ_ONCE(control_of(remote)->failed) || process_ends_within(&remote->process, 0)))
		remote_fail(remote, last_words(remote, GUEST_LOST));
	remote_unlock(remote);
	return READ_ONCE(remote->cause);
}

static void run_out_of_time(struct remote *remote, u32 context)
{
	remote_lock(remote);
	if (!context && !remote->setup.loading) {
		remote_fail(remote, last_words(remote, GUEST_LOST));
	} else if (!remote->cause) {
		WRITE_ONCE(control_of(remote)->late, context + 1);
		syscall(__NR_pidfd_send_signal, remote->process.pidfd, SIGALRM, NULL, 0);
		process_ends_within(&remote->process, GRACE_MS);
		remote_fail(remote, last_words(remote, GUEST_TIME));
	}
	remote_unlock(remote);
}

static bool is_ours(const struct channel *channel)
{
	return (READ_ONCE(channel->turn) & ~TURN_SLEEPER) == TURN_HOST;
}

/* Sleeps for @most nanoseconds at most. */
static void doze(struct remote *remote, struct channel *channel, long most)
{
	u32 value = channel_doze(channel, TURN_HELPER);
	int error = errno;

	if (value)
		syscall(__NR_futex, &channel->turn, FUTEX_WAIT, value,
			&(struct timespec){ .tv_nsec = most });
	if (!is_ours(channel) && !remote_has_failed(remote, true) && !value)
		remote_fail(remote, (struct guest_failure){ .cause = GUEST_LOST });
	errno = error;
}

bool remote_await(struct remote *remote, u32 context, unsigned int *misses, long *time_left)
{
	struct channel *channel = &control_of(remote)->channels[context];
	long last = time_left ? lib_now() : 0, before;

	if (time_left && *time_left <= 0)
		run_out_of_time(remote, context);
	for (bool done = channel_spin(channel, TURN_HOST, misses);
	     !remote_has_failed(remote, false); done = is_ours(channel)) {
		if (time_left) {
			before = last;
			last = lib_now();
			/* Any more is time for which the host was stopped, or ran a handler. */
			*time_left -= min(last - before, 2 * CHECK_NS);
		}
		if (done)
			return true;
		if (time_left && *time_left <= 0)
			run_out_of_time(remote, context);
		else
			doze(remote, channel, time_left ? min(*time_left, CHECK_NS) : CHECK_NS);
	}
	return false;
}

void remote_post(struct channel *channel, enum message message, u32 depth)
{
	channel->message = message;
	channel->depth = depth;
	if (channel_pass(channel, TURN_HELPER))
		wake(channel);
}

long *remote_allowance(const struct remote *remote, long *time_left)
{
	*time_left = remote->lib->time_limit_ms * NS_PER_MS;
	return *time_left ? time_left : NULL;
}

long remote_order(struct remote *remote, enum message message, u64 a, u64 b, u64 c)
{
	struct channel *channel = &control_of(remote)->channels[0];
	unsigned int limit = max(remote->lib->time_limit_ms ?: UINT_MAX, LOADING_MS_MIN);
	long time_left = min(limit * NS_PER_MS, PATIENCE_NS);

	if (remote->cause || remote_start(remote, -1))
		return -ECANCELED;
	memcpy(channel->arguments.words, (u64[]){ a, b, c }, 3 * sizeof(u64));
	remote_post(channel, message, 0);
	if (!remote_await(remote, 0, &remote->misses, &time_left))
		return -ECANCELED;
	return (long)READ_ONCE(channel->arguments.words[0]);
}
