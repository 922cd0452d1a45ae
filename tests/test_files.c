/* Opens, descriptors and what travels over sockets. */
#include <fcntl.h>
#include <linux/close_range.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <termios.h>
#include <unistd.h>

#include "harness.h"

#define INHERITED 20

static int create(const char *path, const char *text)
{
	int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);

	CHECK(fd >= 0);
	CHECK_EQ(write(fd, text, strlen(text)), strlen(text));
	return fd;
}

static void check_holds(int fd, const char *text)
{
	char seen[64] = "";

	CHECK_EQ(pread(fd, seen, sizeof(seen) - 1, 0), strlen(text));
	CHECK(!strcmp(seen, text));
}

static int lowest_free(void)
{
	int fd = dup(2);

	CHECK_EQ(close(fd), 0);
	return fd;
}

static long open2(int directory, const char *path, struct open_how how)
{
	return syscall(SYS_openat2, directory, path, &how, sizeof(how));
}

static void *sleep_for_ever(void *unused)
{
	for (;;)
		pause();
	return unused;
}

static void opens_files(void)
{
	int next = lowest_free();

	CHECK_EQ(create("file", "text"), next);
	CHECK_EQ(open("/proc/self/cwd/file", O_RDONLY | O_CLOEXEC), next + 1);
	check_holds(next + 1, "text");
	CHECK_EQ(fcntl(next + 1, F_GETFD), FD_CLOEXEC);
	CHECK_EQ(syscall(SYS_open, "file", O_RDONLY | 0x40000000, 0777777), next + 2);
	CHECK_EQ(fcntl(next + 2, F_GETFD), 0);
	CHECK_EQ(syscall(SYS_creat, "file", 0600), next + 3);
	check_holds(next, "");
	CHECK_EQ(lowest_free(), next + 4);

	CHECK_EQ(symlink("file", "link"), 0);
	CHECK_ERRNO(open("link", O_RDONLY | O_NOFOLLOW), ELOOP);
	CHECK_ERRNO(open("/proc/self/cwd/link", O_RDONLY | O_NOFOLLOW), ELOOP);
	CHECK_ERRNO(open("missing", O_RDONLY), ENOENT);
	CHECK_ERRNO(open("/proc/self/cwd/missing/file", O_RDWR | O_CREAT, 0600), ENOENT);
	CHECK_ERRNO(open("/proc/self/cwd", O_RDWR | O_CREAT, 0600), EISDIR);
	CHECK_ERRNO(open("file", O_RDWR | O_CREAT | O_EXCL, 0600), EEXIST);
	CHECK_ERRNO(syscall(SYS_open, 8, O_RDONLY), EFAULT);
	CHECK_ERRNO(openat(999, "file", O_RDONLY), EBADF);
	CHECK_EQ(lowest_free(), next + 4);

	CHECK_EQ(symlink("second", "first"), 0);
	CHECK_EQ(symlink("target", "second"), 0);
	create("/proc/self/cwd/first", "through two links");
	check_holds(open("target", O_RDONLY), "through two links");
}

static void opens_files_beside_a_thread(void)
{
	pthread_t thread;

	CHECK_EQ(pthread_create(&thread, NULL, sleep_for_ever, NULL), 0);
	opens_files();
	CHECK_EQ(pthread_setname_np(pthread_self(), "renamed"), 0);
}

static void openat2_keeps_its_meaning(void)
{
	struct open_how how[2] = { { 0 }, { .flags = 1 } };
	int directory;

	CHECK_EQ(mkdir("root", 0700), 0);
	create("root/file", "inside");
	directory = open("root", O_PATH);
	check_holds((int)open2(directory, "/file", (struct open_how){ .resolve = RESOLVE_IN_ROOT }),
		    "inside");
	CHECK_ERRNO(
		open2(directory, "../root/file", (struct open_how){ .resolve = RESOLVE_BENEATH }),
		EXDEV);
	CHECK_ERRNO(open2(directory, "file", (struct open_how){ .mode = 0600 }), EINVAL);
	CHECK_ERRNO(open2(directory, "file", (struct open_how){ .flags = 1UL << 50 }), EINVAL);
	CHECK_ERRNO(syscall(SYS_openat2, directory, "file", how, 8), EINVAL);
	CHECK_ERRNO(syscall(SYS_openat2, directory, "file", how, sizeof(how)), E2BIG);
}

