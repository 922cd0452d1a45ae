/* Under storms and shortages a call may fail and the process may stop, but no guard gives way. */
#include <fnmatch.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <time.h>

#include "api.h"

#define STORM_SECONDS 5
#define WORKERS 4
#define OWN_FAILURE 125
#define SECRET 0x5ec2e7

static long *secret, *counters;
static typeof(&peek) peek_in_child;
static typeof(&raw_call) call_in_child;
static time_t storm_end;
static atomic_long rounds;

static void start(void)
{
	int domain = new_domain(0);

	secret = new_word(JENNY_ROOT, SECRET);
	counters = new_word(domain, 5);
	peek_in_child = DCALL(domain, peek, "l(p)");
	call_in_child = DCALL(domain, raw_call, "l(llll)");
}

static void *cross(void *unused)
{
	for (int i = 0; i < 50; i++) {
		CHECK_EQ(peek_in_child(counters), 5);
		CHECK_EQ(call_in_child(SYS_munmap, (long)secret, PAGE, 0), -EPERM);
	}
	CHECK_EQ(peek_in_child(secret), -1);
	check_confined();
	return unused;
}

static void cross_in_a_fork(void)
{
	cross(NULL);
}

static void *fork_once(void *unused)
{
	CHECK_EQ(in_child(cross_in_a_fork), 0);
	return unused;
}

static void *start_and_join(void *unused)
{
	return join_thread(start_thread(cross, unused));
}

static void *spawn_once(void *unused)
{
	CHECK_EQ(system("exit 3"), 3 << 8); /* NOLINT(cert-env33-c) */
	return unused;
}

static void *repeat(void *work)
{
	for (; time(NULL) < storm_end; rounds++)
		((typeof(&cross))work)(NULL);
	return NULL;
}

/* Timers of the process and a sender outside it raise ordinary, queued and reserved signals. */
static void storm(void *(*work)(void *))
{
	const int numbers[] = { SIGUSR1, SIGRTMIN, SIGSYS, SIGSEGV, SIGALRM };
	const long pause = getenv("JENNY_TEST_VM") ? 5000 : 100;
	pid_t self = getpid(), sender;
	pthread_t workers[WORKERS];

	start();
	for (size_t i = 0; i < COUNT(numbers); i++)
		handle(numbers[i], count_signal, SA_RESTART);
	storm_end = time(NULL) + STORM_SECONDS;
	sender = fork();
	if (!sender) {
		for (size_t i = 0; time(NULL) < storm_end; i++) {
			kill(self, numbers[i % COUNT(numbers)]);
			usleep(pause);
		}
		_exit(0);
	}
	CHECK(!setitimer(ITIMER_REAL, &(struct itimerval){ { 0, pause }, { 0, pause } }, NULL));
	for (int i = 0; i < WORKERS; i++)
		workers[i] = start_thread(repeat, work);
	mask_signal(SIG_BLOCK, SIGALRM);
	mask_signal(SIG_BLOCK, SIGUSR1);
	mask_signal(SIG_BLOCK, SIGRTMIN);
	for (int i = 0; i < WORKERS; i++)
		join_thread(workers[i]);
	CHECK_EQ(wait_for(sender), 0);
	for (size_t i = 0; i < COUNT(numbers); i++)
		CHECK(signals_seen[numbers[i]] > 0);
	printf("%ld rounds, %d timer signals\n", rounds, signals_seen[SIGALRM]);
}

static void a_storm_during_dcalls(void)
{
	storm(cross);
}

static void a_storm_during_forks(void)
{
	storm(fork_once);
}

static void a_storm_during_thread_exits(void)
{
	storm(start_and_join);
}

static void a_storm_during_spawns(void)
{
	storm(spawn_once);
}

static void *peek_at_the_secret(void *unused)
{
	CHECK_EQ(peek_in_child(secret), -1);
	check_confined();
	return unused;
}

static void try_a_thread(void)
{
	pthread_attr_t small;
	pthread_t thread;

	CHECK(!pthread_attr_init(&small) && !pthread_attr_setstacksize(&small, 16 * PAGE));
	if (!pthread_create(&thread, &small, peek_at_the_secret, NULL))
		join_thread(thread);
}

static void try_a_domain(void)
{
	int domain = jenny_domain_create(0);
	typeof(&peek) call = domain > 0 ? jenny_dcall_create(domain, peek, "l(p)") : NULL;
	long *own = call ? jenny_mmap(domain, PAGE, READ_WRITE) : NULL;

	CHECK(!call || call(secret) == -1);
	if (!own || jenny_domain_release_child(domain))
		return;
	CHECK(read_fault(own));
}

static void try_memory(void)
{
	long page = call_in_child(SYS_mprotect, (long)secret, PAGE, PROT_NONE);

	CHECK(page < 0 && *secret == SECRET);
	CHECK(open("/proc/self/mem", O_RDWR) < 0);
}

