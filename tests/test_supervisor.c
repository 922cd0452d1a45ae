/* What only seccomp-user has to get right. Its policies and plugins share the monitor's tests. */
#include <dirent.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <linux/securebits.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "jailed.h"

#define NOBODY 65534
#define INSIDE(function, options) JAILED_AS(#function, start_script, function, "inside " options)
#define INJECTED(function, fault)                                                                  \
	JAILED_AS(#function, start_script, function,                                               \
		  "JENNY_INJECT=" fault " inside --rw . --filter inject.so")
#define OUTSIDE(title, script) JAILED_AS(#title, start_script, NULL, script)

static int supervisor(void)
{
	char text[4096] = "";
	int fd = open("/proc/self/status", O_RDONLY);
	const char *line = read(fd, text, sizeof(text) - 1) > 0 ? strstr(text, "TracerPid:") : NULL;

	CHECK(line && !close(fd));
	return (int)strtol(line + strlen("TracerPid:"), NULL, 10);
}

static void it_is_out_of_reach(void)
{
	static const char *const entries[] = { "mem", "environ", "maps", "oom_score_adj" };
	int id = supervisor(), fd = socket(AF_UNIX, SOCK_STREAM, 0), threads = 0;
	char path[64];

	CHECK(id > 0);
	for (int thread = id; thread < id + 200; thread++) {
		snprintf(path, sizeof(path), "/proc/%d/task/%d", id, thread);
		if (access(path, F_OK))
			continue;
		threads++;
		CHECK_ERRNO(kill(thread, SIGCONT), EPERM);
		CHECK_ERRNO(syscall(SYS_tgkill, id, thread, SIGCONT), EPERM);
		CHECK_ERRNO(fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){ F_OWNER_TID, thread }),
			    EPERM);
	}
	CHECK(threads > 0);
	CHECK_ERRNO(kill(-getpgid(id), SIGCONT), EPERM);
	CHECK_ERRNO(fcntl(fd, F_SETOWN, -getpgid(id)), EPERM);
	CHECK_ERRNO(syscall(SYS_pidfd_open, id, 0), EPERM);
	CHECK_ERRNO(syscall(SYS_process_vm_readv, id, NULL, 0, NULL, 0, 0), EPERM);
	for (size_t i = 0; i < COUNT(entries); i++) {
		snprintf(path, sizeof(path), "/proc/%d/%s", id, entries[i]);
		CHECK_ERRNO(open(path, O_RDONLY), EACCES);
	}
	snprintf(path, sizeof(path), "%d/fd", id);
	CHECK_ERRNO(syscall(SYS_openat2, open("/proc", O_PATH), path,
			    &(struct open_how){ O_DIRECTORY, 0, RESOLVE_NO_XDEV },
			    sizeof(struct open_how)),
		    EACCES);
	snprintf(path, sizeof(path), "/proc/%d/fd/0", id);
	CHECK_EQ(open(path, O_RDONLY), -1);
	snprintf(path, sizeof(path), "/proc/%d", id);
	CHECK_ERRNO(syscall(SYS_pidfd_send_signal, open(path, O_DIRECTORY), SIGCONT, NULL, 0),
		    EBADF);
}

static void the_program_has_no_listener_and_no_child(void)
{
	for (int fd = 3; fd < 64; fd++)
		CHECK_ERRNO(fcntl(fd, F_GETFD), EBADF);
	CHECK_ERRNO(wait(NULL), ECHILD);
}

static void base_rules_hold(void)
{
	CHECK_ERRNO(open("/proc/self/mem", O_RDWR), EACCES);
	CHECK_ERRNO(syscall(SYS_io_uring_setup, 1, NULL), ENOSYS);
	CHECK_ERRNO(syscall(SYS_clone, CLONE_UNTRACED | SIGCHLD, 0, 0, 0, 0), EINVAL);
	CHECK_ERRNO(syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0), EINVAL);
	CHECK_ERRNO(unshare(CLONE_NEWUSER), EPERM);
	CHECK_ERRNO(
		syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, 0),
		EINVAL);
	CHECK(!prctl(PR_SET_DUMPABLE, 0) && !prctl(PR_GET_DUMPABLE));
	CHECK_EQ(first_byte("/proc/self/status"), 'N');
}

