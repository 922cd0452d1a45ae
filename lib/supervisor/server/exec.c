/*
 * Only the kernel can exec, and it looks the path up again. So the files are judged first, and
 * the new program is killed before its first instruction if it was made from any others, or from
 * another first line of a script.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "filters/policy/bind.h"
#include "filters/policy/caller.h"
#include "filters/policy/place.h"
#include "loader/target.h"
#include "supervisor/server/job.h"

#define ARGUMENTS_MAX (1024 * 1024UL)

struct expectation {
	struct expected_file {
		char device[32]; /* as /proc/PID/maps shows it, with the inode */
		char name[PATH_MAX];
	} files[2];
	/* The start of its first arguments. A script would put its first line among them. */
	char words[TARGET_WORDS_MAX][HEAD_SIZE];
};

struct exec {
	struct call *call;
	int first; /* the index of the path */
	bool direct; /* the kernel finds the same files by itself */
	char path[PATH_MAX + sizeof("/dev/fd/2147483647/")];
	struct target target;
};

static long open_at(const struct call *call, int directory, const char *path, int flags,
		    enum program_role role)
{
	struct call open = {
		.domain = call->domain,
		.nr = NR_openat,
		.arg = { directory, (unsigned long)path, TARGET_OPEN_FLAGS | flags },
		.copied = BIT(1),
		.judged = { role == PROGRAM_NAMED ? call->judged[0] : NULL },
	};
	long fd;

	job->keeps_files = true;
	fd = policy_open_program(&open, role);
	job->keeps_files = false;
	return fd;
}

static long open_named(const struct target *target, const char *path)
{
	struct exec *exec = (struct exec *)target->context;
	bool is_loader = path == target->interpreter_path;
	long fd = open_at(exec->call, AT_FDCWD, path, 0, is_loader ? PROGRAM_LOADER : PROGRAM_NEXT);

	if (fd < 0 || job_path_leads_to(AT_FDCWD, path, (int)fd))
		return fd;
	exec->direct = false;
	if (!is_loader)
		return fd;
	close((int)fd);
	return deny(exec->call, ENOTSUP, "without keys, no map can move an ELF interpreter");
}

/* A rule may have changed the path, so the caller's own is read again. */
static bool is_found_directly(const struct exec *exec, const char *path, int fd)
{
	char given[PATH_MAX];

	return call_is_original(exec->call) &&
	       caller_read_string(NULL, given, job->data.args[exec->first], sizeof(given)) >= 0 &&
	       !strcmp(given, path) &&
	       job_path_leads_to(exec->first ? (int)job->data.args[0] : AT_FDCWD, given, fd);
}

static long open_first(struct exec *exec, const char *path)
{
	const unsigned long *arg = exec->call->arg;
	int directory = exec->first ? (int)arg[0] : AT_FDCWD, flags = exec->first ? (int)arg[4] : 0;
	size_t used = 0;

	if (flags & ~(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW))
		return -EINVAL;
	if (directory != AT_FDCWD && *path != '/')
		used = format(exec->path, sizeof(exec->path), "/dev/fd/%d%s", directory,
			      *path ? "/" : "");
	path_copy(exec->path + used, path);
	if (!*path && (flags & AT_EMPTY_PATH)) {
		char own[LOCAL_PATH_SIZE];

		local_path(own, directory);
		return open_at(exec->call, AT_FDCWD, own, 0, PROGRAM_NAMED);
	}
	return open_at(exec->call, directory, path, flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0,
		       PROGRAM_NAMED);
}

static void describe(struct expected_file *expected, int fd)
{
	struct stat file;

	if (fd < 0 || fstat(fd, &file) || local_name(fd, expected->name) < 0)
		return;
	snprintf(expected->device, sizeof(expected->device), "%02x:%02x %lu ", major(file.st_dev),
		 minor(file.st_dev), file.st_ino);
}

static void expect_words(struct expectation *expected, const struct target *target,
			 unsigned long argv)
{
	unsigned long word;
	int count = 0;

	for (; count < target->word_count; count++)
		format(expected->words[count], HEAD_SIZE, "%s", target->words[count]);
	/* A script's words replace the first argument. */
	for (bool skips = count; count < TARGET_WORDS_MAX; argv += sizeof(word), skips = false) {
		if (!argv || job_read(&word, argv, sizeof(word)) || !word)
			return;
		if (!skips)
			caller_read_string(NULL, expected->words[count++], word, HEAD_SIZE - 1);
	}
}

static void expect(const struct exec *exec)
{
	struct expectation *expected = allocate(sizeof(*expected));
	const struct target *target = &exec->target;

	expect_words(expected, target, exec->call->arg[exec->first + 1]);
	describe(&expected->files[0], target->program);
	describe(&expected->files[1], target->interpreter);
	pthread_mutex_lock(&job->task->lock);
	free(job->task->expected);
	job->task->expected = expected;
	pthread_mutex_unlock(&job->task->lock);
}

/* Reads all but the first of the caller's arguments into @list, from index @used on. */
static long read_arguments(unsigned long argv, unsigned long **list, size_t used)
{
	unsigned long word = 0;

	if (argv && job_read(&word, argv, sizeof(word)))
		return -EFAULT;
	for (size_t room = used; used < ARGUMENTS_MAX;) {
		if (used == room) {
			unsigned long *more = reallocarray(*list, room *= 2, sizeof(word));

			if (!more)
				return -ENOMEM;
			*list = more;
		}
		argv += sizeof(word);
		if (word && job_read(&word, argv, sizeof(word)))
			return -EFAULT;
		(*list)[used++] = word;
		if (!word)
			return (long)used;
	}
	return -E2BIG;
}

