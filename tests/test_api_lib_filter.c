/* Sandboxed libraries: the filter option. */
#include <linux/filter.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "lib.h"

static jenny_lib *lib;
static long last_nr, last_result, halves;

static long open_inside(const char *path, int flags)
{
	return guest_syscall(lib, SYS_open, (long)jenny_strdup(lib, path), flags, 0600);
}

static void make_file(const char *path, const char *text)
{
	int fd = creat(path, 0600);

	CHECK(write(fd, text, strlen(text)) >= 0 && !close(fd));
}

static void check_contents(long fd, const char *text)
{
	char *got = jenny_calloc(lib, 1, 64);

	CHECK_EQ(guest_syscall(lib, SYS_read, fd, (long)got, 63), strlen(text));
	CHECK(!strcmp(got, text));
}

static void watch(trace_info_t *ti)
{
	CHECK_EQ(ti->did, jenny_lib_domain(lib));
	CHECK(IS_SYSCALL_ENTER(ti) || ti->data == &halves);
	ti->data = &halves;
	last_nr = ti->syscall_nr;
	last_result = ti->return_value;
	halves++;
}

static void sees_what_is_outside_the_default_set(void)
{
	long fd, *mapped;

	make_file("file", "contents");
	lib = open_guest(OPTIONS(.filter = watch));
	checked(jenny_dlsym(lib, "count", NULL));
	halves = 0;
	CHECK(guest_syscall(lib, SYS_getpid, 0, 0, 0) > 0);
	CHECK_EQ(halves, 0);
	fd = open_inside("file", O_RDWR);
	CHECK(fd > STDERR_FILENO && last_result == fd && last_nr == SYS_open && halves == 2);
	mapped = (long *)SYMBOL(lib, try_mmap, "l(ii)")((int)fd, MAP_PRIVATE);
	CHECK(mapped != MAP_FAILED && !memcmp(mapped, "contents", 9) && halves == 2);
	check_contents(fd, "contents");
	CHECK_EQ(guest_syscall(lib, SYS_close, fd, 0, 0), 0);
	CHECK_EQ(guest_syscall(lib, SYS_close, fd, 0, 0), -EBADF);
	CHECK_EQ(open_inside("absent", O_RDONLY), -ENOENT);
	CHECK_EQ(halves, 10);

	fd = open_inside("file", O_RDONLY);
	CHECK_EQ(jenny_lib_reset(lib), 0);
	CHECK_EQ(guest_syscall(lib, SYS_lseek, fd, 0, SEEK_SET), -EBADF);
	CHECK_EQ(jenny_dlclose(lib), 0);
}

static void lifts_no_other_rule(void)
{
	static const char secret[] = "file";
	int ends[2], count = 7;
	long fd;

	make_file("file", "contents");
	lib = open_guest(OPTIONS(.filter = watch));
	fd = open_inside("file", O_RDWR);
	CHECK_EQ(guest_syscall(lib, SYS_open, (long)secret, O_RDONLY, 0), -EFAULT);
	CHECK_EQ(guest_syscall(lib, SYS_write, fd, (long)secret, 4), -EFAULT);
	CHECK_EQ(guest_syscall(lib, SYS_read, fd, (long)&count, 4), -EFAULT);
	CHECK_EQ(guest_syscall(lib, SYS_ioctl, fd, FIONREAD, (long)&count), -EFAULT);
	CHECK_EQ(count, 7);
	CHECK_EQ(guest_syscall(lib, SYS_fcntl, fd, F_SETOWN, getpid()), -EPERM);
	CHECK_EQ(guest_syscall(lib, SYS_kill, getpid(), 0, 0), -EPERM);
	CHECK_EQ(guest_syscall(lib, SYS_fork, 0, 0, 0), -EPERM);
	CHECK_EQ(guest_syscall(lib, 1000, 0, 0, 0), -ENOSYS);
	CHECK_EQ(pipe(ends), 0);
	CHECK_EQ(guest_syscall(lib, SYS_write, ends[1], (long)shared_word(lib), 1), -EBADF);
	CHECK_EQ(guest_syscall(lib, SYS_dup, STDOUT_FILENO, 0, 0), -EBADF);
}

