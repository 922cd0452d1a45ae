/* The old program's half of exec: checks the target, and has the kernel execute the stub. */
#include "process/exec.h"
#include "filters/policy/bind.h"
#include "gate/gate.h"
#include "loader/exe.h"
#include "loader/target.h"
#include "mechanism/mechanism.h"
#include "monitor/fd.h"
#include "monitor/memory.h"
#include "process/threads.h"
#include "signal/signal.h"
#include "syscall/args.h"

/* The kernel takes at most 6 MB of arguments, their addresses included. */
#define ARGUMENTS_MAX (6 * BIT(20) / sizeof(long))

struct exec {
	struct call *call;
	int directory, flags;
	unsigned long argv, envp;
	u8 *kept; /* see the hand-over */
	struct target target;
	struct handover handover;
};

/* Pins a descriptor that was made through the rules, as the caller. */
static long obtain(const struct call *call, long fd)
{
	return fd < 0 ? fd : fd_pin(call->domain, (int)fd) ?: fd;
}

static long open_at(const struct call *call, int directory, const char *path, int flags,
		    enum program_role role)
{
	size_t size = strlen(path) + 1;
	char *copy = call_alloc(size);
	struct call open = {
		.domain = call->domain,
		.nr = __NR_openat,
		.arg = { directory, (unsigned long)copy, TARGET_OPEN_FLAGS | flags },
		.copied = BIT(1),
		.judged = { role == PROGRAM_NAMED ? call->judged[0] : NULL },
	};

	if (!copy)
		return -ENOMEM;
	memcpy(copy, path, size);
	return obtain(call, policy_open_program(&open, role));
}

/*
 * The new program has one domain, which would own whatever stays open. Other threads may open
 * more until the kernel ends them, so the stub is told which numbers the caller holds.
 */
static long hide_foreign_descriptors(struct exec *exec)
{
	const struct domain *domain = exec->call->domain;
	int limit = (int)fd_limit();

	if (domain_owns_all(domain))
		return 0;
	if (READ_ONCE(current()->process->threads) > 1) {
		exec->kept = heap_alloc(limit / 8);
		if (!exec->kept)
			return -ENOMEM;
		exec->handover.kept_size = limit / 8;
	}
	for (int fd = 0; fd < limit; fd++) {
		if (fd_use(domain, fd))
			sys(fcntl, fd, F_SETFD, FD_CLOEXEC);
		else if (exec->kept)
			exec->kept[fd / 8] |= BIT(fd % 8);
		else
			fd_unuse(fd);
	}
	return 0;
}

static void let_go_of_descriptors(const struct exec *exec)
{
	for (size_t fd = 0; fd < 8 * exec->handover.kept_size; fd++)
		if (exec->kept[fd / 8] & BIT(fd % 8))
			fd_unuse((int)fd);
	heap_free(exec->kept, exec->handover.kept_size);
}

/* Any chain of links may end in /proc/self/exe. */
static long past_stub(const struct call *call, long fd)
{
	if (fd < 0 || !exe_is_stub((int)fd))
		return fd;
	fd_release((int)fd);
	return open_at(call, AT_FDCWD, "/proc/self/exe", 0, PROGRAM_NEXT);
}

static long open_named(const struct target *target, const char *path)
{
	enum program_role role = path == target->interpreter_path ? PROGRAM_LOADER : PROGRAM_NEXT;

	return past_stub(target->context, open_at(target->context, AT_FDCWD, path, 0, role));
}

static long open_again(const struct call *call, int fd)
{
	long flags = sys(fcntl, fd, F_GETFL);
	char path[sizeof("/proc/thread-self/fd/2147483647")];
	struct call duplicate = { .domain = call->domain,
				  .nr = __NR_fcntl,
				  .arg = { fd, F_DUPFD_CLOEXEC } };

	if (fd == AT_FDCWD)
		return -EACCES;
	if (flags < 0 || (!(flags & O_PATH) && !policy_binds(call->domain)))
		return obtain(call, syscall_run(&duplicate));
	format(path, sizeof(path), "/proc/thread-self/fd/%d", fd);
	return open_at(call, AT_FDCWD, path, 0, PROGRAM_NAMED);
}

