/* Which files are beyond this process's reach, so that their code can run in place. */
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "code/code.h"
#include "monitor/config.h"

#define ZFS_SUPER_MAGIC 0x2fc12fc1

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

bool code_file_is_stable(int fd, const char *path, u64 inode)
{
	struct statfs system;
	struct stat file;

	if (config.privileged)
		return false;
	if (path ? sys(stat, path, &file) || file.st_ino != inode : sys(fstat, fd, &file))
		return false;
	/* The group bits also bound what an access control list grants. */
	if (!S_ISREG(file.st_mode) || file.st_uid || (file.st_mode & (S_IWGRP | S_IWOTH)))
		return false;
	if (path ? sys(statfs, path, &system) : sys(fstatfs, fd, &system))
		return false;
	return is_local(system.f_type);
}