static void meddle_with_open(trace_info_t *ti)
{
	char *path = (char *)ti->args[0];
	int fd;

	if (!strcmp(path, "denied"))
		SYSFILTER_RETURN(ti, -EACCES);
	if (!strcmp(path, "given")) {
		fd = open("file", O_RDONLY);
		SYSFILTER_RETURN(ti, jenny_fd_give(fd, ti->did) ?: fd);
	}
	if (!strcmp(path, "impersonated")) {
		CHECK_EQ(jenny_impersonate(SYS_open, (long[6]){ (long)"file" }), -EFAULT);
		strcpy(path, "file");
		SYSFILTER_RETURN(ti, jenny_impersonate(SYS_open, ti->args));
	}
	if (!strcmp(path, "x"))
		ti->args[0] = (long)"file";
	else if (!strcmp(path, "mile"))
		*path = 'f';
}

static void meddle(trace_info_t *ti)
{
	if (ti->syscall_nr == SYS_open && IS_SYSCALL_ENTER(ti))
		meddle_with_open(ti);
	if (ti->syscall_nr == SYS_read && IS_SYSCALL_EXIT(ti)) {
		*(char *)ti->args[1] = 'C';
		ti->return_value--;
	}
	if (ti->syscall_nr == SYS_getcwd) {
		strcpy((char *)ti->args[0], "/here");
		SYSFILTER_RETURN(ti, 6);
	}
}

static void changes_arguments_and_results(void)
{
	static const char *const names[] = { "given", "impersonated", "x", "mile" };
	char *text;

	make_file("file", "contents");
	lib = open_guest(OPTIONS(.filter = meddle));
	CHECK_EQ(open_inside("denied", O_RDONLY), -EACCES);
	for (size_t i = 0; i < COUNT(names); i++)
		check_contents(open_inside(names[i], O_RDONLY), "Content");
	text = jenny_calloc(lib, 1, 16);
	CHECK(guest_syscall(lib, SYS_getcwd, (long)text, 16, 0) == 6 && !strcmp(text, "/here"));
	CHECK_EQ(jenny_impersonate(SYS_getuid, (long[6]){ 0 }), -EPERM);
}

static void passes_sockets_and_vectors(void)
{
	typeof(try_syscall) *kernel;
	struct {
		int ends[2], count;
		char text[8];
		struct iovec parts[2];
		struct msghdr header;
	} * all;

	lib = open_guest(OPTIONS(.filter = watch));
	kernel = SYMBOL(lib, try_syscall, "l(lllll)");
	all = jenny_calloc(lib, 1, sizeof(*all));
	strcpy(all->text, "abcde");
	all->parts[0] = (struct iovec){ all->text + 3, 2 };
	all->parts[1] = (struct iovec){ all->text, 3 };
	all->header = (struct msghdr){ .msg_iov = all->parts, .msg_iovlen = 2 };
	CHECK_EQ(kernel(SYS_socketpair, AF_UNIX, SOCK_STREAM, 0, (long)all->ends), 0);
	CHECK_EQ(kernel(SYS_writev, all->ends[0], (long)all->parts, 2, 0), 5);
	CHECK_EQ(kernel(SYS_ioctl, all->ends[1], FIONREAD, (long)&all->count, 0), 0);
	CHECK_EQ(all->count, 5);
	all->parts[0] = (struct iovec){ all->text, 1 };
	all->parts[1] = (struct iovec){ all->text + 1, 6 };
	CHECK_EQ(kernel(SYS_recvmsg, all->ends[1], (long)&all->header, 0, 0), 5);
	CHECK(!strcmp(all->text, "deabc"));

	CHECK_EQ(SYMBOL(lib, try_timeout, "l(il)")(all->ends[0], 3), 3);
}

