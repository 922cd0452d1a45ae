/* execve() and execveat(): their errors, and what they do to the caller. */
#include <elf.h>
#include <limits.h>
#include <spawn.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <time.h>

#include "probe.h"

static char *nothing[] = { "REPORT=nothing", NULL }, *confined[] = { "REPORT=confined", NULL };
static char *one_argument[] = { "report", NULL };

static const char *report(void)
{
	static const char *path;

	return path ?: (path = build_path("tests/fixtures/report-static"));
}

static void write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0755);

	CHECK_EQ(write(fd, text, strlen(text)), strlen(text));
	close(fd);
}

static int copy_report(int to)
{
	int from = open(report(), O_RDONLY);

	CHECK(sendfile(to, from, NULL, INT_MAX) > 0);
	close(from);
	return to;
}

static void write_script(void)
{
	char line[PATH_MAX];

	snprintf(line, sizeof(line), "#!%s\n", report());
	write_file("script", line);
}

static int lowest_free_descriptor(void)
{
	int fd = dup(0);

	close(fd);
	return fd;
}

static void errors_reach_the_caller(void)
{
	static const struct {
		const char *path, *text;
		int error;
	} rows[] = {
		{ "missing", NULL, ENOENT },
		{ "", NULL, ENOENT },
		{ "/dev/null/x", NULL, ENOTDIR },
		{ "/", NULL, EACCES },
		{ "/dev/null", NULL, EACCES },
		{ "/etc/passwd", NULL, EACCES },
		{ "fifo", NULL, EACCES },
		{ "loop", NULL, ELOOP },
		{ "empty", "", ENOEXEC },
		{ "text", "echo\n", ENOEXEC },
		{ "magic", ELFMAG, ENOEXEC },
		{ "bare", "#!\n", ENOEXEC },
		{ "orphan", "#!missing\n", ENOENT },
		{ "self", "#!self\n", ELOOP },
		{ "data", "#!/etc/passwd", EACCES },
		{ "indirect", "#!text", ENOEXEC },
	};
	int free_before = lowest_free_descriptor();

	CHECK(!mkfifo("fifo", 0777) && !symlink("loop", "loop"));
	for (size_t i = 0; i < COUNT(rows); i++) {
		if (rows[i].text)
			write_file(rows[i].path, rows[i].text);
		check_errno(__FILE__, __LINE__, rows[i].path,
			    execve(rows[i].path, one_argument, nothing), rows[i].error);
	}
	CHECK_EQ(lowest_free_descriptor(), free_before);
}

static void a_bad_dynamic_linker_is_an_error(void)
{
	const char *program = build_path("tests/fixtures/report-orphan");
	char text[100] = "";

	CHECK_ERRNO(execve(program, one_argument, nothing), ENOENT);
	write_file("loader", memset(text, 'x', sizeof(text) - 1));
	CHECK_ERRNO(execve(program, one_argument, nothing), ELIBBAD);
}

static void a_file_that_is_being_written_is_busy(void)
{
	copy_report(open("copy", O_WRONLY | O_CREAT, 0755));
	CHECK_ERRNO(execve("copy", one_argument, nothing), ETXTBSY);
}

static void a_32_bit_program_is_refused(void)
{
	int fd = copy_report(open("copy", O_WRONLY | O_CREAT, 0755));

	CHECK_EQ(pwrite(fd, (char[]){ ELFCLASS32 }, 1, EI_CLASS), 1);
	close(fd);
	CHECK_ERRNO(execve("copy", one_argument, nothing), ENOEXEC);
}

static char *huge_string(void)
{
	return memset(map_pages(65, READ_WRITE), 'x', 64 * PAGE);
}