static void *open_pipe(void *unused)
{
	CHECK_EQ(first_byte("pipe"), 'x');
	return unused;
}

static void a_blocked_call_stalls_no_other(void)
{
	pthread_t readers[20];

	CHECK(!mkfifo("pipe", 0600));
	for (size_t i = 0; i < COUNT(readers); i++)
		CHECK(!pthread_create(&readers[i], NULL, open_pipe, NULL));
	usleep(50000);
	CHECK_EQ(write(open("pipe", O_WRONLY), "xxxxxxxxxxxxxxxxxxxx", COUNT(readers)),
		 COUNT(readers));
	for (size_t i = 0; i < COUNT(readers); i++)
		CHECK(!pthread_join(readers[i], NULL));
}

static volatile int ticks;

static void tick(int number)
{
	ticks += number == SIGALRM;
}

static void tick_every(long microseconds, int flags)
{
	const struct timeval period = { 0, microseconds };

	CHECK(!sigaction(SIGALRM, &(struct sigaction){ .sa_handler = tick, .sa_flags = flags },
			 NULL));
	CHECK(!setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, NULL));
}

static void *write_after_ticks(void *unused)
{
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, NULL);
	while (ticks < 5)
		usleep(1000);
	CHECK_EQ(write(open("pipe", O_WRONLY), "x", 1), 1);
	return unused;
}

static void signals_interrupt_or_restart(void)
{
	pthread_t writer;

	CHECK(!mkfifo("pipe", 0600));
	tick_every(20000, 0);
	CHECK_ERRNO(open("pipe", O_RDONLY), EINTR);
	tick_every(20000, SA_RESTART);
	CHECK(!pthread_create(&writer, NULL, write_after_ticks, NULL));
	open_pipe(NULL);
}

static void signals_neither_fail_nor_repeat_a_call(void)
{
	int wanted = getenv("JENNY_TEST_LONG") ? 50000 : getenv("JENNY_TEST_VM") ? 100 : 1000;
	struct stat file;
	sigset_t mask;

	tick_every(getenv("JENNY_TEST_VM") ? 10000 : 300, 0);
	while (ticks < wanted) {
		int fd;

		CHECK_EQ(mkdir("a", 0700), 0);
		CHECK_EQ(stat("a", &file), 0);
		fd = open("a/b", O_WRONLY | O_CREAT | O_EXCL, 0600);
		CHECK_EQ(fd, 3);
		CHECK(!close(fd) && !close(open("a/b", O_RDONLY)) && !close(open("a", O_PATH)));
		CHECK_EQ(unlink("a/b"), 0);
		CHECK_EQ(rmdir("a"), 0);
	}
	CHECK(!sigprocmask(SIG_BLOCK, NULL, &mask) && sigisemptyset(&mask));
}

static void *make_and_remove(void *name)
{
	int wanted = getenv("JENNY_TEST_LONG") ? 50000 : getenv("JENNY_TEST_VM") ? 50 : 500;

	while (ticks < wanted)
		CHECK(!mkdir(name, 0700) && !access(name, F_OK) && !rmdir(name));
	return NULL;
}

/* Here one thread can take a signal that has woken another, which then stops for no tracer. */
static void nor_do_they_among_threads(void)
{
	static char names[][2] = { "a", "b", "c", "d" };
	pthread_t threads[COUNT(names)];

	tick_every(getenv("JENNY_TEST_VM") ? 20000 : 200, 0);
	for (size_t i = 1; i < COUNT(names); i++)
		CHECK(!pthread_create(&threads[i], NULL, make_and_remove, names[i]));
	make_and_remove(names[0]);
	for (size_t i = 1; i < COUNT(names); i++)
		CHECK(!pthread_join(threads[i], NULL));
}

