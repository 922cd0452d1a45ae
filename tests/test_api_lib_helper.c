/* What is particular to a library in a helper process. The other library tests run there too. */
#include <asm/prctl.h>
#include <linux/futex.h>
#include <poll.h>
#include <setjmp.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "fixtures/libunruly.h"
#include "lib.h"
#include "sandbox/helper/abi.h"

#define HELPER .env = { "MECHANISM=seccomp-user" }

static jenny_lib *lib;
static long *word;

static void open_unruly(const struct jenny_lib_options *options)
{
	CHECK_EQ(jenny_init(NULL), 0);
	lib = checked(jenny_dlopen(build_path("tests/fixtures/libunruly.so"), options));
}

static long direct(long nr, long a, long b, long c, long d)
{
	return SYMBOL(lib, past_the_stub, "l(lllll)")(nr, a, b, c, d);
}

static char *find_arena(void)
{
	return (char *)round_down((unsigned long)shared_word(lib), ARENA_ALIGN);
}

static pid_t helper_pid(void)
{
	return (pid_t)guest_syscall(lib, SYS_getpid, 0, 0, 0);
}

static void look(const char *on_stack, const char *in_libc)
{
	CHECK(!strcmp(on_stack, "stack 5") && !strcmp(in_libc, strerror(ENOENT)));
}

static void the_host_sees_all_of_its_memory(void)
{
	open_unruly(NULL);
	CHECK(!strcmp(SYMBOL(lib, show_memory, "p(p)")(jenny_callback(lib, look, "v(pp)")),
		      "constant"));
}

static float weigh(long a, long b, long c, long d, long e, long f, long g, int h, double i,
		   double j, double k, double l, double m, double n, double o, double p, float q)
{
	const long words[] = { a, b, c, d, e, f, g, h };
	const double vectors[] = { i, j, k, l, m, n, o, p };

	for (int at = 0; at < 8; at++)
		CHECK(words[at] == at + 1 && vectors[at] == at + 9);
	return q;
}

static void callbacks_take_any_arguments(void)
{
	open_unruly(NULL);
	CHECK(SYMBOL(lib, relay, "f(p)")(jenny_callback(lib, weigh, WIDE_SIGNATURE)) == 18.5F);
}

