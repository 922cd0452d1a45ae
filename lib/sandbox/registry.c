/* The open libraries, and the one thread that keeps their time. It takes no signal. */
#include <time.h>

#include "sandbox/sandbox.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static jenny_lib *libraries;
static bool clock_runs;

static bool needs_ticks(const jenny_lib *lib)
{
	return lib->time_limit_ms && lib->backend->tick;
}

/* Returns when the next tick is due, or zero if no library has a limit. */
static long tick_all(void)
{
	long next = 0;

	for (jenny_lib *lib = libraries; lib; lib = lib->next) {
		if (!needs_ticks(lib))
			continue;
		if (lib->next_tick <= lib_now()) {
			lib->backend->tick(lib);
			lib->next_tick = lib_now() + lib->time_limit_ms * NS_PER_MS / GUEST_TICKS;
		}
		next = min(next ?: INT64_MAX, lib->next_tick);
	}
	return next;
}

static void *keep_time(void *unused)
{
	pthread_setname_np(pthread_self(), "jenny-clock");
	pthread_mutex_lock(&lock);
	for (long next; (next = tick_all());)
		pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC,
				       &(struct timespec){ next / NS_PER_S, next % NS_PER_S });
	clock_runs = false;
	pthread_mutex_unlock(&lock);
	return unused;
}

static int start_clock(void)
{
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all;
	int error;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	error = pthread_attr_setsigmask_np(&attributes, &all) ?:
			pthread_create(&thread, &attributes, keep_time, NULL);
	pthread_attr_destroy(&attributes);
	clock_runs = !error;
	return error;
}

static void tell_backends(enum fork_stage stage)
{
	for (jenny_lib *lib = libraries; lib; lib = lib->next)
		if (lib->backend->fork)
			lib->backend->fork(lib, stage);
}

static void before_fork(void)
{
	pthread_mutex_lock(&lock);
	for (jenny_lib *lib = libraries; lib; lib = lib->next)
		pthread_mutex_lock(&lib->lock);
	tell_backends(FORK_BEFORE);
}

static void after_fork(enum fork_stage stage)
{
	tell_backends(stage);
	for (jenny_lib *lib = libraries; lib; lib = lib->next)
		pthread_mutex_unlock(&lib->lock);
	pthread_mutex_unlock(&lock);
}

static void in_parent(void)
{
	after_fork(FORK_IN_PARENT);
}

/* Without a clock, a library with a limit must not run at all. */
static void in_child(void)
{
	changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
	if (clock_runs && start_clock())
		for (jenny_lib *lib = libraries; lib; lib = lib->next)
			if (needs_ticks(lib))
				lib->backend->stop(lib);
	after_fork(FORK_IN_CHILD);
}

static void watch_forks(void)
{
	pthread_atfork(before_fork, in_parent, in_child);
}

void registry_add(jenny_lib *lib)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, watch_forks);
	pthread_mutex_lock(&lock);
	lib->link = lib->principal ? &lib->principal->next : &libraries;
	lib->next = *lib->link;
	if (lib->next)
		lib->next->link = &lib->next;
	*lib->link = lib;
	pthread_mutex_unlock(&lock);
}

int registry_limit(jenny_lib *lib, unsigned int milliseconds)
{
	int error = 0;

	pthread_mutex_lock(&lock);
	lib->time_limit_ms = milliseconds;
	lib->next_tick = 0;
	if (needs_ticks(lib))
		error = clock_runs ? pthread_cond_signal(&changed) : start_clock();
	pthread_mutex_unlock(&lock);
	return error ? api_fail(error, "the time limit needs a thread; raise ulimit -u") : 0;
}

void registry_remove(jenny_lib *lib)
{
	pthread_mutex_lock(&lock);
	*lib->link = lib->next;
	if (lib->next)
		lib->next->link = lib->link;
	if (needs_ticks(lib))
		pthread_cond_signal(&changed);
	pthread_mutex_unlock(&lock);
}
