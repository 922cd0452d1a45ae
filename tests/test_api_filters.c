/* Nested filters, and the copies that they see. */
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "api.h"

static char trail[64];
static long calls_seen;

static void note(char letter)
{
	trail[strlen(trail)] = letter;
}

static int filtered(unsigned int flags, long nr, jenny_filter filter)
{
	int domain = new_domain(flags);

	CHECK_EQ(jenny_sysfilter_domain(domain, nr, filter), 0);
	return domain;
}

static void write_file(const char *name, const char *text)
{
	FILE *file = checked(fopen(name, "w"));

	CHECK(fputs(text, file) >= 0 && !fclose(file));
}

static void deny_and_allow(void)
{
	int domain = new_domain(0);

	for (int i = 0; i < HOT; i++)
		CHECK_EQ(call_from(domain, SYS_getppid, 0, 0, 0), getppid());
	CHECK_EQ(jenny_sysfilter_domain(domain, JENNY_ALL_SYSCALLS, SYSCALL_DENIED), 0);
	CHECK_EQ(call_from(domain, SYS_getppid, 0, 0, 0), -EPERM);
	CHECK_EQ(call_from(domain, SYS_mkdir, (long)"made", 0700, 0), -EPERM);
	CHECK_ERRNO(access("made", F_OK), ENOENT);
	CHECK_EQ(jenny_sysfilter_domain(domain, SYS_getppid, SYSCALL_ALLOWED), 0);
	CHECK_EQ(jenny_sysfilter_domain(domain, SYS_open, SYSCALL_ALLOWED), 0);
	CHECK_EQ(call_from(domain, SYS_getppid, 0, 0, 0), getppid());
	CHECK(call_from(domain, SYS_openat, AT_FDCWD, (long)"/dev/null", 0) >= 0);
	CHECK_EQ(call_from(domain, SYS_getpid, 0, 0, 0), -EPERM);
}

static void trace_and_add(trace_info_t *ti)
{
	int self = jenny_domain_current();

	note((char)((IS_SYSCALL_ENTER(ti) ? 'A' : 'a') + self));
	if (IS_SYSCALL_EXIT(ti))
		ti->return_value += 1000000L << self;
}

static int filtered_child(void)
{
	return filtered(JENNY_HOST_WRITE, SYS_getppid, trace_and_add);
}

static void three_levels_run_inside_out(void)
{
	int first = filtered_child(), second = DCALL(first, filtered_child, "i()")();
	int third = DCALL(second, filtered_child, "i()")();

	CHECK_EQ(call_from(third, SYS_getppid, 0, 0, 0), getppid() + 7000000L);
	CHECK(!strcmp(trail, "CBAabc"));
	CHECK_EQ(DCALL(first, jenny_domain_release_child, "i(i)")(second), 0);
	CHECK_EQ(call_from(third, SYS_getppid, 0, 0, 0), getppid() + 7000000L);
	CHECK_EQ(jenny_sysfilter_domain(second, SYS_getuid, SYSCALL_DENIED), 0);
	CHECK_EQ(call_from(third, SYS_getuid, 0, 0, 0), -EPERM);
	CHECK_EQ(call_from(first, SYS_getuid, 0, 0, 0), getuid());
}

static void ask_the_kernel(trace_info_t *ti)
{
	SYSFILTER_RETURN(ti, raw_call(SYS_getppid, 0, 0, 0));
}

static int child_that_asks(void)
{
	return filtered(0, SYS_getuid, ask_the_kernel);
}

static void a_filters_own_calls_are_filtered(void)
{
	int parent = filtered(JENNY_HOST_WRITE, SYS_getppid, SYSCALL_DENIED);
	int child = DCALL(parent, child_that_asks, "i()")();

	CHECK_EQ(call_from(child, SYS_getuid, 0, 0, 0), -EPERM);
	CHECK_EQ(jenny_sysfilter_domain(parent, SYS_getppid, SYSCALL_ALLOWED), 0);
	CHECK_EQ(call_from(child, SYS_getuid, 0, 0, 0), getppid());
	CHECK_EQ(DCALL(child, jenny_sysfilter_domain, "i(ilp)")(child, SYS_getuid, NULL), -1);
}

static void refuse_secret(trace_info_t *ti)
{
	calls_seen++;
	if (IS_SYSCALL_ENTER(ti) && !strcmp((char *)ti->args[0], "secret"))
		SYSFILTER_RETURN(ti, -EACCES);
}

static long open_the_new_way(const char *path)
{
	return syscall(SYS_openat2, AT_FDCWD, path, &(struct open_how){ 0 },
		       sizeof(struct open_how));
}

