/* A policy at work, and what the parts of the filter share. None of this knows the monitor. */
#ifndef JENNY_JAIL_H
#define JENNY_JAIL_H

#include "filters/policy/format.h"
#include "syscall/call.h"
#include "syscall/table.h"

#define JAILS_MAX 16

/* In policy->stamp; the other bits are random. */
#define STAMP_SCOPED 0x01 /* Landlock or a supervisor keeps signals inside */
#define STAMP_SUPERVISED 0x02 /* the latter, which does not see those that the kernel sends */

#define WATCH_STEPS 0x01
#define WATCH_OLD_FORM 0x02 /* an old form of the call has a program */
#define WATCH_FILES 0x04
#define WATCH_NETWORK 0x08
#define WATCH_PROCESSES 0x10
#define WATCH_OBJECTS 0x20
#define WATCH_CENSUS 0x40

/* Never changes once it binds anything. */
struct jail {
	struct jail *next; /* the one around it */
	const struct policy *policy;
	const char *strings;
	const struct policy_node *nodes;
	const u32 *slots;
	const struct policy_map *maps;
	const struct policy_address *addresses;
	const struct policy_call *calls;
	const struct policy_step *steps;
	u64 serial; /* from 1, and never used twice */
	int first_pid; /* the process that it was bound to */
	u8 watches[SYSCALL_COUNT];
};

/* One call, and the jails around its caller. A jail's host paths are shown paths of the next. */
struct query {
	struct call *call;
	const struct jail *const *jails; /* the innermost first */
	int count;
	u32 flags; /* of all their policies */
};

/* Returns what is wrong with @size bytes that nobody can change any more, or NULL. */
const char *jail_verify(const struct policy *policy, size_t size);
void jail_init(struct jail *jail, const struct policy *policy, int first_pid);

/* Decides @call and makes it. */
long jail_run(struct call *call, const struct jail *const *jails, int count);

/* What follows the rules on calls. */
long jail_confine(const struct query *query);

static inline struct query query_make(struct call *call, const struct jail *const *jails, int count)
{
	struct query query = { call, jails, count, 0 };

	for (int i = 0; i < count; i++)
		query.flags |= jails[i]->policy->flags;
	return query;
}

/* The same call, as the jails around jail @level see it. */
static inline struct query query_outside(const struct query *query, int level)
{
	return query_make(query->call, query->jails + level + 1, query->count - level - 1);
}

/* Each part says which calls it must see, and runs those. */
void steps_watch(struct jail *jail);
long steps_run(const struct query *query, int level);

void files_watch(struct jail *jail);
long files_run(const struct query *query);

void network_watch(struct jail *jail);
long network_run(const struct query *query);

void processes_watch(struct jail *jail);
long processes_run(const struct query *query);

void census_watch(struct jail *jail);
long census_run(const struct query *query);

void objects_watch(struct jail *jail);
long objects_run(const struct query *query);

/*
 * Whether call @nr could reach a file through /proc/self/fd, and has no base rule against it. The
 * filter then keeps a domain from other domains' descriptors, whatever policies there are.
 */
bool files_guard_links(long nr);

/* Puts into @shown what path argument @i of a captured call leads to. 0 or an errno. */
long files_resolve(const struct query *query, int i, char *shown);

/* Takes an openat() of a program for exec. */
long files_open_program(const struct query *query, u8 rights);

/* Whether the System V object was made inside. @kind is its argument kind. */
bool processes_own_object(int kind, int id);

/* Each new process must run this by itself. */
void processes_count_new(const struct query *query);

/*
 * Tells whoever listens to jail @level; fills in who called what. If a log misses the report,
 * it returns an errno, and the call must fail with that whatever was decided.
 */
long report_send(const struct query *query, int level, const struct policy_report *report,
		 const char *text);

/* Reports @phrase to each jail whose policy has @flag, and returns -@error or a log's. */
long report_refusal(const struct query *query, u32 flag, int error, const char *phrase);

/*
 * Has the kernel hold this thread to the paths of the innermost jail, as far as it can.
 * Returns STAMP_SCOPED, 0, or a negative errno.
 */
long landlock_apply(const struct query *query);

/* Only makes the ruleset. Returns its descriptor, or -ENOENT if it would hold nothing. */
long landlock_build(const struct query *query, int oldest_version, bool *scoped);

#endif