static void the_stub_has_no_rights_to_steal(void)
{
	static const long denied[] = { SYS_open,	SYS_ftruncate, SYS_fallocate,
				       SYS_kill,	SYS_prctl,     SYS_seccomp,
				       SYS_execve,	SYS_fork,      SYS_ptrace,
				       SYS_sendmsg,	SYS_dup2,      SYS_pkey_mprotect,
				       SYS_setrlimit,	SYS_recvmsg,   SYS_madvise,
				       SYS_rt_sigaction };
	long page;

	open_unruly(NULL);
	for (size_t i = 0; i < COUNT(denied); i++)
		CHECK_EQ(direct(denied[i], 0, 0, 0, 0), -EPERM);
	CHECK_EQ(direct(SYS_tgkill, getpid(), getpid(), SIGALRM, 0), -EPERM);
	page = direct(SYS_getpid, 0, 0, 0, 0);
	CHECK_EQ(direct(SYS_tgkill, page, page, SIGSTOP, 0), -EPERM);
	CHECK_EQ(direct(SYS_mprotect, STUB_TEXT, PAGE, READ_WRITE, 0), -EPERM);
	CHECK_EQ(direct(SYS_munmap, STUB_TEXT, PAGE, 0, 0), -EPERM);
	CHECK_EQ(direct(SYS_clone, SIGCHLD, 0, 0, 0), -EPERM);
	CHECK_EQ(direct(SYS_futex, (long)shared_word(lib), FUTEX_TRYLOCK_PI, 0, 0), -ENOSYS);
	CHECK_EQ(direct(SYS_arch_prctl, ARCH_MAP_VDSO_64, 0, 0, 0), -EINVAL);
	for (int fd = 0; fd < HELPER_FIRST_FD; fd++) {
		CHECK_EQ(direct(SYS_close, fd, 0, 0, 0), -EBADF);
		CHECK_EQ(direct(SYS_dup3, fd, 9, 0, 0), -EBADF);
	}
	page = direct(SYS_mmap, 0, PAGE, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
	CHECK((unsigned long)(page - (long)find_arena()) < ARENA_SPAN);
}

static void shared_files_stay_in_their_place(void)
{
	const long end = SHARED_START + SHARED_SPAN;
	jenny_policy *policy;

	CHECK_EQ(jenny_init(NULL), 0);
	policy = checked(jenny_policy_parse("rw = ."));
	open_unruly(OPTIONS(.policy = policy));
	CHECK_EQ(direct(SYS_munmap, end - PAGE, SHARED_SPAN, 0, 0), 0);
	CHECK_EQ(direct(SYS_munmap, end, PAGE, 0, 0), -EPERM);
	CHECK_EQ(direct(SYS_munmap, SHARED_START - PAGE, PAGE, 0, 0), -EPERM);
	CHECK_EQ(direct(SYS_munmap, SHARED_START, SHARED_SPAN + PAGE, 0, 0), -EPERM);
	CHECK_EQ(direct(SYS_munmap, SHARED_START, BIT(32) + PAGE, 0, 0), -EPERM);
	CHECK_EQ(direct(SYS_munmap, STUB_TEXT, PAGE, 0, 0), -EPERM);
	CHECK_EQ(direct(SYS_mprotect, STUB_TEXT, PAGE, READ_WRITE, 0), -EPERM);
	CHECK_EQ(direct(SYS_mmap, SHARED_START, PAGE, READ_WRITE,
			MAP_SHARED | MAP_FIXED | MAP_ANONYMOUS),
		 -EPERM);

	open_unruly(OPTIONS(.policy = policy, .memory_limit = 16 << 20));
	CHECK_EQ(direct(SYS_mprotect, SHARED_START, PAGE, READ_WRITE, 0), -EPERM);
}

static void refuse(trace_info_t *ti)
{
	SYSFILTER_RETURN(ti, -EDOM);
}

static void the_stub_has_no_way_around_a_filter(void)
{
	static const long calls[] = { SYS_open, SYS_socket, SYS_pread64, SYS_fstat, SYS_getuid };

	open_unruly(OPTIONS(.filter = refuse));
	for (size_t i = 0; i < COUNT(calls); i++)
		CHECK_EQ(direct(calls[i], 0, 0, 0, 0), -EDOM);
}

static void the_kernel_keeps_the_memory_limit(void)
{
	const size_t limit = 16 << 20;
	char *beyond;

	open_unruly(OPTIONS(.memory_limit = limit));
	beyond = find_arena() + memory_end(limit, 1);
	CHECK_EQ(direct(SYS_mprotect, (long)beyond - PAGE, 2 * PAGE, READ_WRITE, 0), 0);
	CHECK_EQ(SYMBOL(lib, poke, "l(pl)")((long *)beyond - 1, 1), 1);
	CHECK_ERRNO(SYMBOL(lib, poke, "l(pl)")((long *)beyond, 1), EFAULT);
	CHECK_FAILURE(lib, "Bus error");
}

static void forged_pages_cannot_crash_the_host(void)
{
	struct state *state;
	char *beyond;

	open_unruly(OPTIONS(.memory_limit = 16 << 20));
	state = (struct state *)(find_arena() + HEAP_SPAN);
	beyond = find_arena() + ARENA_SPAN - PAGE;
	CHECK(SYMBOL(lib, poke, "l(pl)")((long *)&state->pages[sizeof(state->pages) - 8], -2) ==
	      -2);
	CHECK_REFUSED(jenny_lib_read(lib, &(char){ 0 }, beyond, 1), EFAULT, "readable");
}

static void a_loan_to_read_stays_as_it_was(void)
{
	open_unruly(NULL);
	word = checked(jenny_lend(lib, &(long){ 5 }, sizeof(long), JENNY_LEND_READ));
	CHECK_EQ(direct(SYS_mprotect, (long)word, PAGE, READ_WRITE, 0), 0);
	CHECK_EQ(SYMBOL(lib, poke, "l(pl)")(word, 6), 6);
	CHECK_EQ(*word, 5);
}

static void forged_messages_harm_only_the_library(void)
{
	typeof(scribble) *spoil;
	char *arena;

	open_unruly(OPTIONS(.time_limit_ms = getenv("JENNY_TEST_VM") ? 6000 : 300));
	spoil = SYMBOL(lib, scribble, "v(pli)");
	arena = find_arena();
	for (unsigned int seed = 1; seed <= (getenv("JENNY_TEST_LONG") ? 300 : 8); seed++) {
		char *start = seed % 2 ? arena : (char *)&((struct control *)arena)->channels[1];

		spoil((unsigned int *)start, 16, seed);
		(void)jenny_lib_error(lib);
		CHECK_EQ(jenny_lib_reset(lib), 0);
		CHECK_EQ(SYMBOL(lib, poke, "l(pl)")(shared_word(lib), 3), 3);
	}
}

static void a_reset_wipes_the_free_heap(void)
{
	const size_t size = 1 << 20;

	open_unruly(NULL);
	typeof(past_the_stub) *kernel = SYMBOL(lib, past_the_stub, "l(lllll)");
	typeof(poke) *put = SYMBOL(lib, poke, "l(pl)");
	char *block = checked(jenny_malloc(lib, size));

	word = (long *)(block + size - PAGE);
	CHECK_EQ(jenny_free(lib, block), 0);
	CHECK_EQ(kernel(SYS_mprotect, (long)word, PAGE, READ_WRITE, 0), 0);
	CHECK_EQ(put(word, 6), 6);
	CHECK_EQ(jenny_lib_reset(lib), 0);
	CHECK_EQ(*word, 0);
}

static void the_time_limit_bounds_orders(void)
{
	open_unruly(OPTIONS(.time_limit_ms = getenv("JENNY_TEST_VM") ? 3000 : 100));
	CHECK_EQ(kill((pid_t)direct(SYS_getpid, 0, 0, 0, 0), SIGSTOP), 0);
	/* Its threads do not all stop at once. */
	while (!jenny_lib_error(lib))
		jenny_free(lib, jenny_malloc(lib, 1 << 20));
	CHECK_FAILURE(lib, "did not answer");
}

static void closed_standard_descriptors_stay_closed(void)
{
	CHECK(!close(STDIN_FILENO) && !close(STDOUT_FILENO));
	lib = open_guest(NULL);
	CHECK_EQ(jenny_lib_reset(lib), 0);
	CHECK(fcntl(STDIN_FILENO, F_GETFD) < 0 && fcntl(STDOUT_FILENO, F_GETFD) < 0);
}

static void read_own_terminal(void)
{
	int master = posix_openpt(O_RDWR | O_NOCTTY), terminal;

	CHECK(setsid() > 0 && !unlockpt(master));
	terminal = open(ptsname(master), O_RDWR);
	CHECK_EQ(tcgetpgrp(terminal), getpid());
	lib = open_guest(NULL);
	CHECK_EQ(jenny_fd_give(terminal, jenny_lib_domain(lib)), 0);
	CHECK_EQ(write(master, "x\n", 2), 2);
	CHECK_EQ(guest_syscall(lib, SYS_read, terminal, (long)shared_word(lib), 8), 2);
	(void)signal(SIGHUP, SIG_IGN);
}

static void it_is_no_background_job(void)
{
	CHECK_EQ(in_child(read_own_terminal), 0);
}

static void wait_does_not_see_it(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	sigprocmask(SIG_BLOCK, &set, NULL);
	lib = open_guest(NULL);
	CHECK_ERRNO(waitpid(-1, NULL, WNOHANG | __WALL), ECHILD);
	CHECK_ERRNO(SYMBOL(lib, peek, "l(p)")(NULL), EFAULT);
	CHECK_EQ(jenny_dcall_failed(), EFAULT);
	CHECK_EQ(jenny_dlclose(lib), 0);
	sigpending(&set);
	CHECK(!sigismember(&set, SIGCHLD));
}

static void *spin_inside(void *unused)
{
	SYMBOL(lib, misbehave, "l(ip)")(SPIN, word);
	return errno == ECANCELED ? unused : word;
}

static void it_dies_with_the_host(void)
{
	struct pollfd end = { .events = POLLIN };
	pid_t host, helper;
	int ends[2];

	CHECK_EQ(pipe(ends), 0);
	host = fork();
	if (!host) {
		lib = open_guest(NULL);
		helper = helper_pid();
		word = shared_word(lib);
		begin(spin_inside, NULL);
		await_flag(word);
		CHECK_EQ(write(ends[1], &helper, sizeof(helper)), sizeof(helper));
		pause();
	}
	CHECK_EQ(read(ends[0], &helper, sizeof(helper)), sizeof(helper));
	end.fd = pidfd_open(helper, 0);
	CHECK(end.fd >= 0 && !kill(host, SIGKILL));
	CHECK_EQ(poll(&end, 1, -1), 1);
}

static void a_killed_helper_fails_the_call(void)
{
	pthread_t thread;
	pid_t helper;

	lib = open_guest(NULL);
	helper = helper_pid();
	word = shared_word(lib);
	thread = begin(spin_inside, NULL);
	await_flag(word);
	CHECK_EQ(kill(helper, SIGKILL), 0);
	CHECK_EQ(finish(thread), 0);
	CHECK_FAILURE(lib, "lost its process");
	CHECK_EQ(jenny_lib_reset(lib), 0);
	CHECK_EQ(SYMBOL(lib, count, "l()")(), 1108);
}

static void it_comes_to_rest(void)
{
	struct timespec before, after;
	clockid_t clock;

	lib = open_guest(OPTIONS(.threads = 2, .time_limit_ms = 5000));
	CHECK_EQ(clock_getcpuclockid(helper_pid(), &clock), 0);
	do {
		CHECK_EQ(clock_gettime(clock, &before), 0);
		usleep(100000);
		CHECK_EQ(clock_gettime(clock, &after), 0);
	} while (before.tv_sec != after.tv_sec || before.tv_nsec != after.tv_nsec);
}

static void go_on_alone(void)
{
	CHECK_EQ(SYMBOL(lib, count, "l()")(), 1209);
	CHECK_EQ(SYMBOL(lib, count_in_thread, "l()")(), 5);
	CHECK_EQ(SYMBOL(lib, peek, "l(p)")(word), 4);
	CHECK(SYMBOL(lib, poke, "l(pl)")(word, 5) == 5 && *word == 5);
	CHECK_EQ(jenny_dlclose(lib), 0);
}

static void a_fork_copies_it(void)
{
	lib = open_guest(NULL);
	word = shared_word(lib);
	*word = 4;
	CHECK_EQ(SYMBOL(lib, count, "l()")(), 1108);
	CHECK_EQ(SYMBOL(lib, count_in_thread, "l()")(), 4);
	CHECK_EQ(in_child(go_on_alone), 0);
	go_on_alone();
}

static void closing_a_descriptor_closes_it(void)
{
	int ends[2];

	lib = open_guest(NULL);
	CHECK_EQ(pipe(ends), 0);
	CHECK_EQ(jenny_fd_give(ends[1], jenny_lib_domain(lib)), 0);
	CHECK_EQ(guest_syscall(lib, SYS_close, ends[1], 0, 0), 0);
	CHECK_EQ(read(ends[0], &(char){ 0 }, 1), 0);
}

static sigjmp_buf escape;
static typeof(count) *next;

static void call_and_leave(int unused)
{
	(void)unused;
	await_flag(word);
	CHECK_EQ(next(), 1108);
	siglongjmp(escape, 1);
}

static void *interrupt(void *thread)
{
	await_flag(word);
	return (void *)(long)pthread_kill((pthread_t)thread, SIGUSR1);
}

static void a_handler_may_call_but_not_jump_out(void)
{
	lib = open_guest(NULL);
	typeof(misbehave) *act = SYMBOL(lib, misbehave, "l(ip)");

	next = SYMBOL(lib, count, "l()");
	word = shared_word(lib);
	(void)signal(SIGUSR1, call_and_leave);
	begin(interrupt, (void *)pthread_self());
	if (!sigsetjmp(escape, true))
		act(SLEEP, word);
	CHECK_ERRNO(next(), ECANCELED);
	CHECK_FAILURE(lib, "middle of a call");
	CHECK_EQ(jenny_lib_reset(lib), 0);
	CHECK_EQ(next(), 1108);
}

static void find_it_gone(void)
{
	CHECK_ERRNO(next(), ECANCELED);
	CHECK_FAILURE(lib, "stayed with the parent");
}

static long open_inside(const char *path)
{
	return guest_syscall(lib, SYS_open, (long)jenny_strdup(lib, path), O_RDWR | O_CREAT, 0600);
}

static void keep_to_the_policy(void)
{
	CHECK_EQ(jenny_lib_reset(lib), 0);
	CHECK(open_inside("data/file") >= HELPER_FIRST_FD);
	CHECK(open_inside("other") < 0 && access("other", F_OK));
	CHECK_EQ(guest_syscall(lib, SYS_dup2, HELPER_FIRST_FD, HELPER_TOKENS, 0), -EBADF);
	CHECK_EQ(guest_syscall(lib, SYS_fork, 0, 0, 0), -EPERM);
	CHECK_EQ(guest_syscall(lib, SYS_memfd_create, 0, 0, 0), -EPERM);
	CHECK_EQ(SYMBOL(lib, run_thread, "l(pi)")(jenny_calloc(lib, 1, sizeof(struct job)), 1), 42);
	CHECK_ERRNO(SYMBOL(lib, peek, "l(p)")(NULL), EFAULT);
	CHECK_FAILURE(lib, "(peek+0x");
}

static void a_policy_binds_every_helper(void)
{
	jenny_policy *policy;

	CHECK(!mkdir("data", 0700) && !jenny_init(NULL));
	policy = checked(jenny_policy_parse("[paths]\nrw = data\n"));
	CHECK_REFUSED(
		jenny_dlopen("libz.so.1", OPTIONS(.flags = JENNY_LIB_VAULT, .policy = policy)),
		ENOTSUP, "no policy");
	CHECK_REFUSED(jenny_dlopen("libz.so.1",
				   OPTIONS(.flags = JENNY_LIB_VAULT, .filter = SYSCALL_DENIED)),
		      ENOTSUP, "or filter");
	lib = open_guest(OPTIONS(.threads = 1, .policy = policy));
	jenny_policy_free(policy);
	next = SYMBOL(lib, count, "l()");
	CHECK_EQ(in_child(find_it_gone), 0);
	CHECK_EQ(in_child(keep_to_the_policy), 0);
	keep_to_the_policy();
	keep_to_the_policy();
	CHECK_ERRNO(waitpid(-1, NULL, WNOHANG | __WALL), ECHILD);
}

static void the_host_may_be_supervised_too(void)
{
	CHECK_EQ(jenny_init(NULL), 0);
	CHECK_EQ(jenny_policy_bind(checked(jenny_policy_parse("[paths]\nrw = /\n")), JENNY_ROOT),
		 0);
	a_policy_binds_every_helper();
}

static void a_vault_shares_nothing(void)
{
	char path[64], byte;
	struct iovec here = { &byte, 1 }, there = { NULL, 1 };
	typeof(try_syscall) *call_kernel;
	pid_t helper;

	lib = open_guest(OPTIONS(.flags = JENNY_LIB_VAULT));
	call_kernel = SYMBOL(lib, try_syscall, "l(lllll)");
	next = SYMBOL(lib, count, "l()");
	there.iov_base = jenny_dlsym(lib, "counter", NULL);
	CHECK_EQ(next(), 1108);
	CHECK(seal(lib));
	helper = (pid_t)call_kernel(SYS_getpid, 0, 0, 0, 0);
	CHECK_ERRNO(process_vm_readv(helper, &here, 1, &there, 1, 0), EPERM);
	(void)snprintf(path, sizeof(path), "/proc/%d/mem", helper);
	CHECK(open(path, O_RDONLY) < 0);
	for (int fd = 0; fd < 100; fd++)
		CHECK(fcntl(fd, F_GET_SEALS) < 0 || lseek(fd, 0, SEEK_END) < (long)MEMORY_SPAN);
	CHECK_EQ(in_child(find_it_gone), 0);
	CHECK_EQ(next(), 1209);
}

static const struct test_case cases[] = {
	{ CASE(the_host_sees_all_of_its_memory), HELPER },
	{ CASE(callbacks_take_any_arguments), HELPER },
	{ CASE(the_stub_has_no_rights_to_steal), HELPER },
	{ CASE(shared_files_stay_in_their_place), HELPER },
	{ CASE(the_stub_has_no_way_around_a_filter), HELPER },
	{ CASE(the_kernel_keeps_the_memory_limit), HELPER },
	{ CASE(forged_pages_cannot_crash_the_host), HELPER },
	{ CASE(a_loan_to_read_stays_as_it_was), HELPER },
	{ CASE(forged_messages_harm_only_the_library), HELPER, .seconds = 200 },
	{ CASE(a_reset_wipes_the_free_heap), HELPER },
	{ CASE(the_time_limit_bounds_orders), HELPER, .flags = USER_ONLY, .seconds = 8 },
	{ CASE(closed_standard_descriptors_stay_closed), HELPER },
	{ CASE(it_is_no_background_job), HELPER },
	{ CASE(wait_does_not_see_it), HELPER },
	{ CASE(it_dies_with_the_host), HELPER },
	{ CASE(a_killed_helper_fails_the_call), HELPER },
	{ CASE(it_comes_to_rest), HELPER },
	{ CASE(a_fork_copies_it), HELPER },
	{ CASE(closing_a_descriptor_closes_it), HELPER },
	{ CASE(a_handler_may_call_but_not_jump_out), HELPER },
	{ CASE(a_policy_binds_every_helper), HELPER },
	{ CASE(the_host_may_be_supervised_too), HELPER },
	{ CASE(a_vault_shares_nothing), HELPER, .flags = USER_ONLY },
};

TEST_MAIN(cases)