/* Also gives the file the name that the kernel would. */
static long open_first(struct exec *exec, const char *path)
{
	char *name = exec->handover.path;
	int directory = exec->directory;
	size_t used = 0;

	if (directory != AT_FDCWD && *path != '/') {
		used = format(name, HANDOVER_PATH_MAX, "/dev/fd/%d%s", directory, *path ? "/" : "");
		exec->target.path_is_lost = sys(fcntl, directory, F_GETFD) == FD_CLOEXEC;
	}
	memcpy(name + used, path, strlen(path) + 1);
	if (!*path && (exec->flags & AT_EMPTY_PATH))
		return open_again(exec->call, directory);
	return open_at(exec->call, directory, path,
		       exec->flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0, PROGRAM_NAMED);
}

static long count_arguments(const struct exec *exec)
{
	unsigned long words[64];
	size_t count = 0, batch;

	for (; exec->argv && count <= ARGUMENTS_MAX; count += batch) {
		unsigned long from = exec->argv + count * sizeof(*words);

		/* The array may end where its page does. */
		batch = max(min(sizeof(words), PAGE_SIZE - from % PAGE_SIZE) / sizeof(*words), 1UL);
		if (caller_read(exec->call, words, from, batch * sizeof(*words)))
			return -EFAULT;
		for (size_t i = 0; i < batch; i++)
			if (!words[i])
				return (long)(count + i);
	}
	return exec->argv ? -E2BIG : 0;
}

/*
 * The kernel reads the new array with the caller's rights alone, so it lies under the caller's
 * key. The monitor never reads it back.
 */
static long rewrite_arguments(struct exec *exec)
{
	const struct target *target = &exec->target;
	long count = count_arguments(exec);
	size_t kept, size;
	char **argv, *text;

	if (count < 0)
		return count;
	kept = count ? count - 1 : 0;
	size = (target->word_count + kept + 1) * sizeof(*argv);
	argv = pages_alloc(size + sizeof(target->heads) + HANDOVER_PATH_MAX,
			   exec->call->domain->key);
	if (!argv)
		return -ENOMEM;
	current()->exec_pages = argv;
	current()->exec_size = size + sizeof(target->heads) + HANDOVER_PATH_MAX;

	text = (char *)argv + size;
	for (int i = 0; i < target->word_count; i++) {
		size = strlen(target->words[i]) + 1;
		argv[i] = memcpy(text, target->words[i], size);
		text += size;
	}
	count = caller_read(exec->call, argv + target->word_count, exec->argv + sizeof(*argv),
			    kept * sizeof(*argv));
	exec->argv = (unsigned long)argv;
	return count;
}

void exec_clean_up(struct thread *thread)
{
	if (thread->exec_pages)
		pages_free(thread->exec_pages, thread->exec_size);
	thread->exec_pages = NULL;
}

static long write_handover(struct exec *exec, const struct stub_files *files)
{
	const struct signal_state *signals = &current()->signals;
	struct handover *handover = &exec->handover;

	handover->config = config;
	memcpy(handover->config.traced, current()->process->traced, sizeof(config.traced));
	if (exec->flags & EXEC_GUARDED)
		handover->config.guard_calls = handover->config.guard_code = true;
	if ((exec->flags & EXEC_GUARDED) && mechanism_needs_sites())
		format(handover->mechanism, sizeof(handover->mechanism), "auto");
	handover->mask = signals->mask;
	handover->held = signals->held;
	for (int signal = 1; signal <= SIGNAL_COUNT; signal++)
		if (signal_get_action(signal).sa.handler == (unsigned long)SIG_IGN)
			handover->ignored |= SIGNAL_BIT(signal);
	handover->file_limit_slack = current()->process->file_limit_slack;
	handover->program = exec->target.program;
	handover->interpreter = exec->target.interpreter;
	handover->policy_size = config_policy.size;
	lock(&map_lock);
	handover->known = known_code;
	unlock(&map_lock);
	return handover_write(files, handover, config_policy.data, exec->kept);
}