static void a_filter_on_open_sees_its_kin(void)
{
	int domain = filtered(JENNY_HOST_WRITE, SYS_open, refuse_secret);

	write_file("secret", "s");
	write_file("public", "p");
	CHECK(!DCALL(domain, fopen, "p(pp)")("secret", "r") && errno == EACCES);
	CHECK(DCALL(domain, fopen, "p(pp)")("public", "r"));
	CHECK_EQ(call_from(domain, SYS_creat, (long)"secret", 0600, 0), -EACCES);
	CHECK_ERRNO(DCALL(domain, open_the_new_way, "l(p)")("secret"), EACCES);
	CHECK(DCALL(domain, open_the_new_way, "l(p)")("public") >= 0);
}

static void filters_outlast_a_release(void)
{
	int domain = filtered(0, SYS_open, refuse_secret);
	typeof(raw_call) *call = DCALL(domain, raw_call, "l(llll)");

	write_file("secret", "s");
	CHECK_EQ(jenny_domain_release_child(domain), 0);
	CHECK_EQ(call(SYS_open, (long)"secret", 0, 0), -EACCES);
	CHECK(call(SYS_open, (long)"/dev/null", 0, 0) >= 0);
}

static void redirect(trace_info_t *ti)
{
	char other[] = "second";

	if (IS_SYSCALL_EXIT(ti))
		return;
	if (!strcmp((char *)ti->args[0], "in place"))
		memcpy((char *)ti->args[0], other, sizeof(other));
	else
		ti->args[0] = (long)strdup("a longer name than the first");
}

static void shout(trace_info_t *ti)
{
	if (IS_SYSCALL_ENTER(ti))
		ti->args[2] = 2;
	else
		((char *)ti->args[1])[0] &= ~0x20;
}

static void a_filter_changes_arguments_and_results(void)
{
	int domain = filtered(0, SYS_open, redirect);
	char *buffer = (char *)new_word(domain, 0);

	write_file("second", "two");
	write_file("a longer name than the first", "long");
	CHECK_EQ(call_from(domain, SYS_read, call_from(domain, SYS_open, (long)"in place", 0, 0),
			   (long)buffer, 8),
		 3);
	CHECK(!strcmp(buffer, "two"));
	CHECK_EQ(jenny_sysfilter_domain(domain, SYS_read, shout), 0);
	CHECK_EQ(call_from(domain, SYS_read, call_from(domain, SYS_openat, AT_FDCWD, (long)"x", 0),
			   (long)buffer, 8),
		 2);
	CHECK(!strcmp(buffer, "Loo"));
}

static void a_released_domain_cannot_be_steered(void)
{
	int domain = filtered(0, SYS_open, redirect);
	typeof(raw_call) *call = DCALL(domain, raw_call, "l(llll)");

	write_file("second", "two");
	write_file("a longer name than the first", "long");
	CHECK_EQ(jenny_domain_release_child(domain), 0);
	CHECK_EQ(call(SYS_open, (long)"in place", 0, 0), -EPERM);
	CHECK_EQ(call(SYS_open, (long)"x", 0, 0), -EPERM);
}

static void count(trace_info_t *ti)
{
	calls_seen += IS_SYSCALL_ENTER(ti);
}

static void the_parents_memory_stays_out_of_reach(void)
{
	static char private[] = "/dev/null";
	int domain = new_domain(0), fd = open("file", O_RDWR | O_CREAT, 0600);
	struct iovec *part = (struct iovec *)new_word(domain, (long)private);

	part->iov_len = 4;
	CHECK(pwrite(fd, "data", 4, 0) == 4 && !jenny_fd_give(fd, domain));
	for (int with_filter = 0; with_filter < 2; with_filter++) {
		CHECK_EQ(call_from(domain, SYS_open, (long)private, 0, 0), -EFAULT);
		CHECK_EQ(call_from(domain, SYS_write, fd, (long)private, 4), -EFAULT);
		CHECK_EQ(call_from(domain, SYS_writev, fd, (long)part, 1), -EFAULT);
		CHECK_EQ(call_from(domain, SYS_read, fd, (long)private, 4), -EFAULT);
		CHECK_EQ(call_from(domain, SYS_rt_sigpending, (long)private, 8, 0), -EFAULT);
		CHECK(!strcmp(private, "/dev/null"));
		CHECK_EQ(jenny_sysfilter_domain(domain, JENNY_ALL_SYSCALLS, count), 0);
	}
}

