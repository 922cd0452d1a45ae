#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "filters/policy/caller.h"
#include "filters/policy/standing.h"
#include "filters/policy/walk.h"
#include "monitor/fd.h"

#define LINKS_MAX 40
#define TRIES_MAX 9
#define TERMINAL_MASTER 0x502 /* /dev/ptmx */
#define TERMINAL_FDS 256
#define RESOLVE_SCOPED (RESOLVE_BENEATH | RESOLVE_IN_ROOT)

void walk_init(struct walk *walk, const struct query *query, int directory, const char *path)
{
	walk->query = query;
	walk->directory = directory;
	walk->path = path;
	walk->follow = true;
	walk->is_entry = false;
	walk->resolve = 0;
	walk->judged = NULL;
}

static void cut(struct walk *walk, size_t length)
{
	walk->length = length;
	walk->known = min(walk->known, length);
	walk->place.shown[0] = '/';
	walk->place.shown[length ?: 1] = '\0';
}

static void cut_last(struct walk *walk)
{
	cut(walk, strrchr(walk->place.shown, '/') - walk->place.shown);
}

static bool root_is_mapped(const struct query *query)
{
	for (int level = 0; level < query->count; level++)
		if (query->jails[level]->nodes[ROOT_SHOWN].map)
			return true;
	return false;
}

/* The directory's name is asked for each time: anybody outside may have moved it. */
static long name_base(struct walk *walk)
{
	long length = caller_borrow(walk->query->call, walk->directory, &walk->base);

	if (length)
		return length;
	walk->has_base = true;
	length = local_name(walk->base, walk->base_host);
	if (length < 0 || walk->base_host[0] != '/')
		return length < 0 ? length : -ENOTDIR;
	walk->base_length = length;
	return 0;
}

static long start_at_base(struct walk *walk)
{
	char *shown = walk->place.shown;

	if (!place_show(walk->query, memcpy(shown, walk->base_host, walk->base_length + 1))) {
		if (walk->directory != AT_FDCWD)
			return -ENOENT;
		path_copy(shown, root_is_mapped(walk->query) ? "/" : walk->base_host);
	}
	walk->length = walk->known = shown[1] ? strlen(shown) : 0;
	walk->floor = walk->resolve & RESOLVE_SCOPED ? walk->length : 0;
	return 0;
}

static long go_to_top(struct walk *walk)
{
	cut(walk, walk->floor);
	return walk->resolve & RESOLVE_BENEATH ? -EXDEV : 0;
}

/* What is left by ".." must be a directory that the caller can see. */
static long go_up(struct walk *walk)
{
	struct stat file;
	long error;

	if (walk->length == walk->floor)
		return go_to_top(walk);
	if (walk->length > walk->known) {
		if (!walk->careful)
			return -ELOOP;
		error = place_judge(walk->query, &walk->place) ?:
				walk_require(walk, RIGHT_LOOKUP, false);
		if (!error && !walk->place.mapping.leads_to_map)
			error = sys(lstat, walk->place.host, &file) ?:
					(S_ISDIR(file.st_mode) ? 0 : -ENOTDIR);
		if (error)
			return error;
	}
	cut_last(walk);
	return 0;
}

static long go_down(struct walk *walk, const char *name, size_t length)
{
	if (length > NAME_MAX || walk->length + length + 2 >= PATH_MAX)
		return -ENAMETOOLONG;
	walk->place.shown[walk->length] = '/';
	memcpy(walk->place.shown + walk->length + 1, name, length);
	cut(walk, walk->length + length + 1);
	return 0;
}

/* The caller's descriptor that the place is the link to, or -1. */
static int descriptor_at(const struct walk *walk)
{
	const char *rest = path_in_own_proc(walk->query->call, walk->place.host);
	unsigned long fd;

	if (!rest || !starts_with(rest, "/fd/") || strlen(rest += strlen("/fd/")) > 9)
		return -1;
	fd = parse_number(&rest, 10);
	return *rest ? -1 : (int)fd;
}

static bool is_in_proc(const struct walk *walk)
{
	return starts_with(walk->place.host, "/proc/");
}

/*
 * Following a link would tell that it is there, and where it leads. Those of procfs are no secret,
 * unless they are another process's.
 */
static bool is_hidden(const struct walk *walk)
{
	const char *name = walk->place.host + strlen("/proc/");

	if (walk->place.rights & RIGHT_LOOKUP)
		return false;
	return !is_in_proc(walk) || (*name >= '0' && *name <= '9' &&
				     !path_in_own_proc(walk->query->call, walk->place.host));
}

