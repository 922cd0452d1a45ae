/* Starting and ending a helper. It is an orphan from the start, so the host's wait() misses it. */
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/companion.h"
#include "sandbox/remote.h"

#define STACK_SIZE 16384
#define WORKERS_AT_ONCE 2048

/* The two children run in the host's memory, one after the other, while its thread waits. */
struct launch {
	char program[PATH_MAX];
	int tokens, socket, error;
	_Alignas(16) char stacks[2][STACK_SIZE];
};

static int become_helper(void *data)
{
	struct launch *launch = data;
	int tokens = fcntl(launch->tokens, F_DUPFD_CLOEXEC, HELPER_FIRST_FD);
	int socket = fcntl(launch->socket, F_DUPFD_CLOEXEC, HELPER_FIRST_FD);

	/* In a session of its own, no terminal signals it or takes it for a background job. */
	if (tokens >= 0 && socket >= 0 && dup2(tokens, HELPER_TOKENS) >= 0 &&
	    dup2(socket, HELPER_SOCKET) >= 0 && dup2(socket, HELPER_SOCKET + 1) >= 0 &&
	    setsid() > 0)
		execve(launch->program, (char *[]){ HELPER_NAME, NULL }, (char *[]){ NULL });
	launch->error = -errno;
	return EXIT_JENNY;
}

static int send_fd(int socket, int fd)
{
	struct parcel parcel;

	parcel_wrap(&parcel, fd);
	return sendmsg(socket, &parcel.header, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

/* An exec would bring SIGCHLD back, so the host's own child is one that makes none. */
static int go_between(void *data)
{
	struct launch *launch = data;
	int pidfd;

	if (clone(become_helper, launch->stacks[1] + STACK_SIZE,
		  CLONE_VM | CLONE_VFORK | CLONE_PIDFD | SIGCHLD, launch, &pidfd) < 0)
		launch->error = -errno;
	else if (!launch->error)
		launch->error = send_fd(launch->socket, pidfd);
	return 0;
}

/* The only time that the host reads from the socket. No library has run yet. */
static int receive_pidfd(struct process *process)
{
	struct parcel parcel;
	const int *fd = parcel_wrap(&parcel, -1);

	if (recvmsg(process->socket, &parcel.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0)
		return -errno;
	process->pidfd = *fd < 0 ? -EMFILE : lib_keep_fd(*fd);
	return min(process->pidfd, 0);
}

static int spawn(struct launch *launch)
{
	sigset_t all, mask;
	pid_t child;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &mask);
	child = clone(go_between, launch->stacks[0] + STACK_SIZE, CLONE_VM | CLONE_VFORK, launch);
	if (child < 0)
		launch->error = -errno;
	else
		waitpid(child, NULL, __WCLONE);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	return launch->error;
}

static int connect_ends(int type, int *ours, int *theirs)
{
	int ends[2];

	if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends))
		return -errno;
	*ours = lib_keep_fd(ends[0]);
	*theirs = ends[1];
	return min(*ours, 0);
}

int process_start(struct process *process)
{
	struct launch launch = { .tokens = -1, .socket = -1 };
	int error = companion_find(HELPER_NAME, launch.program) ? 0 : -errno;

	error = error ?: connect_ends(SOCK_STREAM, &process->tokens, &launch.tokens);
	error = error ?: connect_ends(SOCK_SEQPACKET, &process->socket, &launch.socket);
	error = error ?: spawn(&launch);
	error = error ?: receive_pidfd(process);
	file_close(&launch.tokens);
	file_close(&launch.socket);
	if (error)
		process_end(process);
	return error;
}

/* The host never waits for a helper to read. */
static int send_to(int socket, const void *data, size_t size)
{
	return send(socket, data, size, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

int process_send(const struct process *process, const void *data, size_t size)
{
	return send_to(process->socket, data, size);
}

int process_send_fd(const struct process *process, int fd)
{
	return send_fd(process->socket, fd);
}

int process_add_workers(const struct process *process, size_t count)
{
	const char tokens[WORKERS_AT_ONCE] = "";

	return send_to(process->tokens, tokens, min(count, sizeof(tokens)));
}

bool process_ends_within(const struct process *process, int milliseconds)
{
	struct pollfd end = { .fd = process->pidfd, .events = POLLIN };

	return process->pidfd >= 0 && TEMP_FAILURE_RETRY(poll(&end, 1, milliseconds)) == 1;
}

void process_forget(struct process *process)
{
	file_close(&process->pidfd);
	file_close(&process->tokens);
	file_close(&process->socket);
}

/* A host that has dropped its rights cannot kill it, but the end of the tokens ends it too. */
void process_end(struct process *process)
{
	if (process->pidfd >= 0) {
		syscall(__NR_pidfd_send_signal, process->pidfd, SIGKILL, NULL, 0);
		shutdown(process->tokens, SHUT_RDWR);
		process_ends_within(process, -1);
		/* For a host that adopts orphans. */
		waitid(P_PIDFD, process->pidfd, &(siginfo_t){ 0 }, WEXITED | WNOHANG);
	}
	process_forget(process);
}