static void act_as_the_child(trace_info_t *ti)
{
	CHECK_EQ(jenny_impersonate(SYS_write, (long[6]){ ti->args[0], (long)trail, 1 }), -EFAULT);
	CHECK_EQ(jenny_impersonate(SYS_write, (long[6]){ (long)calls_seen, ti->args[1], 1 }),
		 -EBADF);
	CHECK_EQ(jenny_impersonate(ti->syscall_nr, ti->args), 2);
	SYSFILTER_RETURN(ti, jenny_impersonate(ti->syscall_nr, ti->args));
}

static void impersonation_has_the_childs_rights(void)
{
	int domain = filtered(0, SYS_write, act_as_the_child), ends[2];

	CHECK(!pipe(ends) && !jenny_fd_give(ends[1], domain));
	calls_seen = dup(ends[1]);
	CHECK_EQ(call_from(domain, SYS_write, ends[1], (long)"ab", 2), 2);
	CHECK(read(ends[0], trail, sizeof(trail)) == 4 && !strcmp(trail, "abab"));
}

static void sum_the_bytes(trace_info_t *ti)
{
	const struct iovec *part = (struct iovec *)ti->args[1];

	for (size_t i = 0; IS_SYSCALL_ENTER(ti) && i < part->iov_len; i++)
		calls_seen += ((char *)part->iov_base)[i];
}

static void large_buffers_arrive_whole(void)
{
	enum {
		SIZE = 3 << 20
	};
	int domain = filtered(0, SYS_writev, sum_the_bytes),
	    fd = open("big", O_RDWR | O_CREAT, 0600);
	char *bytes = memset(checked(jenny_mmap(domain, SIZE, READ_WRITE)), 1, SIZE);
	struct iovec *parts = (struct iovec *)new_word(domain, 0);

	parts[0] = parts[1] = (struct iovec){ bytes, SIZE };
	CHECK_EQ(jenny_fd_give(fd, domain), 0);
	CHECK_EQ(call_from(domain, SYS_writev, fd, (long)parts, 2), 2L * SIZE);
	CHECK_EQ(calls_seen, 2L * SIZE);
}

static volatile char racing_path[8];
static atomic_bool race_over;

static void *flip_the_path(void *unused)
{
	for (long i = 0; !race_over; i++)
		memcpy((char *)racing_path, i & 1 ? "secret" : "absent", 7);
	return unused;
}

static void flip_after_the_check(trace_info_t *ti)
{
	refuse_secret(ti);
	memcpy((char *)racing_path, "secret", 7);
}

static void a_change_behind_the_filter_gets_nothing_through(void)
{
	int domain = filtered(JENNY_HOST_READ, SYS_open, flip_after_the_check);

	write_file("secret", "s");
	memcpy((char *)racing_path, "absent", 7);
	CHECK_EQ(call_from(domain, SYS_open, (long)racing_path, O_RDONLY, 0), -ENOENT);
}

static void a_racing_thread_gets_nothing_through(void)
{
	int domain = filtered(JENNY_HOST_READ, SYS_open, refuse_secret);
	long tries = getenv("JENNY_TEST_LONG") ? 1000000 : 10000, refused = 0, passed = 0;
	typeof(raw_call) *call = DCALL(domain, raw_call, "l(llll)");
	pthread_t thread;

	write_file("secret", "s");
	thread = start_thread(flip_the_path, NULL);
	while (tries-- > 0 || !refused || !passed) {
		long result = call(SYS_open, (long)racing_path, O_RDONLY, 0);

		CHECK(result == -EACCES || result == -ENOENT);
		*(result == -EACCES ? &refused : &passed) += 1;
	}
	race_over = true;
	join_thread(thread);
}

static void crash(trace_info_t *ti)
{
	__builtin_trap();
	(void)ti;
}

static int child_with_a_bad_filter(void)
{
	return filtered(0, SYS_mkdir, crash);
}

static void a_filter_that_crashes_denies(void)
{
	int child = DCALL(new_domain(JENNY_HOST_WRITE), child_with_a_bad_filter, "i()")();

	CHECK_EQ(call_from(child, SYS_mkdir, (long)"made", 0700, 0), -EPERM);
	CHECK_ERRNO(access("made", F_OK), ENOENT);
}

static void use_vectors(trace_info_t *ti)
{
	snprintf(trail, sizeof(trail), "%f %Lf", (double)ti->did, 2.5L);
}

static long vectors_survive(void)
{
	double plain = 1.25;
	long double extended = 2.75L;
	long nr = SYS_getppid;

	__asm__ volatile("syscall" : "+a"(nr), "+x"(plain) : : "rcx", "r11");
	nr = SYS_getppid;
	__asm__ volatile("syscall" : "+a"(nr), "+x"(plain), "+t"(extended) : : "rcx", "r11");
	return plain == 1.25 && extended == 2.75L;
}

