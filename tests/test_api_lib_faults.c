/* Sandboxed libraries: what a hostile one cannot do, and what follows a failure. */
#include <limits.h>
#include <linux/futex.h>
#include <math.h>
#include <setjmp.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/time.h>

#include "domain/request.h"
#include "gate/layout.h"
#include "lib.h"

static jenny_lib *lib;
static long *flag;

static void cannot_touch(volatile long *address)
{
	CHECK_ERRNO(SYMBOL(lib, peek, "l(p)")(address), EFAULT);
	CHECK_FAILURE(lib, "(peek+0x");
	CHECK_EQ(jenny_lib_reset(lib), 0);
	CHECK_ERRNO(SYMBOL(lib, poke, "l(pl)")(address, 1), EFAULT);
	CHECK_EQ(jenny_lib_reset(lib), 0);
}

static void reaches_no_other_memory(void)
{
	static const long constant = 5;
	jenny_lib *other = open_guest(NULL);
	long on_stack = 0;

	lib = open_guest(NULL);
	if (!in_helper())
		new_domain(0);
	cannot_touch(&on_stack);
	cannot_touch((long *)&lib);
	cannot_touch((long *)&constant);
	cannot_touch((long *)&errno);
	cannot_touch((long *)lib);
	cannot_touch(shared_word(other));
	cannot_touch(jenny_dlsym(other, "counter", NULL));
	cannot_touch((long *)WINDOW_START);
	CHECK(!jenny_lib_error(other));
}

static void reaches_nothing_outside(void)
{
	static const long denied[] = { SYS_socket,	 SYS_fork,  SYS_vfork,
				       SYS_execve,	 SYS_kill,  SYS_getppid,
				       SYS_rt_sigaction, SYS_dup,   SYS_memfd_create,
				       SYS_chdir,	 SYS_uname, SYS_vmsplice,
				       SYS_getcwd };
	long path, word = 0;

	lib = open_guest(NULL);
	path = (long)jenny_strdup(lib, "/etc/ld.so.cache");
	for (size_t i = 0; i < COUNT(denied); i++)
		CHECK_EQ(guest_syscall(lib, denied[i], 0, 0, 0), -EPERM);
	CHECK_EQ(guest_syscall(lib, SYS_open, path, O_RDONLY, 0), -EPERM);
	CHECK_EQ(guest_syscall(lib, SYS_openat, AT_FDCWD, path, O_RDONLY), -EPERM);
	CHECK_EQ(guest_syscall(lib, SYS_stat, path, (long)jenny_malloc(lib, 256), 0), -EPERM);
	CHECK_EQ(guest_syscall(lib, SYS_clone, SIGCHLD, 0, 0), -EPERM);
	for (int fd = 0; fd < 8; fd++)
		CHECK_EQ(guest_syscall(lib, SYS_write, fd, path, 0), -EBADF);
	CHECK_EQ(guest_syscall(lib, SYS_futex, (long)&word, FUTEX_WAKE_PRIVATE, 1), -EFAULT);
	CHECK_EQ(guest_syscall(lib, SYS_munmap, path & -PAGE, PAGE, 0), -EPERM);
	for (long nr = REQUEST_BASE; nr < REQUEST_END; nr++)
		CHECK_EQ(SYMBOL(lib, try_request, "l(ll)")(nr, 0), -EPERM);
}

static void leaves_the_signal_mask_alone(void)
{
	sigset_t mask;

	lib = open_guest(NULL);
	flag = shared_word(lib);
	*flag = -1;
	CHECK_EQ(SYMBOL(lib, try_syscall, "l(lllll)")(SYS_rt_sigprocmask, SIG_BLOCK, (long)flag, 0,
						      8),
		 0);
	sigprocmask(SIG_BLOCK, NULL, &mask);
	CHECK(!sigismember(&mask, SIGINT));
}

