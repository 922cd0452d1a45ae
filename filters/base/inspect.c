#include <fcntl.h>
#include <linux/limits.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/sysinfo.h>

#include "code/code.h"
#include "filters/base/inspect.h"
#include "monitor/config.h"
#include "monitor/fd.h"

#define MQUEUE_MAGIC 0x19800202
#define PID_FS_MAGIC 0x50494446
#define SWAP_SIGNATURE "SWAPSPACE2"
#define SWAP_SIZE_MIN (10 * PAGE_SIZE)

static const char cannot_tell[] = "the file cannot be inspected";

enum mount_kind {
	MOUNT_DATA,
	MOUNT_PROC,
	MOUNT_ANONYMOUS,
	MOUNT_SETTINGS, /* sysfs and its like: for reading only */
	MOUNT_FORBIDDEN,
};

void fd_path(char path[FD_PATH_SIZE], int fd)
{
	format(path, FD_PATH_SIZE, "/proc/thread-self/fd/%d", fd);
}

/* The kernel's own file systems have no blocks, so an unknown one is never taken for data. */
static enum mount_kind mount_kind(const struct statfs *mount)
{
	switch ((u32)mount->f_type) {
	case PROC_SUPER_MAGIC:
		return MOUNT_PROC;
	case ANON_INODE_FS_MAGIC:
		return MOUNT_ANONYMOUS;
	case DEBUGFS_MAGIC:
	case TRACEFS_MAGIC:
	case BPF_FS_MAGIC:
	case BINFMTFS_MAGIC:
	case PSTOREFS_MAGIC:
	case DMA_BUF_MAGIC:
		return MOUNT_FORBIDDEN;
	case EFIVARFS_MAGIC:
		return MOUNT_SETTINGS;
	case TMPFS_MAGIC:
	case RAMFS_MAGIC:
	case HUGETLBFS_MAGIC:
	case SECRETMEM_MAGIC:
	case MQUEUE_MAGIC:
	case PID_FS_MAGIC:
	case FUSE_SUPER_MAGIC:
	case OVERLAYFS_SUPER_MAGIC:
	case V9FS_MAGIC:
	case NFS_SUPER_MAGIC:
	case CIFS_SUPER_MAGIC:
	case SMB2_SUPER_MAGIC:
		return MOUNT_DATA;
	default:
		return mount->f_blocks ? MOUNT_DATA : MOUNT_SETTINGS;
	}
}

/* /dev is a tmpfs that allows devices, and some of those act as soon as they are opened. */
static bool is_ordinary(const struct statfs *mount)
{
	if (mount->f_type == TMPFS_MAGIC || mount->f_type == RAMFS_MAGIC)
		return mount->f_flags & ST_NODEV;
	return mount_kind(mount) == MOUNT_DATA;
}

bool mount_is_ordinary(int fd)
{
	struct statfs mount;

	return !(fd == AT_FDCWD ? sys(statfs, ".", &mount) : sys(fstatfs, fd, &mount)) &&
	       is_ordinary(&mount);
}

/* No domain can change the root. */
bool root_is_ordinary(void)
{
	static enum {
		UNKNOWN,
		ORDINARY,
		SPECIAL
	} root;
	struct statfs mount;

	if (READ_ONCE(root) == UNKNOWN)
		WRITE_ONCE(root,
			   !sys(statfs, "/", &mount) && is_ordinary(&mount) ? ORDINARY : SPECIAL);
	return READ_ONCE(root) == ORDINARY;
}

static bool device_is_allowed(u64 device)
{
	unsigned int major = (device >> 8) & 0xfff;
	unsigned int minor = (device & 0xff) | ((device >> 12) & 0xfff00);

	switch (major) {
	case 1: /* null, zero, full, random, urandom */
		return minor == 3 || minor == 5 || (minor >= 7 && minor <= 9);
	case 5: /* tty, console, ptmx */
		return minor <= 2;
	case 4: /* consoles and serial lines */
	case 136 ... 143: /* pseudo-terminals */
	case 166: /* USB modems */
	case 188: /* USB serial lines */
	case 229: /* hypervisor consoles */
		return true;
	default:
		return false;
	}
}