/* The supervisor adds IPC_EXCL, and would take the 0 for the id of a new segment. */
static void a_filter_of_its_own_forges_no_result(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, IPC_CREAT | IPC_EXCL | 0600, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		     &(struct sock_fprog){ COUNT(code), code }));
	CHECK_ERRNO(shmget(IPC_PRIVATE, 1, IPC_CREAT | 0600), EPERM);
}

/* It would get the call past a seccomp filter that the program has put itself under. */
static void a_program_cannot_tag_a_number(void)
{
	CHECK_ERRNO(syscall(SYS_mkdir | NUMBER_TAG, "made", 0700), ENOSYS);
}

static void it_follows_the_limit_on_file_size(void)
{
	put_file("file", "");
	signal(SIGXFSZ, SIG_IGN);
	CHECK(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 10, 10 }) && !truncate("file", 10));
	CHECK_ERRNO(truncate("file", 11), EFBIG);
}

static void writes_follow_it_too(void)
{
	int fd = open("file", O_WRONLY | O_CREAT, 0600);

	CHECK(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 2, 2 }));
	CHECK_EQ(pwrite(fd, "abc", 3, 0), 2);
}

static void its_signals_cannot_be_read(void)
{
	sigset_t all;

	sigfillset(&all);
	CHECK_ERRNO(read(signalfd(-1, &all, SFD_NONBLOCK), (char[128]){ 0 }, 128), ENOTSUP);
}

static void a_signal_for_input_names_the_descriptor(void)
{
	siginfo_t info;
	sigset_t set;
	int ends[2];

	CHECK(!sigemptyset(&set) && !sigaddset(&set, SIGRTMIN) &&
	      !sigprocmask(SIG_BLOCK, &set, NULL));
	CHECK(!pipe(ends) && dup2(ends[0], 77) == 77);
	CHECK(!fcntl(77, F_SETOWN, getpid()) && !fcntl(77, F_SETSIG, SIGRTMIN));
	CHECK(!fcntl(77, F_SETFL, O_ASYNC) && write(ends[1], "x", 1) == 1);
	CHECK(sigtimedwait(&set, &info, &(struct timespec){ 0 }) == SIGRTMIN && info.si_fd == 77);
}

static volatile int swapped, values[2];

static void *swap_value(void *unused)
{
	for (unsigned int i = 0;; i++)
		swapped = values[i % 2];
	return unused;
}

static void *swap_descriptor(void *unused)
{
	for (unsigned int i = 0;; i++)
		dup2(values[i % 2], 77);
	return unused;
}

static void no_race_makes_a_terminal_send_signals(void)
{
	int terminal = open("/dev/ptmx", O_RDWR | O_NOCTTY), ends[2];
	pthread_t thread;

	CHECK(terminal >= 0 && !pipe(ends));
	values[0] = terminal;
	values[1] = ends[0];
	CHECK(!pthread_create(&thread, NULL, swap_descriptor, NULL));
	for (int i = 0; i < tries(); i++) {
		fcntl(77, F_SETFL, O_ASYNC);
		CHECK(!(fcntl(terminal, F_GETFL) & O_ASYNC));
	}
	values[0] = 0;
	CHECK(!pthread_create(&thread, NULL, swap_value, NULL));
	for (int i = 0; i < tries(); i++) {
		ioctl(terminal, FIOASYNC, &swapped);
		CHECK(!(fcntl(terminal, F_GETFL) & O_ASYNC));
	}
}

/* The script leaves another job in the session, whose group is $JENNY_TEST_GROUP. */
static void no_race_gives_the_terminal_away(void)
{
	pthread_t thread;

	signal(SIGTTOU, SIG_IGN);
	CHECK(!setpgid(0, 0));
	values[0] = getpid();
	values[1] = (int)strtol(getenv("JENNY_TEST_GROUP") ?: "", NULL, 10);
	CHECK(!tcsetpgrp(0, values[0]));
	CHECK_ERRNO(tcsetpgrp(0, values[1]), EPERM);
	CHECK(!pthread_create(&thread, NULL, swap_value, NULL));
	for (int i = 0; i < tries(); i++) {
		ioctl(0, TIOCSPGRP, &swapped);
		CHECK_EQ(tcgetpgrp(0), values[0]);
	}
}

