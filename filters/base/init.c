/* What the base rules need of the process before any domain code runs. */
#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/statfs.h>

#include "filters/base/capabilities.h"
#include "filters/base/inspect.h"
#include "filters/base/rules.h"
#include "monitor/config.h"
#include "monitor/fd.h"

static void require(long result, const char *step)
{
	if (result < 0)
		fatal("cannot start: the kernel refused to %s (error %ld); run the program outside "
		      "the seccomp filter or security module that forbids it",
		      step, -result);
}

static void admit_inherited(int fd)
{
	const char *why = inspect_foreign(root_domain, fd);

	if (why)
		fatal("cannot start: descriptor %d is open, and %s; close it, or pass its data "
		      "through a pipe",
		      fd, why);
	if (fd_adopt(root_domain, fd) < 0)
		fatal("cannot start: out of memory; raise the process's memory limit");
}

static void admit_all_inherited(void)
{
	long list = sys(open, "/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC), size;
	char entries[1024] __attribute__((aligned(8)));
	struct statfs mount;

	if (list == -EMFILE)
		fatal("cannot start: no descriptor is free; raise the limit with ulimit -n");
	if (list < 0 || sys(fstatfs, list, &mount) || mount.f_type != PROC_SUPER_MAGIC)
		fatal("cannot start: /proc does not show this process; mount procfs there");
	while ((size = sys(getdents64, list, entries, sizeof(entries))) > 0) {
		for (long at = 0; at < size; at += ((struct dirent64 *)&entries[at])->d_reclen) {
			const char *name = &entries[at] + offsetof(struct dirent64, d_name);
			long fd = *name == '.' ? list : (long)parse_number(&name, 10);

			if (fd != list)
				admit_inherited((int)fd);
		}
	}
	require(size, "list descriptors");
	sys(close, list);
}

void base_rules_init(void)
{
	long persona = sys(personality, PERSONALITY_QUERY);

	require(persona, "report the personality");
	if (persona & PERSONALITY_UNSAFE)
		require(sys(personality, persona & ~PERSONALITY_UNSAFE), "change the personality");
	admit_all_inherited();
	require(sys(prctl, PR_SET_NO_NEW_PRIVS, 1), "set no_new_privs");
	require(sys(prctl, PR_SET_DUMPABLE, 0), "turn off core dumps");
	if (config.privileged)
		require(capabilities_drop(), "drop capabilities");
}
