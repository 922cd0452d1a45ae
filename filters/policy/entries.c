/* Makes, removes, links and renames the entries of directories. */
#include "filters/policy/caller.h"
#include "filters/policy/files.h"

#define RENAME_MAY_NOT_REPLACE 1
#define TEMPORARY_SIZE 20

/* Returns the held directory. */
static long point_at_entry(struct call *call, int i, struct walk *walk, bool creates)
{
	char name[NAME_MAX + 2];
	long fd, error;

	/* mkdir -p goes through every directory on the way. */
	if (creates && call->nr != NR_renameat2 && (walk->place.granted & RIGHT_LOOKUP) &&
	    !(walk->place.granted & RIGHT_CHANGE)) {
		fd = walk_open(walk);
		let_go(fd);
		if (fd >= 0 || (fd == -ENOENT && walk->place.mapping.leads_to_map))
			return -EEXIST;
	}
	fd = walk_require(walk, RIGHT_CHANGE, creates) ?: walk_open_parent(walk, name);
	error = point_at(call, i, fd, name);
	if (error)
		let_go(fd);
	return error ?: fd;
}

long act_on_entry(struct walk *walk, void *data)
{
	const struct job *job = data;
	struct call call = *job->call;
	bool creates = job->row->action == MAKE;
	long fd = point_at_entry(&call, job->path_arg[0], walk, creates), result;

	if (fd < 0)
		return fd;
	result = !creates && walk->place.mapping.is_start && walk->place.mapping.moved ?
			 -EBUSY :
			 caller_act(&call);
	fd_release((int)fd);
	return result;
}

/* A file must not gain a right by another name. Any name may be a socket's by now. */
static bool gains(const struct walk *from, const struct walk *to)
{
	return to->place.rights & ~from->place.rights & (RIGHT_READ | RIGHT_WRITE | RIGHT_CONNECT);
}

long act_link(struct walk *walks, void *data)
{
	const struct job *job = data;
	struct call call = { .domain = job->call->domain,
			     .nr = NR_linkat,
			     .arg = { [4] = AT_SYMLINK_FOLLOW } };
	long from = open_visible(walks, RIGHT_CHANGE);
	long to = point_at(&call, 1, from, NULL) ?: point_at_entry(&call, 3, walks + 1, true);
	long result = to;

	if (to >= 0)
		result = gains(walks, walks + 1) ? -EXDEV : caller_act(&call);
	let_go(from);
	let_go(to);
	return result;
}

/* A new name beside @to that has the same rules, in a copy. NULL if there is none. */
static char *name_beside(const struct walk *to)
{
	char *name = call_alloc(TEMPORARY_SIZE), *slash;
	struct place beside;
	u64 random = 0;

	slash = strrchr(path_copy(beside.shown, to->place.shown), '/');
	if (!name || !slash || slash + TEMPORARY_SIZE >= beside.shown + PATH_MAX)
		return NULL;
	sys(getrandom, &random, sizeof(random), 0);
	format(name, TEMPORARY_SIZE, "%lx", random);
	path_copy(slash + 1, name);
	if (place_judge(to->query, &beside) || beside.rights != to->place.rights ||
	    !place_alike(to->query, &beside, &to->place))
		return NULL;
	return name;
}

static long remove_name(const struct call *call, int i)
{
	return caller_act(&(struct call){ .domain = call->domain,
					  .nr = NR_unlinkat,
					  .arg = { call->arg[i - 1], call->arg[i] },
					  .copied = BIT(1) });
}

/* Moves anything but a directory. No directory can slip in, as none can get a second name. */
static long move_file(const struct call *call, const struct walk *to)
{
	struct call link = *call, replace = *call;
	long error;

	link.nr = NR_linkat;
	link.arg[4] = 0;
	error = call->arg[4] & ~RENAME_MAY_NOT_REPLACE ? -EXDEV : caller_act(&link);
	if (error == -EEXIST && call->arg[4])
		return error;
	if (error == -EEXIST) {
		replace.arg[0] = call->arg[2];
		replace.arg[1] = link.arg[3] = (unsigned long)name_beside(to);
		if (!link.arg[3] || caller_act(&link))
			return -EXDEV;
		error = caller_act(&replace);
		remove_name(&replace, 1);
	}
	return error ? -EXDEV : remove_name(call, 1);
}

/* EXDEV makes programs copy instead, and each file is then judged by itself. */
static long rename_checked(struct call *call, const struct walk *walks)
{
	const struct walk *from = walks, *to = walks + 1;

	for (const struct walk *walk = from; walk <= to; walk++)
		if (walk->dots || (walk->place.mapping.is_start && walk->place.mapping.moved))
			return -EBUSY;
	if (gains(from, to) || ((call->arg[4] & ~RENAME_MAY_NOT_REPLACE) && gains(to, from)))
		return -EXDEV;
	if (place_alike(from->query, &from->place, &to->place))
		return caller_act(call);
	return move_file(call, to);
}

long act_rename(struct walk *walks, void *data)
{
	const struct call *original = ((const struct job *)data)->call;
	struct call call = { .domain = original->domain,
			     .nr = NR_renameat2,
			     .arg = { [4] = original->nr == NR_renameat2 ? (u32)original->arg[4] :
									   0 } };
	long from = point_at_entry(&call, 1, walks, false);
	long to = from < 0 ? from : point_at_entry(&call, 3, walks + 1, true);
	long result = to < 0 ? to : rename_checked(&call, walks);

	let_go(from);
	let_go(to);
	return result;
}