static bool is_same(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* A swap area of @kilobytes, as the kernel counts them, leaves out the file's first page. */
static bool has_swap_size(const struct stat *file, unsigned long kilobytes)
{
	return file->st_size / PAGE_SIZE == kilobytes * 1024 / PAGE_SIZE + 1;
}

/* Another thread can put a file of its own under the number before the monitor holds it. */
static long read_genuine(const char *path, char *to, size_t size, size_t offset)
{
	long length = -EBUSY, fd = fd_hold(sys(open, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
	struct stat opened, named;

	if (fd < 0)
		return fd;
	if (!sys(fstat, fd, &opened) && !sys(stat, path, &named) && is_same(&opened, &named))
		length = sys(pread64, fd, to, size, offset);
	fd_release((int)fd);
	return length;
}

/* Nobody can write to a swap file in use. Only for suspects: closing drops the file's locks. */
static bool has_swap_signature(int fd)
{
	char path[FD_PATH_SIZE], found[sizeof(SWAP_SIGNATURE) - 1];

	fd_path(path, fd);
	return read_genuine(path, found, sizeof(found), PAGE_SIZE - sizeof(found)) !=
		       sizeof(found) ||
	       !memcmp(found, SWAP_SIGNATURE, sizeof(found));
}

/* Takes a line of /proc/swaps. A directory on the way can be renamed, so the size counts too. */
static bool line_fits_file(char *line, const struct stat *file)
{
	char *gap = strchr(line, ' ');
	const char *at;
	struct stat named;

	if (!gap)
		return false;
	*gap = '\0';
	for (at = gap + 1; *at == ' ';)
		at++;
	if (!starts_with(at, "file\t\t"))
		return false;
	at += strlen("file\t\t");
	return has_swap_size(file, parse_number(&at, 10)) ||
	       (!sys(stat, line, &named) && is_same(&named, file));
}

/* Others cannot read a swap file unless its owner was careless. */
bool swap_is_in_reach(void)
{
	struct sysinfo system;

	return config.privileged && (sys(sysinfo, &system) || system.totalswap);
}

static bool may_be_swap(const struct stat *file)
{
	char text[PAGE_SIZE];
	long length;

	if (file->st_size < (long)SWAP_SIZE_MIN || !swap_is_in_reach())
		return false;
	length = read_genuine("/proc/swaps", text, sizeof(text) - 1, 0);
	if (length < 0 || length == sizeof(text) - 1)
		return length != -ENOENT;
	text[length] = '\0';
	for (char *line = text, *end; (end = strchr(line, '\n')); line = end + 1) {
		*end = '\0';
		if (line_fits_file(line, file))
			return true;
	}
	return false;
}

static const char *inspect_node(int fd, const struct stat *file)
{
	if (S_ISBLK(file->st_mode) || (S_ISCHR(file->st_mode) && !device_is_allowed(file->st_rdev)))
		return "the device is not one of the harmless ones";
	if (S_ISREG(file->st_mode) && may_be_swap(file) && has_swap_signature(fd))
		return "a swap file holds every domain's memory";
	return NULL;
}

const char *inspect_ordinary(int fd)
{
	struct stat file;

	return sys(fstat, fd, &file) ? cannot_tell : inspect_node(fd, &file);
}

/* @list is words, each with a space after it. */
static bool is_listed(const char *list, const char *word)
{
	size_t length = strlen(word);

	for (; *list; list = strchr(list, ' ') + 1)
		if (!strncmp(list, word, length) && list[length] == ' ')
			return true;
	return false;
}

static bool read_name(int fd, char name[PATH_MAX])
{
	char path[FD_PATH_SIZE];
	long length;

	fd_path(path, fd);
	length = sys(readlink, path, name, PATH_MAX);
	if (length <= 0 || length == PATH_MAX)
		return false;
	name[length] = '\0';
	return true;
}

static bool ends_in_number(const char *path)
{
	const char *slash = strrchr(path, '/');
	const char *at = slash ? slash + 1 : "";

	if (!*at)
		return false;
	parse_number(&at, 10);
	return !*at;
}

static const char proc_writable[] = "comm oom_adj oom_score_adj ";
static const char proc_readable[] =
	"autogroup cgroup children cmdline comm coredump_filter cpuset gid_map io limits loginuid "
	"maps mountinfo mounts mountstats numa_maps oom_adj oom_score oom_score_adj personality "
	"sched schedstat sessionid setgroups smaps smaps_rollup stat statm status timens_offsets "
	"timerslack_ns uid_map wchan ";
static const char proc_root_memory[] = "auxv environ ";
/* Root can change the modes of these. */
static const char proc_kernel_memory[] = "kcore kmsg kpagecgroup kpagecount kpageflags vmcore ";

/*
 * An entry of a process must be listed, and any other must be readable by all. The last part of
 * the name is the entry's own, unless the file was mounted by itself. The mode of an entry of a
 * process cannot be changed, so it still counts if the directory was mounted under another name.
 */
static bool proc_allows(const struct domain *domain, int fd, bool writes)
{
	char path[PATH_MAX], *name;
	struct statx file;

	if (sys(statx, fd, "", AT_EMPTY_PATH, STATX_MODE, &file) || !read_name(fd, path) ||
	    (file.stx_attributes & STATX_ATTR_MOUNT_ROOT))
		return false;
	name = strrchr(path, '/');
	if (!name)
		return false;
	*name++ = '\0';
	if (writes)
		return ends_in_number(path) && is_listed(proc_writable, name);
	if (!ends_in_number(path) || starts_with(path, "/proc/irq/"))
		return (file.stx_mode & S_IROTH) && !is_listed(proc_kernel_memory, name);
	return is_listed(proc_readable, name) ||
	       (is_listed(proc_root_memory, name) && domain_owns(domain, DOMAIN_ROOT));
}

static bool anonymous_allows(int fd)
{
	char name[PATH_MAX];

	return read_name(fd, name) && starts_with(name, "anon_inode:") &&
	       is_listed("[eventfd] [eventpoll] [pidfd] [signalfd] [timerfd] inotify ",
			 name + strlen("anon_inode:"));
}

const char *inspect_file(const struct domain *domain, int fd, unsigned long flags)
{
	bool writes = flags & (O_ACCMODE | O_TRUNC);
	struct statfs mount;
	struct stat file;

	if (sys(fstat, fd, &file))
		return cannot_tell;
	if (!S_ISREG(file.st_mode) && (file.st_mode & S_IFMT))
		return inspect_node(fd, &file);
	if (sys(fstatfs, fd, &mount))
		return cannot_tell;

	switch (mount_kind(&mount)) {
	case MOUNT_DATA:
		return inspect_node(fd, &file);
	case MOUNT_PROC:
		return proc_allows(domain, fd, writes) ?
			       NULL :
			       "this entry of /proc reaches past the monitor";
	case MOUNT_ANONYMOUS:
		return anonymous_allows(fd) ? NULL : "this kernel object reaches past the monitor";
	case MOUNT_SETTINGS:
		return writes ? "the kernel's settings are for reading only" : NULL;
	default:
		return "this file system reaches past the monitor";
	}
}

const char *inspect_foreign(const struct domain *domain, int fd)
{
	long flags;

	code_note_descriptor(fd);
	/* Most files pass whatever they were opened for, which saves asking. */
	if (!inspect_file(domain, fd, O_RDWR))
		return NULL;
	flags = sys(fcntl, fd, F_GETFL);
	if (flags < 0)
		return cannot_tell;
	return flags & O_PATH ? NULL : inspect_file(domain, fd, flags);
}