static void descriptors_send_no_signal(void)
{
	int ends[2];

	CHECK_EQ(jenny_init(NULL), 0);
	lib = open_guest(OPTIONS(.policy = checked(jenny_policy_parse(""))));
	CHECK(!pipe(ends) && !jenny_fd_give(ends[0], jenny_lib_domain(lib)));
	CHECK_EQ(guest_syscall(lib, SYS_fcntl, ends[0], F_SETFL, O_NONBLOCK), 0);
	CHECK_EQ(guest_syscall(lib, SYS_fcntl, ends[0], F_SETOWN, getpid()), -EPERM);
	CHECK_EQ(guest_syscall(lib, SYS_fcntl, ends[0], F_SETSIG, SIGTERM), -EPERM);
	CHECK_EQ(guest_syscall(lib, SYS_fcntl, ends[0], F_SETFL, O_ASYNC), -EPERM);
	CHECK_EQ(guest_syscall(lib, SYS_ioctl, ends[0], FIOASYNC, (long)shared_word(lib)), -EPERM);
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		CHECK_EQ(guest_syscall(lib, SYS_dup, fd, 0, 0), -EBADF);
}

static void constructors_are_confined(void)
{
	struct loading *seen;

	lib = open_guest(NULL);
	seen = jenny_malloc(lib, sizeof(*seen));
	SYMBOL(lib, what_loading_saw, "v(p)")(seen);
	CHECK_EQ(seen->password_file, -1);
	CHECK_EQ(seen->program, -1);
	CHECK_EQ(seen->writable, -1);
	CHECK_EQ(seen->kept_descriptor, -1);
	CHECK_EQ(seen->variables, 0);
	CHECK_EQ(seen->past_a_folder, seen->past_no_folder);
	CHECK(!seen->past_a_process);
}

static void learns_of_no_other_process(void)
{
	static const long on_clocks[] = { SYS_clock_gettime, SYS_clock_getres };
	clockid_t other, own;
	long time;

	lib = open_guest(NULL);
	time = (long)jenny_calloc(lib, 2, sizeof(long));
	CHECK_EQ(clock_getcpuclockid(getppid(), &other), 0);
	CHECK_EQ(clock_getcpuclockid((pid_t)guest_syscall(lib, SYS_getpid, 0, 0, 0), &own), 0);
	CHECK_EQ(guest_syscall(lib, SYS_clock_nanosleep, other, 0, time), -EINVAL);
	for (size_t i = 0; i < COUNT(on_clocks); i++) {
		for (int kind = 0; kind < 3; kind++)
			CHECK_EQ(guest_syscall(lib, on_clocks[i], other - kind, time, 0), -EINVAL);
		CHECK_EQ(guest_syscall(lib, on_clocks[i], own, time, 0), 0);
		CHECK_EQ(guest_syscall(lib, on_clocks[i], CLOCK_PROCESS_CPUTIME_ID, time, 0), 0);
		CHECK_EQ(guest_syscall(lib, on_clocks[i], -2 /* this thread */, time, 0), 0);
	}
	*(long *)time = getppid();
	CHECK_EQ(guest_syscall(lib, SYS_futex, time, FUTEX_TRYLOCK_PI, 0), -ENOSYS);
}

static long open_in_proc(const char *format, int number)
{
	char *path = jenny_malloc(lib, 64);

	(void)snprintf(path, 64, format, getpid(), number);
	return guest_syscall(lib, SYS_open, (long)path, O_RDONLY, 0);
}

static void let_pass(trace_info_t *ti)
{
	(void)ti;
}

static void no_file_leads_to_memory(void)
{
	int memory = memfd_create("secret", 0);

	CHECK_EQ(jenny_init(NULL), 0);
	for (int round = 0; round < 2; round++) {
		lib = open_guest(round ? OPTIONS(.filter = let_pass) :
					 OPTIONS(.policy = checked(jenny_policy_parse("rw = /"))));
		CHECK(open_in_proc("/proc/%d/status", 0) > 0);
		CHECK(open_in_proc("/proc/self/mem", 0) < 0 && open_in_proc("/proc/%d/mem", 0) < 0);
		CHECK(open_in_proc("/proc/%d/environ", 0) < 0 &&
		      open_in_proc("/proc/%d/auxv", 0) < 0);
		CHECK(open_in_proc("/proc/%d/task/%d/environ", getpid()) < 0);
		CHECK(open_in_proc("/proc/%d/fd/%d", memory) < 0);
	}
}

