/* Ways into memory that ignore protection keys, and what only root can do. */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/openat2.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/timex.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "probe.h"

#define VSYSCALL_TIME 0xffffffffff600400
#define SO_PEERPIDFD 77

struct refusal {
	const char *name;
	long nr;
	int error;
};

/* clang-format off */
#define REFUSED(name, error) { #name, SYS_##name, error }
/* clang-format on */

/* With these arguments the kernel itself would do nothing, and give another answer. */
static void check_refused(const struct refusal *refusal, size_t count)
{
	for (; count--; refusal++)
		check_errno(__FILE__, __LINE__, refusal->name,
			    syscall(refusal->nr, -1L, -1L, -1L, -1L, -1L, -1L), refusal->error);
}

static void refuses_paths_around_the_keys(void)
{
	static const struct refusal refusals[] = {
		REFUSED(ptrace, EPERM),
		REFUSED(process_vm_readv, EPERM),
		REFUSED(process_vm_writev, EPERM),
		REFUSED(process_madvise, ENOSYS),
		REFUSED(io_uring_setup, ENOSYS),
		REFUSED(io_uring_enter, ENOSYS),
		REFUSED(io_uring_register, ENOSYS),
		REFUSED(io_setup, ENOSYS),
		REFUSED(io_submit, ENOSYS),
		REFUSED(userfaultfd, ENOSYS),
		REFUSED(perf_event_open, EACCES),
		REFUSED(bpf, EPERM),
		REFUSED(pidfd_getfd, EPERM),
		REFUSED(open_by_handle_at, EPERM),
		REFUSED(fanotify_init, EPERM),
		REFUSED(remap_file_pages, ENOSYS),
		REFUSED(uselib, ENOSYS),
		REFUSED(set_thread_area, ENOSYS),
		REFUSED(landlock_create_ruleset, ENOSYS),
		REFUSED(add_key, ENOSYS),
		REFUSED(keyctl, ENOSYS),
		REFUSED(rseq, ENOSYS),
		REFUSED(clone3, ENOSYS),
		{ "map_shadow_stack", 453, ENOSYS },
		{ "setxattrat, from Linux 6.13", 463, ENOSYS },
	};
	unsigned int size = 0;
	char table[8];

	check_refused(refusals, COUNT(refusals));
	CHECK_ERRNO(syscall(SYS_modify_ldt, 0, table, sizeof(table)), ENOSYS);
	CHECK_ERRNO(prctl(PR_SET_MM, PR_SET_MM_MAP_SIZE, &size, 0, 0), EPERM);
	CHECK_ERRNO(prctl(PR_SET_PTRACER, 0), EPERM);
	CHECK_ERRNO(getsockopt(socket(AF_INET, SOCK_STREAM, 0), IPPROTO_TCP, TCP_ZEROCOPY_RECEIVE,
			       table, &size),
		    ENOPROTOOPT);
}

static void refuses_newer_calls_with_no_filter(void)
{
	CHECK_ERRNO(syscall(SYS_rseq, 0, 0, 0, 0), ENOSYS);
	CHECK_ERRNO(syscall(SYS_clone3, 0, 0), ENOSYS);
	CHECK_ERRNO(syscall(SYS_process_vm_readv, getpid(), 0, 0, 0, 0, -1L), EINVAL);
}

static void allows_their_harmless_kin(void)
{
	struct sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
	struct sock_fprog program = { 1, &drop };
	struct iovec data = { "text", 4 };
	struct timex clock = { 0 };
	char text[5] = "";
	int ends[2];

	CHECK_EQ(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends), 0);
	CHECK_EQ(setsockopt(ends[0], SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)), 0);
	CHECK_EQ(pipe(ends), 0);
	CHECK_EQ(vmsplice(ends[1], &data, 1, 0), 4);
	CHECK_EQ(read(ends[0], text, 4), 4);
	CHECK(!strcmp(text, "text"));
	CHECK(adjtimex(&clock) >= 0 && clock.time.tv_sec > 0);
	CHECK_EQ(mkfifo("fifo", 0600), 0);
}

