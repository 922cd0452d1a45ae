/* A spec's memory and its errors. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "policy/spec.h"

struct allocation {
	struct allocation *next;
	max_align_t data[];
};

int spec_try(struct spec *spec, void (*work)(struct spec *spec, void *data), void *data)
{
	jmp_buf escape;

	spec->escape = &escape;
	spec->error_number = EINVAL;
	if (setjmp(escape)) {
		spec->escape = NULL;
		return -spec->error_number;
	}
	work(spec, data);
	spec->escape = NULL;
	return 0;
}

void spec_fail(struct spec *spec, const char *text, ...)
{
	const struct place *place = &spec->place;
	size_t length = 0;
	va_list args;

	if (place->line)
		length = format(spec->error, SPEC_ERROR_SIZE / 2, "%s:%d: ", place->file,
				place->line);
	else if (place->file)
		length = format(spec->error, SPEC_ERROR_SIZE / 2, "%s: ", place->file);
	va_start(args, text);
	vformat(spec->error + length, SPEC_ERROR_SIZE - length, text, args);
	va_end(args);
	if (!spec->escape)
		abort();
	longjmp(*spec->escape, 1);
}

void *spec_alloc(struct spec *spec, size_t size)
{
	struct allocation *new;

	if (size > SPEC_MEMORY_MAX || spec->memory_used + size > SPEC_MEMORY_MAX)
		spec_fail(spec, "the policy needs more than %lu MB; use fewer rules",
			  SPEC_MEMORY_MAX >> 20);
	new = calloc(1, sizeof(*new) + size);
	if (!new) {
		spec->error_number = ENOMEM;
		spec_fail(spec, "out of memory");
	}
	spec->memory_used += sizeof(*new) + size;
	new->next = spec->allocations;
	spec->allocations = new;
	return new->data;
}

void *spec_grow(struct spec *spec, void *array, size_t count, size_t *room, size_t size)
{
	void *larger;

	if (count < *room)
		return array;
	*room = max(2 * count, 16UL);
	larger = spec_alloc(spec, *room * size);
	return array ? memcpy(larger, array, count * size) : larger;
}

char *spec_copy(struct spec *spec, const char *text, size_t length)
{
	return memcpy(spec_alloc(spec, length + 1), text, length);
}

char *spec_print(struct spec *spec, const char *text, ...)
{
	va_list args;
	size_t size;
	char *result;

	va_start(args, text);
	size = vsnprintf(NULL, 0, text, args) + 1;
	va_end(args);
	result = spec_alloc(spec, size);
	va_start(args, text);
	vsnprintf(result, size, text, args);
	va_end(args);
	return result;
}

void spec_free(struct spec *spec)
{
	while (spec->allocations) {
		struct allocation *next = spec->allocations->next;

		free(spec->allocations);
		spec->allocations = next;
	}
}

static const char *base_of(struct spec *spec, const char **path)
{
	if (**path == '/')
		return "";
	if (**path != '~' && !spec->directory)
		spec_fail(spec, "%.*s is relative, and the working directory is gone", 200, *path);
	if (**path != '~')
		return spec->directory;
	if ((*path)[1] && (*path)[1] != '/')
		spec_fail(
			spec,
			"%.*s: only your own home can be written with ~; write the full path, or ./~",
			200, *path);
	if (!spec->home || *spec->home != '/')
		spec_fail(spec, "~ needs HOME to be set; write the full path");
	++*path;
	return spec->home;
}

const char *spec_absolute(struct spec *spec, const char *path)
{
	const char *base = base_of(spec, &path);
	char *result = spec_print(spec, "%s/%s/", base, path), *to = result;

	for (const char *from = result; *from; from++) {
		if (from[0] == '/' && from[1] == '.' && from[2] == '/')
			from++;
		else if (from[0] != '/' || (from[1] != '/' && from[1]))
			*to++ = *from;
	}
	*to = '\0';
	if (to - result >= PATH_MAX)
		spec_fail(spec, "a path is longer than %d bytes", PATH_MAX - 1);
	return *result ? result : "/";
}

struct spec_path *spec_add_path(struct spec *spec, enum grant grant, const char *path)
{
	struct spec_path *rule = list_add(spec, &spec->paths);

	*rule = (struct spec_path){ .place = spec->place, .grant = grant, .path = path };
	return rule;
}

const char *path_below(const char *path, const char *directory)
{
	size_t length = directory[1] ? strlen(directory) : !path[1];

	if (strncmp(path, directory, length) != 0 || (path[length] && path[length] != '/'))
		return NULL;
	return path + length;
}
