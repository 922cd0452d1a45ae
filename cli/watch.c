#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "cli/watch.h"
#include "cli/witness.h"

#define WAKE_MILLISECONDS 100

static sigset_t all_signals, first_mask;
static struct sigaction first_child_action;

int lift_descriptor(int fd)
{
	int lifted;

	if (fd < 0 || fd > STDERR_FILENO)
		return fd;
	lifted = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	close(fd);
	return lifted;
}

static u64 now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

/* For poll(). */
static int time_left(const struct watch *watch)
{
	u64 time = watch->deadline ? now() : 0;

	if (!watch->deadline)
		return -1;
	return time >= watch->deadline ? 0 : (int)min(watch->deadline - time, (u64)INT_MAX);
}

pid_t fork_bound(void)
{
	pid_t parent = getpid(), child = fork();

	if (!child && (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent))
		_exit(EXIT_JENNY);
	return child;
}

static void take_default_action(int number)
{
	sigset_t one;

	sigemptyset(&one);
	sigaddset(&one, number);
	signal(number, SIG_DFL);
	kill(getpid(), number);
	sigprocmask(SIG_UNBLOCK, &one, NULL);
	sigprocmask(SIG_BLOCK, &one, NULL);
}

void end_as(int status)
{
	if (WIFSIGNALED(status)) {
		prctl(PR_SET_DUMPABLE, 0);
		take_default_action(WTERMSIG(status));
	}
	exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

static bool is_stopped(pid_t process)
{
	char text[512];
	const char *end;
	long size;
	int fd;

	snprintf(text, sizeof(text), "/proc/%d/stat", process);
	fd = open(text, O_RDONLY);
	size = read(fd, text, sizeof(text) - 1);
	close(fd);
	end = size > 0 ? memrchr(text, ')', size) : NULL;
	return end && end + 2 < text + size && end[2] == 'T';
}

static _Noreturn void look_out(const struct watch *watch, pid_t sleeper)
{
	for (;;) {
		poll(NULL, 0, WAKE_MILLISECONDS);
		if (!time_left(watch) || !is_stopped(watch->child))
			sigqueue(sleeper, SIGCONT, (union sigval){ .sival_int = sleeper });
	}
}

/*
 * The shell sees a job stop only if this process does. Meanwhile a helper looks out for the
 * deadline, and for a child that someone continued by itself.
 */
static void stop_too(const struct watch *watch, int number)
{
	pid_t self = getpid(), helper = fork_bound();

	if (!helper)
		look_out(watch, self);
	if (helper < 0)
		return;
	take_default_action(number);
	kill(helper, SIGKILL);
	waitpid(helper, NULL, 0);
}

/* What goes to the whole process group, as the terminal's signals do, the child has already. */
static bool is_for_child(const struct watch *watch, const struct signalfd_siginfo *info)
{
	int number = (int)info->ssi_signo;
	bool hangs_up = number == SIGHUP || number == SIGCONT;
	bool to_group = (number != SIGCHLD || info->ssi_code <= SI_USER) &&
			witness_saw(number, (int)info->ssi_pid);

	if (to_group && getpgid(watch->child) == getpgrp())
		return false;
	if (info->ssi_code == SI_QUEUE)
		return number != SIGCONT || info->ssi_int != getpid();
	if (info->ssi_code <= SI_USER)
		return (pid_t)info->ssi_pid != getpid();
	if (number == SIGCHLD)
		return false;
	return number == SIGALRM || (hangs_up && getsid(0) == getpid()) ||
	       getpgid(watch->child) != getpgrp();
}

/* True once the child has ended. @whom is the child, or -1 to reap orphans too. */
static bool take_signal(struct watch *watch, pid_t whom)
{
	struct signalfd_siginfo info;
	pid_t process;
	int status;

	if (read(watch->signals, &info, sizeof(info)) == sizeof(info) && is_for_child(watch, &info))
		kill(watch->child, (int)info.ssi_signo);
	while ((process = waitpid(whom, &status, WNOHANG | WUNTRACED | __WALL)) > 0) {
		if (process == watch->child && WIFSTOPPED(status)) {
			stop_too(watch, WSTOPSIG(status));
		} else if (process == watch->child) {
			watch->status = status;
			return true;
		}
	}
	return false;
}

/* Until a child is reaped its id is nobody else's. Its own children come here when it dies. */
static void kill_children(void)
{
	while (waitpid(-1, NULL, WNOHANG | __WALL) >= 0) {
		FILE *list = fopen("/proc/thread-self/children", "re");
		char word[16];
		int killed = 0;

		if (!list) {
			say("processes may be left running: /proc lists no children here (%s)",
			    strerror(errno));
			return;
		}
		while (fscanf(list, "%15s", word) == 1)
			killed += !kill((pid_t)strtol(word, NULL, 10), SIGKILL);
		fclose(list);
		while (killed--)
			waitpid(-1, NULL, __WALL);
	}
}

/* False if the child still runs. */
static bool follow(struct watch *watch, pid_t whom)
{
	struct pollfd polled[] = { { watch->signals, POLLIN, 0 }, { watch->fd, POLLIN, 0 } };

	/* Or whoever is at the other end of a pipe would not see the command close it. */
	close(STDIN_FILENO);
	close(STDOUT_FILENO);
	while (!(watch->timed_out = !time_left(watch))) {
		if (poll(polled, ARRAY_SIZE(polled), time_left(watch)) <= 0)
			continue;
		if (polled[1].revents && !watch->on_input())
			return false;
		if (polled[0].revents && take_signal(watch, whom))
			return true;
	}
	return false;
}

static pid_t start(struct watch *watch)
{
	watch->signals = lift_descriptor(signalfd(-1, &all_signals, SFD_CLOEXEC | SFD_NONBLOCK));
	watch->deadline = watch->milliseconds ? now() + watch->milliseconds : 0;
	watch->child = watch->signals < 0 ? -1 : fork_bound();
	if (!watch->child)
		close(watch->signals);
	else if (watch->child > 0)
		witness_start();
	return watch->child;
}

void watch_prepare(void)
{
	struct watch outer = { .fd = -1 };

	sigfillset(&all_signals);
	sigprocmask(SIG_SETMASK, &all_signals, &first_mask);
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &first_child_action);

	/* Children from before an exec are not the jail's. A new process has none. */
	if (waitid(P_ALL, 0, &(siginfo_t){ 0 }, WEXITED | WNOHANG | WNOWAIT | __WALL) ||
	    !start(&outer))
		return;
	if (outer.child < 0)
		fatal("cannot start a process: %s", strerror(errno));
	follow(&outer, outer.child);
	end_as(outer.status);
}

pid_t watch_fork(struct watch *watch)
{
	pid_t child = prctl(PR_SET_CHILD_SUBREAPER, 1) ? -1 : start(watch);

	if (!child) {
		sigaction(SIGCHLD, &first_child_action, NULL);
		sigprocmask(SIG_SETMASK, &first_mask, NULL);
	}
	return child;
}

void watch_wait(struct watch *watch)
{
	if (!follow(watch, -1))
		kill(watch->child, SIGKILL);
	kill_children();
}
