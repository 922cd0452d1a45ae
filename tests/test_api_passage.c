/* Ordinary calls give a child the same results, whichever way they pass its parent's filter. */
#include <dirent.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/msg.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "api.h"

static void use_files(void)
{
	int fd = open("file", O_RDWR | O_CREAT, 0600), entries = 0;
	char text[8] = "xxxxxxx", rest[8] = "xxxxxxx";
	struct iovec out[] = { { "ab", 2 }, { NULL, 0 }, { "cde", 3 } };
	struct iovec in[] = { { text, 1 }, { rest, 7 } };
	struct flock range = { .l_type = F_WRLCK };
	DIR *directory = checked(opendir("."));
	struct statx newer;
	struct stat status;

	CHECK_EQ(writev(fd, out, 3), 5);
	CHECK_EQ(preadv(fd, in, 2, 0), 5);
	CHECK(!strcmp(text, "axxxxxx") && !strcmp(rest, "bcdexxx"));
	CHECK(!fstat(fd, &status) && status.st_size == 5);
	CHECK(!symlink("file", "link") && !rename("link", "name"));
	CHECK(readlink("name", text, 7) == 4 && !strcmp(text, "filexxx"));
	CHECK(!futimens(fd, (struct timespec[]){ { 1, 0 }, { 2, 0 } }));
	CHECK(!statx(AT_FDCWD, "name", 0, STATX_MTIME, &newer) && newer.stx_mtime.tv_sec == 2);
	CHECK(!fcntl(fd, F_GETLK, &range) && range.l_type == F_UNLCK);
	CHECK(copy_file_range(fd, &(off_t){ 0 }, fd, &status.st_size, 2, 0) == 2);
	CHECK_EQ(status.st_size, 7);
	while (readdir(directory))
		entries++;
	CHECK_EQ(entries, 4);
	CHECK(!closedir(directory) && dup2(fd, 50) == 50 && !close(50) && !close(fd));
	CHECK_ERRNO(close(fd), EBADF);
}

static void use_the_network(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, { 0 } }, from;
	int fd = socket(AF_INET, SOCK_DGRAM, 0), type = 0;
	socklen_t size = sizeof(address);
	char text[4] = "xxx";

	CHECK(!setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)));
	CHECK(!bind(fd, &address, size) && !getsockname(fd, &address, &size) && address.sin_port);
	CHECK_EQ(sendto(fd, "hello", 5, 0, &address, size), 5);
	CHECK(!ioctl(fd, FIONREAD, &type) && type == 5);
	CHECK_EQ(recvfrom(fd, text, 2, MSG_TRUNC, &from, &size), 5);
	CHECK(!strcmp(text, "hex") && size == sizeof(from) && from.sin_port == address.sin_port);
	CHECK(!getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &size) && type == SOCK_DGRAM);
}

static void pass_messages(void)
{
	struct cmsghdr *control = checked(calloc(1, CMSG_SPACE(sizeof(int))));
	char text[4] = "abc";
	struct iovec part = { text, 3 };
	struct mmsghdr message = { { NULL, 0, &part, 1, control, CMSG_SPACE(sizeof(int)), 0 }, 0 };
	int ends[2], queue = msgget(IPC_PRIVATE, 0600);
	long letter[2] = { 7, 8 }, received[2] = { 0 };

	CHECK(!socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
	*control = (struct cmsghdr){ CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(control), &ends[0], sizeof(int));
	CHECK(sendmmsg(ends[0], &message, 1, 0) == 1 && message.msg_len == 3);
	memset(text, 'x', 3);
	part.iov_len = 2;
	CHECK(recvmsg(ends[1], &message.msg_hdr, 0) == 2 && !strcmp(text, "abx"));
	CHECK(message.msg_hdr.msg_flags == MSG_TRUNC && message.msg_hdr.msg_iov == &part);
	CHECK(memcmp(CMSG_DATA(control), &ends[0], sizeof(int)) != 0);
	memcpy(&ends[0], CMSG_DATA(control), sizeof(int));
	CHECK_EQ(write(ends[0], "d", 1), 1);
	CHECK(recvmmsg(ends[1], &message, 1, 0, NULL) == 1 && message.msg_len == 1);
	CHECK(text[0] == 'd' && !message.msg_hdr.msg_controllen);
	free(control);

	CHECK(!msgsnd(queue, letter, sizeof(long), 0));
	CHECK_EQ(msgrcv(queue, received, sizeof(long), 0, 0), sizeof(long));
	CHECK(!msgctl(queue, IPC_RMID, NULL) && !memcmp(letter, received, sizeof(letter)));
}

static void wait_for_descriptors(void)
{
	struct epoll_event events[2] = { { EPOLLIN, { .u64 = 9 } }, { 0, { .u64 = 5 } } };
	int ends[2], waiter = epoll_create1(0);
	sigset_t mask = set_of(SIGUSR2);
	struct pollfd polled[2];
	fd_set set;

	CHECK(!pipe(ends) && write(ends[1], "a", 1) == 1);
	polled[0] = (struct pollfd){ ends[0], POLLIN, 0 };
	polled[1] = (struct pollfd){ -1, POLLIN, POLLIN };
	CHECK(ppoll(polled, 2, &(struct timespec){ 1, 0 }, &mask) == 1);
	CHECK(polled[0].revents == POLLIN && !polled[1].revents);
	FD_ZERO(&set);
	FD_SET(ends[0], &set);
	FD_SET(ends[1], &set);
	CHECK_EQ(pselect(FD_SETSIZE, &set, NULL, NULL, &(struct timespec){ 1, 0 }, &mask), 1);
	CHECK(FD_ISSET(ends[0], &set) && !FD_ISSET(ends[1], &set));
	CHECK(!epoll_ctl(waiter, EPOLL_CTL_ADD, ends[0], events));
	events[0].data.u64 = 0;
	CHECK_EQ(epoll_pwait(waiter, events, 2, 1000, &mask), 1);
	CHECK(events[0].data.u64 == 9 && events[1].data.u64 == 5);
}

static void use_signals(void)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1 };
	struct itimerspec often = { { 0, 20000000 }, { 0, 20000000 } };
	sigset_t wanted = set_of(SIGUSR1), none = set_of(SIGUSR2), pending;
	struct timespec left = { 0 };
	siginfo_t info;
	timer_t timer;

	handle(SIGUSR1, count_signal, 0);
	mask_signal(SIG_BLOCK, SIGUSR1);
	CHECK(!raise(SIGUSR1) && !sigpending(&pending) && sigismember(&pending, SIGUSR1));
	CHECK(sigwaitinfo(&wanted, &info) == SIGUSR1 && info.si_pid == getpid());
	CHECK(!raise(SIGUSR1));
	CHECK_ERRNO(sigsuspend(&none), EINTR);
	CHECK(signals_seen[SIGUSR1] == 1 && is_blocked(SIGUSR1));
	mask_signal(SIG_UNBLOCK, SIGUSR1);
	CHECK(!timer_create(CLOCK_MONOTONIC, &event, &timer));
	CHECK(!timer_settime(timer, 0, &often, NULL));
	CHECK_ERRNO(nanosleep(&(struct timespec){ 100, 0 }, &left), EINTR);
	CHECK(left.tv_sec > 50 && !timer_delete(timer));
}