static void bad_arguments_change_nothing(void)
{
	char *hole = map_pages(1, PROT_NONE), *huge[] = { "a", huge_string(), NULL };
	int free_before = lowest_free_descriptor();
	const char *paths[] = { report(), "script" };

	write_script();
	handle(SIGUSR1, count_signal, 0);
	CHECK_ERRNO(execve(hole, one_argument, nothing), EFAULT);
	CHECK_ERRNO(execve(huge[1], one_argument, nothing), ENAMETOOLONG);
	for (size_t i = 0; i < COUNT(paths); i++) {
		CHECK_ERRNO(execve(paths[i], huge, nothing), E2BIG);
		CHECK_ERRNO(execve(paths[i], one_argument, huge), E2BIG);
		CHECK_ERRNO(execve(paths[i], (char **)hole, nothing), EFAULT);
		CHECK_ERRNO(execve(paths[i], (char *[]){ "a", hole, NULL }, nothing), EFAULT);
		CHECK_ERRNO(execveat(AT_FDCWD, paths[i], one_argument, nothing, 1), EINVAL);
	}
	CHECK_ERRNO(execveat(99, "", one_argument, nothing, AT_EMPTY_PATH), EBADF);
	CHECK_EQ(lowest_free_descriptor(), free_before);
	CHECK(!raise(SIGUSR1) && signals_seen[SIGUSR1] == 1);
}

static void arguments_cannot_come_from_the_monitor(void)
{
	const char *paths[] = { report(), "script" };
	char *copies = thread_state() - 2 * PAGE, *secrets = thread_state() + THREAD_REGS;

	write_script();
	for (size_t i = 0; i < COUNT(paths); i++) {
		CHECK_ERRNO(execve(paths[i], (char *[]){ "a", secrets, NULL }, nothing), EFAULT);
		CHECK_ERRNO(execve(paths[i], one_argument, (char *[]){ copies, NULL }), EFAULT);
		CHECK_ERRNO(execve(paths[i], (char **)secrets, nothing), EFAULT);
	}
}

static void no_arrays_at_all(void)
{
	write_file("script", "#!/bin/true");
	CHECK(!syscall(SYS_execve, "script", NULL, NULL));
}

static int status_of(int directory, const char *path, int flags)
{
	pid_t child = fork();

	if (!child) {
		execveat(directory, path, one_argument, nothing, flags);
		_exit(errno);
	}
	return wait_for(child);
}

static void descriptors_name_programs(void)
{
	write_script();
	CHECK(!symlink(report(), "link"));
	CHECK_EQ(status_of(open(report(), O_RDONLY | O_CLOEXEC), "", AT_EMPTY_PATH), 0);
	CHECK_EQ(status_of(open(report(), O_PATH), "", AT_EMPTY_PATH), 0);
	CHECK_EQ(status_of(copy_report(memfd_create("copy", MFD_CLOEXEC)), "", AT_EMPTY_PATH), 0);
	CHECK_EQ(status_of(open(".", O_PATH), "link", 0), 0);
	CHECK_EQ(status_of(open(".", O_PATH), "link", AT_SYMLINK_NOFOLLOW), ELOOP);
	CHECK_EQ(status_of(open("script", O_RDONLY), "", AT_EMPTY_PATH), 0);
	CHECK_EQ(status_of(open("script", O_RDONLY | O_CLOEXEC), "", AT_EMPTY_PATH), ENOENT);
	CHECK_EQ(status_of(open(report(), O_RDONLY), "", 0), ENOENT);
}

static void close_on_exec_is_honoured(void)
{
	CHECK(dup3(0, 8, O_CLOEXEC) == 8 && dup2(0, 9) == 9);
	CHECK(!execl("/bin/sh", "sh", "-c", "test ! -e /dev/fd/8 && test -e /dev/fd/9", NULL));
}

static void *exec_confined(void *unused)
{
	CHECK(!execve(report(), one_argument, confined));
	return unused;
}

static void a_thread_can_exec(void)
{
	join_thread(start_thread(exec_confined, NULL));
}

static void closing_everything_does_not_escape(void)
{
	CHECK(!close_range(0, ~0U, 0));
	exec_confined(NULL);
}

static void spawn(const char *path, char **environment)
{
	pid_t child;

	CHECK_EQ(posix_spawn(&child, path, NULL, NULL, one_argument, environment), 0);
	CHECK_EQ(wait_for(child), 0);
}

