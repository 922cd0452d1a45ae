/* jenny-supervisor CHANNEL: takes the process at the other end of that socket in hand. */
#include <fcntl.h>
#include <linux/capability.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "filters/base/rules.h"
#include "filters/policy/jail.h"
#include "monitor/parts.h"
#include "supervisor/server/job.h"
#include "supervisor/server/keeper.h"

#define TRACE_OPTIONS                                                                              \
	(PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC |     \
	 PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD)

int supervisor_pid;

static int channel;
static struct supervisor_verdict verdict;

static void receive(void *data, size_t size)
{
	if (size && recv(channel, data, size, MSG_WAITALL) != (long)size)
		_exit(EXIT_JENNY);
}

static void send_refusal(const char *why)
{
	verdict.error = verdict.error ?: ENOTSUP;
	memccpy(verdict.why, why, '\0', sizeof(verdict.why) - 1);
	send(channel, &verdict, sizeof(verdict), MSG_NOSIGNAL);
}

static void on_kick(int number)
{
	(void)number;
}

static void set_signals(void)
{
	sigset_t blocked;

	signal(SIGCHLD, SIG_DFL);
	sigaction(SIGNAL_KICK, &(struct sigaction){ .sa_handler = on_kick }, NULL);
	sigfillset(&blocked);
	sigdelset(&blocked, SIGNAL_KICK);
	sigprocmask(SIG_SETMASK, &blocked, NULL);
}

/* Whether a confined program could take on other ids than it has. */
static bool is_privileged(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[2] = { 0 };

	return sys(capget, &header, sets) || sets[0].permitted || sets[1].permitted || !geteuid() ||
	       getuid() != geteuid() || getgid() != getegid();
}

static void prepare(void)
{
	struct rlimit limit;

	set_signals();
	mallopt(M_ARENA_MAX, 1);
	/* It vets what the program has inherited too. The supervisor keeps its capabilities. */
	base_rules_init();
	config.privileged = is_privileged();
	prctl(PR_SET_KEEPCAPS, 1);
	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static void close_inherited(bool has_plugin)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	for (int fd = 0; fd <= (has_plugin ? STDOUT_FILENO : STDERR_FILENO); fd++)
		dup2(null, fd);
	close_range(STDERR_FILENO + 1, channel - 1, 0);
	close_range(channel + 1, ~0U, 0);
}

/* The kernel holds exec to it. Every other path is opened by the supervisor. */
static void build_wall(const struct rules *rules)
{
	const struct jail *jail = rules->set.jails;
	struct call call = { .domain = (struct domain *)&rules->domain };
	struct query query = query_make(&call, &jail, jail && !jail->next);
	long ruleset = query.count ? landlock_build(&query, 1, &(bool){ false }) : -ENOENT;

	if (ruleset < 0 && ruleset != -ENOENT)
		fatal("Landlock takes no rules (error %ld); check the limits on memory and descriptors",
		      -ruleset);
	beginning.ruleset = (int)max(ruleset, -1);
}

static const struct rules *load(const struct rules *base,
				const struct supervisor_greeting *greeting)
{
	struct config_policy parts = { allocate(greeting->size + 1), greeting->size };
	const struct rules *rules;
	bool has_plugin = false;
	char why[SUPERVISOR_ERROR_SIZE];

	receive((void *)parts.data, parts.size);
	for_each_part(part, parts) has_plugin = has_plugin || part->tag == PART_PLUGIN;
	close_inherited(has_plugin);
	verdict.error = (int)-rules_add(base, parts, greeting->pid, &rules);
	if (verdict.error) {
		send_refusal(strcpy(why, hosted_error()));
		_exit(EXIT_JENNY);
	}
	build_wall(rules);
	return rules;
}

static int await_stop(int pid)
{
	int status;

	if (waitpid(pid, &status, __WALL) != pid || !WIFSTOPPED(status))
		_exit(EXIT_JENNY);
	return status;
}

static int attach(int pid)
{
	int pidfd = (int)sys(pidfd_open, pid, 0);

	if (ptrace(PTRACE_SEIZE, pid, 0, (long)TRACE_OPTIONS))
		fatal("the supervisor may not trace the program; detach any debugger, allow ptrace in the seccomp profile, and set kernel.yama.ptrace_scope to 0 or 1");
	if (sys(pidfd_getfd, pidfd, -1, 0) != -EBADF)
		fatal("the supervisor may not fetch the program's descriptors; use Linux 5.15 or later, and allow pidfd_getfd in the seccomp profile");
	return pidfd;
}

static bool has_stopped_itself(int pid, int status)
{
	siginfo_t info;

	return status >> 8 == SIGSTOP && !ptrace(PTRACE_GETSIGINFO, pid, 0, &info) &&
	       info.si_code == SI_TKILL && info.si_pid == pid;
}

/* Once it has its filter, the process could not even say so. So it is followed call by call. */
static void take_listener(int pid, int pidfd)
{
	struct user_regs_struct regs = { 0 };

	for (;;) {
		int status = await_stop(pid);
		bool in_call = WSTOPSIG(status) == (SIGTRAP | 0x80);
		bool is_signal = !in_call && !(status >> 16) && !has_stopped_itself(pid, status);

		if (in_call && !ptrace(PTRACE_GETREGS, pid, 0, &regs) &&
		    regs.orig_rax == NR_seccomp && (long)regs.rax != -ENOSYS)
			break;
		ptrace(PTRACE_SYSCALL, pid, 0, (long)(is_signal ? WSTOPSIG(status) : 0));
	}
	beginning.listener = (int)regs.rax;
	if (beginning.listener < 0)
		_exit(EXIT_JENNY);
	ptrace(PTRACE_SETOPTIONS, pid, 0, (long)(TRACE_OPTIONS | PTRACE_O_EXITKILL));
	listener = (int)sys(pidfd_getfd, pidfd, beginning.listener, 0);
	if (listener < 0)
		fatal("the supervisor cannot fetch the listener (error %d)", -listener);
	close(pidfd);
}

int main(int argc, char **argv)
{
	struct supervisor_greeting greeting;
	const struct rules *base, *rules;
	struct family *family;
	int pidfd;

	supervisor_pid = (int)sys(getpid);
	channel = argc == 2 ? (int)strtol(argv[1], NULL, 10) : -1;
	if (channel <= STDERR_FILENO ||
	    send(channel, &supervisor_pid, sizeof(int), MSG_NOSIGNAL) < 0)
		fatal("jenny and libjenny.so start " SUPERVISOR_NAME
		      " by themselves; see jenny --help");
	hosted_on_fatal = send_refusal;
	prepare();
	base = rules_base();
	receive(&greeting, sizeof(greeting));
	config.log_denials = greeting.log_denials;
	rules = load(base, &greeting);
	verdict.length = program_make_first(rules, verdict.program);
	pidfd = attach(greeting.pid);
	hosted_on_fatal = NULL;
	send(channel, &verdict, sizeof(verdict), MSG_NOSIGNAL);
	close(channel);
	take_listener(greeting.pid, pidfd);

	beginning.pid = greeting.pid;
	family = family_create(greeting.pid, greeting.from_exec ? base : rules, umask(0));
	family->next_rules = greeting.from_exec ? rules : NULL;
	family_join(family, task_add(greeting.pid));
	if (chdir("/"))
		return EXIT_JENNY;
	serve_start();
	ptrace(PTRACE_CONT, greeting.pid, 0, 0);
	keeper_run();
	return EXIT_SUCCESS;
}
