/* The C API: dcalls, filters and recycled keys. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bench.h"
#include "jenny.h"

static long (*entries[MANY_DOMAINS])(long);
static void (*work)(long times);
static atomic_long share;

static long identity(long value)
{
	return value;
}

static long ask_for_parent(long times)
{
	while (times--)
		getppid();
	return 0;
}

static long ask_for_self(long times)
{
	while (times--)
		getpid();
	return 0;
}

static long open_and_close(long times)
{
	while (times--) {
		if (close(open("/etc/passwd", O_RDONLY)))
			return -1;
	}
	return 0;
}

static int enter_domain(unsigned int flags, long (*function)(long), int slot)
{
	int domain = jenny_init(NULL) ?: jenny_domain_create(flags);

	REQUIRE(domain > 0);
	entries[slot] = jenny_dcall_create(domain, function, "l(l)");
	REQUIRE(entries[slot]);
	return domain;
}

static void call_often(long times)
{
	long (*entry)(long) = entries[0];

	while (times--)
		entry(0);
}

static void call_once(long times)
{
	REQUIRE(!entries[0](times));
}

static void do_nothing(trace_info_t *ti)
{
	(void)ti;
}

static void filter_with(jenny_filter filter)
{
	REQUIRE(!jenny_sysfilter_domain(enter_domain(0, ask_for_parent, 0), SYS_getppid, filter));
	work = call_once;
}

static void isolate(void)
{
	enter_domain(0, identity, 0);
	work = call_often;
}

static void share_memory(void)
{
	enter_domain(JENNY_HOST_WRITE, identity, 0);
}

static void allow(void)
{
	filter_with(SYSCALL_ALLOWED);
}

static void deny(void)
{
	filter_with(SYSCALL_DENIED);
}

static void filter(void)
{
	filter_with(do_nothing);
}

static void filter_getpid(void)
{
	REQUIRE(!jenny_sysfilter_domain(enter_domain(0, ask_for_self, 0), SYS_getpid, do_nothing));
}

static void filter_open(void)
{
	/* libc's open() reads a global. */
	int domain = enter_domain(JENNY_HOST_READ, open_and_close, 0);

	REQUIRE(!jenny_sysfilter_domain(domain, SYS_open, do_nothing));
}

static void make_many(void)
{
	for (int i = 0; i < MANY_DOMAINS; i++) {
		char *memory = jenny_mmap(enter_domain(0, identity, i), MAPPED_SIZE,
					  PROT_READ | PROT_WRITE);

		REQUIRE(memory);
		for (int at = 0; at < MAPPED_SIZE; at += 4096)
			memory[at] = 1;
		REQUIRE(!entries[i](0));
	}
}

static void call_in_turn(long times)
{
	static int next;

	while (times--)
		REQUIRE(!entries[next++ % MANY_DOMAINS](0));
}

static void *work_on_shares(void *unused)
{
	for (;; share = 0) {
		while (!share)
			;
		work(share);
	}
	return unused;
}

static void pin(pthread_t thread, int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	REQUIRE(!pthread_setaffinity_np(thread, sizeof(set), &set));
}

static void work_in_two(long times)
{
	static pthread_t helper;

	if (!helper) {
		REQUIRE(!pthread_create(&helper, NULL, work_on_shares, NULL));
		pin(helper, 0);
		pin(pthread_self(), (int)sysconf(_SC_NPROCESSORS_ONLN) - 1);
		for (share = 100; share;)
			sched_yield();
	}
	share = times / 2;
	work(times - times / 2);
	while (share)
		;
}

const struct operation operations[] = {
	{ "isolated", call_often, isolate },
	{ "isolated-2", work_in_two, isolate },
	{ "shared", call_often, share_memory },
	{ "recycled", call_in_turn, make_many },
	{ "unfiltered", call_once, allow },
	{ "denied", call_once, deny },
	{ "filtered", call_once, filter },
	{ "filtered-2", work_in_two, filter },
	{ "getpid", call_once, filter_getpid },
	{ "open", call_once, filter_open },
	{ 0 },
};
