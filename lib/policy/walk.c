/* realpath() that goes on past a missing part, notes the way, and asks about each part once. */
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/compile.h"

#define LINKS_MAX 40

struct walker {
	struct blob *blob;
	struct walked result;
	const char *rest;
	char path[PATH_MAX];
	size_t length;
	int links;
};

static void go_up(struct walker *walker)
{
	while (walker->length && walker->path[--walker->length] != '/')
		;
	walker->path[walker->length] = '\0';
	walker->result.node = blob_node(walker->blob, walker->result.node)->out.parent;
}

static void follow(struct walker *walker)
{
	char target[PATH_MAX];
	long length = readlink(walker->path, target, sizeof(target) - 1);

	if (length <= 0 || ++walker->links > LINKS_MAX) {
		walker->result.error = length <= 0 ? errno : ELOOP;
		return;
	}
	walker->rest = spec_print(walker->blob->spec, "%.*s%s", (int)length, target, walker->rest);
	do
		go_up(walker);
	while (*target == '/' && walker->length);
}

static void go_down(struct walker *walker, const char *name, size_t length, unsigned int flags)
{
	struct node *node;
	struct stat file;

	if (walker->length + length + 2 > PATH_MAX)
		spec_fail(walker->blob->spec, "a path is longer than %d bytes", PATH_MAX - 1);
	walker->path[walker->length++] = '/';
	*(char *)mempcpy(walker->path + walker->length, name, length) = '\0';
	walker->length += length;
	walker->result.node =
		blob_child(walker->blob, walker->result.node, NODE_NAME, name, length);
	node = blob_node(walker->blob, walker->result.node);
	node->out.own |= flags & WALK_OPEN ? RIGHT_LOOKUP : 0;
	node->wanted |= !!(flags & WALK_WANTED);
	if (node->mode || walker->result.error || path_below(walker->path, "/proc/self") ||
	    ((flags & WALK_NO_FOLLOW) && !*walker->rest))
		return;
	if (lstat(walker->path, &file))
		walker->result.error = errno;
	else if (S_ISLNK(file.st_mode))
		follow(walker);
	else
		node->mode = file.st_mode;
}

struct walked walk(struct blob *blob, const char *path, unsigned int flags)
{
	struct walker walker;

	walker.blob = blob;
	walker.result = (struct walked){ .node = ROOT_RIGHTS };
	walker.rest = path;
	walker.length = walker.links = 0;
	blob_node(blob, ROOT_RIGHTS)->out.own |= flags & WALK_OPEN ? RIGHT_LOOKUP : 0;
	blob_node(blob, ROOT_RIGHTS)->mode = S_IFDIR | S_IROTH;
	while (*(walker.rest += strspn(walker.rest, "/"))) {
		const char *name = walker.rest;
		size_t length = strcspn(name, "/");

		walker.rest += length;
		if (length == 2 && starts_with(name, ".."))
			go_up(&walker);
		else if (length != 1 || *name != '.')
			go_down(&walker, name, length, flags);
	}
	walker.result.path =
		walker.length ? spec_copy(blob->spec, walker.path, walker.length) : "/";
	return walker.result;
}
