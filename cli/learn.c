/* jenny learn: notes what the jail would have denied, and writes the rules that allow it. */
#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/reports.h"
#include "cli/watch.h"
#include "policy/text.h"
#include "syscall/table.h"

#define CROWD 4 /* files read in one directory that make a rule for all of it */
#define NEEDS_MAX 1000000

static const char help[] =
	"Usage: jenny learn -o FILE [OPTION...] [--] COMMAND [ARGUMENT...]\n"
	"Runs COMMAND with every path and address open to it, and writes the policy that this run\n"
	"needed. Use it only on a command that you trust, and read the result.\n"
	"\n"
	"  -o, --output FILE   where the policy goes\n"
	"\n"
	"It takes the options of jenny run, and puts them in the policy.\n"
	"\n"
	"Example:\n"
	"  jenny learn -o build.ini -- make -j2\n"
	"  jenny run --policy build.ini -- make -j2\n";

/* Among paths, a later one covers an earlier one. */
enum kind {
	SEE,
	RO,
	RW,
	CONNECT,
	BIND,
	ACCEPT,
	KIND_COUNT
};

static const char *const keys[KIND_COUNT] = { "see", "ro", "rw", "connect", "bind", "accept" };

struct need {
	enum kind kind;
	int reads; /* of the things in this directory */
	bool wanted, comes_and_goes;
	char text[];
};

static void *index_of_needs;
static struct need **needs;
static size_t count;
static bool overflowed;
static FILE *output;

static int compare(const void *left, const void *right)
{
	const struct need *a = left, *b = right;

	return (int)b->kind - (int)a->kind ?: strcmp(a->text, b->text);
}

static struct need *find(enum kind kind, const char *text, bool add)
{
	struct need *new = calloc(1, sizeof(*new) + strlen(text) + 1), **found;

	if (!new)
		fatal("out of memory");
	new->kind = kind;
	strcpy(new->text, text);
	overflowed |= count == NEEDS_MAX;
	found = add && !overflowed ? tsearch(new, &index_of_needs, compare) :
				     tfind(new, &index_of_needs, compare);
	if (found && *found == new)
		return needs[count++] = new;
	free(new);
	return found ? *found : NULL;
}

static bool is_wanted(enum kind kind, const char *text)
{
	const struct need *need = find(kind, text, false);

	return need && need->wanted;
}

/* Enough reads in a directory become one rule, which counts towards the directory above. */
static void want(const struct spec *spec, enum kind kind, const char *text, bool comes_and_goes)
{
	struct need *need = find(kind, text, true), *parent;
	char path[PATH_MAX];

	if (need)
		need->comes_and_goes |= comes_and_goes;
	if (!need || need->wanted)
		return;
	need->wanted = true;
	if (kind != RO)
		return;
	path_cut(strcpy(path, text));
	parent = is_too_wide(spec, path) ? NULL : find(RO, path, true);
	if (parent && ++parent->reads == CROWD)
		want(spec, RO, path, false);
}

/* Making or removing a name takes its directory, where that is not too much. */
static void want_entry(const struct spec *spec, const char *path)
{
	char directory[PATH_MAX];

	path_cut(strcpy(directory, path));
	if (is_too_wide(spec, directory))
		want(spec, RW, path, true);
	else
		want(spec, RW, directory, false);
}

static void learn_path(const struct spec *spec, const struct policy_report *report)
{
	u8 rights = report_rights(report);
	bool entry = report->flags & REPORT_ENTRY;
	const char *path = report->text;

	/* Another process has another number in the next run. */
	if (starts_with(path, "/proc/") && path[6] >= '0' && path[6] <= '9')
		want(spec, RO, "/proc", false);
	else if (rights & RIGHT_CONNECT)
		want(spec, CONNECT, path, false);
	else if (rights && report->nr == NR_bind)
		want(spec, BIND, path, false);
	else if (entry && (rights & RIGHT_CHANGE))
		want_entry(spec, path);
	else if (rights & (RIGHT_WRITE | RIGHT_CHANGE))
		want(spec, RW, path, false);
	else if (rights == RIGHT_LOOKUP || (rights && (report->flags & REPORT_DIRECTORY)))
		want(spec, SEE, path, false);
	else if (rights)
		want(spec, RO, path, false);
}

