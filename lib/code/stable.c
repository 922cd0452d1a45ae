/* Which files are beyond this process's reach, so that their code can run in place. */
#include <elf.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "code/code.h"
#include "code/known.h"
#include "monitor/config.h"

#define ZFS_SUPER_MAGIC 0x2fc12fc1

/* Sets of inodes, under map_lock. They may seem to hold more, which only costs copies. */
struct inode_set {
	u64 bits[64];
};

static struct inode_set trusted, open_for_writing;

/* The monitor cannot give up its own code, so this one is known exactly. */
static u64 image_device, image_inode;

static void set_add(struct inode_set *set, u64 inode)
{
	set->bits[inode / 64 % ARRAY_SIZE(set->bits)] |= BIT(inode % 64);
}

static bool set_has(const struct inode_set *set, u64 inode)
{
	return set->bits[inode / 64 % ARRAY_SIZE(set->bits)] & BIT(inode % 64);
}

/* Elsewhere, as on FUSE or NFS, somebody other than the kernel vouches for owner and bytes. */
static bool is_local(unsigned long type)
{
	static const u32 types[] = {
		EXT4_SUPER_MAGIC,     XFS_SUPER_MAGIC,	     BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC,
		ZFS_SUPER_MAGIC,      TMPFS_MAGIC,	     RAMFS_MAGIC,	SQUASHFS_MAGIC,
		EROFS_SUPER_MAGIC_V1, OVERLAYFS_SUPER_MAGIC,
	};

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (type == types[i])
			return true;
	return false;
}

/* The group bits also bound what an access control list grants. */
static bool only_root_writes(const struct stat *file)
{
	return S_ISREG(file->st_mode) && !file->st_uid && !(file->st_mode & (S_IWGRP | S_IWOTH));
}

/* Root writes other files, such as logs, at anybody's request. */
static bool is_elf(int fd)
{
	char magic[SELFMAG];

	return sys(pread64, fd, magic, SELFMAG, 0) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);
}

static bool is_stable(int fd, const char *path, u64 inode, struct stat *file)
{
	struct statfs system;

	if (config.privileged)
		return false;
	if (path ? sys(stat, path, file) || file->st_ino != inode : sys(fstat, fd, file))
		return false;
	if (!only_root_writes(file) || set_has(&open_for_writing, file->st_ino))
		return false;
	if (path ? sys(statfs, path, &system) : sys(fstatfs, fd, &system))
		return false;
	/* A path names what the loader mapped before the program ran. */
	if (!is_local(system.f_type) || (!path && !is_elf(fd)))
		return false;
	set_add(&trusted, file->st_ino);
	return true;
}

bool code_file_is_stable(int fd)
{
	struct stat file;

	return is_stable(fd, NULL, 0, &file);
}

void code_note_text(struct region_attr *attr, int fd, const char *path, u64 inode)
{
	struct file_identity identity;
	struct stat file;

	attr->flags |= REGION_TEXT;
	if (!is_stable(fd, path, inode, &file))
		return;
	identity = file_identity(&file);
	attr->flags |= REGION_STABLE;
	/* What was mapped before the start may have been patched, and so differ from its file. */
	attr->file = path ? 0 : known_number(&identity);
}

bool code_image_is_stable(const char *path, u64 inode)
{
	struct stat file;

	if (!is_stable(-1, path, inode, &file))
		return false;
	image_device = file.st_dev;
	image_inode = file.st_ino;
	return true;
}

/* The map need not say which file a region shows, so all of them get copied from now on. */
static void distrust_mapped_files(void)
{
	for_each_region(region, 0, USER_END) {
		if (!(region.attr.flags & REGION_STABLE))
			continue;
		if (code_withdraw(region.start, region.end))
			fatal("out of memory for code; raise the process's memory limit");
		if (region.attr.code)
			region.attr.code = CODE_PENDING;
		region.attr.flags &= ~REGION_STABLE;
		map_set(region.start, region.end, region.attr);
	}
	trusted = (struct inode_set){ 0 };
}

void code_note_descriptor(int fd)
{
	struct stat file;

	if (config.privileged || sys(fstat, fd, &file) || !only_root_writes(&file) ||
	    (sys(fcntl, fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
		return;
	if (file.st_dev == image_device && file.st_ino == image_inode)
		fatal("stopped: descriptor %d can write to the monitor's own file; close it", fd);
	if (!config.guard_code)
		return;
	lock(&map_lock);
	set_add(&open_for_writing, file.st_ino);
	if (set_has(&trusted, file.st_ino))
		distrust_mapped_files();
	/* A store through a mapping need not change the file's times. */
	for (int i = 0; i < known_code.count; i++)
		if (known_code.files[i].identity.inode == file.st_ino)
			known_code.files[i] = (struct known_file){ 0 };
	unlock(&map_lock);
}