static void a_filter_leaves_the_registers_alone(void)
{
	CHECK_EQ(DCALL(filtered(0, SYS_getppid, use_vectors), vectors_survive, "l()")(), 1);
	CHECK(strstr(trail, "2.5"));
}

static void raise_while_filtering(trace_info_t *ti)
{
	if (IS_SYSCALL_ENTER(ti) && !calls_seen++)
		raise(SIGUSR1);
	note(IS_SYSCALL_ENTER(ti) ? 'F' : 'f');
}

static void note_handler(int number, siginfo_t *info, void *context)
{
	note(number == info->si_signo && registers_of(context)[REG_RIP] ? 'H' : '?');
}

static long catch_and_call(void)
{
	handle(SIGUSR1, note_handler, 0);
	return getppid();
}

static void the_childs_signal_waits_for_the_filter(void)
{
	int domain = filtered(JENNY_HOST_WRITE, SYS_getppid, raise_while_filtering);

	CHECK_EQ(DCALL(domain, catch_and_call, "l()")(), getppid());
	CHECK(!strcmp(trail, "FfHFf"));
}

static long use_libc(void)
{
	char *text = checked(malloc(1 << 20));
	pid_t child = vfork();

	if (!child)
		_exit(3);
	free(text);
	write_file("made", "text");
	handle(SIGUSR1, count_signal, 0);
	raise(SIGUSR1);
	join_thread(start_thread((void *(*)(void *))strdup, "x"));
	return wait_for(child) + signals_seen[SIGUSR1];
}

static void libc_works_with_every_call_filtered(void)
{
	CHECK_EQ(DCALL(filtered(JENNY_HOST_WRITE, JENNY_ALL_SYSCALLS, count), use_libc, "l()")(),
		 4);
	CHECK(calls_seen > 15);
}

static int linger_and_exit(void *started)
{
	*(volatile bool *)started = true;
	usleep(50000);
	_exit(0);
}

static void *run_vfork_child(void *started)
{
	static char stack[16 * PAGE] __attribute__((aligned(16)));

	CHECK_EQ(wait_for(clone(linger_and_exit, stack + sizeof(stack),
				CLONE_VM | CLONE_VFORK | SIGCHLD, started)),
		 0);
	return NULL;
}

/* Under seccomp-ptrace the filter waits for the child, whose exit takes the domains' lock. */
static void a_new_filter_lets_a_vfork_child_exit(void)
{
	int domain = new_domain(0);
	bool started = false;
	pthread_t thread;

	CHECK_EQ(pthread_create(&thread, NULL, run_vfork_child, &started), 0);
	while (!*(volatile bool *)&started)
		usleep(1000);
	CHECK_EQ(jenny_sysfilter_domain(domain, SYS_getppid, SYSCALL_DENIED), 0);
	CHECK_EQ(call_from(domain, SYS_getppid, 0, 0, 0), -EPERM);
	CHECK_EQ(pthread_join(thread, NULL), 0);
}

static const struct test_case cases[] = {
	{ CASE(deny_and_allow), .flags = GUARD },
	{ CASE(three_levels_run_inside_out), .flags = GUARD },
	{ CASE(a_filters_own_calls_are_filtered), .flags = GUARD },
	{ CASE(a_filter_on_open_sees_its_kin), .flags = GUARD },
	{ CASE(filters_outlast_a_release), .flags = GUARD },
	{ CASE(a_filter_changes_arguments_and_results), .flags = GUARD },
	{ CASE(a_released_domain_cannot_be_steered), .flags = GUARD },
	{ CASE(the_parents_memory_stays_out_of_reach), .flags = GUARD },
	{ CASE(impersonation_has_the_childs_rights), .flags = GUARD },
	{ CASE(large_buffers_arrive_whole), .flags = GUARD },
	{ CASE(a_racing_thread_gets_nothing_through), .flags = GUARD, .seconds = 120 },
	{ CASE(a_change_behind_the_filter_gets_nothing_through), .flags = GUARD },
	{ CASE(a_filter_that_crashes_denies), .flags = GUARD },
	{ CASE(a_filter_leaves_the_registers_alone), .flags = GUARD },
	{ CASE(the_childs_signal_waits_for_the_filter) },
	{ CASE(libc_works_with_every_call_filtered) },
	{ CASE(a_new_filter_lets_a_vfork_child_exit) },
};

TEST_MAIN(cases)