static void children_of_every_kind_are_confined(void)
{
	const char *path = report();
	pid_t child = vfork();

	if (!child) {
		execve(path, one_argument, confined);
		_exit(1);
	}
	CHECK_EQ(wait_for(child), 0);
	spawn(path, confined);
	CHECK_EQ(posix_spawn(&child, "missing", NULL, NULL, one_argument, nothing), ENOENT);
}

static void spawning_leaks_nothing(void)
{
	long size = 0;

	write_script();
	for (int i = 0; i < 40; i++) {
		spawn("script", nothing);
		size = i == 20 ? status_field("VmSize:") : size;
	}
	/* A late patch may take a page. */
	CHECK(status_field("VmSize:") - size <= 16);
}

static void *spawn_some(void *unused)
{
	for (int i = 0; i < 8; i++)
		spawn(i % 2 ? "script" : report(), nothing);
	return unused;
}

static void threads_spawn_at_once(void)
{
	pthread_t threads[4];

	write_script();
	for (size_t i = 0; i < COUNT(threads); i++)
		threads[i] = start_thread(spawn_some, NULL);
	for (size_t i = 0; i < COUNT(threads); i++)
		join_thread(threads[i]);
}

static pthread_mutex_t *mutex;

static void exec_with_the_mutex(void)
{
	CHECK(!pthread_mutex_lock(mutex));
	CHECK_ERRNO(execve(report(), (char *[]){ huge_string(), NULL }, nothing), E2BIG);
	CHECK(!pthread_mutex_unlock(mutex) && !pthread_mutex_lock(mutex));
	CHECK(!execve(report(), one_argument, nothing));
}

static void only_a_successful_exec_abandons_mutexes(void)
{
	pthread_mutexattr_t robust;

	mutex = (pthread_mutex_t *)map_shared_page();
	pthread_mutexattr_init(&robust);
	pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
	pthread_mutexattr_setpshared(&robust, PTHREAD_PROCESS_SHARED);
	CHECK(!pthread_mutex_init(mutex, &robust));
	CHECK_EQ(in_child(exec_with_the_mutex), 0);
	CHECK_EQ(pthread_mutex_trylock(mutex), EOWNERDEAD);
}

/* If this write got through to the stub, it would crash. */
static void *damage_the_stub(void *stub)
{
	const Elf64_Addr entry = 1;

	for (;;)
		syscall(SYS_pwrite64, stub, &entry, sizeof(entry), offsetof(Elf64_Ehdr, e_entry));
	return NULL;
}

static int forged;

/* If this file were executed in place of the stub, it would run with no monitor. */
static void *replace_the_stub(void *stub)
{
	for (;;) {
		dup2(forged, (int)(long)stub);
		close((int)(long)stub);
	}
	return NULL;
}

static void *(*meddler)(void *);

/* The program gets the first free number, the stub the second, and its hand-over the third. */
static long place;

static void exec_while_a_thread_meddles(void)
{
	start_thread(meddler, (void *)(lowest_free_descriptor() + place));
	for (int i = 0; i < 20; i++)
		execve(report(), one_argument, confined);
	_exit(0);
}

static void a_thread_cannot_tamper_with_the_stub(void)
{
	for (int i = 0; i < repeats(40); i++) {
		int status;

		forged = copy_report(memfd_create("forged", MFD_ALLOW_SEALING));
		meddler = i % 2 ? damage_the_stub : replace_the_stub;
		place = i % 4 == 2 ? 2 : 1;
		status = in_child(exec_while_a_thread_meddles);
		/* It may also have replaced the program, which then cannot be loaded. */
		CHECK(!status || (meddler == replace_the_stub && status == 126));
	}
}

/* A case starts preloaded, and so has no stub that an exec could use again. */
static void restart_from_a_stub(const char *name)
{
	const char *self = build_path("tests/test_exec");

	if (getenv("RESTARTED"))
		return;
	setenv("RESTARTED", "1", 1);
	CHECK(!execl(self, self, "--case", name, NULL));
}

