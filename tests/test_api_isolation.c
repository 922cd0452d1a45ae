/* What one domain must not get from another, by way of the monitor. */
#include <asm/prctl.h>
#include <linux/futex.h>
#include <sched.h>

#include "api.h"

#define STACK_PAGES 16

static long calls_seen;

static char *new_stack(void)
{
	return map_pages(STACK_PAGES, READ_WRITE) + STACK_PAGES * PAGE;
}

static pid_t start_vfork_child(int (*function)(void *), void *argument)
{
	return clone(function, new_stack(), CLONE_VM | CLONE_VFORK | SIGCHLD, argument);
}

static int do_nothing(void *unused)
{
	return unused != NULL;
}

static int try_a_thread(void *unused)
{
	const int thread = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;

	CHECK_ERRNO(clone(do_nothing, new_stack(), thread, NULL), EPERM);
	return do_nothing(unused);
}

/* It would outlive the state that the parent lends. */
static void a_vfork_child_starts_no_thread(void)
{
	CHECK_EQ(jenny_init(NULL), 0);
	CHECK_EQ(wait_for(start_vfork_child(try_a_thread, NULL)), 0);
}

static int lent_domain;
static long *lent_word;

static void *idle_thread(void *unused)
{
	return unused;
}

static void outlive_the_lender(void)
{
	for (int i = 0; i < 40; i++)
		join_thread(start_thread(idle_thread, NULL));
	CHECK_EQ(wait_for(start_vfork_child(do_nothing, NULL)), 0);
	if (!lent_domain)
		return;
	CHECK_EQ(peek_from(lent_domain, lent_word), 5);
	CHECK_EQ(peek_from(lent_domain, (long *)&lent_word), -1);
	CHECK_EQ(jenny_domain_free(lent_domain), 0);
}

/* Shells do this. Each gets a copy of the memory. */
static int fork_both_ways(void *unused)
{
	CHECK_EQ(wait_for(start_vfork_child(do_nothing, unused)), 0);
	return in_child(outlive_the_lender);
}

static long vfork_and_fork(void)
{
	lent_domain = 0;
	return wait_for(start_vfork_child(fork_both_ways, NULL));
}

static void a_vfork_child_may_fork(void)
{
	CHECK_EQ(jenny_init(NULL), 0);
	CHECK_EQ(vfork_and_fork(), 0);
	lent_domain = new_domain(0);
	lent_word = new_word(lent_domain, 5);
	CHECK_EQ(peek_from(lent_domain, lent_word), 5);
	CHECK_EQ(wait_for(start_vfork_child(fork_both_ways, NULL)), 0);
	CHECK_EQ(DCALL(new_domain(JENNY_HOST_WRITE), vfork_and_fork, "l()")(), 0);
}

static char link_path[64];
static int released;

static void free_and_open_the_link(void)
{
	CHECK_EQ(jenny_domain_free(released), 0);
	CHECK_EQ(open(link_path, O_RDONLY), -1);
	execl("/bin/sh", "sh", "-c", "! true 2>/dev/null <$0", link_path, NULL);
	_exit(127);
}

/* In a fork the root can be rid of the domain, and then owns all that is left. */
static void a_fork_reaches_nothing_of_a_released_domain(void)
{
	typeof(raw_call) *call;
	long fd;

	released = new_domain(0);
	call = DCALL(released, raw_call, "l(llll)");
	CHECK_EQ(jenny_domain_release_child(released), 0);
	fd = call(SYS_memfd_create, (long)"secret", 0, 0);
	CHECK(fd >= 0 && sprintf(link_path, "/proc/%d/fd/%ld", getpid(), fd) > 0);
	CHECK_EQ(in_child(free_and_open_the_link), 0);
	/* Any process could name it. A size of zero makes none. */
	CHECK_EQ(call(SYS_shmget, 0, 0, 0600), -EACCES);
}

static int try_requests(void *domain)
{
	CHECK_REFUSED(jenny_fd_give(dup(0), *(int *)domain), EPERM, "vfork");
	CHECK_REFUSED(jenny_domain_free(*(int *)domain), EPERM, "vfork");
	return 0;
}

/* It shares the domains, but its handlers and descriptors are its own. */
static void a_vfork_child_changes_no_domain(void)
{
	int domain = new_domain(0);

	CHECK_EQ(wait_for(start_vfork_child(try_requests, &domain)), 0);
	CHECK_EQ(jenny_domain_free(domain), 0);
}

