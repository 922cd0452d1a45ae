#include <fcntl.h>
#include <sys/stat.h>

#include "domain/guest_calls.h"
#include "sandbox/calls.h"
#include "sandbox/sandbox.h"

static __thread struct loading *wanted __attribute__((tls_model("initial-exec")));

static long give(int fd, int domain)
{
	int given = lib_keep_fd(fd);

	if (given < 0)
		return -EMFILE;
	return jenny_fd_give(given, domain) ? -EBADF : given;
}

static void open_for_loader(trace_info_t *ti)
{
	const char *path = (const char *)ti->args[0];
	int fd;

	if (!path || !wanted || ((int)ti->args[1] & ~O_CLOEXEC) != O_RDONLY)
		SYSFILTER_RETURN(ti, -EPERM);
	fd = loading_open(wanted, path);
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

static int allow(int domain, const u16 *calls, size_t count)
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

int calls_restrict(int domain, struct loading *loading)
{
	wanted = loading;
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
