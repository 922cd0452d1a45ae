/*
 * The caller's resource limits. A process always reaches its own. The supervisor reaches them only
 * while the caller's real, effective and saved ids are alike, or with CAP_SYS_RESOURCE.
 */
#include <stdio.h>
#include <stdlib.h>

#include "filters/policy/caller.h"
#include "supervisor/server/job.h"

/* In /proc/PID/limits, which has a heading and then a line for each resource. */
#define COLUMN_SOFT 26
#define COLUMN_HARD 47

struct change {
	int resource;
	const struct rlimit *wanted;
	struct rlimit *old;
};

static long make_change(struct task *task, void *data)
{
	const struct change *change = data;

	return sys(prlimit64, task->tid, change->resource, change->wanted, change->old);
}

static rlim_t parse_limit(const char *text)
{
	return starts_with(text, "unlimited") ? RLIM_INFINITY : strtoull(text, NULL, 10);
}

long limits_read(int resource, struct rlimit *limit)
{
	long error = sys(prlimit64, job->task->tid, resource, NULL, limit);
	char line[128];
	FILE *file;

	if (error != -EPERM)
		return error;
	format(line, sizeof(line), "/proc/%d/limits", job->task->tid);
	file = fopen(line, "re");
	if (!file)
		return error;
	for (int i = -1; error && fgets(line, sizeof(line), file); i++) {
		if (i < 0 || i != resource || strlen(line) <= COLUMN_HARD)
			continue;
		*limit = (struct rlimit){ parse_limit(line + COLUMN_SOFT),
					  parse_limit(line + COLUMN_HARD) };
		error = 0;
	}
	fclose(file);
	return error;
}

u64 caller_hard_limit(const struct call *call, int resource)
{
	struct rlimit limit;

	(void)call;
	return limits_read(resource, &limit) ? 0 : limit.rlim_max;
}

long limits_change(const struct call *call)
{
	struct change change = { (int)call->arg[1], (void *)call->arg[2], (void *)call->arg[3] };
	long result = make_change(job->task, &change);

	if (result != -EPERM ||
	    (change.wanted && change.wanted->rlim_max > caller_hard_limit(call, change.resource)))
		return result;
	if (ids_reach(make_change, &(struct change){ .resource = change.resource }) != -EPERM)
		return ids_reach(make_change, &change);
	/* Then the caller lacks that capability too, and the kernel lets it raise no hard limit. */
	return job->rules->level[job->data.nr] < LEVEL_STRICT ? -EJUSTRETURN : result;
}