/* The links of procfs hold host paths. @fd, if not negative, is the link itself. */
long walk_read_link(struct walk *walk, int fd, char *text)
{
	const struct call *call = walk->query->call;
	int named = descriptor_at(walk), local;
	long length;

	if (named >= 0) {
		if (caller_borrow(call, named, &local))
			return -ENOENT;
		length = local_name(local, text);
		caller_return(local);
	} else if (fd >= 0 && !is_in_proc(walk)) {
		length = sys(readlinkat, fd, "", text, PATH_MAX);
		length = length == -ENOENT ? -EINVAL : length;
	} else {
		length = caller_read_link(call, walk->place.host, text);
	}
	if (length < 0 || length == PATH_MAX)
		return length == -EBADF ? -ENOENT : length < 0 ? length : -ENAMETOOLONG;
	text[length] = '\0';
	if (is_in_proc(walk) && text[0] == '/' && text[1])
		place_show(walk->query, text);
	return (long)strlen(text);
}

static long take_descriptor(struct walk *walk, int fd)
{
	long error = caller_borrow(walk->query->call, fd, &walk->object);

	if (error) {
		walk->object = -1;
		return error;
	}
	return place_judge_descriptor(walk->query, &walk->place, walk->object);
}

static bool has_way_up(const char *path)
{
	for (; *path; path++)
		if (path[0] == '.' && path[1] == '.')
			return true;
	return false;
}

/* If the place is a link, goes on with its text and then @rest, which it puts into @room. */
static long follow(struct walk *walk, const char **rest, char room[2 * PATH_MAX])
{
	long length = place_judge(walk->query, &walk->place);
	size_t tail = strlen(*rest) + 1;
	char text[PATH_MAX];
	int fd;

	if (length || walk->place.denied || walk->place.mapping.text || is_hidden(walk))
		return length;
	fd = descriptor_at(walk);
	if (fd >= 0 && (walk->resolve & ~RESOLVE_CACHED))
		return -ELOOP;
	if (fd >= 0 && !**rest) {
		length = take_descriptor(walk, fd);
		return length == -EBADF ? -ENOENT : length;
	}
	length = walk_read_link(walk, -1, text);
	if (length <= 0)
		return fd >= 0 ? -ENOENT : 0;
	if (!(walk->place.granted & RIGHT_LOOKUP) && !is_in_proc(walk))
		place_report(walk->query, &walk->place, RIGHT_LOOKUP, 0);
	if (++walk->links > LINKS_MAX || (walk->resolve & RESOLVE_NO_SYMLINKS))
		return -ELOOP;
	if (length + tail > 2UL * PATH_MAX)
		return -ENAMETOOLONG;
	memmove(room + length, *rest, tail);
	*rest = memcpy(room, text, length);
	cut_last(walk);
	walk->careful = walk->is_thorough || has_way_up(*rest);
	return text[0] == '/' ? go_to_top(walk) : 0;
}

static u8 count_dots(const char *name, size_t length)
{
	return length <= 2 && name[0] == '.' && name[length - 1] == '.' ? length : 0;
}

/* Finds the shown path. It stops at @end, if that is not NULL. */
static long take_parts(struct walk *walk, const char *end)
{
	const char *rest = walk->path;
	char room[2 * PATH_MAX];
	long error;

	walk->floor = walk->known = 0;
	cut(walk, 0);
	error = walk->has_base ? start_at_base(walk) : 0;
	if (!error && *rest == '/')
		error = go_to_top(walk);
	while (!error && *rest && rest != end) {
		const char *name = rest, *next;
		size_t length = part_length(name);

		rest += length ?: 1;
		if (!length)
			continue;
		for (next = rest; *next == '/';)
			next++;
		walk->dots = count_dots(name, length);
		walk->wants_directory = *rest || walk->dots;
		if (walk->dots) {
			error = length == 2 ? go_up(walk) : 0;
			continue;
		}
		error = go_down(walk, name, length);
		if (!error && walk->careful &&
		    (*next || walk->follow || (*rest && !walk->is_entry)))
			error = follow(walk, &rest, room);
	}
	return error;
}

/* A first try looks at no file, so all but its last part need only be worked out once. */
static bool judge_in_directory(struct walk *walk)
{
	const char *end = walk->path + strlen(walk->path), *name = end;
	struct spelling spelling = { walk->base_host, walk->path, walk->base_length, 0,
				     walk->directory == AT_FDCWD };
	struct standing *standing;
	bool judged;

	while (name > walk->path && name[-1] != '/')
		name--;
	if (end == name || end - name > NAME_MAX || count_dots(name, end - name))
		return false;
	spelling.way_length = name - walk->path;
	standing = standing_get(walk->query, &spelling);
	if (!standing)
		return false;
	if (!standing_is_known(standing) && !take_parts(walk, name))
		standing_learn(standing, walk->query, &walk->place);
	judged = standing_is_known(standing) &&
		 standing_judge(standing, walk->query, name, end - name, &walk->place);
	standing_put(standing);
	walk->wants_directory = false;
	walk->dots = 0;
	return judged;
}