static sigjmp_buf escape;

static void jump_out(int unused)
{
	(void)unused;
	siglongjmp(escape, 1);
}

static void alarm_in(long microseconds)
{
	CHECK_EQ(setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = microseconds },
			   NULL),
		 0);
}

static void *open_another(void *unused)
{
	CHECK_EQ(jenny_dlclose(open_guest(unused)), 0);
	return NULL;
}

static void a_jump_out_of_loading_leaves_all_in_order(void)
{
	const char *path = build_path("tests/fixtures/libguest.so");
	int state;

	lib = open_guest(NULL);
	typeof(misbehave) *act = SYMBOL(lib, misbehave, "l(ip)");

	(void)signal(SIGALRM, jump_out);
	for (volatile long delay = 400; delay < 2000; delay += 400) {
		if (sigsetjmp(escape, true))
			continue;
		alarm_in(delay);
		checked(jenny_dlopen(path, NULL));
		pause();
	}
	pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, &state);
	CHECK_EQ(state, PTHREAD_CANCEL_ENABLE);
	finish(begin(open_another, NULL));
	if (sigsetjmp(escape, true))
		return;
	alarm_in(10000);
	act(SLEEP, NULL);
	CHECK(!"the handler has not run");
}

static long entered;

static long enter(long value)
{
	return entered = value;
}

static void enters_the_host_only_at_its_callbacks(void)
{
	jenny_lib *other = open_guest(OPTIONS(.threads = 1));
	struct job *job = jenny_calloc(other, 1, sizeof(*job));

	lib = open_guest(NULL);
	CHECK_ERRNO(SYMBOL(lib, call, "l(pl)")(enter, 1), EFAULT);
	CHECK_EQ(jenny_lib_reset(lib), 0);
	CHECK_ERRNO(SYMBOL(lib, call, "l(pl)")(CALLBACK(other, enter), 1), ECANCELED);
	CHECK_FAILURE(lib, "not given");
	entered = 2;
	job->function = CALLBACK(other, enter);
	CHECK_ERRNO(SYMBOL(other, run_thread, "l(pi)")(job, 1), ECANCELED);
	CHECK_FAILURE(other, "thread of its own");
	CHECK_EQ(entered, 2);
}

static void failures_last_until_the_reset(void)
{
	static const struct {
		int how, error;
		const char *text;
	} rows[] = {
		{ ABORT, EFAULT, "libguest.so aborted at libc.so.6+0x" },
		{ EXIT, ECANCELED, "exited with status 3" },
		{ THREAD_EXIT, EFAULT, "libguest.so" },
		{ RAISE, EFAULT, "raised signal 15" },
		{ OVERFLOW, EFAULT, "overflowed its stack at libguest.so+0x" },
		{ TRAP, EFAULT, "(Illegal instruction) at libguest.so+0x" },
	};
	lib = open_guest(NULL);
	typeof(misbehave) *act = SYMBOL(lib, misbehave, "l(ip)");
	typeof(count) *next = SYMBOL(lib, count, "l()");
	typeof(allocate) *get = SYMBOL(lib, allocate, "p(l)");
	typeof(mix) *sum = SYMBOL(lib, mix, "d(idlfiiplil)");
	typeof(call) *pass = SYMBOL(lib, call, "l(pl)");
	long (*callback)(long) = CALLBACK(lib, enter);

	signal(SIGABRT, _exit);
	for (size_t i = 0; i < COUNT(rows); i++) {
		CHECK_EQ(next(), 1108);
		CHECK_EQ(pass(callback, 4), 5);
		CHECK_ERRNO(act(rows[i].how, NULL), rows[i].error);
		CHECK_FAILURE(lib, rows[i].text);
		CHECK_REFUSED(next(), rows[i].error, "jenny_lib_error()");
		CHECK(!get(1) && isnan(sum(0, 0, 0, 0, 0, 0, NULL, 0, 0, 0)));
		CHECK_REFUSED(jenny_dlsym(lib, "count", "l()"), ECANCELED, rows[i].text);
		CHECK_EQ(jenny_lib_reset(lib), 0);
		CHECK(!jenny_lib_error(lib));
	}
}