static void nor_with_one_that_is_used_again(void)
{
	restart_from_a_stub(__func__);
	a_thread_cannot_tamper_with_the_stub();
}

static void exec_among_scattered_descriptors(void)
{
	char *list[] = { "sh", "-c", "set -- /proc/self/fd/*; exit $#", NULL };

	closefrom(3);
	for (int fd = 4; fd < 20; fd += 2)
		CHECK_EQ(dup2(0, fd), fd);
	execve("/bin/sh", list, nothing);
}

static void exec_passes_on_no_descriptor_of_its_own(void)
{
	/* The standard ones, the scattered ones, and the shell's for the listing. */
	CHECK_EQ(in_child(exec_among_scattered_descriptors), 3 + 8 + 1);
	restart_from_a_stub(__func__);
}

static void tick_again(int number, siginfo_t *info, void *context)
{
	(void)context;
	CHECK(++signals_seen[number] < 200);
	syscall(SYS_timer_settime, info->si_timerid, 0, info->si_value.sival_ptr, NULL);
}

/* Each signal comes a quarter of the way through the work that precedes the real exec. */
static void frequent_signals_do_not_starve_an_exec(void)
{
	static char *many[1 << 20];
	static struct itimerspec delay;
	struct sigevent event = { .sigev_signo = SIGURG, .sigev_value.sival_ptr = &delay };
	int script = open("script", O_CREAT | O_WRONLY, 0700);
	clock_t start;
	timer_t timer;

	CHECK(dprintf(script, "#!/bin/true\n") > 0 && !close(script));
	for (size_t i = 0; i + 1 < COUNT(many); i++)
		many[i] = "";
	start = clock();
	CHECK_ERRNO(execve("script", many, NULL), E2BIG);
	delay.it_value.tv_nsec = (clock() - start) / 4 % CLOCKS_PER_SEC * 1000;
	handle(SIGURG, tick_again, 0);
	CHECK(!timer_create(CLOCK_MONOTONIC, &event, &timer) &&
	      !timer_settime(timer, 0, &delay, NULL));
	many[COUNT(many) * 2 / 3] = NULL;
	CHECK_ERRNO(execve("script", many, NULL), E2BIG);
}

static const struct test_case cases[] = {
	{ CASE(frequent_signals_do_not_starve_an_exec), .flags = NO_EXEC | USER_ONLY },
	{ CASE(errors_reach_the_caller), .flags = NO_EXEC | ALSO_NATIVE },
	{ CASE(a_bad_dynamic_linker_is_an_error), .flags = NO_EXEC | ALSO_NATIVE },
	{ CASE(a_file_that_is_being_written_is_busy), .flags = NO_EXEC | ALSO_NATIVE },
	{ CASE(a_32_bit_program_is_refused), .flags = NO_EXEC },
	{ CASE(bad_arguments_change_nothing), .flags = NO_EXEC | ALSO_NATIVE },
	{ CASE(arguments_cannot_come_from_the_monitor), .flags = NO_EXEC | GUARD },
	{ CASE(no_arrays_at_all), .flags = ALSO_NATIVE },
	{ CASE(descriptors_name_programs), .flags = ALSO_NATIVE },
	{ CASE(close_on_exec_is_honoured), .flags = ALSO_NATIVE },
	{ CASE(a_thread_can_exec), .flags = GUARD },
	{ CASE(closing_everything_does_not_escape), .flags = GUARD },
	{ CASE(children_of_every_kind_are_confined), .flags = GUARD },
	{ CASE(spawning_leaks_nothing), .flags = ALSO_NATIVE },
	{ CASE(threads_spawn_at_once), .flags = ALSO_NATIVE },
	{ CASE(only_a_successful_exec_abandons_mutexes), .flags = ALSO_NATIVE },
	{ CASE(a_thread_cannot_tamper_with_the_stub), .flags = GUARD },
	{ CASE(nor_with_one_that_is_used_again), .flags = GUARD },
	{ CASE(exec_passes_on_no_descriptor_of_its_own), .flags = ALSO_NATIVE },
};

TEST_MAIN(cases)