static long judge_path(struct walk *walk)
{
	long error;

	if (!walk->careful && !walk->resolve && walk->query->count == 1 && judge_in_directory(walk))
		return 0;
	error = take_parts(walk, NULL);
	return error || walk->object >= 0 ? error : place_judge(walk->query, &walk->place);
}

/* A descriptor keeps its meaning if the directory moves, and needs no right to those above. */
static void find_way(struct walk *walk)
{
	const char *host = walk->place.host;
	size_t length = walk->base_length > 1 ? walk->base_length : 0;
	bool is_beneath = walk->has_base && !memcmp(host, walk->base_host, length) &&
			  (!host[length] || host[length] == '/');

	walk->at = is_beneath ? walk->base : AT_FDCWD;
	walk->rest = !is_beneath		      ? host :
		     host[length] && host[length + 1] ? host + length + 1 :
							".";
}

static long resolve(struct walk *walk)
{
	const char *path = walk->path;
	long error = 0;

	walk->wants_directory = false;
	walk->base_length = walk->dots = 0;
	if (!path) {
		error = take_descriptor(walk, walk->directory);
	} else {
		if (!*path)
			return -ENOENT;
		if (*path != '/' || (walk->resolve & RESOLVE_SCOPED))
			error = name_base(walk);
		error = error ?: judge_path(walk);
	}
	if (!error && walk->object < 0)
		find_way(walk);
	if (!error && walk->judged && strcmp(walk->judged, walk->place.shown) != 0)
		return walk->careful ? -EAGAIN : -ELOOP;
	return error;
}

void walk_let_go(struct walk *walk)
{
	if (walk->has_base)
		caller_return(walk->base);
	walk->has_base = false;
}

/* A file that a map hides would be there, but for the policy. */
static void report_covered(const struct walk *walk)
{
	const struct policy_report report = { .detail = RIGHT_LOOKUP, .flags = REPORT_DENIED };
	const struct query *query = walk->query;
	struct stat file;

	if (walk->object < 0 && walk->place.mapping.moved && query->count == 1 &&
	    !root_is_mapped(query) && !sys(lstat, walk->place.shown, &file))
		report_send(query, 0, &report, walk->place.shown);
}

static long attempt(struct walk *walks, int count, long (*act)(struct walk *walks, void *data),
		    void *data)
{
	long result = 0;

	for (int i = 0; i < count && !result; i++)
		result = resolve(&walks[i]);
	if (result)
		return result;
	result = act(walks, data);
	if (result == -ENOENT)
		report_covered(walks);
	return result;
}

long walk_run(struct walk *walks, int count, long (*act)(struct walk *walks, void *data),
	      void *data)
{
	bool reports_all = walks->query->flags & (POLICY_LOG | POLICY_LEARN);
	long result = -ELOOP;

	for (int tries = reports_all ? 2 : 0; tries < TRIES_MAX && result == -ELOOP; tries++) {
		for (struct walk *walk = walks; walk < walks + count; walk++) {
			walk->careful = tries;
			walk->is_thorough = tries > 1;
			walk->has_base = false;
			walk->object = walk->terminal = -1;
			walk->links = 0;
		}
		result = attempt(walks, count, act, data);
		for (struct walk *walk = walks; walk < walks + count; walk++) {
			walk_let_go(walk);
			if (walk->object >= 0)
				caller_return(walk->object);
			if (walk->terminal >= 0)
				caller_return(walk->terminal);
			if (walk->links > LINKS_MAX)
				tries = TRIES_MAX;
		}
	}
	return result;
}

static bool is_end_of(int fd, const struct stat *terminal, unsigned long number)
{
	unsigned int other = 0;
	struct stat file;

	if (sys(fstat, fd, &file) || !S_ISCHR(file.st_mode) ||
	    (sys(fcntl, fd, F_GETFL) & O_ACCMODE) != O_RDWR)
		return false;
	if (file.st_rdev == TERMINAL_MASTER)
		return !sys(ioctl, fd, TIOCGPTN, &other) && other == number;
	return file.st_dev == terminal->st_dev && file.st_ino == terminal->st_ino;
}

/* Whoever holds an end of a pseudo-terminal may use its name. The loan keeps that from reuse. */
static bool is_own_terminal(struct walk *walk)
{
	const char *digits = path_beneath(walk->place.host, "/dev/pts");
	unsigned long number;
	struct stat terminal;

	if (!digits || !*digits++ || walk->place.denied || walk->object >= 0)
		return false;
	number = parse_number(&digits, 10);
	if (*digits || sys(lstat, walk->place.host, &terminal))
		return false;
	for (int fd = 0, local; fd < TERMINAL_FDS && walk->terminal < 0; fd++) {
		if (caller_borrow(walk->query->call, fd, &local))
			continue;
		if (is_end_of(local, &terminal, number))
			walk->terminal = local;
		else
			caller_return(local);
	}
	return walk->terminal >= 0;
}

