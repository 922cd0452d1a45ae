/* The helper's end of a channel. */
#include <asm/prctl.h>

#include "domain/request.h"
#include "sandbox/helper/stub.h"

/* A loop that takes calls. Each callback in progress has added one. */
struct level {
	struct level *outer;
	u32 depth;
	void *again[5];
};

static bool locked;

static struct channel *own_channel(void)
{
	return control->channels + self()->job.context;
}

static void await_turn(struct channel *channel)
{
	if (channel_spin(channel, TURN_HELPER, &self()->misses))
		return;
	while (!(READ_ONCE(channel->turn) & TURN_HELPER))
		sys(futex, &channel->turn, FUTEX_WAIT, channel_doze(channel, TURN_HOST) ?: ~0U);
}

static void post(struct channel *channel, enum message message)
{
	channel->message = message;
	if (channel_pass(channel, TURN_HOST))
		sys(futex, &channel->turn, FUTEX_WAKE, 1);
}

static void answer(struct channel *channel, u64 result)
{
	channel->arguments.words[0] = result;
	post(channel, MESSAGE_RETURN);
}

static _Noreturn void trespass(bool from_own_thread)
{
	fail((struct guest_failure){ .cause = GUEST_TRESPASS, .value = from_own_thread });
}

static u64 run_call(const struct channel *channel)
{
	const struct entry *entry = &state->entries[READ_ONCE(channel->number) % THUNKS_MAX];

	if (entry->function <= ENTRY_CALLBACK)
		trespass(false);
	return channel_invoke(channel, entry);
}

static long take_fd(int number, bool replace)
{
	long fd = locked ? -EPERM : receive_fd(), result;

	if (fd < 0 || fd == number)
		return fd;
	result = replace || sys(fstat, number, NULL) == -EBADF ? sys(dup3, fd, number, 0) : -EBUSY;
	sys(close, fd);
	return result;
}

static long run_order(const struct channel *channel)
{
	const u64 *words = channel->arguments.words;

	switch (READ_ONCE(channel->message)) {
	case MESSAGE_START:
		return workers_start_context(READ_ONCE(words[0]));
	case MESSAGE_PROTECT:
		return memory_protect_heap(READ_ONCE(words[0]), READ_ONCE(words[1]),
					   (int)READ_ONCE(words[2]));
	case MESSAGE_TAKE_FD:
		return take_fd((int)READ_ONCE(words[0]), READ_ONCE(words[1]));
	case MESSAGE_READY:
		locked = setup.sealed;
		return 0;
	default:
		return -EINVAL;
	}
}

/* The host has jumped out of callbacks, so the calls that made them are given up. */
static __attribute__((noinline)) void unwind(struct level *level, u32 depth)
{
	while (level->depth > depth)
		level = level->outer;
	__builtin_longjmp(level->again, 1);
}

/* Runs calls until the host returns. */
static u64 serve(struct channel *channel)
{
	struct level level;

	level.outer = self()->level;
	level.depth = level.outer ? level.outer->depth + 1 : 0;
	(void)__builtin_setjmp(level.again);
	self()->level = &level;
	for (;;) {
		u32 depth;

		await_turn(channel);
		depth = READ_ONCE(channel->depth);
		if (depth < level.depth)
			unwind(&level, depth);
		if (channel->message == MESSAGE_RETURN && level.outer)
			break;
		answer(channel, self()->job.context ? run_call(channel) : (u64)run_order(channel));
	}
	self()->level = level.outer;
	return channel->arguments.words[0];
}

void serve_context(void)
{
	for (;;)
		serve(own_channel());
}

u64 cross(unsigned int number, struct arguments *arguments)
{
	struct entry callback = state->entries[number];
	struct channel *channel;

	if (!callback.function)
		callback = control->later_callbacks[number];
	if (self()->job.context <= 0 || callback.function != ENTRY_CALLBACK)
		trespass(self()->job.context == OWN_THREAD);
	channel = own_channel();
	channel->number = number;
	arguments_copy(&channel->arguments, arguments, &callback.signature);
	post(channel, MESSAGE_CALL);
	return serve(channel);
}

long serve_open(const char *path)
{
	struct channel *channel = own_channel();
	size_t length = strlen(path);

	if (length >= sizeof(control->text))
		return -ENAMETOOLONG;
	memcpy(control->text, path, length + 1);
	post(channel, MESSAGE_OPEN);
	await_turn(channel);
	return (long)channel->arguments.words[0] ?: receive_fd();
}

long serve_ask(enum message message, u32 number, const long args[6])
{
	struct channel *channel = own_channel();

	if (self()->job.context <= 0)
		return -EPERM;
	channel->number = number;
	if (args)
		memcpy(channel->arguments.words, args, sizeof(channel->arguments.words));
	post(channel, message);
	await_turn(channel);
	return (long)channel->arguments.words[0];
}

/* The host has a descriptor of the same file, which must go too. */
long serve_close(int fd)
{
	long result = sys(close, fd);

	if (result != -EBADF)
		serve_ask(MESSAGE_CLOSED, fd, NULL);
	return result;
}

/*
 * What a guest finds at GATE_REQUEST. It asks for nothing but to park, once for each context.
 * In a deputy, the host calls this to make syscalls.
 */
long serve_request(long a, long b, long c, long d, long e, long f, long request)
{
	const struct job *job = &self()->job;
	struct parked *parked = job->context < 0 ? NULL : &state->contexts[job->context];

	if (setup.is_deputy && request < SYSCALL_COUNT)
		return raw_syscall(a, b, c, d, e, f, request);
	if (request != REQUEST_guest_park || !parked || parked->rsp)
		return -EPERM;
	sys(arch_prctl, ARCH_GET_FS, &parked->fs);
	parked->tid = job->clear_tid;
	parked->rsp = (unsigned long)__builtin_frame_address(0);
	if (!job->context) {
		state->thread_hook = (void (*)(void))a;
		answer(own_channel(), c);
	}
	serve_context();
}
