/*
 * What the shared code expects of the monitor. There is one domain, which owns everything, and
 * no program can touch a local descriptor, so none needs a pin.
 */
#include <asm/prctl.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "code/code.h"
#include "filters/base/memory.h"
#include "filters/base/rules.h"
#include "filters/policy/caller.h"
#include "monitor/fd.h"
#include "monitor/memory.h"
#include "monitor/thread.h"
#include "monitor/upcalls.h"
#include "supervisor/server/job.h"

#define CANNOT_START "cannot start: "

struct config config = { .guard_calls = true };
struct domain *root_domain;
int domains_used;
void (*hosted_on_fatal)(const char *why);

static __thread char sentence[SUPERVISOR_ERROR_SIZE];
static unsigned int inherited_end;

/* With a working directory and a umask of its own. */
void hosted_start_thread(void)
{
	static struct process process = { .threads = 1 };
	struct thread *thread = pages_alloc(sizeof(*thread) + ARGS_SIZE, 0);

	if (!thread || unshare(CLONE_FS) || sys(arch_prctl, ARCH_SET_GS, thread))
		fatal("the supervisor cannot start a thread; check the memory limit, and allow unshare(CLONE_FS)");
	thread->self = thread;
	thread->process = &process;
	thread->args = (char *)(thread + 1);
}

void hosted_end_thread(void)
{
	pages_free(current(), sizeof(struct thread) + ARGS_SIZE);
}

/* On the caller's standard error, as the supervisor holds no pipe open. */
void say_line(const char *line, size_t length)
{
	int fd = STDERR_FILENO;

	if (!job) {
		sys(write, fd, line, length);
	} else if (!caller_borrow(NULL, fd, &fd)) {
		sys(write, fd, line, length);
		caller_return(fd);
	}
}

/* The kernel then kills every confined process. */
void fatal(const char *text, ...)
{
	va_list args;

	va_start(args, text);
	vformat(sentence, sizeof(sentence), text, args);
	va_end(args);
	job = NULL;
	if (hosted_on_fatal)
		hosted_on_fatal(sentence +
				(starts_with(sentence, CANNOT_START) ? strlen(CANNOT_START) : 0));
	else
		say("%s", sentence);
	_exit(EXIT_JENNY);
}

void hosted_stop_all(const char *why)
{
	sigset_t set;

	/* The program could make the message wait for ever. */
	sigemptyset(&set);
	sigaddset(&set, SIGALRM);
	signal(SIGALRM, SIG_DFL);
	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
	alarm(1);
	say("stopped: %s", why);
	errand(exit_group, EXIT_JENNY);
	_exit(EXIT_JENNY);
}

long deny(const struct call *call, int error, const char *why)
{
	if (config.log_denials)
		say("domain 0: %s (%ld) refused: %s",
		    syscall_find(call->nr)->name ?: "unknown call", call->nr, why);
	return -error;
}

long refuse(int error, const char *text, ...)
{
	va_list args;

	va_start(args, text);
	vformat(sentence, sizeof(sentence), text, args);
	va_end(args);
	return -error;
}

const char *hosted_error(void)
{
	return sentence;
}

void *pages_alloc(size_t size, int key)
{
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	(void)key;
	return pages == MAP_FAILED ? NULL : pages;
}

void pages_free(void *pages, size_t size)
{
	munmap(pages, size);
}

void *heap_alloc(size_t size)
{
	return calloc(1, size);
}

bool domain_governs(const struct domain *domain, const struct domain *other)
{
	(void)domain;
	(void)other;
	return true;
}

bool domain_owns(const struct domain *domain, int owner)
{
	(void)domain;
	(void)owner;
	return true;
}

bool domain_owns_all(const struct domain *domain)
{
	(void)domain;
	return true;
}

void domain_refresh(struct domain *domain)
{
	(void)domain;
}

bool memory_owned(const struct call *call, unsigned long start, unsigned long size)
{
	(void)call;
	(void)start;
	(void)size;
	return true;
}

void code_note_descriptor(int fd)
{
	inherited_end = job ? inherited_end : max(inherited_end, (unsigned int)fd + 1);
}

/* While it starts, this bounds what was inherited. Later it must cut no call's sets short. */
unsigned int fd_limit(void)
{
	return job ? INT32_MAX : inherited_end;
}

bool fd_is_open(int fd)
{
	return fcntl(fd, F_GETFD) >= 0;
}

long fd_adopt(const struct domain *domain, long fd)
{
	(void)domain;
	return fd;
}

long fd_hold(long fd)
{
	return fd;
}

void fd_release(int fd)
{
	close(fd);
}

long fd_close(const struct domain *domain, int fd)
{
	(void)domain;
	return sys(close, fd);
}

int fd_pin(const struct domain *domain, int fd)
{
	(void)domain;
	(void)fd;
	return 0;
}

void fd_unpin(int fd)
{
	(void)fd;
}

long call_using(struct call *call, int fd)
{
	(void)fd;
	return caller_syscall(call);
}
