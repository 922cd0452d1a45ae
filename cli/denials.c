/* After a run that failed: what was denied, and the option that would allow it. */
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "cli/reports.h"
#include "syscall/table.h"

#define KEPT_MAX 256
#define SHOWN_MAX 10
#define DNS_PORT 53

/* The likelier causes come first. */
enum rank {
	RANK_RULE,
	RANK_NETWORK,
	RANK_WRITE,
	RANK_HERE, /* in the working directory */
	RANK_READ,
	RANK_FIND,
	RANK_COUNT
};

static struct denial {
	char *what, *cure;
	const char *flag; /* if @cure is its value */
} denials[RANK_COUNT][KEPT_MAX];

/* One for each cure. Past the limit, and with no memory, they are dropped. */
static void note(enum rank rank, const char *verb, const char *what, const char *flag,
		 const char *cure)
{
	for (struct denial *each = denials[rank]; each < denials[rank] + KEPT_MAX; each++) {
		if (each->what && each->flag == flag && !strcmp(each->cure, cure) &&
		    (flag || !strcmp(strchr(each->what, ' ') + 1, what)))
			return;
		if (each->what)
			continue;
		each->flag = flag;
		each->cure = strdup(cure);
		if (!each->cure || asprintf(&each->what, "%s %s", verb, what) < 0)
			each->what = NULL;
		return;
	}
}

static void note_lookup(void)
{
	note(RANK_NETWORK, "look", "up a host name", NULL,
	     "name each host with --connect NAME:PORT");
}

/* The deeper rule wins, so a wider one would not help. */
static bool has_deeper_rule(const struct spec *spec, const char *path)
{
	for_each(rule, &spec->paths) {
		const char *rest = path_below(rule->path, spec->directory);

		if (rule->grant == GRANT_READ && !rule->built_in && rest && *rest &&
		    path_below(path, rule->path))
			return true;
	}
	return false;
}

static void note_path(const struct spec *spec, const struct policy_report *report)
{
	u8 rights = report_rights(report);
	bool writes = rights & (RIGHT_WRITE | RIGHT_CHANGE);
	const char *verb = rights == RIGHT_LOOKUP ? "find" : report_verb(report);
	const char *flag = writes ? "--rw" : "--ro";
	enum rank rank = writes ? RANK_WRITE : rights == RIGHT_LOOKUP ? RANK_FIND : RANK_READ;
	char tree[PATH_MAX];

	/* Runtimes try the control groups, and do without. A failed lookup has its own line. */
	if (!rights || (!writes && path_below(report->text, "/sys/fs/cgroup")) ||
	    !strcmp(report->text, "/etc/resolv.conf"))
		return;
	strcpy(tree, report->text);
	if (report->flags & REPORT_ENTRY && writes)
		path_cut(tree);
	if ((rights & RIGHT_CONNECT) || report->nr == NR_bind) {
		note(RANK_NETWORK, verb, report->text,
		     report->nr == NR_bind ? "--bind" : "--connect", report->text);
		return;
	}
	if (spec->directory && path_below(tree, spec->directory) &&
	    !is_too_wide(spec, spec->directory)) {
		if (!has_deeper_rule(spec, tree))
			strcpy(tree, ".");
		rank = min(rank, RANK_HERE);
	} else if (is_too_wide(spec, tree) && strcmp(tree, report->text) != 0) {
		flag = "--rw-try";
		strcpy(tree, report->text);
	} else if (is_too_wide(spec, tree) && !writes && (report->flags & REPORT_DIRECTORY)) {
		flag = "--see";
	}
	note(rank, verb, report->text, flag, tree);
}

static void denied(struct plan *plan, const struct policy_report *report)
{
	static const char *const flags[USE_COUNT] = { "--connect", "--connect", "--bind", "--bind",
						      "--accept" };
	const char *call = syscall_find(report->nr)->name ?: "unknown";
	char text[PATH_MAX + 64];

	if (report->subject == SUBJECT_PATH) {
		note_path(&plan->spec, report);
	} else if (report->subject == SUBJECT_GLOB && !(report->flags & REPORT_MISSING)) {
		note(RANK_READ, "use", report->text, NULL, "a deny rule matches it");
	} else if (report->subject == SUBJECT_ADDRESS && report->port == DNS_PORT &&
		   report->detail <= USE_CONNECT_UDP) {
		note_lookup();
	} else if (report->subject == SUBJECT_ADDRESS) {
		report_peer(report, text);
		note(RANK_NETWORK, report_verb(report), text, flags[report->detail], text);
	} else if (report->subject == SUBJECT_STEP) {
		snprintf(text, sizeof(text), "%s says %s", report->text, report_verb(report));
		note(RANK_RULE, "call", call, NULL, text);
	} else if (report->subject == SUBJECT_OTHER) {
		snprintf(text, sizeof(text), "%s: %s", call, report->text);
		note(RANK_FIND, "call", text, NULL, "");
	}
}

/* So that it can be pasted into a shell. @room holds four times @word. */
static const char *shell_word(const char *word, char *room)
{
	static const char plain[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./:+,@%-";
	bool controls = false;
	char *to = room;

	if (!word[strspn(word, plain)])
		return word;
	for (const char *c = word; *c; c++)
		controls |= (u8)*c < ' ' || *c == 0x7f || (u8)*c == 0xc2;
	to = stpcpy(to, controls ? "$'" : "'");
	for (; *word; word++) {
		if (controls && (*word == '\'' || *word == '\\'))
			*to++ = '\\';
		if (*word == '\'' && !controls)
			to = stpcpy(to, "'\\''");
		else
			*to++ = *word;
	}
	strcpy(to, "'");
	return room;
}

static bool is_cured_by(const struct denial *denial, const struct denial *other)
{
	if (!denial->flag || !other->flag || !starts_with(other->flag, "--r") ||
	    (starts_with(denial->flag, "--rw") && !starts_with(other->flag, "--rw")))
		return false;
	if (!starts_with(denial->flag, "--r") && strcmp(denial->flag, "--see") != 0)
		return false;
	return !strcmp(denial->cure, other->cure) ||
	       (*other->cure == '/' && path_below(denial->cure, other->cure));
}

static void show(const struct denial *denial)
{
	static char room[4 * PATH_MAX + 4], line[6 * PATH_MAX];

	if (denial->flag)
		format(line, sizeof(line), "%s; allow it with %s %s", denial->what, denial->flag,
		       shell_word(denial->cure, room));
	else
		format(line, sizeof(line), "%s%s%s", denial->what, *denial->cure ? "; " : "",
		       denial->cure);
	fprintf(stderr, "jenny: denied: %s\n", line);
}

static void finish(struct plan *plan, int status)
{
	const struct denial *shown[SHOWN_MAX];
	int count = 0;

	(void)plan;
	if (!status ||
	    (WIFSIGNALED(status) && (WTERMSIG(status) == SIGINT || WTERMSIG(status) == SIGPIPE)))
		return;
	for (int i = 0; i < RANK_COUNT * KEPT_MAX; i++) {
		const struct denial *denial = &denials[i / KEPT_MAX][i % KEPT_MAX];
		bool needless = !denial->what;

		for (int other = 0; other < count && !needless; other++)
			needless = is_cured_by(denial, shown[other]);
		if (needless)
			continue;
		if (count == SHOWN_MAX) {
			say("more was denied; --log FILE lists all, and jenny learn writes a policy for it");
			return;
		}
		show(shown[count++] = denial);
	}
}

const struct listener denials_listener = { denied, finish };