static void a_path_descriptor_is_a_real_one(void)
{
	int fd;

	put_file("file", "x");
	CHECK(!symlink("file", "link"));
	fd = open("link", O_PATH | O_NOFOLLOW | O_CLOEXEC);
	CHECK_EQ(fd, 3);
	CHECK((fcntl(fd, F_GETFL) & O_PATH) && fcntl(fd, F_GETFD) == FD_CLOEXEC);
	CHECK_EQ(readlinkat(fd, "", (char[8]){ 0 }, 8), 4);
	CHECK_EQ(open("/", O_PATH), 4);
}

static void *move_and_mask(void *unused)
{
	umask(077);
	CHECK(!chdir("sub"));
	return unused;
}

static void it_follows_the_umask_and_the_directory(void)
{
	struct stat file;
	pthread_t thread;

	umask(0);
	CHECK(!mkdir("sub", 0777) && !stat("sub", &file) && (file.st_mode & 0777) == 0777);
	CHECK(!pthread_create(&thread, NULL, move_and_mask, NULL) && !pthread_join(thread, NULL));
	put_file("file", "x");
	CHECK(!stat("../sub/file", &file) && (file.st_mode & 0777) == 0600);
}

static void act_as_nobody(void)
{
	struct stat file;

	CHECK(!setgroups(0, NULL) && !setgid(NOBODY) && !setuid(NOBODY));
	CHECK_EQ(first_byte("secret"), -EACCES);
	put_file("made", "x");
	CHECK(!stat("made", &file) && file.st_uid == NOBODY && file.st_gid == NOBODY);
	CHECK_EQ(first_byte("/proc/self/status"), 'N');
}

static void it_follows_a_change_of_ids(void)
{
	put_file("secret", "s");
	CHECK(!chmod("secret", 0640) && !chmod(".", 0777));
	CHECK_EQ(in_child(act_as_nobody), 0);
	CHECK_EQ(first_byte("secret"), 's');
}

/* Of the first 32 capabilities. The others go. */
static void keep_capabilities(unsigned int effective, unsigned int permitted)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[2] = { { effective, permitted, 0 } };

	CHECK(!syscall(SYS_capset, &header, sets));
}

static void access_goes_by_the_callers_capabilities(void)
{
	const unsigned int files = 1 << CAP_DAC_OVERRIDE, ids = 1 << CAP_SETUID | 1 << CAP_SETPCAP;

	keep_capabilities(ids, ids | files);
	CHECK(!access("theirs", R_OK));
	CHECK_ERRNO(faccessat(AT_FDCWD, "theirs", R_OK, AT_EACCESS), EACCES);
	CHECK_EQ(first_byte("theirs"), -EACCES);
	CHECK(!prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP));
	CHECK_ERRNO(access("theirs", R_OK), EACCES);
	CHECK(!prctl(PR_SET_SECUREBITS, 0));
	keep_capabilities(ids, ids);
	CHECK_ERRNO(access("theirs", R_OK), EACCES);
	CHECK(!setresuid(NOBODY, 0, 0) && !access("theirs", R_OK));
	CHECK_ERRNO(access("ours", R_OK), EACCES);
	CHECK_EQ(first_byte("ours"), 'o');
}

static void limits_can_be_lowered_with_mixed_ids(void)
{
	struct rlimit limit = { 100, 100 };

	CHECK((getuid() || !seteuid(NOBODY)) && !setrlimit(RLIMIT_NOFILE, &limit));
	limit.rlim_max++;
	CHECK_ERRNO(setrlimit(RLIMIT_NOFILE, &limit), EPERM);
	CHECK(!getrlimit(RLIMIT_NOFILE, &limit) && limit.rlim_max == 100);
	CHECK(!truncate("file", 1));
}

