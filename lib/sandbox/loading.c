#include <argz.h>
#include <fcntl.h>
#include <linux/limits.h>

#include "sandbox/loading.h"
#include "sandbox/sandbox.h"

#define CACHE "/etc/ld.so.cache"
#define KNOWN_MAX BIT(18)

static bool is_known(const struct loading *loading, const char *folder, size_t length)
{
	for (char *each = NULL; (each = argz_next(loading->known, loading->known_size, each));)
		if (!strncmp(each, folder, length) && (!each[length] || each[length] == '/'))
			return true;
	return false;
}

static void learn(struct loading *loading, const char *path)
{
	if (loading->known_size < KNOWN_MAX && !is_known(loading, path, strlen(path)))
		argz_add(&loading->known, &loading->known_size, path);
}

struct loading loading_begin(const char *library, const char *search_path)
{
	struct loading loading = { .library = library };

	argz_create_sep(search_path, ':', &loading.known, &loading.known_size);
	learn(&loading, library);
	return loading;
}

/* Takes the name before a ".." out of @path, unless that is known. Returns whether it has. */
static bool step_back(const struct loading *loading, char *path)
{
	for (char *name; *path && !is_known(loading, path, strlen(path));) {
		bool is_step;

		name = strrchr(path, '/');
		name = name ? name + 1 : path;
		if (!strcmp(name, ".."))
			return false;
		is_step = *name && strcmp(name, ".") != 0;
		if (name == path)
			return is_step && strcpy(path, ".");
		name[-1] = '\0';
		if (is_step)
			return true;
	}
	return false;
}

/* By way of "folder/..", any library would tell whether that folder exists. */
static void drop_detours(const struct loading *loading, const char *path, char *to)
{
	*to = '\0';
	for (const char *name = path, *end; *name; name = end) {
		end = strchrnul(name + 1, '/');
		if (end - name != 3 || !starts_with(name, "/..") || !step_back(loading, to))
			strncat(to, name, end - name);
	}
}

/* So would a link to a process's root, whether that process exists. */
static bool is_by_way_of_process(const struct loading *loading, const char *path)
{
	const char *proc = strstr(path, "/proc/");

	return proc && !is_known(loading, path, strrchr(path, '/') - path) &&
	       (strstr(proc, "/root/") || strstr(proc, "/cwd/") || strstr(proc, "/fd/"));
}

/* The name is checked first, as closing a file would drop the host's locks on it. */
int loading_open(struct loading *loading, const char *path)
{
	char direct[PATH_MAX];
	int fd = -ENOENT;

	if (strlen(path) >= sizeof(direct))
		return -ENOENT;
	drop_detours(loading, path, direct);
	if (!strcmp(path, CACHE))
		fd = open(CACHE, O_RDONLY | O_CLOEXEC);
	else if (!strcmp(path, loading->library) ||
		 (strstr(basename(direct), ".so") && !is_by_way_of_process(loading, direct)))
		fd = search_open_library(direct);
	if (fd >= 0)
		learn(loading, direct);
	return fd >= 0 || fd == -EMFILE ? fd : -ENOENT;
}
