#include <arpa/inet.h>
#include <netdb.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "policy/jail.h"
#include "policy/module.h"
#include "policy/settings.h"

struct job {
	struct policy_order *order;
	struct scratch scratch;
};

static void find_host(struct spec *spec, const char *name)
{
	struct addrinfo *found;

	if (getaddrinfo(name, NULL, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &found))
		return;
	for (const struct addrinfo *each = found; each; each = each->ai_next) {
		struct spec_host host = { .name = name };
		char text[NI_MAXHOST];

		if (!getnameinfo(each->ai_addr, each->ai_addrlen, text, sizeof(text), NULL, 0,
				 NI_NUMERICHOST) &&
		    address_parse(text, host.address))
			*list_add(spec, &spec->hosts) = host;
	}
	freeaddrinfo(found);
}

/* With no exit signal, the child is one that wait() does not see. */
static void remove_after_exit(struct spec *spec, const struct scratch *scratch)
{
	int process = (int)syscall(__NR_pidfd_open, getpid(), 0), error;
	long child = process < 0 ? -1 : syscall(__NR_clone, 0, 0, 0, 0, 0);
	sigset_t all;

	if (!child) {
		sigfillset(&all);
		sigprocmask(SIG_SETMASK, &all, NULL);
		setsid();
		dup2(process, 0);
		close_range(1, ~0U, 0);
		scratch_hold(scratch);
		scratch_sweep(scratch);
		TEMP_FAILURE_RETRY(poll(&(struct pollfd){ .events = POLLIN }, 1, -1));
		scratch_remove(scratch);
		_exit(0);
	}
	error = errno;
	close(process);
	if (child < 0)
		spec_fail(spec, "no process can be started to clean up after this one: %s",
			  strerror(error));
}

static bool sets_variables(const struct spec *spec)
{
	for_each(variable, &spec->variables)
		if (strchr(*variable, '='))
			return true;
	return false;
}

static void refuse_what_needs_jenny_run(struct spec *spec, enum policy_purpose purpose)
{
	spec->place = spec->process_rule;
	if (purpose != FOR_PRELOAD && spec->place.file)
		spec_fail(
			spec,
			"[process] applies only to a program as it starts; use jenny run, or leave it out");
	spec->place.line = 0;
	if (spec->milliseconds || spec->processes || sets_variables(spec))
		spec_fail(spec, "time, processes and env NAME=value need jenny run --policy");
}

static void add_storage(struct spec *spec, struct occasion *occasion, struct job *job)
{
	const char *directory = getenv(STORAGE_VARIABLE);

	spec->any_peer = spec->any_process = true;
	jail_add_storage(spec, occasion, &job->scratch, directory && *directory ? directory : NULL);
}

static void enter(struct spec *spec, char **environment)
{
	int error;

	jail_check_descriptors(spec);
	jail_cut_environment(spec, environment);
	error = jail_enter(spec);
	if (error)
		spec_fail(spec, "the limits cannot be set: %s", strerror(-error));
}

static void work(struct spec *spec, void *data)
{
	struct job *job = data;
	struct policy_order *order = job->order;
	struct occasion occasion = { .flags = order->say_denials ? POLICY_SAY : 0 };
	const struct policy *policy;

	jail_begin(spec);
	if (order->text)
		spec_parse(spec, "policy", order->text, strlen(order->text));
	else if (order->path)
		spec_include(spec, order->path);
	else if (order->storage)
		jail_add_own_storage(spec, order->storage, order->read_only);
	else
		add_storage(spec, &occasion, job);
	refuse_what_needs_jenny_run(spec, order->purpose);
	if (order->purpose != FOR_DOMAIN && (order->path || order->text))
		jail_add_defaults(spec, &job->scratch);
	policy = policy_compile(spec, &occasion);
	if (order->purpose == FOR_PRELOAD)
		enter(spec, order->environment);
	if (*job->scratch.path)
		remove_after_exit(spec, &job->scratch);
	order->compiled = mmap(NULL, policy->size, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (order->compiled == MAP_FAILED)
		spec_fail(spec, "out of memory");
	memcpy(order->compiled, policy, policy->size);
}

__attribute__((visibility("default"))) policy_module_function jenny_policy_module_1;

int jenny_policy_module_1(struct policy_order *order)
{
	struct spec spec = { .find_host = find_host };
	struct job job = { .order = order };
	int error;

	if (order->purpose == FOR_PRELOAD)
		environ = order->environment;
	error = spec_try(&spec, work, &job);
	if (error) {
		strcpy(order->error, spec.error);
		scratch_remove(&job.scratch);
	}
	spec_free(&spec);
	return error;
}