static long require(struct walk *walk, u8 rights, bool creates)
{
	struct place *place = &walk->place;
	u8 flags = walk->is_entry ? REPORT_ENTRY : 0;
	struct stat file;
	long error;

	if (likely(!(rights & ~place->granted) && !(walk->query->flags & POLICY_LOG)))
		return 0;
	if (!walk->careful)
		return -ELOOP;
	if ((rights & ~place->granted) && is_own_terminal(walk)) {
		place->rights |= RIGHT_LOOKUP | RIGHT_READ | RIGHT_WRITE;
		place->granted |= RIGHT_LOOKUP | RIGHT_READ | RIGHT_WRITE;
	}
	if (walk->object < 0 && !place->mapping.text) {
		if (sys(lstat, place->host, &file))
			flags |= REPORT_MISSING;
		else if (S_ISDIR(file.st_mode))
			flags |= REPORT_DIRECTORY;
	}
	if (creates && (flags & REPORT_MISSING))
		flags |= REPORT_ENTRY;
	error = place_report(walk->query, place, rights, flags);
	if (error || !(rights & ~place->rights))
		return error;
	if (creates || place->denied > 1)
		return -EACCES;
	if (!place->denied && !(place->rights & RIGHT_LOOKUP))
		return -ENOENT;
	return flags & REPORT_MISSING ? -ENOENT : -EACCES;
}

/* A file that was not there to be judged must not be read, as an outsider may have made it since.
 */
static long require_public(struct walk *walk, u8 rights, bool creates)
{
	long fd;

	place_check_public(walk->query, &walk->place, -1);
	if (!walk->place.if_public)
		return require(walk, rights, creates);
	if (creates)
		return require(walk, rights | RIGHT_CHANGE, true);
	fd = require(walk, rights, false) ?: walk_open(walk);
	if (fd < 0)
		return fd;
	fd_release((int)fd);
	return -ELOOP;
}

long walk_require(struct walk *walk, u8 rights, bool creates)
{
	return walk->place.if_public && (rights & RIGHT_READ) ?
		       require_public(walk, rights, creates) :
		       require(walk, rights, creates);
}

long text_open(const char *text)
{
	long fd = fd_hold(sys(memfd_create, "text", MFD_CLOEXEC | MFD_ALLOW_SEALING));
	long length = (long)strlen(text);

	if (fd < 0 || (sys(pwrite64, fd, text, length, 0) == length && !sys(fchmod, fd, 0444) &&
		       !sys(fcntl, fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK)))
		return fd;
	fd_release((int)fd);
	return -ENOMEM;
}

static long open_plain(int at, const char *path, u64 flags)
{
	const struct open_how how = { O_PATH | O_CLOEXEC | flags, 0, RESOLVE_NO_SYMLINKS };

	return fd_hold(sys(openat2, at, path, &how, sizeof(how)));
}

long walk_open(struct walk *walk)
{
	u64 flags = walk->wants_directory ? O_DIRECTORY : walk->follow ? 0 : O_NOFOLLOW;
	char path[LOCAL_PATH_SIZE];

	/* A plain duplicate would drop the process's locks on the file when it is closed. */
	if (walk->object >= 0) {
		local_path(path, walk->object);
		return fd_hold(sys(open, path, O_PATH | O_CLOEXEC));
	}
	if (walk->place.mapping.text)
		return walk->wants_directory ? -ENOTDIR : text_open(walk->place.mapping.text);
	return open_plain(walk->at, walk->rest, flags);
}

long walk_open_parent(struct walk *walk, char *name)
{
	char parent[PATH_MAX], *slash;
	const char *last;

	/* The kernel refuses each call on "." or ".." with the error that fits it. */
	if (walk->dots || !walk->place.host[1]) {
		path_copy(name, walk->dots == 2 ? ".." : ".");
		return open_plain(walk->at, walk->rest, O_DIRECTORY);
	}
	if (!strcmp(walk->rest, ".")) {
		walk->at = AT_FDCWD;
		walk->rest = walk->place.host;
	}
	slash = strrchr(path_copy(parent, walk->rest), '/');
	last = slash ? slash + 1 : parent;
	if (strlen(last) > NAME_MAX)
		return -ENAMETOOLONG;
	path_copy(name, last);
	if (walk->wants_directory)
		path_copy(name + strlen(name), "/");
	path_copy(parent + (last - parent), ".");
	return open_plain(walk->at, parent, O_DIRECTORY);
}