static void denied(struct plan *plan, const struct policy_report *report)
{
	static const enum kind kinds[USE_COUNT] = { CONNECT, CONNECT, BIND, BIND, ACCEPT };
	char peer[PEER_TEXT_SIZE];

	if (report->subject == SUBJECT_PATH)
		learn_path(&plan->spec, report);
	else if (report->subject == SUBJECT_ADDRESS)
		want(&plan->spec, kinds[report->detail], report_peer(report, peer), false);
	else
		denials_listener.denied(plan, report);
}

static bool is_covered(const struct need *need)
{
	char path[PATH_MAX];

	if (need->kind > RW)
		return false;
	for (strcpy(path, need->text);; path_cut(path)) {
		bool above = strcmp(path, need->text) != 0;

		for (enum kind kind = max(need->kind, RO); kind <= RW; kind++)
			if ((above || kind > need->kind) && is_wanted(kind, path))
				return true;
		if (!path[1])
			return false;
	}
}

/* Paths in the working directory and the home are written so that the policy can move. */
static void write_value(const struct spec *spec, const char *text)
{
	bool at_home =
		spec->home && *spec->home == '/' && spec->home[1] && path_below(text, spec->home);
	bool is_here = spec->directory && spec->directory[1] && path_below(text, spec->directory);
	char path[PATH_MAX + 1];

	if (is_here || at_home) {
		*path = is_here ? '.' : '~';
		strcpy(path + 1, path_below(text, is_here ? spec->directory : spec->home));
		text = path;
	}
	text_write_item(output, text);
}

static void write_flags(const struct plan *plan)
{
	for_each(flag, &plan->flags) {
		char real[PATH_MAX];
		bool includes = !strcmp(flag->key, "include");

		fprintf(output, "%s = ", includes ? flag->key : flag->name);
		text_write_item(output,
				includes && realpath(flag->value, real) ? real : flag->value);
		if (flag->shown_at) {
			fputs(" => ", output);
			text_write_item(output, flag->shown_at);
		}
		fputc('\n', output);
	}
}

static int compare_entries(const void *a, const void *b)
{
	return compare(*(void *const *)a, *(void *const *)b);
}

static void write_section(const struct spec *spec, const char *title, bool network)
{
	for (size_t i = 0; i < count; i++) {
		const struct need *need = needs[i];
		bool may_be_missing = need->comes_and_goes || access(need->text, F_OK);

		if (!need->wanted || (need->kind > RW) != network || is_covered(need))
			continue;
		fprintf(output, "%s%s%s = ", title, keys[need->kind],
			may_be_missing && (need->kind == RO || need->kind == RW) ? "-try" : "");
		write_value(spec, need->text);
		fputc('\n', output);
		title = "";
	}
}

static void finish(struct plan *plan, int status)
{
	struct stat file;

	if (overflowed)
		fatal("the command used more than %d paths; allow their tree with --ro or --rw",
		      NEEDS_MAX);
	qsort(needs, count, sizeof(void *), compare_entries);
	if (!fstat(fileno(output), &file) && S_ISREG(file.st_mode) && ftruncate(fileno(output), 0))
		fatal("cannot write %s: %s", plan->output, strerror(errno));
	fputs("# What this command needed beyond the default jail:\n#", output);
	for (char **word = plan->command; *word && word < plan->command + 8; word++) {
		fputc(' ', output);
		text_write_item(output, strlen(*word) > SHOWN ? "..." : *word);
	}
	fprintf(output, "\nversion = %d\n", SPEC_VERSION);
	write_flags(plan);
	write_section(&plan->spec, "\n[paths]\n", false);
	write_section(&plan->spec, "\n[network]\n", true);
	if (fclose(output))
		fatal("cannot write %s: %s", plan->output, strerror(errno));
	denials_listener.finish(plan, status);
	if (status)
		say("the command failed, so %s may lack what a whole run needs", plan->output);
}

static int learn(int argc, char **argv)
{
	static const struct listener listener = { denied, finish };
	static struct plan plan;

	plan_read(&plan, &learn_command, argc, argv);
	if (!plan.output)
		fatal("there is no file to write the policy to; add -o FILE");
	if (plan.localstorage || !plan.jailed)
		fatal("learn writes policies for the jail; leave out --filter");
	needs = calloc(NEEDS_MAX, sizeof(void *));
	output = fdopen(
		lift_descriptor(open(plan.output, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, 0666)),
		"w");
	if (!needs || !output)
		fatal("cannot write %s: %s", plan.output, strerror(errno));
	jail_run(&plan, POLICY_LEARN, &listener);
}

const struct command learn_command = { "learn", "write the policy that a command needs", help,
				       learn };
