#include <paths.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/companion.h"
#include "api/image.h"
#include "cli/cli.h"
#include "cli/confine.h"
#include "domain/request.h"
#include "gate/layout.h"
#include "loader/handover.h"
#include "loader/target.h"
#include "monitor/host.h"
#include "monitor/parts.h"
#include "process/exec.h"
#include "supervisor/client.h"

#define DEFAULT_PATH "/bin:/usr/bin"

static long open_file(const struct target *target, const char *path)
{
	(void)target;
	return sys(open, path, TARGET_OPEN_FLAGS);
}

static void close_file(int fd)
{
	close(fd);
}

/* No other thread could take it. */
static long hold_file(long fd)
{
	return fd;
}

static long open_target(struct target *target, const char *path)
{
	target->open = open_file;
	target->close = close_file;
	target->path = path;
	return target_open(target, open_file(target, path));
}

static bool is_file(const char *path)
{
	struct stat file;

	return !stat(path, &file) && S_ISREG(file.st_mode);
}

const char *search_path(const char *name)
{
	const char *folder = getenv("PATH") ?: DEFAULT_PATH, *refused = NULL;

	if (strchr(name, '/'))
		return name;
	for (const char *end;; folder = end + 1) {
		char *path;

		end = strchrnul(folder, ':');
		path = calloc(1, end - folder + strlen(name) + 2);
		if (!path)
			fatal("out of memory");
		strcpy(stpcpy(mempcpy(path, folder, end - folder), end > folder ? "/" : ""), name);
		if (is_file(path) && !eaccess(path, X_OK))
			return path;
		if (!refused && is_file(path))
			refused = path;
		else
			free(path);
		if (!*end)
			return refused;
	}
}

/* A shell runs such a file itself. */
static bool is_bare_script(const char *path)
{
	char head[80];
	int fd = open(path, TARGET_OPEN_FLAGS);
	long size = read(fd, head, sizeof(head));
	const char *newline = size > 0 ? memchr(head, '\n', size) : NULL;

	close(fd);
	if (size < 0 || (size >= 2 && (is_script(head) || !memcmp(head, ELFMAG, 2))))
		return false;
	return !memchr(head, '\0', newline ? newline - head : size);
}

static const char *explain(const struct target *target, long error)
{
	struct stat file;

	if (target->why)
		return target->why;
	if (error == -ENOENT && strchr(target->file, '\r'))
		return "no such file; save the script with Unix line endings";
	if (error != -EACCES || stat(target->file, &file))
		return strerror((int)-error);
	if (!S_ISREG(file.st_mode))
		return S_ISDIR(file.st_mode) ? "it is a directory" : "it is not a regular file";
	if (!eaccess(target->file, X_OK))
		return "it may be executed but not read, and Jenny must read it; use chmod +r";
	return "permission denied; use chmod +x, and a file system that is not mounted noexec";
}

static _Noreturn void give_up(const struct target *target, long error)
{
	if (target->file == target->path)
		say("%s: %s", target->path, explain(target, error));
	else
		say("%s: its interpreter %s: %s", target->path, target->file,
		    explain(target, error));
	exit(error == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static char **replace_first(char **argv, const char *const *words, size_t count)
{
	size_t rest = 0;
	char **result;

	while (argv[1 + rest])
		rest++;
	result = calloc(count + rest + 1, sizeof(*result));
	if (!result)
		fatal("out of memory");
	memcpy(mempcpy(result, words, count * sizeof(*words)), argv + 1, rest * sizeof(*argv));
	return result;
}

static long execute_stub(const struct confinement *how, const struct target *target, char **argv,
			 char **envp)
{
	struct handover handover = {
		.config = how->config,
		.program = target->program,
		.interpreter = target->interpreter,
		.policy_size = how->policy.size,
	};
	const u64 all = ~0UL;
	struct stub_files files = { handover_create(), .hold = hold_file, .release = close_file };
	long error = handover_pair(&files);

	format(handover.mechanism, sizeof(handover.mechanism), "%s", how->mechanism);
	strcpy(handover.path, target->path);
	sys(rt_sigprocmask, SIG_SETMASK, &all, &handover.mask, sizeof(all));
	error = error ?: handover_write_stub((int)files.stub, monitor_image);
	error = error ?: handover_write(&files, &handover, how->policy.data, NULL);
	if (error && !kernel_is_recent())
		fatal("cannot start: the monitor needs Linux 6.12 or later; use seccomp-user");
	if (error)
		fatal("cannot start: the monitor cannot be put in a memory file (%s); check ulimit -f, ulimit -n and the sysctl vm.memfd_noexec",
		      strerror((int)-error));
	if (target->word_count)
		argv = replace_first(argv, target->words, target->word_count);
	return sys(execveat, files.stub, "", argv, envp, AT_EMPTY_PATH);
}

/* This process has made no domain, so it is domain 0. */
static void bind_nested(const struct part *part)
{
	typeof(raw_syscall) *ask = (typeof(raw_syscall) *)GATE_REQUEST;
	char why[ERROR_SIZE] = "the outer monitor is of another release";

	if (!ask(0, (long)part->data, (long)part->size, 0, 0, 0, REQUEST_policy_bind))
		return;
	ask((long)why, 0, 0, 0, 0, 0, REQUEST_error);
	fatal("cannot start: %s", why);
}

/* The monitor that runs already loads the program, and can only be asked for more. */
static long execute_nested(const struct confinement *how, const char *path, char **argv,
			   char **envp)
{
	for_each_part(part, how->policy)
	{
		if (part->tag != PART_POLICY)
			fatal("cannot start: a plugin cannot be added inside another jenny run; give it to the outer one");
		bind_nested(part);
	}
	return sys(execveat, AT_FDCWD, path, argv, envp,
		   how->config.guard_calls ? EXEC_GUARDED : 0);
}

/* The kernel runs the program as it is. */
static long execute_supervised(const struct confinement *how, const char *path, char **argv,
			       char **envp)
{
	char program[PATH_MAX];
	struct supervisor_order order = { .program = program,
					  .parts = how->policy,
					  .log_denials = how->config.log_denials,
					  .from_exec = true };

	companion_find(SUPERVISOR_NAME, program);
	if (how->config.guard_calls && supervisor_confine(&order))
		fatal("cannot start: %s", order.why);
	return sys(execve, path, argv, envp);
}

static long execute(const struct confinement *how, struct target *target, char **argv, char **envp)
{
	if (image_is_running())
		return execute_nested(how, target->path, argv, envp);
	if (supervisor_is_chosen(how->mechanism))
		return execute_supervised(how, target->path, argv, envp);
	return execute_stub(how, target, argv, envp);
}

void confine(const struct confinement *how, char **argv, char **envp)
{
	const char *path = search_path(argv[0]);
	struct target target = { 0 };
	long error;

	if (!path) {
		say("%s: command not found", argv[0]);
		exit(EXIT_NOT_FOUND);
	}
	error = open_target(&target, path);
	if (error == -ENOEXEC && is_bare_script(path)) {
		argv = replace_first(argv, (const char *[]){ _PATH_BSHELL, path }, 2);
		error = open_target(&target, _PATH_BSHELL);
	}
	if (!error) {
		target.file = target.path;
		error = execute(how, &target, argv, envp);
	}
	give_up(&target, error);
}
