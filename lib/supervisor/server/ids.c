/* A worker acts with its caller's ids. In the kernel, these belong to a thread. */
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "filters/policy/caller.h"
#include "supervisor/server/job.h"

#define KNOWN_BYTES_MAX (64UL << 20)

enum {
	REAL,
	EFFECTIVE,
	SAVED,
	FILES,
	ID_KINDS
};

/* Equal ones are the same object. */
struct ids {
	const struct ids *next;
	u64 capabilities, permitted;
	u32 user[ID_KINDS], group[ID_KINDS];
	u32 group_count, groups[];
};

static __thread const struct ids *own;
static __thread int own_umask = -1;

bool ids_may_change(long nr)
{
	return nr == NR_setuid || nr == NR_setgid || nr == NR_setreuid || nr == NR_setregid ||
	       nr == NR_setresuid || nr == NR_setresgid || nr == NR_setfsuid || nr == NR_setfsgid ||
	       nr == NR_setgroups || nr == NR_capset;
}

char *status_read(int id)
{
	char path[32], *text = NULL;
	size_t size = 0;
	FILE *file;

	format(path, sizeof(path), "/proc/%d/status", id);
	file = fopen(path, "re");
	if (!file)
		return NULL;
	if (getdelim(&text, &size, '\0', file) < 0) {
		free(text);
		text = NULL;
	}
	fclose(file);
	return text;
}

const char *status_field(const char *text, const char *name)
{
	const char *line = text ? strstr(text, name) : NULL;

	return line ? line + strlen(name) : "";
}

static u32 read_numbers(const char *text, u32 *numbers, u32 room)
{
	u32 count = 0;

	for (; count < room; count++) {
		text += strspn(text, " \t");
		if (*text < '0' || *text > '9')
			break;
		numbers[count] = parse_number(&text, 10);
	}
	return count;
}

static size_t size_of(const struct ids *ids)
{
	return offsetof(struct ids, groups) + ids->group_count * sizeof(u32);
}

/* Takes over @new. NULL if a program has gone through too many. */
static const struct ids *intern(struct ids *new)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static const struct ids *known;
	static size_t bytes;
	const struct ids *ids;

	pthread_mutex_lock(&lock);
	for (ids = known; ids; ids = ids->next)
		if (ids->group_count == new->group_count &&
		    !memcmp(&ids->capabilities, &new->capabilities,
			    size_of(new) - offsetof(struct ids, capabilities)))
			break;
	if (ids || bytes > KNOWN_BYTES_MAX) {
		free(new);
	} else {
		bytes += size_of(new);
		new->next = known;
		ids = known = new;
	}
	pthread_mutex_unlock(&lock);
	return ids;
}

static const struct ids *read_ids(int tid)
{
	char *text = status_read(tid);
	const char *groups = status_field(text, "\nGroups:\t");
	u32 room = strcspn(groups, "\n") / 2 + 1;
	struct ids *ids = allocate(sizeof(*ids) + room * sizeof(u32));
	bool whole = read_numbers(status_field(text, "\nUid:"), ids->user, ID_KINDS) == ID_KINDS &&
		     read_numbers(status_field(text, "\nGid:"), ids->group, ID_KINDS) == ID_KINDS;

	ids->group_count = read_numbers(groups, ids->groups, room);
	ids->capabilities = strtoull(status_field(text, "\nCapEff:\t"), NULL, 16);
	ids->permitted = strtoull(status_field(text, "\nCapPrm:\t"), NULL, 16);
	free(text);
	if (whole)
		return intern(ids);
	free(ids);
	return NULL;
}

static long set_capabilities(u64 wanted)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[2] = { 0 };

	sys(capget, &header, sets);
	sets[0].effective = sets[0].permitted & wanted;
	sets[1].effective = sets[1].permitted & (wanted >> 32);
	return sys(capset, &header, sets);
}