static void finds_the_lock(void)
{
	struct flock lock = { .l_type = F_WRLCK };

	CHECK_EQ(fcntl(open("file", O_RDWR), F_GETLK, &lock), 0);
	CHECK_EQ(lock.l_type, F_WRLCK);
}

static void opening_keeps_locks(void)
{
	struct flock lock = { .l_type = F_WRLCK };

	CHECK_EQ(fcntl(create("file", ""), F_SETLK, &lock), 0);
	CHECK(open("/proc/self/cwd/file", O_RDWR) >= 0);
	CHECK_EQ(in_child(finds_the_lock), 0);
}

static void opens_harmless_special_files(void)
{
	static const char *const paths[] = { "/dev/null",
					     "/dev/zero",
					     "/dev/urandom",
					     "/proc/self/maps",
					     "/proc/thread-self/status",
					     "/proc/self/cmdline",
					     "/proc/cpuinfo",
					     "/proc/self/exe",
					     "/proc/sys/kernel/osrelease",
					     "/sys/devices/system/cpu/online" };
	char path[32], byte;
	int ends[2];

	for (size_t i = 0; i < COUNT(paths); i++)
		CHECK(read(open(paths[i], O_RDONLY), &byte, 1) >= 0);
	CHECK_EQ(pipe(ends), 0);
	CHECK(sprintf(path, "/dev/fd/%d", ends[1]) > 0);
	CHECK_EQ(write(open(path, O_WRONLY), "x", 1), 1);
	CHECK_EQ(read(ends[0], &byte, 1), 1);
}

static void memory_has_no_name(void)
{
	int directory = open("/proc/self", O_RDONLY | O_DIRECTORY);
	char path[64];

	CHECK_ERRNO(open("/proc/self/mem", O_RDWR), EACCES);
	CHECK_ERRNO(open("/proc/thread-self/mem", O_RDONLY), EACCES);
	CHECK_ERRNO(open("/proc/self/mem", O_RDWR | O_CREAT, 0600), EACCES);
	CHECK_ERRNO(syscall(SYS_creat, "/proc/self/mem", 0600), EACCES);
	CHECK_ERRNO(openat(directory, "mem", O_RDONLY), EACCES);
	CHECK_ERRNO(open2(directory, "/mem", (struct open_how){ .resolve = RESOLVE_IN_ROOT }),
		    EACCES);
	CHECK_EQ(symlink("/proc/self/mem", "status"), 0);
	CHECK_ERRNO(open("status", O_RDONLY), EACCES);
	CHECK(sprintf(path, "/proc/self/fd/%d", open("/proc/self/mem", O_PATH)) > 0);
	CHECK_ERRNO(open(path, O_RDONLY), EACCES);
	CHECK_ERRNO(open("/proc/self/syscall", O_RDONLY), EACCES);
	CHECK_ERRNO(open("/proc/self/pagemap", O_RDONLY), EACCES);
	CHECK_ERRNO(open("/proc/self/coredump_filter", O_WRONLY), EACCES);
	/* The kernel lets anybody read this one, but it is not on the list. */
	CHECK_ERRNO(open("/proc/self/projid_map", O_RDONLY), EACCES);
}

static void a_directory_is_judged_again_when_it_changes(void)
{
	int directory = open(".", O_PATH), proc = open("/proc/self", O_PATH);

	create("mem", "");
	CHECK(openat(directory, "mem", O_RDONLY) >= 0);
	CHECK_EQ(dup2(proc, directory), directory);
	CHECK_ERRNO(openat(directory, "mem", O_RDONLY), EACCES);
	CHECK_EQ(chdir("/proc/self"), 0);
	CHECK_ERRNO(open("mem", O_RDONLY), EACCES);
}

static atomic_bool done;
static int plain, proc, swapped;

static void *swap_directories(void *unused)
{
	for (int i = 0; !done; i++) {
		CHECK_EQ(dup2(i % 2 ? plain : proc, swapped), swapped);
		CHECK_EQ(fchdir(i % 2 ? plain : proc), 0);
	}
	return unused;
}