static void note_domain(int number, siginfo_t *info, void *context)
{
	(void)number, (void)info, (void)context;
	calls_seen = jenny_domain_current();
}

static int catch_signal(int number, int flags)
{
	handle(number, note_domain, flags);
	return 0;
}

static atomic_int step;
static typeof(raw_call) *call_in_successor;

static int use_the_successor(void *fd)
{
	for (step = 1; step == 1;)
		sched_yield();
	CHECK_EQ(call_in_successor(SYS_kill, getpid(), SIGURG, 0), 0);
	CHECK_EQ(call_in_successor(SYS_write, *(long *)fd, (long)"x", 1), -EBADF);
	return 0;
}

static void *replace_domain(void *domain)
{
	while (!step)
		sched_yield();
	CHECK_EQ(jenny_domain_free(*(int *)domain), 0);
	CHECK_EQ(new_domain(JENNY_HOST_WRITE), *(int *)domain);
	call_in_successor = DCALL(*(int *)domain, raw_call, "l(llll)");
	step = 2;
	return NULL;
}

static void a_vfork_child_passes_nothing_to_the_next_domain_with_an_id(void)
{
	int domain = new_domain(JENNY_HOST_WRITE);
	long fd = open("file", O_RDWR | O_CREAT, 0600);
	pthread_t thread;

	CHECK_EQ(jenny_fd_give((int)fd, domain), 0);
	CHECK_EQ(DCALL(domain, catch_signal, "i(ii)")(SIGURG, 0), 0);
	thread = start_thread(replace_domain, &domain);
	CHECK_EQ(wait_for(start_vfork_child(use_the_successor, &fd)), 0);
	join_thread(thread);
	CHECK_EQ(calls_seen, 0);
}

static void only_an_ancestor_forwards_a_signal(void)
{
	int first = new_domain(JENNY_HOST_WRITE), second = new_domain(JENNY_HOST_WRITE);

	CHECK_EQ(DCALL(first, catch_signal, "i(ii)")(SIGURG, 0), 0);
	handle(SIGURG, count_signal, SA_RESETHAND);
	CHECK_EQ(jenny_signal_forward(SIGURG, NULL), 0);
	CHECK_EQ(calls_seen, first);
	raise(SIGURG);
	CHECK_EQ(DCALL(second, catch_signal, "i(ii)")(SIGURG, 0), 0);
	CHECK_ERRNO(DCALL(second, jenny_signal_forward, "i(ip)")(SIGURG, NULL), ESRCH);
}

static void a_released_domains_crash_shows_no_address(void)
{
	int domain = new_domain(0);
	typeof(peek) *call = DCALL(domain, peek, "l(p)");

	CHECK_REFUSED(call((long *)0x5ec7), EFAULT, "0x5ec7");
	CHECK_EQ(jenny_domain_release_child(domain), 0);
	CHECK_REFUSED(call((long *)0x5ec7), EFAULT, "crashed");
	CHECK(!strstr(jenny_error(), "0x"));
}

static void *page_of(const void *address)
{
	return (void *)((unsigned long)address & -PAGE);
}

/* The released domain runs it, so whoever could change it would have that domain's rights. */
static void a_release_seals_the_programs_code(void)
{
	static const long constant = 7;
	int domain = new_domain(0);
	typeof(peek) *call = DCALL(domain, peek, "l(p)");
	char *other = map_pages(1, PROT_READ | PROT_EXEC);

	CHECK_EQ(mprotect(page_of(peek), PAGE, PROT_READ | PROT_EXEC), 0);
	CHECK_EQ(jenny_domain_release_child(domain), 0);
	CHECK_ERRNO(mprotect(page_of(peek), PAGE, READ_WRITE | PROT_EXEC), EPERM);
	CHECK_ERRNO(mprotect(page_of(&constant), PAGE, READ_WRITE), EPERM);
	CHECK_ERRNO(munmap(page_of(&constant), PAGE), EPERM);
	CHECK_EQ(munmap(other, PAGE), 0);
	CHECK_EQ(call(&constant), 7);
}

static void pass_on(trace_info_t *ti)
{
	SYSFILTER_RETURN(ti, jenny_impersonate(ti->syscall_nr, ti->args));
}