static void close_files(const struct stub_files *files)
{
	if (files->stub >= 0)
		fd_release((int)files->stub);
	if (files->handover >= 0)
		fd_release((int)files->handover);
}

/*
 * The stub that this program runs from saves writing another. A dumpable process needs its own,
 * or the link of another such process would seem to be its own.
 */
static bool reuse_stub(struct stub_files *files)
{
	if (!exe_has_stub() || !config.guard_calls || mechanism_needs_dumpable())
		return false;
	files->stub = fd_hold(sys(open, "/proc/thread-self/exe", O_PATH | O_CLOEXEC));
	if (!handover_pair(files) && exe_is_untouched_stub((int)files->stub))
		return true;
	close_files(files);
	return false;
}

static long open_files(struct exec *exec, struct stub_files *files, bool rehearsal)
{
	long error = 0;

	if (rehearsal || !reuse_stub(files)) {
		files->stub = fd_hold(handover_create());
		error = handover_pair(files);
		if (!error && rehearsal)
			return handover_write_nothing((int)files->stub);
		error = error ?:
				handover_write_stub((int)files->stub,
						    (const Elf64_Ehdr *)WINDOW_START);
	}
	return error ?: write_handover(exec, files);
}

/* No lock is held, and nothing is copied: the kernel follows the arrays as the caller. */
static long execute(struct exec *exec, bool rehearsal)
{
	struct stub_files files = { .hold = fd_hold, .release = fd_release };
	long error = open_files(exec, &files, rehearsal);
	const struct call call = {
		.domain = exec->call->domain,
		.nr = __NR_execveat,
		.arg = { files.stub, (unsigned long)gate_empty_string, exec->argv, exec->envp,
			 AT_EMPTY_PATH },
	};

	/* The stub takes signals only once it can handle them. */
	error = error ?: signal_block_all();
	if (!error && !rehearsal && process_holds_mutexes())
		process_abandon_mutexes();
	error = error ?: caller_syscall(&call);
	signal_restore_mask();
	close_files(&files);
	return error;
}

static long run_target(struct exec *exec)
{
	long error = exec->target.word_count ? rewrite_arguments(exec) : 0;

	error = error ?: hide_foreign_descriptors(exec);
	/* Giving up a mutex cannot be undone, so bad arguments must show before that. */
	if (!error && process_holds_mutexes())
		error = execute(exec, true);
	if (!error || error == -ENOEXEC)
		error = execute(exec, false);
	let_go_of_descriptors(exec);
	exec_clean_up(current());
	return error;
}

/* The path is argument @first, and the two arrays follow it. */
static long exec_at(struct call *call, int directory, int first, int flags)
{
	struct exec exec = {
		.call = call,
		.directory = directory,
		.flags = flags,
		.argv = call->arg[first + 1],
		.envp = call->arg[first + 2],
		.target = { .open = open_named,
			    .close = fd_release,
			    .context = call,
			    .path = exec.handover.path },
	};
	char path[PATH_MAX];
	long fd, error;

	if (flags & ~(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | EXEC_GUARDED))
		return -EINVAL;
	error = args_read_path(call, first, path);
	if (error < 0)
		return error;
	if (!domain_is_top(call->domain) || call->domain != current()->domain)
		return deny(call, EPERM, "only the top domain can replace the program");
	fd = past_stub(call, open_first(&exec, path));
	/* As in the kernel, a bad array shows after the file's mode and before its contents. */
	if (fd >= 0 && exec.argv >= USER_END) {
		error = target_check((int)fd) ?: -EFAULT;
		fd_release((int)fd);
		return error;
	}
	error = target_open(&exec.target, fd);
	if (error)
		return error;
	error = run_target(&exec);
	target_close(&exec.target);
	return error;
}

long rule_execve(struct call *call)
{
	return exec_at(call, AT_FDCWD, 0, 0);
}

long rule_execveat(struct call *call)
{
	return exec_at(call, (int)call->arg[0], 1, (int)call->arg[4]);
}