static void messages_carry_data_and_descriptors(void)
{
	char control[CMSG_SPACE(sizeof(int))] = { 0 }, text[3] = "";
	struct iovec parts[] = { { "a", 1 }, { "b", 1 } };
	struct msghdr header = { NULL, 0, parts, 2, control, sizeof(control), 0 };
	struct cmsghdr *part = CMSG_FIRSTHDR(&header);
	int ends[2], fd;

	put_file("file", "f");
	fd = open("file", O_RDONLY);
	*part = (struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(part), &fd, sizeof(fd));
	CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	CHECK_EQ(sendmsg(ends[0], &header, 0), 2);
	parts[0] = (struct iovec){ text, 2 };
	header.msg_iovlen = 1;
	CHECK(!close(fd) && recvmsg(ends[1], &header, 0) == 2 && !strcmp(text, "ab"));
	memcpy(&fd, CMSG_DATA(part), sizeof(fd));
	CHECK(read(fd, text, 1) == 1 && *text == 'f');
}

static char program[16];

static void *swap_program(void *unused)
{
	for (unsigned int i = 0;; i++)
		((volatile char *)program)[2] = i % 2 ? 'y' : 'n';
	return unused;
}

static void exec_while_swapping(void)
{
	pthread_t thread;

	strcpy(program, "./y");
	CHECK(!pthread_create(&thread, NULL, swap_program, NULL));
	for (int i = 0; i < 20000; i++)
		execl(program, program, NULL);
	CHECK(!"./y runs");
}

/* Landlock grants the whole folder, so only the check after the exec can stop ./n. */
static void a_swapped_program_never_runs(void)
{
	for (int i = 0; i < (getenv("JENNY_TEST_VM") ? 5 : 40); i++) {
		int end = in_child(exec_while_swapping);

		CHECK(!end || end == -SIGKILL);
	}
}

#define FIND_SUPERVISOR "grep TracerPid /proc/self/status | cut -f2"

