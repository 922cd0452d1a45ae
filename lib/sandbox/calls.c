#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "domain/guest_calls.h"
#include "sandbox/calls.h"
#include "sandbox/sandbox.h"

#define CACHE "/etc/ld.so.cache"

static __thread const char *wanted __attribute__((tls_model("initial-exec")));

static long give(int fd, int domain)
{
	/* A standard descriptor cannot be given. */
	int given = fd > STDERR_FILENO ? fd : fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	if (given != fd)
		close(fd);
	if (given < 0)
		return -EMFILE;
	return jenny_fd_give(given, domain) ? -EBADF : given;
}

/*
 * A constructor can ask too, so anything else looks absent. The name is checked first, as closing
 * a file would drop the host's locks on it.
 */
int calls_open_for_loader(const char *path, const char *library)
{
	int fd = -1;

	if (!strcmp(path, CACHE))
		fd = open(CACHE, O_RDONLY | O_CLOEXEC);
	else if (strstr(basename(path), ".so") || !strcmp(path, library))
		fd = search_open_library(path);
	return fd >= 0 || fd == -EMFILE ? fd : -ENOENT;
}

static void open_for_loader(trace_info_t *ti)
{
	const char *path = (const char *)ti->args[0];
	int fd;

	if (!path || !wanted || ((int)ti->args[1] & ~O_CLOEXEC) != O_RDONLY)
		SYSFILTER_RETURN(ti, -EPERM);
	fd = calls_open_for_loader(path, wanted);
	SYSFILTER_RETURN(ti, fd < 0 ? fd : give(fd, ti->did));
}

/* The loader asks only whether a folder is worth searching. The truth would map the disk. */
static void stat_for_loader(trace_info_t *ti)
{
	if (!ti->args[1])
		SYSFILTER_RETURN(ti, -EPERM);
	*(struct stat *)ti->args[1] = (struct stat){ .st_mode = S_IFDIR };
	SYSFILTER_RETURN(ti, 0);
}

static int allow(int domain, const short *calls, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (jenny_sysfilter_domain(domain, calls[i], SYSCALL_ALLOWED))
			return -1;
	return 0;
}

static int filter_the_rest(int domain, jenny_filter filter)
{
	return jenny_sysfilter_domain(domain, JENNY_ALL_SYSCALLS, filter) ?:
		       allow(domain, harmless, ARRAY_SIZE(harmless));
}

static int filter_paths(int domain, jenny_filter on_open, jenny_filter on_stat)
{
	return jenny_sysfilter_domain(domain, SYS_open, on_open) ?:
		       jenny_sysfilter_domain(domain, SYS_stat, on_stat);
}

int calls_restrict(int domain, const char *path)
{
	wanted = path;
	return filter_the_rest(domain, SYSCALL_DENIED)				 ?:
		       allow(domain, on_descriptors, ARRAY_SIZE(on_descriptors)) ?:
		       filter_paths(domain, open_for_loader, stat_for_loader);
}

int calls_settle(int domain, const struct jenny_lib_options *options)
{
	wanted = NULL;
	if (!options->policy && !options->filter)
		return filter_paths(domain, SYSCALL_DENIED, SYSCALL_DENIED);
	if (options->policy && jenny_policy_bind(options->policy, domain))
		return -1;
	return filter_the_rest(domain, options->filter);
}
