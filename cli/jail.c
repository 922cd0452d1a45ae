/* One run in a jail: what is made for it, the process that stays, and what is undone. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/reports.h"
#include "cli/watch.h"
#include "monitor/parts.h"
#include "policy/text.h"

#define EXIT_TIMED_OUT 124
#define REPORTS_AT_ONCE 64 /* then signals and the clock have their turn */

static struct {
	struct plan *plan;
	const struct listener *listener;
	struct occasion occasion;
	struct watch watch;
	FILE *log;
	int log_error;
} run;

static _Noreturn void fail(struct spec *spec, const char *what, const char *name)
{
	spec->place = (struct place){ 0 };
	spec_fail(spec, "cannot %s%.*s: %s", what, SHOWN, name, strerror(errno));
}

/* It is renamed because /proc/net/unix shows everyone the name that it was bound to. */
static void open_reports(struct spec *spec, struct scratch *scratch)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = lift_descriptor(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));

	run.occasion.report = scratch_name(spec, scratch, "r");
	strcpy(stpcpy(address.sun_path, scratch->path), "/r");
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) ||
	    rename(address.sun_path, run.occasion.report) || chmod(run.occasion.report, 0666))
		fail(spec, "make a socket in ", scratch->path);
	run.watch.fd = fd;
}

static void open_log(struct spec *spec, const char *path)
{
	int fd = lift_descriptor(
		open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC | O_NOCTTY, 0600));
	char real[PATH_MAX];
	struct stat file;

	run.log = fd < 0 ? NULL : fdopen(fd, "a");
	if (!run.log || fstat(fd, &file))
		fail(spec, "write the log ", path);
	if (!S_ISCHR(file.st_mode) && realpath(path, real))
		spec_add_path(spec, GRANT_CLOSED, spec_copy(spec, real, strlen(real)));
	run.occasion.flags |= POLICY_LOG;
}

static void count_processes(struct spec *spec)
{
	int id = semget(IPC_PRIVATE, 1, 0600);

	run.occasion.semaphore = id + 1;
	if (id < 0 || semctl(id, 0, SETVAL, (int)spec->processes - 1))
		fail(spec, "make the semaphore that counts processes", "");
}

/* The command may be read, and what its arguments name in /tmp is denied, not just missing. */
static void add_command(struct spec *spec, char **command)
{
	const char *path = search_path(*command);
	struct stat file;

	if (path && *path != '~' && !stat(path, &file) && S_ISREG(file.st_mode))
		spec_add_path(spec, GRANT_READ, spec_absolute(spec, path))->built_in = true;
	while (*++command)
		if ((starts_with(*command, "/tmp/") || starts_with(*command, "/var/tmp/")) &&
		    !stat(*command, &file))
			spec_add_path(spec, GRANT_MENTION, *command);
}

/* It can take long, so it comes while Ctrl-C still works. */
static void find_hosts(struct spec *spec, void *unused)
{
	(void)unused;
	policy_find_hosts(spec);
}

static void prepare(struct spec *spec, void *data)
{
	struct plan *plan = data;
	const struct policy *policy;
	void *parts;

	open_reports(spec, &plan->scratch);
	lift_descriptor(scratch_hold(&plan->scratch));
	if (plan->log)
		open_log(spec, plan->log);
	if (spec->processes)
		count_processes(spec);
	if (plan->localstorage)
		jail_add_storage(spec, &run.occasion, &plan->scratch, plan->storage);
	jail_add_defaults(spec, &plan->scratch);
	add_command(spec, plan->command);
	policy = policy_compile(spec, &run.occasion);
	parts = spec_alloc(spec, plan->how.policy.size + part_room(policy->size));
	part_put(parts, PART_POLICY, policy, policy->size);
	if (plan->how.policy.size)
		memcpy((char *)parts + part_room(policy->size), plan->how.policy.data,
		       plan->how.policy.size);
	plan->how.policy =
		(struct config_policy){ parts, plan->how.policy.size + part_room(policy->size) };
}

static void set_environment(struct spec *spec, void *unused)
{
	(void)unused;
	for (char **entry = jail_cut_environment(spec, environ); *entry; entry++)
		if (putenv(*entry))
			spec_fail(spec, "out of memory");
}

static _Noreturn void enter(struct plan *plan)
{
	int error;

	if (spec_try(&plan->spec, set_environment, NULL))
		fatal("%s", plan->spec.error);
	error = jail_enter(&plan->spec);
	if (error)
		fatal("cannot close descriptors and set limits: %s", strerror(-error));
	confine(&plan->how, plan->command, environ);
}

/* False if there was none. */
static bool take_report(void)
{
	union {
		struct policy_report report;
		char room[sizeof(struct policy_report) + PATH_MAX];
	} got;
	long size = recv(run.watch.fd, &got, sizeof(got), 0);

	if (size < 0 || !report_is_sound(&got.report, size))
		return size >= 0;
	if (run.log)
		report_write_json(run.log, &got.report);
	if (got.report.flags & REPORT_DENIED)
		run.listener->denied(run.plan, &got.report);
	return true;
}

/* A program that fills the disk does not get to run unlogged. */
static bool take_reports(void)
{
	for (int i = 0; i < REPORTS_AT_ONCE && take_report();)
		i++;
	if (run.log && (fflush(run.log) || ferror(run.log)))
		run.log_error = errno ?: EIO;
	return !run.log_error;
}

static void clean_up(void)
{
	if (run.occasion.semaphore)
		semctl(run.occasion.semaphore - 1, 0, IPC_RMID);
	scratch_remove(&run.plan->scratch);
}

static int supervise(struct plan *plan)
{
	for_each(fd, &plan->spec.descriptors)
		if (*fd > STDERR_FILENO)
			close(*fd);
	scratch_sweep(&plan->scratch);
	watch_wait(&run.watch);
	while (take_report())
		;
	take_reports();
	clean_up();
	if (run.log_error)
		fatal("the command was ended, as the log cannot be written: %s",
		      strerror(run.log_error));
	if (!run.watch.timed_out)
		return run.watch.status;
	say("the command was ended at its time limit");
	return W_EXITCODE(EXIT_TIMED_OUT, 0);
}

void jail_run(struct plan *plan, u32 flags, const struct listener *listener)
{
	pid_t child;
	int status;

	run.plan = plan;
	run.listener = listener;
	run.occasion.flags = flags;
	run.watch =
		(struct watch){ .milliseconds = plan->spec.milliseconds, .on_input = take_reports };
	plan_try(plan, find_hosts);
	watch_prepare();
	if (spec_try(&plan->spec, prepare, plan)) {
		clean_up();
		fatal("%s", plan->spec.error);
	}
	child = watch_fork(&run.watch);
	if (!child)
		enter(plan);
	if (child < 0) {
		status = errno;
		clean_up();
		fatal("cannot start a process: %s", strerror(status));
	}
	status = supervise(plan);
	listener->finish(plan, status);
	end_as(status);
}