/* Puts a string into the caller at *@at, and moves that on. Returns where it is. */
static unsigned long put_string(unsigned long *at, const char *text)
{
	size_t size = strlen(text) + 1;

	job_write(*at, text, size);
	*at += size;
	return *at - size;
}

/* Runs the ELF file by its host path. A script's interpreter gets the path that it can see. */
static long run_by_name(const struct exec *exec, const char *name)
{
	const struct target *target = &exec->target;
	const unsigned long *arg = exec->call->arg + exec->first;
	unsigned long *list = NULL, at;
	long count = target->word_count ? read_arguments(arg[1], &list, target->word_count) : 0;
	size_t size = max(count, 0) * sizeof(*list) + strlen(name) + 1;
	long memory, result;

	for (int i = 0; i < target->word_count; i++)
		size += strlen(target->words[i]) + 1;
	memory = count < 0 ? count : errand_map(size);
	result = memory;
	if (!is_error(memory)) {
		at = memory + count * sizeof(*list);
		for (int i = 0; list && i < target->word_count; i++)
			list[i] = put_string(&at, target->words[i]);
		job_write(memory, list, count * sizeof(*list));
		result = errand_run(
			NR_execve,
			(const unsigned long[6]){ put_string(&at, name),
						  count ? (unsigned long)memory : arg[1], arg[2] },
			true);
		errand(munmap, memory, size);
	}
	free(list);
	return result;
}

static long run_judged(struct exec *exec, const char *path)
{
	struct target *target = &exec->target;
	long error = path ? open_first(exec, path) : -EFAULT;
	char name[PATH_MAX];

	exec->direct = error >= 0 && is_found_directly(exec, path, (int)error);
	*target = (struct target){
		.open = open_named, .close = caller_return, .context = exec, .path = exec->path
	};
	error = target_open(target, error);
	if (error)
		return error;
	expect(exec);
	/* A file with no name is reached through the caller's own links in procfs. */
	if (!exec->direct && (local_name(target->program, name) < 0 ||
			      !job_path_leads_to(AT_FDCWD, name, target->program))) {
		exec->direct = true;
		error = call_is_original(exec->call) ? 0 : -ENOENT;
	}
	target_close(target);
	if (error || !exec->direct)
		return error ?: run_by_name(exec, name);
	return job->needs_result ? errand_repeat() : -EJUSTRETURN;
}

bool exec_is_watched(const struct rules *rules)
{
	return rules->level[NR_execve] || rules->level[NR_execveat];
}

long exec_run(struct call *call)
{
	struct exec exec = { .call = call, .first = call->nr == NR_execveat };
	struct args_snapshot snapshot;
	long error;

	if (!exec_is_watched(job->rules))
		return make_call(call);
	answer_await_gifts();
	error = args_capture_some(call, &snapshot, BIT(exec.first));
	return error ?:
		       args_finish(call, &snapshot,
				   run_judged(&exec, (const char *)call->arg[exec.first]));
}

/*
 * Which of the expected files a line of maps shows: a bit for each, 0 for none, or -1 for another.
 * Rights go by the name. The numbers serve where that is escaped, or has just changed.
 */
static int file_shown(char *line, const struct expectation *expected)
{
	const char *device = line, *name;

	*strchrnul(line, '\n') = '\0';
	for (int field = 0; field < 3; field++)
		device = strchrnul(device + 1, ' ');
	device += !!*device;
	name = strchr(device, '/');
	for (size_t i = 0; i < ARRAY_SIZE(expected->files); i++) {
		const struct expected_file *file = &expected->files[i];

		if (*file->device &&
		    (starts_with(device, file->device) || (name && !strcmp(name, file->name))))
			return 1 << i;
	}
	return starts_with(device, "00:00 0 ") ? 0 : -1;
}

/* The interpreter alone would run any file that it can read. */
static bool has_expected_files(FILE *maps, const struct expectation *expected)
{
	char *line = NULL;
	size_t size = 0;
	int shown = 0;

	while (getline(&line, &size, maps) > 0)
		shown |= file_shown(line, expected);
	free(line);
	return feof(maps) && shown > 0 && (shown & 1);
}

static bool has_expected_words(FILE *arguments, const struct expectation *expected)
{
	char *word = NULL;
	size_t size = 0;
	bool same = true;

	for (int i = 0; i < TARGET_WORDS_MAX && same; i++)
		same = !strncmp(getdelim(&word, &size, '\0', arguments) > 0 ? word : "",
				expected->words[i], HEAD_SIZE - 1);
	free(word);
	return same;
}

static bool check_entry(const struct task *task, const char *name,
			bool (*check)(FILE *entry, const struct expectation *expected))
{
	char path[32];
	FILE *entry;
	bool sound;

	format(path, sizeof(path), "/proc/%d/%s", task->tid, name);
	entry = fopen(path, "re");
	if (!entry)
		return false;
	sound = check(entry, task->expected);
	fclose(entry);
	return sound;
}

bool exec_is_expected(struct task *task)
{
	bool sound = !exec_is_watched(task->family->rules) ||
		     (task->expected && check_entry(task, "maps", has_expected_files) &&
		      check_entry(task, "cmdline", has_expected_words));

	free(task->expected);
	task->expected = NULL;
	return sound;
}