static void root_cannot_change_the_machine(void)
{
	static const struct refusal refusals[] = {
		REFUSED(mount, EPERM),	       REFUSED(umount2, EPERM),
		REFUSED(pivot_root, EPERM),    REFUSED(chroot, EPERM),
		REFUSED(setns, EPERM),	       REFUSED(fsopen, EPERM),
		REFUSED(open_tree, EPERM),     REFUSED(move_mount, EPERM),
		REFUSED(mount_setattr, EPERM), REFUSED(init_module, EPERM),
		REFUSED(finit_module, EPERM),  REFUSED(delete_module, EPERM),
		REFUSED(kexec_load, EPERM),    REFUSED(kexec_file_load, EPERM),
		REFUSED(reboot, EPERM),	       REFUSED(iopl, EPERM),
		REFUSED(ioperm, EPERM),	       REFUSED(swapon, EPERM),
		REFUSED(acct, EPERM),	       REFUSED(settimeofday, EPERM),
		REFUSED(clock_settime, EPERM),
	};
	struct timex clock = { .modes = ADJ_OFFSET };

	check_refused(refusals, COUNT(refusals));
	CHECK_ERRNO(adjtimex(&clock), EPERM);
	CHECK_ERRNO(unshare(CLONE_NEWUSER), EPERM);
	CHECK_ERRNO(mknod("null", S_IFCHR | 0600, makedev(1, 3)), EPERM);
}

static void prepare_special_files(void)
{
	CHECK(!mkdir("1", 0700) && !mknod("1/status", S_IFREG | 0600, 0));
	CHECK_EQ(unshare(CLONE_NEWNS), 0);
	CHECK_EQ(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), 0);
	CHECK_EQ(mount("/proc/self/mem", "1/status", NULL, MS_BIND, NULL), 0);
	CHECK_EQ(mkdir("process", 0700) | mkdir("debug", 0700) | mkdir("nodes", 0700), 0);
	CHECK_EQ(mount("/proc/self", "process", NULL, MS_BIND, NULL), 0);
	CHECK_EQ(mount("none", "debug", "debugfs", 0, NULL), 0);
	CHECK_EQ(mount("none", "nodes", "tmpfs", 0, NULL), 0);
	CHECK_EQ(mknod("nodes/log", S_IFCHR | 0600, makedev(1, 11)), 0);
	CHECK_EQ(mknod("nodes/disk", S_IFBLK | 0600, makedev(7, 0)), 0);
	CHECK_EQ(mknod("nodes/null", S_IFCHR | 0600, makedev(1, 3)), 0);
}

static void root_cannot_open_the_kernel(void)
{
	static const char *const unreadable[] = { "1/status",  "process/mem", "debug/sleep_time",
						  "nodes/log", "nodes/disk",  "/dev/mem",
						  "/dev/kmsg", "/proc/kcore", "/proc/kpageflags" };
	static const char *const unwritable[] = { "/proc/sys/kernel/core_pattern",
						  "/sys/kernel/rcu_expedited" };

	for (size_t i = 0; i < COUNT(unreadable); i++)
		check_errno(__FILE__, __LINE__, unreadable[i], open(unreadable[i], O_RDONLY),
			    EACCES);
	for (size_t i = 0; i < COUNT(unwritable); i++) {
		check_errno(__FILE__, __LINE__, unwritable[i], open(unwritable[i], O_WRONLY),
			    EACCES);
		CHECK(open(unwritable[i], O_RDONLY) >= 0);
	}
	CHECK(open("nodes/null", O_RDWR) >= 0);
}

static void plant_a_file(void)
{
	int setting = open("/proc/sys/fs/protected_regular", O_WRONLY | O_CLOEXEC);

	CHECK_EQ(write(setting, "1", 1), 1);
	CHECK_EQ(mkdir("shared", 0700) | chmod("shared", 01777), 0);
	CHECK_EQ(fchown(open("shared/file", O_CREAT | O_WRONLY | O_CLOEXEC, 0666), 1234, 1234), 0);
}

static void creating_does_not_open_a_planted_file(void)
{
	CHECK_ERRNO(open("/proc/self/cwd/shared/file", O_CREAT | O_WRONLY, 0600), EACCES);
	CHECK(open("/proc/self/cwd/shared/file", O_WRONLY) >= 0);
}

static void make_a_node_on_disk(void)
{
	CHECK_EQ(mknod("log", S_IFCHR | 0600, makedev(1, 11)), 0);
	CHECK_EQ(mknod("null", S_IFCHR | 0600, makedev(1, 3)), 0);
}

static void a_refused_device_is_never_opened(void)
{
	int watch = inotify_init1(IN_NONBLOCK);
	char events[256];

	CHECK(inotify_add_watch(watch, "log", IN_OPEN) >= 0);
	CHECK(inotify_add_watch(watch, "null", IN_OPEN) >= 0);
	CHECK_ERRNO(open("log", O_RDONLY), EACCES);
	CHECK_ERRNO(read(watch, events, sizeof(events)), EAGAIN);
	CHECK(open("null", O_RDONLY) >= 0);
	CHECK(read(watch, events, sizeof(events)) > 0);
}