static void use_memory(void)
{
	char *pages = map_pages(2, READ_WRITE);

	pages[0] = 1;
	pages = mremap(pages, 2 * PAGE, 64 * PAGE, MREMAP_MAYMOVE);
	CHECK(pages != MAP_FAILED && pages[0] == 1 && !madvise(pages, PAGE, MADV_DONTNEED));
	CHECK(!pages[0] && !mprotect(pages, PAGE, PROT_READ) && !munmap(pages, 64 * PAGE));
}

static void work(void)
{
	use_files();
	use_the_network();
	pass_messages();
	wait_for_descriptors();
	use_signals();
	use_memory();
}

static long calls_seen;

static void watch(trace_info_t *ti)
{
	calls_seen += IS_SYSCALL_ENTER(ti);
}

/* A change to an argument that the call lacks has it made anew, from the filter's copies. */
static void remake(trace_info_t *ti)
{
	watch(ti);
	if (IS_SYSCALL_ENTER(ti) && !ti->args[5] && ti->syscall_nr != SYS_mmap &&
	    ti->syscall_nr != SYS_copy_file_range)
		ti->args[5] = 1;
}

static void impersonate(trace_info_t *ti)
{
	watch(ti);
	if (IS_SYSCALL_ENTER(ti) && ti->syscall_nr != SYS_rt_sigreturn)
		SYSFILTER_RETURN(ti, jenny_impersonate(ti->syscall_nr, ti->args));
}

static int filtered_child(jenny_filter filter)
{
	int domain = new_domain(JENNY_HOST_WRITE);

	CHECK_EQ(jenny_sysfilter_domain(domain, JENNY_ALL_SYSCALLS, filter), 0);
	return domain;
}

static void work_in(int domain, long least_seen)
{
	DCALL(domain, work, "v()")();
	CHECK(!jenny_dcall_failed() && calls_seen >= least_seen);
}

static void with_no_filter(void)
{
	work_in(new_domain(JENNY_HOST_WRITE), 0);
}

static void when_watched(void)
{
	work_in(filtered_child(watch), 50);
}

static void when_made_anew(void)
{
	work_in(filtered_child(remake), 50);
}

static void when_impersonated(void)
{
	work_in(filtered_child(impersonate), 50);
}

static void through_all_three(void)
{
	int first = filtered_child(watch);
	int second = DCALL(first, filtered_child, "i(p)")(remake);

	work_in(DCALL(second, filtered_child, "i(p)")(impersonate), 150);
}

static int wake_up[2];

static void write_a_byte(int number, siginfo_t *info, void *context)
{
	(void)number, (void)info, (void)context;
	CHECK_EQ(write(wake_up[1], "a", 1), 1);
}

static long wait_for_the_handler(void)
{
	char byte;

	handle(SIGUSR1, write_a_byte, 0);
	CHECK(!pipe(wake_up));
	return read(wake_up[0], &byte, 1);
}

static void raise_and_impersonate(trace_info_t *ti)
{
	if (!calls_seen)
		CHECK(!raise(SIGUSR1));
	impersonate(ti);
}

static void a_waiting_signal_keeps_an_impersonated_call_from_blocking(void)
{
	int domain = new_domain(JENNY_HOST_WRITE);

	CHECK_EQ(jenny_sysfilter_domain(domain, SYS_read, raise_and_impersonate), 0);
	CHECK_EQ(DCALL(domain, wait_for_the_handler, "l()")(), 1);
}

static const struct test_case cases[] = {
	{ CASE(work), .flags = USER_ONLY },
	{ CASE(with_no_filter), .flags = GUARD },
	{ CASE(when_watched), .flags = GUARD },
	{ CASE(when_made_anew), .flags = GUARD },
	{ CASE(when_impersonated), .flags = GUARD },
	{ CASE(through_all_three), .flags = GUARD },
	{ CASE(a_waiting_signal_keeps_an_impersonated_call_from_blocking), .flags = GUARD },
};

TEST_MAIN(cases)