static void make_a_call(trace_info_t *ti)
{
	(void)ti;
	raw_call(SYS_close, -1, 0, 0);
}

static void a_failure_is_not_placed_in_a_filter(void)
{
	lib = open_guest(NULL);
	CHECK_EQ(jenny_sysfilter_domain(jenny_lib_domain(lib), SYS_tgkill, make_a_call), 0);
	CHECK_ERRNO(SYMBOL(lib, misbehave, "l(ip)")(ABORT, NULL), EFAULT);
	CHECK_FAILURE(lib, "aborted at libc.so.6+0x");
}

static long dawdle(long microseconds)
{
	return usleep(microseconds);
}

static void time_runs_out_in_a_child(void)
{
	CHECK_ERRNO(SYMBOL(lib, misbehave, "l(ip)")(SPIN, NULL), ETIMEDOUT);
}

static void time_runs_out(void)
{
	lib = open_guest(OPTIONS(.time_limit_ms = getenv("JENNY_TEST_VM") ? 2000 : 200));
	time_runs_out_in_a_child();
	CHECK_FAILURE(lib, "ms at libguest.so+0x");
	CHECK_EQ(jenny_lib_reset(lib), 0);
	CHECK_ERRNO(SYMBOL(lib, misbehave, "l(ip)")(SLEEP, NULL), ETIMEDOUT);
	CHECK_EQ(jenny_lib_reset(lib), 0);
	CHECK_EQ(SYMBOL(lib, call, "l(pl)")(CALLBACK(lib, dawdle), 300000), 1);
	/* The limit is for each call, however closely they follow one another. */
	flag = jenny_calloc(lib, 2, sizeof(long));
	flag[1] = 5000000;
	for (int i = 0; i < 60; i++)
		CHECK_EQ(guest_syscall(lib, SYS_nanosleep, (long)flag, 0, 0), 0);
	CHECK_EQ(in_child(time_runs_out_in_a_child), 0);
}

static void memory_runs_out(void)
{
	lib = open_guest(OPTIONS(.memory_limit = 16 << 20));
	for (int round = 0; round < 3; round++) {
		checked(jenny_malloc(lib, 64 << 20));
		CHECK(SYMBOL(lib, allocate, "p(l)")(8 << 20));
		CHECK_REFUSED(SYMBOL(lib, allocate, "p(l)")(8 << 20), ENOMEM, "failed");
		CHECK_FAILURE(lib, "memory limit of 16777216 bytes");
		CHECK_EQ(jenny_lib_reset(lib), 0);
	}
}

static void *stay_inside(void *how)
{
	CHECK_EQ(SYMBOL(lib, misbehave, "l(ip)")((int)(long)how, flag), -1);
	return (void *)(long)errno;
}

static void a_failure_ends_every_call(void)
{
	pthread_t threads[2];

	lib = open_guest(NULL);
	for (int i = 0; i < 2; i++) {
		flag = shared_word(lib);
		threads[i] = begin(stay_inside, (void *)(long)(i ? SPIN : SLEEP));
		await_flag(flag);
	}
	CHECK_ERRNO(SYMBOL(lib, peek, "l(p)")(NULL), EFAULT);
	CHECK_EQ(finish(threads[0]), EFAULT);
	CHECK_EQ(finish(threads[1]), EFAULT);
	CHECK_EQ(jenny_lib_reset(lib), 0);

	flag = shared_word(lib);
	threads[0] = begin(stay_inside, (void *)SPIN);
	await_flag(flag);
	CHECK_EQ(jenny_dlclose(lib), 0);
	CHECK_EQ(finish(threads[0]), ECANCELED);
}

