#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/companion.h"
#include "api/plan.h"

#define SEARCH_VARIABLE "LD_LIBRARY_PATH="

#define CARRY(name)                                                                                \
	__asm__(".pushsection .rodata\n" #name ": .incbin \"" #name "\"\n" #name                   \
		"_end: .popsection");                                                              \
	extern const char name[] __attribute__((visibility("hidden"))),                            \
		name##_end[] __attribute__((visibility("hidden")))

CARRY(guest_library);
CARRY(guest_plugin);

/* Leaves room for the file. */
static struct guest_plan *make(const char *program, const char *end, size_t file_size,
			       const char *search_path, const char *name, char *const *strings)
{
	size_t text_size = sizeof(SEARCH_VARIABLE) + strlen(search_path) + strlen(name) + 2;
	struct guest_plan *plan;
	char *text;

	for (char *const *each = strings; each && *each; each++)
		text_size += strlen(*each) + 1;
	if (sizeof(*plan) + (end - program) + file_size + text_size >= GUEST_PLAN_MAX) {
		errno = EFBIG;
		return NULL;
	}
	plan = calloc(1, sizeof(*plan) + (end - program) + file_size + text_size);
	if (!plan)
		return NULL;
	plan->program_size = end - program;
	plan->file_size = file_size;
	plan->text_size = text_size;
	text = (char *)mempcpy(plan->bytes, program, end - program) + file_size;
	text = stpcpy(stpcpy(text, SEARCH_VARIABLE), search_path) + 1;
	text = stpcpy(text, name) + 1;
	for (char *const *each = strings; each && *each; each++)
		text = **each ? stpcpy(text, *each) + 1 : text;
	return plan;
}

struct guest_plan *plan_for_library(const char *path, const char *search_path, bool limited)
{
	return make(guest_library, guest_library_end, 0, search_path, path,
		    (char *[]){ limited ? "limited" : NULL, NULL });
}

static struct guest_plan *read_plugin(int fd, const char *path, char *const *environment)
{
	struct guest_plan *plan;
	struct stat file;

	if (fstat(fd, &file))
		return NULL;
	errno = ENOEXEC;
	if (!S_ISREG(file.st_mode) || !file.st_size)
		return NULL;
	/* No search path: the program may be able to write to those folders. */
	plan = make(guest_plugin, guest_plugin_end, file.st_size, "", path, environment);
	if (!plan)
		return NULL;
	errno = EIO;
	if (read(fd, plan->bytes + plan->program_size, file.st_size) != file.st_size) {
		free(plan);
		return NULL;
	}
	plan->threads = GUEST_THREADS_MAX;
	return plan;
}

/* Jenny's own come first: the working directory may be the confined program's to write. */
static int open_plugin(const char *name)
{
	char companion[NAME_MAX + sizeof("plugins/")], path[PATH_MAX];

	format(companion, sizeof(companion), "plugins/%s", name);
	return open(!strchr(name, '/') && companion_find(companion, path) ? path : name,
		    O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

struct guest_plan *plan_for_plugin(const char *path, char *const *environment)
{
	int fd = open_plugin(path);
	struct guest_plan *plan = fd < 0 ? NULL : read_plugin(fd, path, environment);

	if (fd >= 0)
		close(fd);
	return plan;
}
