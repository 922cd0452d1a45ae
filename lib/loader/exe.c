/* Replacing the link is a convenience, not a guard: the rules judge whatever path comes out. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "loader/exe.h"
#include "syscall/args.h"

/* One page of the program stays mapped here, so that the kernel keeps track of its name. */
#define ANCHOR (WINDOW_HEAP - PAGE_SIZE)

static const struct handover *stub;

/* Which arguments hold the path and the flags, each counted from one. */
static const struct {
	u8 path : 4, flags : 4;
} watched[SYSCALL_COUNT] = {
	[NR_open] = { 1, 2 },
	[NR_openat] = { 2, 3 },
	[NR_stat] = { .path = 1 },
	[NR_newfstatat] = { 2, 4 },
	[NR_statx] = { 2, 3 },
	[NR_readlink] = { .path = 1 },
	[NR_readlinkat] = { .path = 2 },
};

void exe_init(const struct handover *handover)
{
	stub = handover;
}

long exe_anchor(void)
{
	long result = sys(mmap, ANCHOR, PAGE_SIZE, PROT_NONE, MAP_PRIVATE | MAP_FIXED_NOREPLACE,
			  stub->program);

	return is_error(result) ? result : 0;
}

bool exe_watches(long nr)
{
	return stub && watched[nr].path;
}

static bool leads_to_stub(int directory, const char *path)
{
	struct stat file;

	return stub && !sys(newfstatat, directory, path, &file, AT_EMPTY_PATH) &&
	       file.st_dev == stub->stub.device && file.st_ino == stub->stub.inode;
}

bool exe_is_stub(int fd)
{
	return leads_to_stub(fd, "");
}

bool exe_has_stub(void)
{
	return stub;
}

bool exe_is_untouched_stub(int fd)
{
	struct stat file;

	return !sys(fstat, fd, &file) && file_has_identity(&file, &stub->stub);
}

static bool reads_link(const struct call *call)
{
	return call->nr == NR_readlink || call->nr == NR_readlinkat;
}

static bool names_link(const struct call *call, int i)
{
	int directory = i ? (int)call->arg[0] : AT_FDCWD;
	char path[PATH_MAX], text[sizeof("/memfd:")];
	long length = args_read_path(call, i, path);

	if (length < 3 || strcmp(path + length - 3, "exe") != 0)
		return false;
	/* A link of somebody's own that leads to the real one keeps its text. */
	if (reads_link(call) &&
	    (sys(readlinkat, directory, path, text, sizeof(text)) != sizeof(text) ||
	     !starts_with(text, "/memfd:")))
		return false;
	return leads_to_stub(directory, path);
}

static long find_program(const struct call *call, char *path)
{
	long length;

	format(path, PATH_MAX, "/proc/self/map_files/%lx-%lx", ANCHOR, ANCHOR + PAGE_SIZE);
	if (reads_link(call))
		return 0;
	length = sys(readlink, path, path, PATH_MAX - 1);
	if (length < 0)
		return length;
	path[length] = '\0';
	return 0;
}

long exe_run(struct call *call, long (*run)(struct call *call))
{
	int i = watched[call->nr].path - 1, flags = watched[call->nr].flags - 1;
	int no_follow =
		call->nr == NR_open || call->nr == NR_openat ? O_NOFOLLOW : AT_SYMLINK_NOFOLLOW;
	struct args_snapshot snapshot;
	char *path;
	long result;

	if ((flags >= 0 && (call->arg[flags] & no_follow)) || !names_link(call, i))
		return run(call);
	path = call_alloc(PATH_MAX);
	result = path ? find_program(call, path) : -ENOMEM;
	result = result ?: args_capture_some(call, &snapshot, BIT(i));
	if (result)
		return result;
	call->arg[i] = (unsigned long)path;
	return args_finish(call, &snapshot, run(call));
}