static void stands_before_the_policy(void)
{
	CHECK(!mkdir("data", 0700) && !jenny_init(NULL));
	make_file("file", "contents");
	lib = open_guest(
		OPTIONS(.filter = watch, .policy = checked(jenny_policy_parse("rw = data"))));
	CHECK(open_inside("data/new", O_RDWR | O_CREAT) > 0);
	CHECK(open_inside("file", O_RDONLY) < 0 && last_nr == SYS_open && last_result < 0);
}

static void its_own_threads_get_the_default_set(void)
{
	struct job *job;

	lib = open_guest(OPTIONS(.filter = watch, .threads = 1));
	job = jenny_calloc(lib, 1, sizeof(*job));
	job->syscall[0] = SYS_getuid;
	CHECK_EQ(SYMBOL(lib, run_thread, "l(pi)")(job, 1), -EPERM);
	CHECK(last_nr != SYS_getuid && !jenny_lib_error(lib));
}

static void let_pass(trace_info_t *ti)
{
	if (ti->syscall_nr == SYS_read)
		__atomic_store_n(&halves, 1, __ATOMIC_SEQ_CST);
}

static void *read_for_ever(void *unused)
{
	int *ends = (int *)shared_word(lib);

	CHECK_EQ(guest_syscall(lib, SYS_pipe, (long)ends, 0, 0), 0);
	CHECK_EQ(guest_syscall(lib, SYS_read, ends[0], (long)ends, 1), -1);
	return (char *)unused + errno;
}

static void calls_that_block_can_be_ended(void)
{
	pthread_t thread;

	lib = open_guest(OPTIONS(.filter = let_pass));
	thread = begin(read_for_ever, NULL);
	await_flag(&halves);
	CHECK_EQ(jenny_dlclose(lib), 0);
	CHECK_EQ(finish(thread), ECANCELED);

	lib = open_guest(
		OPTIONS(.filter = let_pass, .time_limit_ms = getenv("JENNY_TEST_VM") ? 3000 : 60));
	CHECK_EQ(read_for_ever(NULL), ETIMEDOUT);
	CHECK_FAILURE(lib, "time limit");
}

static void use_after_reset(void)
{
	CHECK_EQ(jenny_lib_reset(lib), 0);
	check_contents(open_inside("x", O_RDONLY), "Content");
}

static void goes_with_a_fork(void)
{
	make_file("file", "contents");
	lib = open_guest(OPTIONS(.filter = meddle));
	CHECK_EQ(in_child(use_after_reset), 0);
	check_contents(open_inside("x", O_RDONLY), "Content");
}

static size_t largest;

static void measure(trace_info_t *ti)
{
	if (ti->syscall_nr == SYS_writev)
		largest = ((struct iovec *)ti->args[1])->iov_len;
	else if (ti->syscall_nr == SYS_read)
		largest = ti->args[2];
}

static void copies_stay_small_under_a_memory_limit(void)
{
	const long most = 4 << 20, piece = 1 << 20, count = 64;
	struct iovec *parts;
	char *bytes;
	long fd;

	lib = open_guest(OPTIONS(.filter = measure, .memory_limit = 16 << 20));
	bytes = checked(jenny_malloc(lib, piece));
	parts = checked(jenny_calloc(lib, count, sizeof(*parts)));
	for (long i = 0; i < count; i++)
		parts[i] = (struct iovec){ bytes, piece };
	fd = open_inside("/dev/null", O_RDWR);
	CHECK_EQ(guest_syscall(lib, SYS_writev, fd, (long)parts, count), most);
	CHECK_EQ(largest, most);
	largest = 0;
	CHECK_EQ(guest_syscall(lib, SYS_read, fd, (long)bytes, 1L << 30), 0);
	CHECK_EQ(largest, most);
	CHECK_EQ(guest_syscall(lib, SYS_poll, (long)bytes, 1L << 27, 0), -ENOMEM);

	lib = open_guest(OPTIONS(.filter = measure));
	fd = open_inside("/dev/null", O_RDWR);
	CHECK_EQ(guest_syscall(lib, SYS_read, fd, (long)shared_word(lib), 2 * most), 0);
	CHECK_EQ(largest, 2 * most);
}

