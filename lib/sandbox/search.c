/* The host's part in finding a library. The guest's own loader does the rest. */
#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <linux/limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sandbox/sandbox.h"

#define SEGMENTS_MAX 64
#define TAGS_MAX 512

static bool is_program(int fd, const Elf64_Phdr *dynamic)
{
	Elf64_Dyn tags[TAGS_MAX];
	long size = pread(fd, tags, min(dynamic->p_filesz, sizeof(tags)), (off_t)dynamic->p_offset);

	for (long i = 0; i < size / (long)sizeof(*tags); i++)
		if (tags[i].d_tag == DT_FLAGS_1 && (tags[i].d_un.d_val & DF_1_PIE))
			return true;
	return false;
}

static bool is_library(int fd)
{
	Elf64_Phdr segments[SEGMENTS_MAX];
	Elf64_Ehdr header;
	long size;

	if (pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_type != ET_DYN ||
	    header.e_machine != EM_X86_64 || header.e_ident[EI_CLASS] != ELFCLASS64)
		return false;
	size = pread(fd, segments, min(header.e_phnum, SEGMENTS_MAX) * sizeof(*segments),
		     (off_t)header.e_phoff);
	for (long i = 0; i < size / (long)sizeof(*segments); i++)
		if (segments[i].p_type == PT_DYNAMIC)
			return !is_program(fd, &segments[i]);
	return false;
}

int search_open_library(const char *path)
{
	struct stat file;
	int fd;

	/* Merely opening a device can act on it. */
	if (stat(path, &file))
		return -errno;
	if (!S_ISREG(file.st_mode))
		return -ENOEXEC;
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0 || is_library(fd))
		return fd < 0 ? -errno : fd;
	close(fd);
	return -ENOEXEC;
}

static Dl_serinfo *folders_of(struct link_map *object)
{
	Dl_serinfo size, *folders;

	if (dlinfo(object, RTLD_DI_SERINFOSIZE, &size))
		return NULL;
	folders = malloc(size.dls_size);
	if (folders) {
		*folders = size;
		dlinfo(object, RTLD_DI_SERINFO, folders);
	}
	return folders;
}

/* The list ends with the system's folders, libc's first, and those come after the cache. */
static unsigned int count_before_cache(const Dl_serinfo *folders)
{
	const Dl_serpath *list = folders->dls_serpath;
	Dl_info libc;

	if (!dladdr(gnu_get_libc_version(), &libc))
		return folders->dls_cnt;
	for (unsigned int i = folders->dls_cnt; i--;)
		if (starts_with(libc.dli_fname, list[i].dls_name) &&
		    libc.dli_fname + strlen(list[i].dls_name) + 1 == basename(libc.dli_fname))
			return i;
	return folders->dls_cnt;
}

static void search_folders(struct link_map *object, const char *name, char *path)
{
	Dl_serinfo *folders = folders_of(object);
	unsigned int count = folders ? count_before_cache(folders) : 0;
	int fd = -1;

	for (const Dl_serpath *each = count ? folders->dls_serpath : NULL; fd < 0 && count--;
	     each++)
		if (snprintf(path, PATH_MAX, "%s/%s", each->dls_name, name) < PATH_MAX)
			fd = search_open_library(path);
	free(folders);
	if (fd < 0)
		strcpy(path, name);
	else
		close(fd);
}

static const char *after_origin(const char *name)
{
	if (starts_with(name, "$ORIGIN/"))
		return name + strlen("$ORIGIN");
	return starts_with(name, "${ORIGIN}/") ? name + strlen("${ORIGIN}") : NULL;
}

/* dlinfo() knows a program's origin only if the loader has needed it. */
static char *from_origin(const struct link_map *object, const char *rest)
{
	char *file = realpath(*object->l_name ? object->l_name : "/proc/self/exe", NULL), *path;

	if (!file || asprintf(&path, "%.*s%s", (int)(strrchr(file, '/') - file), file, rest) < 0)
		path = NULL;
	free(file);
	return path;
}

/* The guest has no working directory of its own to ask for. */
static char *make_absolute(const char *path)
{
	char *here, *whole;

	if (*path == '/' || !strchr(path, '/'))
		return strdup(path);
	here = getcwd(NULL, 0);
	if (!here || asprintf(&whole, "%s/%s", here, path) < 0)
		whole = NULL;
	free(here);
	return whole;
}

char *search_library(const char *name, const void *caller)
{
	struct link_map *object;
	char path[PATH_MAX];
	Dl_info info;

	errno = ENAMETOOLONG;
	if (strlen(name) >= sizeof(path))
		return NULL;
	if (!dladdr1(caller, &info, (void **)&object, RTLD_DL_LINKMAP))
		object = _r_debug.r_map;
	if (after_origin(name))
		return from_origin(object, after_origin(name));
	if (strchr(name, '/'))
		return make_absolute(name);
	search_folders(object, name, path);
	return make_absolute(path);
}