static void *call_until_told(void *function)
{
	while (!__atomic_load_n(&entered, __ATOMIC_ACQUIRE)) {
		long result = ((typeof(churn) *)function)(3);

		CHECK(result == 0 || (result == -1 && (errno == ECANCELED || errno == EFAULT)));
		if (result)
			usleep(50);
	}
	return NULL;
}

static void resets_race_with_calls(void)
{
	pthread_t threads[3];

	lib = open_guest(NULL);
	typeof(peek) *look = SYMBOL(lib, peek, "l(p)");

	for (size_t i = 0; i < COUNT(threads); i++)
		threads[i] = begin(call_until_told, SYMBOL(lib, churn, "l(l)"));
	for (int i = 0; i < (getenv("JENNY_TEST_LONG") ? 3000 : 30); i++) {
		usleep(i % 7 * 100);
		CHECK(!jenny_lib_error(lib));
		CHECK(i % 2 || look(NULL) == -1);
		CHECK_EQ(jenny_lib_reset(lib), 0);
	}
	__atomic_store_n(&entered, 1, __ATOMIC_RELEASE);
	for (size_t i = 0; i < COUNT(threads); i++)
		finish(threads[i]);
	CHECK(!jenny_lib_error(lib));
}

static void *crash(void *unused)
{
	CHECK_ERRNO(SYMBOL(lib, peek, "l(p)")(unused), EFAULT);
	return NULL;
}

static long crash_meanwhile(long unused)
{
	CHECK_REFUSED(jenny_lib_reset(lib), EBUSY, "callback");
	CHECK_REFUSED(jenny_dlclose(lib), EBUSY, "callback");
	return finish(begin(crash, (void *)unused));
}

static void a_callback_returns_to_no_failed_library(void)
{
	lib = open_guest(NULL);
	flag = shared_word(lib);
	CHECK_ERRNO(SYMBOL(lib, call_then_poke, "l(pp)")(CALLBACK(lib, crash_meanwhile), flag),
		    EFAULT);
	CHECK_EQ(*flag, 0);
	CHECK_FAILURE(lib, "(peek+0x");
}

static void reset_after_fork(void)
{
	CHECK_FAILURE(lib, "fork()");
	CHECK_EQ(jenny_lib_reset(lib), 0);
	CHECK_EQ(SYMBOL(lib, count, "l()")(), 1108);
}

static void a_fork_during_a_call_needs_a_reset(void)
{
	lib = open_guest(NULL);
	flag = shared_word(lib);
	begin(stay_inside, (void *)SLEEP);
	await_flag(flag);
	CHECK_EQ(in_child(reset_after_fork), 0);
	CHECK(!jenny_lib_error(lib));
}