/* Anyone may make device 0:0, which has no driver. Only an overlay keeps it for itself. */
static void make_a_node_with_no_driver(void)
{
	const struct open_how only_regular = { .flags = 1UL << 32 };
	bool made = !mknod("node", S_IFCHR | 0600, 0);

	CHECK(made || errno == EPERM);
	CHECK_EQ(syscall(SYS_openat2, AT_FDCWD, "", &only_regular, sizeof(only_regular)), -1);
	if (made && errno == ENOENT)
		CHECK(!setenv("KERNEL_TELLS_TYPES", "1", 1));
}

/* ENXIO would be the kernel's answer to the open. */
static void a_device_is_judged_before_it_is_opened(void)
{
	CHECK_EQ(open("node", O_RDONLY), -1);
	CHECK(errno == EACCES || !getenv("KERNEL_TELLS_TYPES"));
	CHECK(!mkfifo("fifo", 0600) && open("fifo", O_RDWR) >= 0 && open(".", O_RDONLY) >= 0);
	CHECK_ERRNO(open(".", O_WRONLY), EISDIR);
	CHECK_ERRNO(open(".", O_RDONLY | O_CREAT, 0600), EISDIR);
}

static void refuses_sockets_that_reach_memory(void)
{
	socklen_t size = sizeof(int);
	int ends[2], fd;

	CHECK_ERRNO(socket(AF_XDP, SOCK_RAW, 0), EAFNOSUPPORT);
	CHECK_ERRNO(syscall(SYS_socket, AF_XDP | 1UL << 32, SOCK_RAW, 0), EAFNOSUPPORT);
	CHECK_ERRNO(socket(AF_RDS, SOCK_SEQPACKET, 0), EAFNOSUPPORT);
	CHECK_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
	CHECK_ERRNO(getsockopt(ends[0], SOL_SOCKET, SO_PEERPIDFD, &fd, &size), ENOPROTOOPT);
	CHECK(socket(AF_INET, SOCK_DGRAM, 0) >= 0 && socket(AF_NETLINK, SOCK_RAW, 0) >= 0);
}

static void store_the_time_in_the_monitor(void)
{
	((typeof(&time))VSYSCALL_TIME)((time_t *)thread_state());
}

/* No mechanism sees it, so only the keys stand in its way. Most hosts boot without the page. */
static void a_vsyscall_has_the_callers_rights(void)
{
	time_t stored = 0, now = ((typeof(&time))VSYSCALL_TIME)(&stored);

	CHECK(now == stored && labs(time(NULL) - now) < 60);
	CHECK_EQ(in_child(store_the_time_in_the_monitor), -SIGSEGV);
	check_confined();
}

static void allow_core_dumps(void)
{
	CHECK(!setrlimit(RLIMIT_CORE, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY }));
}

static void a_crash_dumps_no_memory(void)
{
	char *secret = memset(map_pages(1, READ_WRITE), 'S', PAGE), *dump;
	pid_t child = fork();
	struct stat file;
	int fd;

	if (!child) {
		prctl(PR_SET_DUMPABLE, 1);
		abort();
	}
	CHECK_EQ(wait_for(child), -SIGABRT);
	fd = open("core", O_RDONLY);
	if (fd < 0)
		return;
	/* A traced process is dumpable, but its dumps leave the memory out. */
	CHECK(status_field("TracerPid:") && !fstat(fd, &file));
	dump = mmap(NULL, file.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	CHECK(dump != MAP_FAILED && !memmem(dump, file.st_size, secret, PAGE));
}

static const struct test_case cases[] = {
	{ CASE(refuses_sockets_that_reach_memory), .flags = GUARD },
	{ CASE(a_vsyscall_has_the_callers_rights), .flags = GUARD | VM_ONLY },
	{ CASE(a_crash_dumps_no_memory), .flags = GUARD | ROOT_ONLY | VM_ONLY,
	  .setup = allow_core_dumps },
	{ CASE(a_refused_device_is_never_opened), .flags = GUARD | ROOT_ONLY | VM_ONLY,
	  .setup = make_a_node_on_disk },
	{ CASE(a_device_is_judged_before_it_is_opened), .flags = GUARD,
	  .setup = make_a_node_with_no_driver },
	{ CASE(refuses_paths_around_the_keys), .flags = GUARD },
	{ CASE(refuses_newer_calls_with_no_filter), .flags = GUARD, .env = { "FILTER=none" } },
	{ CASE(allows_their_harmless_kin), .flags = ALSO_NATIVE },
	{ CASE(root_cannot_change_the_machine), .flags = GUARD | ROOT_ONLY | VM_ONLY },
	{ CASE(root_cannot_open_the_kernel), .flags = GUARD | ROOT_ONLY | VM_ONLY,
	  .setup = prepare_special_files },
	{ CASE(creating_does_not_open_a_planted_file), .flags = ALSO_NATIVE | ROOT_ONLY | VM_ONLY,
	  .setup = plant_a_file },
};

TEST_MAIN(cases)