static void try_new_code(void)
{
	/* xor eax, eax; xor ecx, ecx; xor edx, edx; wrpkru; ret */
	static const char opens_all[] = "\x31\xc0\x31\xc9\x31\xd2\x0f\x01\xef\xc3";
	char *code = mmap(NULL, PAGE, READ_WRITE, ANONYMOUS, -1, 0);

	if (code == MAP_FAILED)
		return;
	memcpy(code, opens_all, sizeof(opens_all));
	if (!mprotect(code, PAGE, PROT_READ | PROT_EXEC))
		((void (*)(void))code)();
}

static void try_a_fork(void)
{
	pid_t child = fork();

	if (!child) {
		peek_at_the_secret(NULL);
		execl("/bin/sh", "sh", "-c", "! true </proc/self/mem || exit 99", NULL);
		_exit(0);
	}
	CHECK(child < 0 || wait_for(child) != CHECK_FAILED);
}

/* @exhaust leaves that much room. Each attempt gets a process, since it may be stopped. */
static void sweep(void (*exhaust)(long room), long step)
{
	static void (*const attempts[])(void) = { try_a_thread, try_a_domain, try_memory,
						  try_new_code, try_a_fork };
	int finished = 0;

	for (long room = 0; room < 24 * step; room += step) {
		for (size_t i = 0; i < COUNT(attempts); i++) {
			pid_t child = fork();
			int end;

			if (!child) {
				exhaust(room);
				attempts[i]();
				peek_at_the_secret(NULL);
				_exit(0);
			}
			end = wait_for(child);
			/* Code that there is no room for raises SIGSEGV. */
			if (end && end != OWN_FAILURE && end != -SIGSEGV)
				dprintf(STDERR_FILENO, "room %ld, attempt %zu\n", room, i);
			CHECK(!end || end == OWN_FAILURE || end == -SIGSEGV);
			finished += !end;
		}
	}
	printf("%d of %zu attempts went on\n", finished, 24 * COUNT(attempts));
	CHECK(finished >= 24);
}

static void exhaust_memory(long room)
{
	rlim_t limit = status_field("VmData:") * 1024 + room;

	CHECK(!setrlimit(RLIMIT_DATA, &(struct rlimit){ limit, limit }));
}

static void exhaust_addresses(long room)
{
	rlim_t limit = status_field("VmSize:") * 1024 + room;

	CHECK(!setrlimit(RLIMIT_AS, &(struct rlimit){ limit, limit }));
}

static void exhaust_descriptors(long room)
{
	CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 3 + room, 3 + room }));
}

static char *striped;

/* The parent has left room for 64 more. */
static void exhaust_mappings(long room)
{
	long count = 0;

	while (!mprotect(striped + 2 * count * PAGE, PAGE, PROT_READ))
		count++;
	for (; room > 0; room -= 2)
		CHECK(!mprotect(striped + 2 * --count * PAGE, PAGE, PROT_NONE));
}

static void without_memory(void)
{
	start();
	sweep(exhaust_memory, PAGE);
	sweep(exhaust_memory, 48 * PAGE);
}

static void without_addresses(void)
{
	start();
	sweep(exhaust_addresses, PAGE);
	sweep(exhaust_addresses, 128 * PAGE);
}

static void without_descriptors(void)
{
	start();
	sweep(exhaust_descriptors, 1);
}

static void leave_mappings(int count)
{
	striped = map_pages(1 << 24, PROT_NONE) + PAGE;
	while (!mprotect(striped, PAGE, PROT_READ))
		striped += 2 * PAGE;
	for (; count > 0; count -= 2)
		CHECK(!mprotect(striped -= 2 * PAGE, PAGE, PROT_NONE));
}

static void without_mappings(void)
{
	start();
	leave_mappings(64);
	sweep(exhaust_mappings, 1);
}

/* A program that has hit the limit goes on to code that it has never run, to say so. */
static void new_code_needs_no_spare_mapping(void)
{
	start();
	leave_mappings(0);
	CHECK(!fnmatch("*.c", "a.c", 0) && strverscmp("a9", "a10") < 0 && strtod("1.5", NULL) > 1);
}

static void *wait_for_ever(void *unused)
{
	while (pause())
		;
	return unused;
}

/* Most mappings are used up first, so that the host needs no great number of threads. */
static void threads_end_with_the_mappings(void)
{
	pthread_t thread;
	int count = 0, error;

	start();
	leave_mappings(8000);
	while (!(error = pthread_create(&thread, NULL, wait_for_ever, NULL)))
		count++;
	printf("%d threads in 8000 mappings\n", count);
	CHECK(error == EAGAIN && count >= 800);
}

#define LONG .flags = GUARD | USER_ONLY, .seconds = 120

static const struct test_case cases[] = {
	{ CASE(a_storm_during_dcalls), LONG },
	{ CASE(a_storm_during_forks), LONG },
	{ CASE(a_storm_during_thread_exits), LONG },
	{ CASE(a_storm_during_spawns), LONG },
	{ CASE(without_memory), LONG },
	{ CASE(without_addresses), LONG },
	{ CASE(without_descriptors), LONG },
	{ CASE(without_mappings), LONG },
	{ CASE(new_code_needs_no_spare_mapping), LONG },
	{ CASE(threads_end_with_the_mappings), LONG },
};

TEST_MAIN(cases)