/* "timers" is an entry of /proc that its mode lets anyone open, and that is not on the list. */
static void swapping_a_directory_opens_nothing_forbidden(void)
{
	pthread_t thread;

	create("timers", "plain");
	plain = open(".", O_PATH);
	proc = open("/proc/self", O_PATH);
	swapped = dup(plain);
	CHECK_EQ(pthread_create(&thread, NULL, swap_directories, NULL), 0);
	for (int i = 0; i < 10000; i++) {
		int fd = openat(i % 2 ? swapped : AT_FDCWD, "timers", O_RDONLY);

		if (fd < 0)
			continue;
		check_holds(fd, "plain");
		CHECK_EQ(close(fd), 0);
	}
	done = true;
	CHECK_EQ(pthread_join(thread, NULL), 0);
}

static void duplicates_and_closes(void)
{
	int fd = create("file", "text");

	CHECK_EQ(dup2(fd, 700), 700);
	CHECK_EQ(dup3(fd, 701, O_CLOEXEC), 701);
	CHECK_EQ(fcntl(fd, F_DUPFD, 700), 702);
	CHECK_EQ(dup2(fd, fd), fd);
	CHECK_ERRNO(dup3(fd, fd, 0), EINVAL);
	CHECK_ERRNO(dup2(fd, 0x7ffffff0), EBADF);
	CHECK_ERRNO(dup2(699, 700), EBADF);
	check_holds(700, "text");
	CHECK_EQ(close_range(702, ~0U, CLOSE_RANGE_CLOEXEC), 0);
	CHECK_EQ(fcntl(702, F_GETFD), FD_CLOEXEC);
	CHECK_EQ(close_range(701, ~0U, 0), 0);
	CHECK_ERRNO(close(701), EBADF);
	CHECK_ERRNO(close(702), EBADF);
	CHECK_EQ(close(700), 0);
	CHECK_ERRNO(close(-1), EBADF);
	CHECK_ERRNO(close(AT_FDCWD), EBADF);
	CHECK_ERRNO(close_range(5, 4, 0), EINVAL);
	CHECK_ERRNO(syscall(SYS_pipe, 8), EFAULT);
	CHECK_EQ(lowest_free(), fd + 1);
}

static void the_table_stays_shared(void)
{
	CHECK_ERRNO(close_range(100, 101, CLOSE_RANGE_UNSHARE), EINVAL);
	CHECK_ERRNO(unshare(CLONE_FILES), EINVAL);
	CHECK_ERRNO(unshare(CLONE_FS), EINVAL);
}

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

static void send_descriptor(int socket, int fd)
{
	union control control = { { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	struct iovec data = { "hello", 5 };
	struct msghdr message = { NULL, 0, &data, 1, &control, sizeof(control), 0 };

	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	CHECK_EQ(sendmsg(socket, &message, 0), 5);
}

static int receive_descriptor(int socket, int flags)
{
	char text[8] = "";
	union control control;
	struct iovec data[] = { { text, 2 }, { text + 2, 5 } };
	struct msghdr message = { NULL, 0, data, 2, &control, sizeof(control), 0 };
	int fd;

	CHECK_EQ(recvmsg(socket, &message, 0), 5);
	CHECK(!strcmp(text, "hello"));
	CHECK_EQ(message.msg_flags, flags);
	CHECK_EQ(message.msg_controllen, sizeof(control));
	memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	return fd;
}

static void passes_descriptors_and_messages(void)
{
	char text[3][4] = { "" };
	struct iovec data[] = { { text[0], 3 }, { text[1], 3 }, { text[2], 3 } };
	struct mmsghdr messages[3] = { 0 };
	int ends[2];

	CHECK_EQ(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends), 0);
	send_descriptor(ends[0], create("file", "text"));
	check_holds(receive_descriptor(ends[1], 0), "text");

	for (int i = 0; i < 3; i++)
		messages[i].msg_hdr = (struct msghdr){ .msg_iov = &data[i], .msg_iovlen = 1 };
	CHECK_EQ(write(ends[0], "a", 1) + write(ends[0], "bc", 2), 3);
	CHECK_EQ(recvmmsg(ends[1], messages, 3, MSG_WAITFORONE, NULL), 2);
	CHECK(messages[0].msg_len == 1 && messages[1].msg_len == 2 && !strcmp(text[1], "bc"));
	CHECK_ERRNO(recvmmsg(ends[1], messages, 3, MSG_DONTWAIT, NULL), EAGAIN);
	CHECK_ERRNO(syscall(SYS_recvmsg, ends[1], 8, 0), EFAULT);
}

static void post_own_memory(void)
{
	int ends[2];

	CHECK_EQ(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, ends), 0);
	send_descriptor(ends[0], open("/proc/self/mem", O_RDONLY | O_CLOEXEC));
	CHECK_EQ(dup2(ends[1], INHERITED), INHERITED);
}

