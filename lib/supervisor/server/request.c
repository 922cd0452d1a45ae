/* What a confined process may ask of its supervisor. None of it takes a rule away. */
#include <stdlib.h>

#include "domain/request.h"
#include "supervisor/server/job.h"

/* What programs may make the supervisor keep, as rules are never freed. */
#define BOUND_BYTES_MAX BIT(29)

struct beginning beginning = { .ruleset = -1 };

/* Both descriptors close on exec. */
static long take_back(long fd)
{
	return job->task->family->next_rules ? 0 : errand(close, fd);
}

/* The process itself might be refused these calls, and the program must not have the listener. */
static long begin(void)
{
	long fd;

	if (__atomic_exchange_n(&beginning.pid, 0, __ATOMIC_ACQ_REL) != job->task->tid)
		return -EINVAL;
	if (take_back(beginning.listener))
		return -EPERM;
	if (beginning.ruleset < 0)
		return 0;
	fd = answer_give(beginning.ruleset, true);
	return fd < 0 ? fd : errand(landlock_restrict_self, fd) ?: take_back(fd);
}

static long install(const struct rules *rules, const struct rules *outer)
{
	struct {
		struct sock_fprog head;
		struct sock_filter steps[SUPERVISOR_PROGRAM_MAX];
	} program = { 0 };
	long memory, error;

	program.head.len = program_make_inner(rules, outer, program.steps);
	memory = program.head.len ? errand_map(sizeof(program)) : 0;
	if (memory <= 0)
		return memory;
	program.head.filter = (struct sock_filter *)(memory + sizeof(program.head));
	error = job_write(memory, &program, sizeof(program)) ?:
			errand(seccomp, SECCOMP_SET_MODE_FILTER,
			       SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_SPEC_ALLOW, memory);
	errand(munmap, memory, sizeof(program));
	return error ? refuse(ENOMEM, "seccomp takes no further filter for this process") : 0;
}

static long read_parts(struct config_policy *parts, size_t size)
{
	static size_t bound_bytes;
	void *data;

	if (size > BOUND_BYTES_MAX ||
	    __atomic_add_fetch(&bound_bytes, size + 2 * sizeof(struct rules), __ATOMIC_RELAXED) >
		    BOUND_BYTES_MAX ||
	    !(data = malloc(size)))
		return refuse(ENOMEM, "the supervisor has no room for a further policy");
	*parts = (struct config_policy){ data, size };
	return job_read(data, job->data.args[3], size) ?
		       refuse(EFAULT, "the policy is not readable") :
		       0;
}

static long bind(void)
{
	struct family *family = job->task->family;
	const struct rules *outer = job->rules, *rules;
	struct supervisor_greeting greeting;
	struct config_policy parts = { 0 };
	long error;

	if (job_read(&greeting, job->data.args[2], sizeof(greeting)))
		return refuse(EFAULT, "the request is not readable");
	if (READ_ONCE(family->next_rules))
		return refuse(EBUSY, "other rules wait for the next exec");
	if (!greeting.size)
		return 0;
	job->acted = true;
	error = read_parts(&parts, greeting.size);
	error = error ?: rules_add(outer, parts, family->pid, &rules) ?: install(rules, outer);
	if (!error && greeting.from_exec)
		WRITE_ONCE(family->next_rules, rules);
	else if (!error && !__atomic_compare_exchange_n(&family->rules, &outer, rules, false,
							__ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
		error = refuse(EAGAIN, "another thread has bound a policy meanwhile; try again");
	return error;
}

long request_serve(void)
{
	long result;

	switch (job->data.args[1]) {
	case SUPERVISOR_PROBE:
		return 0;
	case SUPERVISOR_BEGIN:
		return begin();
	case SUPERVISOR_BIND:
		result = bind();
		if (result)
			job_write(job->data.args[4], hosted_error(), strlen(hosted_error()) + 1);
		return result;
	case SUPERVISOR_HAS_PLUGIN:
		return plugin_is_named(job->data.args[2]);
	default:
		return -EINVAL;
	}
}