static void impersonation_leaves_the_filters_state_alone(void)
{
	int domain = new_domain(0);
	stack_t *stack = (stack_t *)new_word(domain, 0);
	long target = (long)&calls_seen;

	*stack = (stack_t){ .ss_sp = stack, .ss_size = PAGE };
	CHECK_EQ(jenny_sysfilter_domain(domain, JENNY_ALL_SYSCALLS, pass_on), 0);
	CHECK_EQ(call_from(domain, SYS_getppid, 0, 0, 0), getppid());
	CHECK_EQ(call_from(domain, SYS_set_tid_address, target, 0, 0), -EPERM);
	CHECK_EQ(call_from(domain, SYS_set_robust_list, target, sizeof(struct robust_list_head), 0),
		 -EPERM);
	CHECK_EQ(call_from(domain, SYS_get_robust_list, 0, (long)&stack[1], (long)&stack[2]),
		 -EPERM);
	CHECK_EQ(call_from(domain, SYS_sigaltstack, (long)stack, 0, 0), -EPERM);
	CHECK_EQ(call_from(domain, SYS_arch_prctl, ARCH_SET_FS, (long)stack, 0), -EPERM);
	CHECK_EQ(call_from(domain, SYS_exit, 1, 0, 0), -EPERM);
}

static void count(trace_info_t *ti)
{
	calls_seen += IS_SYSCALL_ENTER(ti);
}

static void filters_bind_the_memory_functions(void)
{
	int domain = new_domain(JENNY_HOST_WRITE), key = DCALL(domain, jenny_key_alloc, "i()")();
	typeof(jenny_mmap) *map = DCALL(domain, jenny_mmap, "p(ili)");
	typeof(jenny_key_mmap) *key_map = DCALL(domain, jenny_key_mmap, "p(ili)");
	typeof(jenny_mprotect) *protect = DCALL(domain, jenny_mprotect, "i(pli)");
	typeof(jenny_munmap) *unmap = DCALL(domain, jenny_munmap, "i(pl)");
	long *word;

	CHECK_EQ(jenny_sysfilter_domain(domain, JENNY_ALL_SYSCALLS, count), 0);
	word = checked(map(domain, PAGE, READ_WRITE));
	CHECK_EQ(poke_from(domain, word, 1), 0);
	CHECK_EQ(peek_from(new_domain(JENNY_HOST_READ), word), -1);
	CHECK_EQ(protect(word, PAGE, PROT_READ), 0);
	CHECK_EQ(unmap(checked(key_map(key, PAGE, READ_WRITE)), PAGE), 0);
	CHECK_EQ(calls_seen, 4);

	CHECK_EQ(jenny_sysfilter_domain(domain, JENNY_ALL_SYSCALLS, SYSCALL_DENIED), 0);
	CHECK(!map(domain, PAGE, PROT_EXEC) && errno == EPERM);
	CHECK(!key_map(key, PAGE, PROT_EXEC) && errno == EPERM);
	CHECK_ERRNO(protect(word, PAGE, PROT_EXEC), EPERM);
	CHECK_ERRNO(unmap(word, PAGE), EPERM);
}

static long (*call_out)(void);

static long return_at_once(void)
{
	return 0;
}

/* Returns with another stack pointer than it was called with. */
long return_elsewhere(void);
__asm__(".pushsection .text; return_elsewhere: xor %eax, %eax; ret $16; .popsection");

static long call_it(long (*function)(void))
{
	return function();
}

/* The kernel discards no locked page. */
static void permission_to_call_ends_with_the_domain(void)
{
	int domain = new_domain(0);

	call_out = DCALL(JENNY_ROOT, return_at_once, "l()");
	CHECK_EQ(jenny_dcall_allow(call_out, domain), 0);
	CHECK_EQ(DCALL(domain, call_it, "l(p)")(call_out), 0);
	CHECK_EQ(mlockall(MCL_CURRENT | MCL_ONFAULT), 0);
	CHECK_EQ(jenny_domain_free(domain), 0);
	CHECK_EQ(new_domain(0), domain);
	CHECK_EQ(DCALL(domain, call_it, "l(p)")(call_out), -1);
}

static long make_a_filtered_call(void)
{
	return raw_call(SYS_getppid, 0, 0, 0) < 0;
}