static void a_forbidden_descriptor_is_not_received(void)
{
	int next = lowest_free();

	CHECK_EQ(receive_descriptor(INHERITED, MSG_CTRUNC), -1);
	CHECK_EQ(lowest_free(), next);
}

static void leave_own_memory_open(void)
{
	CHECK(open("/proc/self/mem", O_RDONLY) >= 0);
}

static void a_forbidden_descriptor_is_not_inherited(void)
{
	CHECK(!"the program must not start");
}

static int open_terminal(void)
{
	int master = posix_openpt(O_RDWR | O_NOCTTY);

	CHECK_EQ(unlockpt(master), 0);
	return open(ptsname(master), O_RDWR | O_NOCTTY);
}

static void controls_a_terminal(void)
{
	struct winsize size = { .ws_row = 24 };
	struct termios modes;
	int terminal = open_terminal(), waiting = -1;

	CHECK_EQ(tcgetattr(terminal, &modes), 0);
	CHECK_EQ(tcsetattr(terminal, TCSANOW, &modes), 0);
	CHECK_EQ(ioctl(terminal, TIOCSWINSZ, &size), 0);
	CHECK_EQ(ioctl(terminal, FIONREAD, &waiting), 0);
	CHECK_EQ(waiting, 0);
}

static void refuses_other_requests(void)
{
	int terminal = open_terminal(), discipline = 0;

	CHECK_ERRNO(ioctl(terminal, TIOCSTI, "x"), EPERM);
	CHECK_ERRNO(syscall(SYS_ioctl, terminal, TIOCSTI | 1UL << 32, "x"), EPERM);
	CHECK_ERRNO(ioctl(terminal, TIOCSETD, &discipline), ENOTTY);
	CHECK_ERRNO(fcntl(terminal, F_SETSIG, SIGSYS), EINVAL);
	CHECK_EQ(fcntl(terminal, F_SETSIG, SIGUSR1), 0);
}

static const struct test_case cases[] = {
	{ CASE(opens_files), .flags = ALSO_NATIVE },
	{ CASE(opens_files_beside_a_thread), .flags = ALSO_NATIVE },
	{ CASE(openat2_keeps_its_meaning), .flags = ALSO_NATIVE },
	{ CASE(opening_keeps_locks), .flags = ALSO_NATIVE },
	{ CASE(opens_harmless_special_files), .flags = ALSO_NATIVE },
	{ CASE(memory_has_no_name), .flags = GUARD },
	{ CASE(a_directory_is_judged_again_when_it_changes), .flags = GUARD },
	{ CASE(swapping_a_directory_opens_nothing_forbidden), .flags = GUARD },
	{ CASE(duplicates_and_closes), .flags = ALSO_NATIVE },
	{ CASE(the_table_stays_shared), .flags = GUARD },
	{ CASE(passes_descriptors_and_messages), .flags = ALSO_NATIVE },
	{ CASE(a_forbidden_descriptor_is_not_received), .flags = GUARD | ROOT_ONLY,
	  .setup = post_own_memory },
	{ CASE(a_forbidden_descriptor_is_not_inherited), .flags = GUARD | ROOT_ONLY,
	  .setup = leave_own_memory_open, .status = 125, .message = "close it" },
	{ CASE(controls_a_terminal), .flags = ALSO_NATIVE },
	{ CASE(refuses_other_requests), .flags = GUARD },
};

TEST_MAIN(cases)
