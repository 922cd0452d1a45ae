/* Makes syscalls fail, as $JENNY_INJECT says: "write:ENOSPC:3+,open:EACCES:/etc/passwd". */
#include <stdio.h>
#include <stdlib.h>

#include "jenny.h"
#include "syscall/table.h"

#define FAULTS_MAX 64
#define ERRNO_END 200

static struct fault {
	long nr;
	int error;
	const char *path; /* NULL for any */
	unsigned long first, last, seen;
} faults[FAULTS_MAX];

static size_t fault_count;

static bool names(const trace_info_t *ti, const char *path)
{
	for (int i = 0; i < 6; i++)
		if (syscall_find(ti->syscall_nr)->arg[i].kind == ARG_PATH && ti->args[i] &&
		    !strcmp((const char *)ti->args[i], path))
			return true;
	return false;
}

static void inject(trace_info_t *ti)
{
	int error = 0;

	if (IS_SYSCALL_EXIT(ti))
		return;
	for (struct fault *each = faults; each < faults + fault_count; each++) {
		unsigned long number;

		if (each->nr != ti->syscall_nr || (each->path && !names(ti, each->path)))
			continue;
		number = __atomic_add_fetch(&each->seen, 1, __ATOMIC_RELAXED);
		if (!error && each->first <= number && number <= each->last)
			error = each->error;
	}
	if (error)
		SYSFILTER_RETURN(ti, -error);
}

static int error_named(const char *name)
{
	for (int error = 1; name && error < ERRNO_END; error++)
		if (strerrorname_np(error) && !strcasecmp(strerrorname_np(error), name))
			return error;
	return 0;
}

static bool parse_when(struct fault *fault, char *text)
{
	fault->first = 1;
	fault->last = UINT64_MAX;
	if (!text || strchr(text, '/')) {
		fault->path = text;
		return true;
	}
	if (*text < '1' || *text > '9')
		return false;
	fault->first = strtoul(text, &text, 10);
	if (!*text)
		fault->last = fault->first;
	return !*text || !strcmp(text, "+");
}

/* NULL, or what is wrong. */
static const char *add_fault(char *text)
{
	struct fault *fault = &faults[fault_count];

	if (fault_count == FAULTS_MAX)
		return "there can be at most 64";
	text += strspn(text, " ");
	fault->nr = syscall_number(strsep(&text, ":"));
	if (fault->nr < 0)
		return "it must start with the name of a syscall";
	fault->error = error_named(strsep(&text, ":"));
	if (!fault->error)
		return "an error such as EIO must follow the first colon";
	if (!parse_when(fault, text))
		return "a number from 1, a number and +, or a path must follow the second colon";
	fault_count++;
	return jenny_sysfilter_domain(JENNY_ROOT, fault->nr, inject) ? jenny_error() : NULL;
}

int jenny_plugin_init(void)
{
	const char *why = NULL;

	for (char *list = getenv("JENNY_INJECT") ?: (char[]){ "" }; list && !why;)
		why = add_fault(strsep(&list, ","));
	if (why)
		fprintf(stderr, "jenny: fault %zu of JENNY_INJECT: %s, as in write:ENOSPC:3+\n",
			fault_count + 1, why);
	return why ? -1 : 0;
}