/* Without keys, the supervisor copies a message that a policy must judge. */
static void so_do_those_for_a_policy(void)
{
	typeof(try_syscall) *kernel;
	struct {
		int ends[2];
		struct iovec parts[5];
		struct msghdr header;
	} * all;
	char *bytes;

	CHECK_EQ(jenny_init(NULL), 0);
	lib = open_guest(
		OPTIONS(.policy = checked(jenny_policy_parse("ro = .")), .memory_limit = 16 << 20));
	kernel = SYMBOL(lib, try_syscall, "l(lllll)");
	all = checked(jenny_calloc(lib, 1, sizeof(*all)));
	bytes = checked(jenny_malloc(lib, 1 << 20));
	for (int i = 0; i < 4; i++)
		all->parts[i] = (struct iovec){ bytes, 1 << 20 };
	/* A copy of everything would fail here. */
	all->parts[4] = (struct iovec){ (void *)PAGE, 1 << 30 };
	all->header = (struct msghdr){ .msg_iov = all->parts, .msg_iovlen = COUNT(all->parts) };
	CHECK_EQ(kernel(SYS_socketpair, AF_UNIX, SOCK_STREAM, 0, (long)all->ends), 0);
	CHECK(kernel(SYS_sendmsg, all->ends[0], (long)&all->header, MSG_DONTWAIT, 0) > 0);
}

static void crash(trace_info_t *ti)
{
	(void)ti;
	__builtin_trap();
}

static void call_a_filter_that_crashes(void)
{
	signal(SIGILL, SIG_DFL);
	lib = open_guest(OPTIONS(.filter = crash));
	guest_syscall(lib, SYS_mkdir, (long)jenny_strdup(lib, "made"), 0700, 0);
}

static void a_crash_of_the_filter_is_the_hosts(void)
{
	CHECK_EQ(in_child(call_a_filter_that_crashes), -SIGILL);
	CHECK_ERRNO(access("made", F_OK), ENOENT);
}

static void hide_reads(trace_info_t *ti)
{
	if (ti->syscall_nr == SYS_read && IS_SYSCALL_EXIT(ti))
		ti->return_value = -EACCES;
}

/* Returns the host's end of a TCP connection. The library gets the other. */
static int connect_library(int *theirs)
{
	struct sockaddr_in address = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	int listener = socket(AF_INET, SOCK_STREAM, 0);

	*theirs = socket(AF_INET, SOCK_STREAM, 0);
	CHECK(!bind(listener, (void *)&address, sizeof(address)) && !listen(listener, 1));
	CHECK_EQ(getsockname(listener, (void *)&address, &(socklen_t){ sizeof(address) }), 0);
	CHECK_EQ(connect(*theirs, (void *)&address, sizeof(address)), 0);
	CHECK_EQ(setsockopt(*theirs, SOL_SOCKET, SO_ZEROCOPY, &(int){ 1 }, sizeof(int)), 0);
	CHECK_EQ(jenny_fd_give(*theirs, jenny_lib_domain(lib)), 0);
	return accept(listener, NULL, NULL);
}