static long milliseconds(void)
{
	struct timespec now;

	CHECK(!clock_gettime(CLOCK_MONOTONIC, &now));
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* By the clock, as each try waits for a turn where CPUs are emulated. */
static long end_of_race(void)
{
	return milliseconds() + (getenv("JENNY_TEST_LONG") ? 10000 : 200);
}

static void *keep_calling_out(void *unused)
{
	for (step = 1; step == 1;)
		CHECK_EQ(call_out(), 0);
	return unused;
}

static void check_stays_busy(int domain)
{
	pthread_t thread;

	step = 0;
	thread = start_thread(DCALL(domain, keep_calling_out, "p(p)"), NULL);
	while (!step)
		sched_yield();
	for (long end = end_of_race(), tries = 0; !tries++ || milliseconds() < end;)
		CHECK_ERRNO(jenny_domain_free(domain), EBUSY);
	step = 2;
	join_thread(thread);
}

static void a_domain_that_calls_out_stays_busy(void)
{
	int domain = new_domain(JENNY_HOST_WRITE), callee = new_domain(0);

	call_out = DCALL(callee, return_at_once, "l()");
	CHECK_EQ(jenny_dcall_allow(call_out, domain), 0);
	check_stays_busy(domain);
	call_out = DCALL(callee, return_elsewhere, "l()");
	CHECK_EQ(jenny_dcall_allow(call_out, domain), 0);
	check_stays_busy(domain);
	call_out = make_a_filtered_call;
	CHECK_EQ(jenny_sysfilter_domain(domain, SYS_getppid, count), 0);
	check_stays_busy(domain);
	CHECK_EQ(jenny_domain_free(domain), 0);
}

#define RIVALS 24

static struct rival {
	long *word;
	long (*try)(long *own, long *other);
} rivals[RIVALS];

/* The kernel judges a key as the CPU does, and needs no fault to say so. */
static long try_both(long *own, long *other)
{
	for (int i = 0; i < 20; i++)
		if (raw_call(SYS_getcpu, (long)other, 0, 0) != -EFAULT)
			return -2;
	return *own;
}

static void *visit_rivals(void *seed)
{
	unsigned int state = (unsigned long)seed;

	while (!step) {
		int own = rand_r(&state) % RIVALS;
		int other = (own + 1 + rand_r(&state) % (RIVALS - 1)) % RIVALS;

		CHECK_EQ(rivals[own].try(rivals[own].word, rivals[other].word), own);
	}
	return NULL;
}

static void recycled_keys_show_no_other_domain(void)
{
	pthread_t threads[3];

	for (int i = 0; i < RIVALS; i++) {
		int domain = new_domain(0);

		rivals[i] = (struct rival){ new_word(domain, i), DCALL(domain, try_both, "l(pp)") };
	}
	handle(SIGUSR1, count_signal, 0);
	for (size_t i = 0; i < COUNT(threads); i++)
		threads[i] = start_thread(visit_rivals, (void *)i);
	for (long end = end_of_race(), i = 0; !calls_seen || milliseconds() < end; i++) {
		int domain = new_domain(0), key = jenny_key_alloc();

		CHECK_EQ(peek_from(domain, rivals[i % RIVALS].word), -1);
		if (i % 2 && !jenny_domain_release_child(domain))
			calls_seen++;
		CHECK(!jenny_domain_free(domain) && (key < 0 || !jenny_key_free(key)));
		pthread_kill(threads[i % COUNT(threads)], SIGUSR1);
	}
	step = 1;
	for (size_t i = 0; i < COUNT(threads); i++)
		join_thread(threads[i]);
}

static const struct test_case cases[] = {
	{ CASE(a_vfork_child_starts_no_thread), .flags = GUARD },
	{ CASE(a_vfork_child_may_fork), .flags = GUARD },
	{ CASE(a_vfork_child_changes_no_domain), .flags = GUARD },
	{ CASE(a_vfork_child_passes_nothing_to_the_next_domain_with_an_id), .flags = GUARD },
	{ CASE(only_an_ancestor_forwards_a_signal), .flags = GUARD },
	{ CASE(a_released_domains_crash_shows_no_address), .flags = GUARD },
	{ CASE(a_release_seals_the_programs_code), .flags = GUARD },
	{ CASE(a_fork_reaches_nothing_of_a_released_domain), .flags = GUARD },
	{ CASE(impersonation_leaves_the_filters_state_alone), .flags = GUARD },
	{ CASE(filters_bind_the_memory_functions), .flags = GUARD },
	{ CASE(permission_to_call_ends_with_the_domain), .flags = GUARD | ROOT_ONLY },
	{ CASE(recycled_keys_show_no_other_domain), .flags = GUARD | USER_ONLY, .seconds = 120 },
	{ CASE(a_domain_that_calls_out_stays_busy), .flags = GUARD | USER_ONLY, .seconds = 120 },
};

TEST_MAIN(cases)