/* Without CAP_SETGID nobody's groups can have changed. */
static long set_groups(const struct ids *ids)
{
	long error = sys(setgroups, ids->group_count, ids->groups);

	return error == -EPERM && sys(getgroups, 0, NULL) == ids->group_count ? 0 : error;
}

/* The saved ids and the permitted capabilities stay, as the way back. */
static long become(const struct ids *ids)
{
	long error = set_capabilities(~0UL)						 ?:
			     set_groups(ids)						 ?:
			     sys(setresgid, ids->group[REAL], ids->group[EFFECTIVE], -1) ?:
			     sys(setresuid, ids->user[REAL], ids->user[EFFECTIVE], -1)	 ?:
			     set_capabilities(~0UL);

	sys(setfsgid, ids->group[FILES]);
	sys(setfsuid, ids->user[FILES]);
	sys(prctl, PR_SET_DUMPABLE, 0);
	if (sys(setfsuid, -1) != ids->user[FILES] || sys(setfsgid, -1) != ids->group[FILES])
		return -EPERM;
	return error ?: set_capabilities(ids->capabilities);
}

long ids_take_on(void)
{
	struct task *task = job->task;
	mode_t mask = READ_ONCE(task->family->umask);
	const struct ids *ids;

	if ((int)mask != own_umask)
		umask(mask);
	own_umask = (int)mask;
	if (!config.privileged)
		return 0;
	pthread_mutex_lock(&task->lock);
	if (!task->ids && !task->dead)
		task->ids = read_ids(task->tid);
	ids = task->ids;
	pthread_mutex_unlock(&task->lock);
	if (ids && ids != own)
		own = become(ids) ? NULL : ids;
	return ids && own ? 0 : -EPERM;
}

/* Those that the kernel gives the caller for an access() by its real ids. */
static u64 real_capabilities(void)
{
	u64 usual = own->user[REAL] ? 0 : own->permitted;
	long bits = usual == own->capabilities ? 0 : errand(prctl, PR_GET_SECUREBITS);

	return bits > 0 && (bits & SECBIT_NO_SETUID_FIXUP) ? own->capabilities : usual;
}

/* Left to itself, the kernel would go by the permitted capabilities of the worker. */
long caller_access(int fd, unsigned long mode, u32 flags)
{
	bool by_real = own && !(flags & AT_EACCESS), switches;
	u64 capabilities = by_real ? real_capabilities() : 0;
	long result = 0;

	switches = by_real &&
		   (capabilities != own->capabilities || own->user[FILES] != own->user[REAL] ||
		    own->group[FILES] != own->group[REAL]);
	if (switches) {
		sys(setfsgid, own->group[REAL]);
		sys(setfsuid, own->user[REAL]);
		result = set_capabilities(capabilities);
	}
	flags |= AT_EMPTY_PATH | (by_real ? AT_EACCESS : 0);
	result = result ?: sys(faccessat2, fd, "", mode, flags);
	if (switches && become(own))
		fatal("the supervisor cannot take on its caller's ids again");
	return result;
}

static bool is_refusal(long result)
{
	return result == -EPERM || result == -EACCES;
}

static long try_reach(long (*reach)(struct task *task, void *data), void *data)
{
	struct task *task = job->task;
	long result;

	pthread_mutex_lock(&task->lock);
	result = task->dead ? -ESRCH : reach(task, data);
	if (is_refusal(result) && own && !set_capabilities(~0UL)) {
		result = reach(task, data);
		if (set_capabilities(own->capabilities))
			fatal("the supervisor cannot give up its capabilities");
	}
	pthread_mutex_unlock(&task->lock);
	return result;
}

/* A change of ids has made the caller undumpable, and without CAP_SYS_PTRACE that hides it. */
long ids_reach(long (*reach)(struct task *task, void *data), void *data)
{
	long result = try_reach(reach, data);

	if (is_refusal(result) && !errand(prctl, PR_GET_DUMPABLE) &&
	    !errand(prctl, PR_SET_DUMPABLE, 1))
		result = try_reach(reach, data);
	return result;
}