static void no_call_gets_the_bytes_of_another(void)
{
	typeof(try_syscall) *kernel;
	char *text, got[8] = "";
	int ours, theirs;
	long fd;

	make_file("file", "hidden");
	lib = open_guest(OPTIONS(.filter = hide_reads));
	kernel = SYMBOL(lib, try_syscall, "l(lllll)");
	ours = connect_library(&theirs);
	text = jenny_calloc(lib, 1, 8);
	fd = open_inside("file", O_RDWR);
	CHECK_EQ(kernel(SYS_read, fd, (long)text, 6, 0), -EACCES);
	CHECK_EQ(write(ours, "123456", 6), 6);
	/* TCP counts these bytes, and writes none. */
	CHECK_EQ(kernel(SYS_recvfrom, theirs, (long)text, 6, MSG_TRUNC), 6);
	CHECK_EQ(*text, 0);

	strcpy(text, "shown");
	CHECK_EQ(kernel(SYS_sendto, theirs, (long)text, 6, MSG_ZEROCOPY | MSG_MORE), 6);
	strcpy(text, "other");
	CHECK_EQ(kernel(SYS_write, fd, (long)text, 6, 0), 6);
	CHECK_EQ(shutdown(theirs, SHUT_WR), 0);
	CHECK(read(ours, got, 6) == 6 && !strcmp(got, "shown"));
}

static void a_mapping_is_no_way_to_read_unseen(void)
{
	typeof(try_mmap) *map;

	lib = open_guest(OPTIONS(.filter = hide_reads));
	map = SYMBOL(lib, try_mmap, "l(ii)");
	CHECK_EQ(map((int)open_inside("/proc/version", O_RDONLY), MAP_PRIVATE), -1);
	CHECK_EQ(map((int)open_inside("/dev/urandom", O_RDONLY), MAP_PRIVATE), -1);
	CHECK(map((int)open_inside("/dev/zero", O_RDONLY), MAP_PRIVATE) != -1);
}

static void add_length(trace_info_t *ti)
{
	/* try_syscall() passes only four arguments. */
	if (ti->syscall_nr == SYS_setsockopt)
		ti->args[4] = sizeof(struct sock_fprog);
}

/* Without keys, the host has the deputy's memory where the deputy has it. */
static void an_option_cannot_point_out_of_the_library(void)
{
	struct sock_fprog *program;
	unsigned long own, start;
	FILE *maps;
	long fd;

	lib = open_guest(OPTIONS(.filter = add_length));
	program = checked(jenny_calloc(lib, 1, sizeof(*program)));
	own = (unsigned long)program & ~(unsigned long)UINT32_MAX;
	fd = guest_syscall(lib, SYS_socket, AF_UNIX, SOCK_DGRAM, 0);
	maps = checked(fopen("/proc/self/maps", "re"));
	for (char line[512]; fgets(line, sizeof(line), maps);) {
		start = strtoul(line, NULL, 16);
		if (!strstr(line, in_helper() ? "jenny-library" : "[stack]") || start == own)
			continue;
		*program = (struct sock_fprog){ 1, (void *)start };
		CHECK_EQ(SYMBOL(lib, try_syscall, "l(lllll)")(SYS_setsockopt, fd, SOL_SOCKET,
							      SO_ATTACH_FILTER, (long)program),
			 -EFAULT);
	}
}

static int *option_length;

static void add_length_pointer(trace_info_t *ti)
{
	if (ti->syscall_nr == SYS_getsockopt)
		ti->args[4] = (long)option_length;
}

/* With keys the kernel is asked, and finds no multicast group. */
static void an_option_cannot_outgrow_its_length(void)
{
	struct ip_msfilter *sources;

	lib = open_guest(OPTIONS(.filter = add_length_pointer));
	sources = checked(jenny_calloc(lib, 1, sizeof(*sources)));
	option_length = checked(jenny_malloc(lib, sizeof(*option_length)));
	*option_length = IP_MSFILTER_SIZE(0);
	CHECK_EQ(SYMBOL(lib, try_syscall, "l(lllll)")(
			 SYS_getsockopt, guest_syscall(lib, SYS_socket, AF_INET, SOCK_DGRAM, 0),
			 IPPROTO_IP, IP_MSFILTER, (long)sources),
		 in_helper() ? -EFAULT : -EINVAL);
}

