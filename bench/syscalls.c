/* What an unmodified program does through libc. The same probe runs natively and confined. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"

static volatile sig_atomic_t caught;

static void ask_for_parent(long times)
{
	while (times--)
		getppid();
}

/* The cheapest call that a base rule has to look at. */
static void ask_for_no_new_privs(long times)
{
	while (times--)
		prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0);
}

static void open_and_close(long times)
{
	while (times--)
		REQUIRE(!close(open("/etc/passwd", O_RDONLY)));
}

static void open_relative(long times)
{
	while (times--)
		REQUIRE(!close(open("make-input", O_RDONLY)));
}

static void stat_file(long times)
{
	struct stat file;

	while (times--)
		REQUIRE(!stat("/etc/passwd", &file));
}

static void map_and_unmap(long times)
{
	while (times--) {
		void *at = mmap(NULL, 65536, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);

		REQUIRE(!munmap(at, 65536));
	}
}

static void note_signal(int number)
{
	caught = number;
}

static void install_handler(void)
{
	REQUIRE(signal(SIGUSR1, note_signal) != SIG_ERR);
}

static void send_and_catch(long times)
{
	pid_t self = getpid();

	while (times--) {
		caught = 0;
		REQUIRE(!kill(self, SIGUSR1) && caught);
	}
}

static void *do_nothing(void *argument)
{
	return argument;
}

static void start_and_join(long times)
{
	pthread_t thread;

	while (times--) {
		REQUIRE(!pthread_create(&thread, NULL, do_nothing, NULL));
		REQUIRE(!pthread_join(thread, NULL));
	}
}

static void fork_and_wait(long times)
{
	while (times--) {
		pid_t child = fork();
		int status;

		if (!child)
			_exit(0);
		REQUIRE(child > 0 && waitpid(child, &status, 0) == child && !status);
	}
}

const struct operation operations[] = {
	{ "getppid", ask_for_parent, NULL },
	{ "prctl", ask_for_no_new_privs, NULL },
	{ "open", open_and_close, NULL },
	{ "open-relative", open_relative, NULL },
	{ "stat", stat_file, NULL },
	{ "mmap", map_and_unmap, NULL },
	{ "signal", send_and_catch, install_handler },
	{ "thread", start_and_join, NULL },
	{ "fork", fork_and_wait, NULL },
	{ 0 },
};
