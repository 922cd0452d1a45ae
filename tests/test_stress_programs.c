/* stress-ng under the monitor, and the sudden death of the processes that watch a program. */
#include "script.h"

/* Each stressor checks its own results, and must have done some work. */
#define STRESSORS(title, list)                                                                     \
	SCRIPT(title,                                                                              \
	       "for name in " list "; do\n"                                                        \
	       "$RUN stress-ng --$name 1 --$name-ops 200 --timeout 5 --verify --metrics-brief "    \
	       "--vm-bytes 1M --mmap-bytes 1M --mremap-bytes 1M --hdd-bytes 1M --shm-bytes 1M "    \
	       "--shm-objs 2 >out 2>&1 && grep -qE \" $name +[1-9]\" out ||\n"                     \
	       "{ uniq out | head >&2; failed=1; }\n"                                              \
	       "done; exit ${failed:-0}"),                                                         \
		.flags = VM_ONLY | USER_ONLY, .seconds = 60

/* The loop's processes all hold the pipe, so cat ends only when the last one is gone. */
#define KILLED(title, options, victim)                                                             \
	SCRIPT(title,                                                                              \
	       "export TMPDIR=$PWD; for pause in 0 0.01 0.02 0.05 0.1; do\n"                       \
	       "coproc $JENNY run " options " sh -c 'echo " victim "\n"                            \
	       "for i in 1 2 3; do while :; do cat /etc/passwd >/dev/null; done & done; wait'\n"   \
	       "exec 9<&$COPROC; read -u 9 victim; test $victim -gt 1; sleep $pause\n"             \
	       "kill -KILL $victim; cat <&9; wait\n"                                               \
	       "done"),                                                                            \
		.flags = GUARD

static const struct test_case cases[] = {
	{ STRESSORS(stress_ng_memory, "vm mmap mremap mprotect mincore msync malloc shm memfd") },
	/* Not sigpipe: its children share memory without being threads, which is refused. */
	{ STRESSORS(stress_ng_signals, "signal sigq sigrt sigsegv sigfpe sigtrap sigchld "
				       "sigpending sigsuspend signest sigfd timer itimer") },
	{ STRESSORS(stress_ng_processes, "fork vfork pthread exec spawn wait futex sem msg") },
	{ STRESSORS(stress_ng_files,
		    "open dup fcntl flock dir rename hdd pipe poll sendfile splice") },
	{ STRESSORS(stress_ng_sockets, "sock udp sockpair sockfd epoll") },
	{ KILLED(killing_the_tracer_ends_every_process,
		 "--mechanism seccomp-ptrace --filter base-mpk",
		 "$(sed -n s/^TracerPid:.//p /proc/self/status)") },
	{ KILLED(killing_the_supervisor_ends_every_process, "--mechanism seccomp-user",
		 "$(sed -n s/^TracerPid:.//p /proc/self/status)") },
	{ SCRIPT(killing_jenny_run_frees_no_child,
		 "mkdir in tmp; export TMPDIR=$PWD/tmp; mkfifo in/go; echo secret >outside\n"
		 "coproc $JENNY run --rw in sh -c '(echo; read go <in/go\n"
		 "for i in $(seq 50); do cat outside; done; echo done) 2>/dev/null & wait'\n"
		 "exec 9<&$COPROC; read -u 9; kill -KILL $COPROC_PID; wait; echo >in/go\n"
		 "test \"$(cat <&9)\" = done"),
	  .flags = GUARD },
};

TEST_MAIN(cases)