/* Without keys, the lowest numbers are the deputy's own. */
static void only_its_own_descriptors_can_be_sent(void)
{
	struct letter {
		struct msghdr header;
		int ends[2];
		char control[CMSG_SPACE(sizeof(int))];
	} * letter;
	struct cmsghdr *rights;
	int *fd;

	lib = open_guest(OPTIONS(.filter = watch));
	letter = checked(jenny_calloc(lib, 1, sizeof(*letter)));
	letter->header.msg_control = rights = (struct cmsghdr *)letter->control;
	letter->header.msg_controllen = CMSG_LEN(sizeof(int));
	*rights = (struct cmsghdr){ CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
	fd = (int *)CMSG_DATA(rights);
	CHECK_EQ(SYMBOL(lib, try_syscall, "l(lllll)")(SYS_socketpair, AF_UNIX, SOCK_DGRAM, 0,
						      (long)letter->ends),
		 0);
	for (*fd = 0; *fd <= STDERR_FILENO; ++*fd)
		CHECK_EQ(guest_syscall(lib, SYS_sendmsg, letter->ends[0], (long)letter, 0), -EBADF);
	*fd = letter->ends[1];
	CHECK_EQ(guest_syscall(lib, SYS_sendmsg, letter->ends[0], (long)letter, 0), 0);
}

static void check_closed(const char *process, const char *name)
{
	char path[128];

	snprintf(path, sizeof(path), "/proc/%s/%s", process, name);
	if (open_inside(path, O_RDWR) >= 0)
		check_failed(__FILE__, __LINE__, path);
}

/* Without keys, "self" is the deputy. */
static void proc_leads_to_no_memory(void)
{
	char host[16], name[64];
	unsigned long start, end;
	FILE *maps;

	lib = open_guest(OPTIONS(.filter = watch));
	snprintf(host, sizeof(host), "%d", getpid());
	maps = checked(fopen("/proc/self/maps", "re"));
	for (char line[512], *rest; fgets(line, sizeof(line), maps);) {
		if (!strstr(line, "jenny-library"))
			continue;
		start = strtoul(line, &rest, 16);
		end = strtoul(rest + 1, NULL, 16);
		snprintf(name, sizeof(name), "map_files/%lx-%lx", start, end);
		check_closed(host, name);
	}
	for (int fd = 3; fd < 32; fd++) {
		snprintf(name, sizeof(name), "fd/%d", fd);
		check_closed(host, name);
	}
	check_closed(host, "mem");
	check_closed("self", "mem");
	check_closed("thread-self", "mem");
}

static const struct test_case cases[] = {
	{ CASE(sees_what_is_outside_the_default_set) },
	{ CASE(lifts_no_other_rule), .flags = GUARD },
	{ CASE(changes_arguments_and_results) },
	{ CASE(passes_sockets_and_vectors) },
	{ CASE(stands_before_the_policy) },
	{ CASE(its_own_threads_get_the_default_set) },
	{ CASE(calls_that_block_can_be_ended) },
	{ CASE(goes_with_a_fork) },
	{ CASE(copies_stay_small_under_a_memory_limit) },
	{ CASE(so_do_those_for_a_policy) },
	{ CASE(a_crash_of_the_filter_is_the_hosts) },
	{ CASE(no_call_gets_the_bytes_of_another) },
	{ CASE(a_mapping_is_no_way_to_read_unseen) },
	{ CASE(an_option_cannot_point_out_of_the_library), .flags = GUARD },
	{ CASE(an_option_cannot_outgrow_its_length) },
	{ CASE(only_its_own_descriptors_can_be_sent), .flags = GUARD },
	{ CASE(proc_leads_to_no_memory), .flags = GUARD },
};

TEST_MAIN(cases)