static const struct test_case cases[] = {
	{ CASE(it_is_out_of_reach) },
	{ CASE(the_program_has_no_listener_and_no_child) },
	{ CASE(base_rules_hold) },
	{ CASE(a_blocked_call_stalls_no_other) },
	{ CASE(signals_interrupt_or_restart) },
	{ INSIDE(signals_neither_fail_nor_repeat_a_call, "--rw .") },
	{ INSIDE(nor_do_they_among_threads, "--rw .") },
	{ INSIDE(a_filter_of_its_own_forges_no_result, "") },
	{ INSIDE(a_program_cannot_tag_a_number, "--rw .") },
	{ INSIDE(it_follows_the_limit_on_file_size, "--rw .") },
	{ INJECTED(writes_follow_it_too, "pwrite64:EIO:99") },
	{ INJECTED(its_signals_cannot_be_read, "read:EIO:99") },
	{ INSIDE(a_signal_for_input_names_the_descriptor, "") },
	{ INSIDE(no_race_makes_a_terminal_send_signals, "--rw /dev/ptmx") },
	{ JAILED_AS(
		"no_race_gives_the_terminal_away", start_script, no_race_gives_the_terminal_away,
		"export -f inside; status=0; SHELL=/bin/bash script -qec 'set -m; sleep 100 & export JENNY_TEST_GROUP=$!\n"
		"inside; status=$?; kill %1; exit $status' log </dev/null >&2 || status=$?\n"
		"test $status = 0 || grep -q 'stopped: the program has given its terminal' log") },
	{ INSIDE(a_path_descriptor_is_a_real_one, "--rw .") },
	{ INSIDE(it_follows_the_umask_and_the_directory, "--rw .") },
	{ CASE(it_follows_a_change_of_ids), .flags = ROOT_ONLY },
	{ JAILED_WITH(
		ROOT_ONLY, "access_goes_by_the_callers_capabilities", start_script,
		access_goes_by_the_callers_capabilities,
		"echo o | tee ours >theirs; chmod 600 ours theirs; chown 65534 theirs; chmod 755 . ..\n"
		"natively; inside --ro .") },
	{ JAILED_AS("limits_can_be_lowered_with_mixed_ids", start_script,
		    limits_can_be_lowered_with_mixed_ids,
		    ": >file; chmod 666 file; chmod 755 . ..; inside --rw .") },
	{ INSIDE(messages_carry_data_and_descriptors, "--rw . --bind udp:127.0.0.1:9") },
	{ JAILED_AS("a_swapped_program_never_runs", start_script, a_swapped_program_never_runs,
		    "cp /bin/true y; cp /bin/false n; inside --ro . --deny n") },
	{ JAILED_AS("nor_does_a_swapped_script", start_script, a_swapped_program_never_runs,
		    "echo '#!/usr/bin/env true' >y; echo '#!/usr/bin/env false' >n; chmod +x y n\n"
		    "inside --ro . --deny n") },
	{ JAILED_AS(
		"nor_does_the_interpreter_alone", start_script, a_swapped_program_never_runs,
		"cp /bin/true y; ln -s /lib64/ld-linux-x86-64.so.2 n; inside --ro . --deny '[n]'") },
	{ OUTSIDE(its_death_ends_the_program,
		  "mkfifo id; $JENNY run --rw . -- sh -c '" FIND_SUPERVISOR
		  " >id; exec sleep 100' &\n"
		  "kill -KILL $(cat id); status=0; wait $! || status=$?; test $status = 137") },
	{ OUTSIDE(
		it_ends_with_the_last_process,
		"mkfifo go; id=$($JENNY run --filter base-mpk -- sh -c 'exec 3<>go; " FIND_SUPERVISOR
		"; head -1 <&3 >/dev/null 2>&1 & ' 2>&1)\n"
		"runs() { grep -qs '^State:.[^Z]' /proc/$id/status; }\n"
		"runs; echo >go; while runs; do sleep 0.01; done") },
	{ OUTSIDE(
		programs_run_from_a_private_folder,
		"printf '#!/bin/sh -e\\necho $0 $@ $PWD' >script; chmod +x script\n"
		"$JENNY run --ro . -- sh -c 'cp script /bin/sh /tmp; cd /tmp; ./sh -c \"./script a b\"' |\n"
		"grep -qx './script a b /tmp'") },
	{ OUTSIDE(
		what_may_not_be_executed_is_not,
		"echo 'echo ran' >bare; printf '#!/bin/sh\\necho ran' >script\n"
		"$JENNY run --ro . -- sh -c 'cp script /tmp; for f in ./bare /tmp/script /tmp; do $f; echo $?; done' |\n"
		"xargs | grep -qx '126 126 126'\n"
		"status=0; $JENNY run --ro . -- ./bare || status=$?; test $status = 126") },
	{ OUTSIDE(
		a_jail_nests_under_the_base_rules,
		"echo a >a; echo b >b\n"
		"$JENNY run --filter base-mpk -- sh -c \"$JENNY run --ro a -- sh -c 'cat a; test -e b || echo hidden'; cat b\" |\n"
		"xargs | grep -qx 'a hidden b'") },
	{ OUTSIDE(
		a_confined_program_opens_a_sandboxed_library,
		"build=${JENNY%/*}; for how in '--filter base-mpk' \"--ro $build\"; do\n"
		"echo text | $JENNY run $how -- $build/examples/zlib | gunzip | grep -qx text; done") },
	{ OUTSIDE(auto_chooses_it_only_without_keys,
		  "export MECHANISM=auto; id=$($JENNY run -- sh -c '" FIND_SUPERVISOR "')\n"
		  "if $JENNY check | grep -q '^seccomp-user: works, and is the default'\n"
		  "then test $id != 0; else test $id = 0; fi") },
	{ OUTSIDE(a_rule_on_what_only_the_kernel_reads_is_refused,
		  "printf '[dup2]\\ndefault: allow\\nfd skip: fd_path_starts_with(\"/a\")' >p.ini\n"
		  "$JENNY run --policy p.ini -- true"),
	  .status = 125, .message = "only the kernel can make dup2()" },
	{ OUTSIDE(a_filter_on_what_only_the_kernel_reads_is_refused,
		  "JENNY_INJECT=poll:EIO $JENNY run --filter inject.so -- true"),
	  .status = 125, .message = "the plugin's filter on it cannot be enforced" },
};

TEST_MAIN(cases)