/* The kernel takes the hint only if the fork has left a hole. */
static void map_and_reset(void)
{
	long *own = mmap(flag, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	*own = 1;
	CHECK_EQ(jenny_lib_reset(lib), 0);
	CHECK_EQ(*own, 1);
}

static void a_reset_in_a_fork_spares_the_host(void)
{
	lib = open_guest(NULL);
	CHECK_EQ(
		jenny_lib_read(lib, &flag, jenny_dlsym(lib, "kept_from_forks", NULL), sizeof(flag)),
		0);
	CHECK_EQ(in_child(map_and_reset), 0);
}

static void poke_in_the_copy(void)
{
	SYMBOL(lib, poke, "l(pl)")(flag, 1);
}

static void forked_instances_share_nothing(void)
{
	lib = open_guest(NULL);
	flag = (long *)SYMBOL(lib, try_syscall, "l(lllll)")(
		SYS_mmap, 0, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS);
	CHECK_EQ(in_child(poke_in_the_copy), 0);
	CHECK_EQ(SYMBOL(lib, peek, "l(p)")(flag), 0);
}

static void write_to_the_copy(void)
{
	*flag = 1;
}

static void nor_by_way_of_dev_zero(void)
{
	long fd;

	CHECK_EQ(jenny_init(NULL), 0);
	lib = open_guest(OPTIONS(.policy = checked(jenny_policy_parse("preset = system"))));
	fd = guest_syscall(lib, SYS_open, (long)jenny_strdup(lib, "/dev/zero"), O_RDWR, 0);
	flag = (long *)SYMBOL(lib, try_mmap, "l(ii)")((int)fd, MAP_SHARED);
	CHECK(flag != MAP_FAILED);
	CHECK_EQ(in_child(write_to_the_copy), 0);
	CHECK_EQ(SYMBOL(lib, peek, "l(p)")(flag), 0);
}

static void a_policy_lets_it_share_a_file(void)
{
	int own = open("file", O_RDWR | O_CREAT, 0600);
	long fd, value = 5, *page;

	CHECK(!jenny_init(NULL) && write(own, &value, sizeof(value)) == sizeof(value));
	lib = open_guest(OPTIONS(.policy = checked(jenny_policy_parse("rw = ."))));
	typeof(try_mmap) *map = SYMBOL(lib, try_mmap, "l(ii)");
	fd = guest_syscall(lib, SYS_open, (long)jenny_strdup(lib, "file"), O_RDONLY, 0);
	CHECK_EQ(map((int)fd, MAP_SHARED), -1);
	fd = guest_syscall(lib, SYS_open, (long)jenny_strdup(lib, "file"), O_RDWR, 0);
	page = (long *)map((int)fd, MAP_SHARED);
	CHECK(page != MAP_FAILED && map((int)fd, MAP_SHARED) != (long)page);
	CHECK_EQ(SYMBOL(lib, peek, "l(p)")(page), 5);
	SYMBOL(lib, poke, "l(pl)")(page, 6);
	CHECK_EQ(guest_syscall(lib, SYS_msync, (long)page, PAGE, MS_ASYNC), 0);
	CHECK(pread(own, &value, sizeof(value), 0) == sizeof(value) && value == 6);
	CHECK_EQ(guest_syscall(lib, SYS_mprotect, (long)page, PAGE, PROT_READ), 0);
	CHECK_EQ(guest_syscall(lib, SYS_madvise, (long)page, PAGE, MADV_RANDOM), 0);
	CHECK_EQ(guest_syscall(lib, SYS_munmap, (long)page, PAGE, 0), 0);
	CHECK_ERRNO(SYMBOL(lib, peek, "l(p)")(page), EFAULT);
}

static long *secret;

static void read_the_secret(void)
{
	peek(secret);
}

static void a_vault_is_closed_to_its_host(void)
{
	long value = 0;

	lib = open_guest(NULL);
	CHECK_REFUSED(jenny_lib_seal(lib), EINVAL, "JENNY_LIB_VAULT");
	lib = open_guest(OPTIONS(.flags = JENNY_LIB_VAULT));
	typeof(count) *next = SYMBOL(lib, count, "l()");
	typeof(poke) *put = SYMBOL(lib, poke, "l(pl)");

	secret = jenny_dlsym(lib, "counter", NULL);
	if (!seal(lib))
		return;
	CHECK_EQ(next(), 1108);
	flag = shared_word(lib);
	CHECK(put(flag, 9) == 9 && *flag == 9);
	CHECK_EQ(in_child(read_the_secret), -SIGSEGV);
	CHECK_REFUSED(jenny_lib_read(lib, &value, secret, 8), EFAULT, "readable");
	CHECK_REFUSED(jenny_lib_write(lib, secret, &value, 8), EFAULT, "writable");
	CHECK_REFUSED(jenny_dlsym(lib, "peek", "l(p)"), EPERM, "sealed");
	if (!in_helper()) {
		CHECK_ERRNO(munmap((void *)((long)secret & -PAGE), PAGE), EPERM);
		CHECK_REFUSED(jenny_dcall_create(jenny_lib_domain(lib), peek, "l(p)"), EPERM,
			      "domain");
	}
	CHECK_REFUSED(jenny_lib_reset(lib), EPERM, "sealed");
	CHECK_ERRNO(put(NULL, 0), EFAULT);
	CHECK(!strstr(jenny_lib_error(lib), "0x"));
	CHECK_EQ(jenny_dlclose(lib), 0);
}

static void a_vault_does_not_run_from_its_file(void)
{
	int from = open(build_path("tests/fixtures/libguest.so"), O_RDONLY);
	int copy = open("copy.so", O_RDWR | O_CREAT, 0700);

	CHECK(sendfile(copy, from, NULL, 1 << 24) > 0);
	CHECK_EQ(jenny_init(NULL), 0);
	lib = checked(jenny_dlopen("./copy.so", OPTIONS(.flags = JENNY_LIB_VAULT)));
	typeof(far_away) *far = SYMBOL(lib, far_away, "l()");

	if (!seal(lib))
		return;
	CHECK_EQ(ftruncate(copy, 0), 0);
	CHECK_EQ(far(), 9);
}

struct holdings {
	long mappings, bytes, descriptors;
};

static struct holdings holdings(void)
{
	struct holdings held = { 0 };
	FILE *maps = checked(fopen("/proc/self/maps", "r"));
	char line[PATH_MAX + 100], *dash;

	for (; fgets(line, sizeof(line), maps); held.mappings++) {
		held.bytes -= strtol(line, &dash, 16);
		held.bytes += strtol(dash + 1, NULL, 16);
	}
	fclose(maps);
	for (int fd = 0; fd < 100; fd++)
		held.descriptors += fcntl(fd, F_GETFD) >= 0;
	return held;
}

static void live_and_die(int rounds)
{
	while (rounds--) {
		lib = open_guest(OPTIONS(.flags = rounds % 2 * JENNY_LIB_VAULT));
		CHECK_EQ(SYMBOL(lib, count, "l()")(), 1108);
		CHECK(SYMBOL(lib, allocate, "p(l)")(1 << 20) && jenny_malloc(lib, 1 << 20));
		crash(NULL);
		CHECK_FAILURE(lib, "crashed");
		CHECK_EQ(jenny_lib_reset(lib), 0);
		CHECK_EQ(SYMBOL(lib, count, "l()")(), 1108);
		CHECK_EQ(jenny_dlclose(lib), 0);
	}
}

static void leaks_nothing(void)
{
	struct holdings before, after;

	live_and_die(10);
	before = holdings();
	live_and_die(getenv("JENNY_TEST_LONG") ? 10000 : 40);
	after = holdings();
	CHECK_EQ(after.descriptors, before.descriptors);
	/* A site of the host's that becomes hot is patched, which takes a few mappings once. */
	CHECK(after.mappings - before.mappings < 16);
	CHECK(after.bytes - before.bytes < 16 * (long)PAGE);
}

static const struct test_case cases[] = {
	{ CASE(reaches_no_other_memory) },
	{ CASE(reaches_nothing_outside), .flags = GUARD },
	{ CASE(leaves_the_signal_mask_alone) },
	{ CASE(descriptors_send_no_signal) },
	{ CASE(constructors_are_confined), .flags = GUARD },
	{ CASE(learns_of_no_other_process), .flags = GUARD },
	{ CASE(no_file_leads_to_memory), .flags = GUARD },
	{ CASE(a_jump_out_of_loading_leaves_all_in_order) },
	{ CASE(enters_the_host_only_at_its_callbacks) },
	{ CASE(failures_last_until_the_reset) },
	{ CASE(a_failure_is_not_placed_in_a_filter), .flags = KEYS_ONLY },
	{ CASE(time_runs_out) },
	{ CASE(memory_runs_out) },
	{ CASE(a_failure_ends_every_call) },
	{ CASE(resets_race_with_calls), .seconds = 200 },
	{ CASE(a_callback_returns_to_no_failed_library) },
	{ CASE(a_fork_during_a_call_needs_a_reset) },
	{ CASE(a_reset_in_a_fork_spares_the_host) },
	{ CASE(forked_instances_share_nothing) },
	{ CASE(nor_by_way_of_dev_zero) },
	{ CASE(a_policy_lets_it_share_a_file) },
	{ CASE(a_vault_is_closed_to_its_host) },
	{ CASE(a_vault_does_not_run_from_its_file) },
	{ CASE(leaks_nothing), .seconds = 200 },
};

TEST_MAIN(cases)
