/* What an unmodified program does through libc. The same probe runs natively and confined. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"

#define PAGE 4096L
#define FAULTED_PAGES 64
#define SELECTED 100
#define BLOCK 65536
#define FILE_BLOCKS 64

static volatile sig_atomic_t caught;
static char block[BLOCK];
static int file, there[2], back[2];
static fd_set selected;
static char *pages;

static void ask_for_self(long times)
{
	while (times--)
		getpid();
}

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

static void make_file(void)
{
	file = open("scratch", O_RDWR | O_CREAT, 0600);
	for (int i = 0; i < FILE_BLOCKS; i++)
		REQUIRE(write(file, block, BLOCK) == BLOCK);
}

static void open_relative(long times)
{
	while (times--)
		REQUIRE(!close(open("scratch", O_RDONLY)));
}

static void stat_file(long times)
{
	struct stat status;

	while (times--)
		REQUIRE(!stat("/etc/passwd", &status));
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

static void install_often(long times)
{
	while (times--)
		install_handler();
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

static void fork_children(long times, const char *program)
{
	while (times--) {
		pid_t child = fork();
		int status;

		if (!child)
			_exit(program ? execl(program, program, NULL) : 0);
		REQUIRE(child > 0 && waitpid(child, &status, 0) == child && !status);
	}
}

static void fork_and_wait(long times)
{
	fork_children(times, NULL);
}

static void fork_and_exec(long times)
{
	fork_children(times, "/bin/true");
}

static void map_pages(void)
{
	pages = mmap(NULL, FAULTED_PAGES * PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
	REQUIRE(pages != MAP_FAILED);
}

static void touch_new_page(long times)
{
	static long next;

	while (times--) {
		pages[next * PAGE] = 1;
		next = (next + 1) % FAULTED_PAGES;
		if (!next)
			REQUIRE(!madvise(pages, FAULTED_PAGES * PAGE, MADV_DONTNEED));
	}
}

static void make_pipe(void)
{
	REQUIRE(!pipe(there));
}

static void make_sockets(void)
{
	REQUIRE(!socketpair(AF_UNIX, SOCK_STREAM, 0, there));
}

static void make_descriptors(void)
{
	make_pipe();
	for (int i = 0; i < SELECTED; i++) {
		int copy = dup(there[1]);

		REQUIRE(copy >= 0);
		FD_SET(copy, &selected);
	}
}

static void select_writable(long times)
{
	while (times--)
		REQUIRE(select(2 * SELECTED, NULL, &selected, NULL, NULL) == SELECTED);
}

/* The child ends when the probe's end of the pipe closes. */
static void start_echo(void)
{
	pid_t child;

	REQUIRE(!pipe(there) && !pipe(back));
	child = fork();
	REQUIRE(child >= 0);
	if (child)
		return;
	close(there[1]);
	while (read(there[0], block, 1) == 1 && write(back[1], block, 1) == 1)
		;
	_exit(0);
}

static void send_and_hear(long times)
{
	while (times--)
		REQUIRE(write(there[1], block, 1) == 1 && read(back[0], block, 1) == 1);
}

static off_t next_offset(void)
{
	static off_t next;

	return next++ % FILE_BLOCKS * BLOCK;
}

static void read_block(long times)
{
	while (times--)
		REQUIRE(pread(file, block, BLOCK, next_offset()) == BLOCK);
}

static void write_block(long times)
{
	while (times--)
		REQUIRE(pwrite(file, block, BLOCK, next_offset()) == BLOCK);
}

static void stream_block(long times)
{
	while (times--)
		REQUIRE(write(there[1], block, BLOCK) == BLOCK &&
			read(there[0], block, BLOCK) == BLOCK);
}

const struct operation operations[] = {
	{ "getpid", ask_for_self, NULL },
	{ "getppid", ask_for_parent, NULL },
	{ "prctl", ask_for_no_new_privs, NULL },
	{ "open", open_and_close, NULL },
	{ "open-relative", open_relative, make_file },
	{ "stat", stat_file, NULL },
	{ "mmap", map_and_unmap, NULL },
	{ "signal", send_and_catch, install_handler },
	{ "thread", start_and_join, NULL },
	{ "fork", fork_and_wait, NULL },
	{ "exec", fork_and_exec, NULL },
	{ "sigaction", install_often, NULL },
	{ "fault", touch_new_page, map_pages },
	{ "select", select_writable, make_descriptors },
	{ "pipe", send_and_hear, start_echo },
	{ "file-read", read_block, make_file },
	{ "file-write", write_block, make_file },
	{ "pipe-stream", stream_block, make_pipe },
	{ "socket-stream", stream_block, make_sockets },
	{ 0 },
};
