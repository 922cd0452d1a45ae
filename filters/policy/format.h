/*
 * A compiled policy, and the reports of its decisions. Hosted code writes the first and reads
 * the second; the filter does the opposite.
 *
 * A policy is one block that starts with struct policy. It holds no pointers. Each table is
 * aligned to 8 bytes. A string is an offset into the string table, which starts and ends with a
 * NUL, so 0 is "". Every member that is not used is zero.
 *
 * There are two kinds of path. A program uses *shown* paths, which maps turn into *host* paths.
 * Rights and globs are about host paths, so a file has the same rights under all its names.
 * Paths here are absolute and hold no symbolic link, "." or "..". /proc/self stands for the
 * caller's own directory, and for those of its threads.
 */
#ifndef JENNY_POLICY_FORMAT_H
#define JENNY_POLICY_FORMAT_H

#include "base/base.h"

#define POLICY_MAGIC 0x314c4f50594e454aUL /* "JENYPOL1" */
#define POLICY_SIZE_MAX (16UL << 20)

/* What is not confined stays as the base rules leave it. */
#define POLICY_PATHS 0x01
#define POLICY_NETWORK 0x02 /* only IP and Unix sockets, and only as the rules say */
#define POLICY_PROCESSES 0x04 /* signals and IPC stay inside; no hard limit can be raised */
#define POLICY_LEARN 0x08 /* paths and addresses: report what would be denied, and allow it */
#define POLICY_LOG 0x10 /* report what is allowed, too */
#define POLICY_SAY 0x20 /* print each denial on standard error */
#define POLICY_PER_DOMAIN                                                                          \
	0x40 /* the map of "/" shows HOST/N to the Nth domain, and makes it                        \
	      */
#define POLICY_MEMORY_LIMIT 0x80 /* for a helper whose library has one */
#define POLICY_ALL_FLAGS 0xff

struct policy_table {
	u32 offset, count;
};

struct policy {
	u64 magic;
	u32 size;
	u32 flags;
	u32 report; /* string: the host path of a Unix datagram socket, or "" */
	u32 semaphore; /* 1 + the id of a System V semaphore of which each new process takes 1 */
	u32 otherwise; /* the step for calls that have none, under either form; 0 allows them */
	u32 stamp; /* the filter's own */
	int first_group; /* the filter's own: the process group at binding, which has outsiders */
	u32 unused;
	struct policy_table strings; /* char */
	struct policy_table nodes; /* struct policy_node; the three roots at least */
	struct policy_table slots; /* u32; a power of two, and more than there are nodes */
	struct policy_table maps; /* struct policy_map */
	struct policy_table addresses; /* struct policy_address */
	struct policy_table calls; /* struct policy_call, by number; may stop early */
	struct policy_table steps; /* struct policy_step; step 0 is never run */
};

/*
 * Paths. A node is one part of a path, and comes after its parent in the table. Roots are their
 * own parents. Further roots may follow these three, for STEP_IN_SET.
 */
enum {
	ROOT_RIGHTS, /* host paths */
	ROOT_DENIED, /* globs on host paths; the only tree with NODE_GLOB and NODE_ANY */
	ROOT_SHOWN, /* shown paths that lead to maps */
	ROOT_COUNT
};

/*
 * Without RIGHT_LOOKUP a file seems not to exist (ENOENT). Any other missing right, and a deny
 * glob, give EACCES. A symbolic link is followed if it has RIGHT_LOOKUP, and then only its target
 * counts. So the directories and links on the way to a tree need that right in @own.
 */
#define RIGHT_LOOKUP 0x01 /* stat, readlink, chdir, O_PATH */
#define RIGHT_READ 0x02 /* contents, listings and attributes */
#define RIGHT_EXECUTE 0x04 /* execve; it takes RIGHT_READ too */
#define RIGHT_WRITE 0x08 /* contents */
#define RIGHT_CHANGE 0x10 /* create, bind, remove, rename, link; mode, owner, times, attributes */
#define RIGHT_CONNECT 0x20 /* to a Unix socket */
#define RIGHT_IF_PUBLIC                                                                            \
	0x40 /* no right: with privileges, RIGHT_READ holds for what all may read                  \
	      */
#define RIGHTS_RO (RIGHT_LOOKUP | RIGHT_READ | RIGHT_EXECUTE)
#define RIGHTS_RW (RIGHTS_RO | RIGHT_WRITE | RIGHT_CHANGE)
#define RIGHTS_ALL (RIGHTS_RW | RIGHT_CONNECT)

enum policy_node_kind {
	NODE_NAME,
	NODE_GLOB, /* with *, ?, [a-z], [!a-z] and \ to quote; all match a leading dot */
	NODE_ANY, /* two stars: any number of parts, or none; never the child of another */
};

/* ROOT_RIGHTS: @rights replaces what came from above. ROOT_DENIED: all from here down is denied. */
#define NODE_TREE 0x01

struct policy_node {
	u32 parent;
	u32 name; /* string */
	u32 map; /* ROOT_SHOWN: 1 + the index of the map that starts here */
	u32 any; /* the NODE_ANY child */
	u16 glob_keys; /* policy_glob_key() of each NODE_GLOB child, as bits */
	u8 kind;
	u8 flags;
	u8 rights; /* with NODE_TREE: of this path and all below it */
	u8 own; /* further rights of this very path */
	u16 children; /* policy_child_bit() of each NODE_NAME child */
};

/* Rules most names out before they are hashed. */
static inline u16 policy_child_bit(const char *name, size_t length)
{
	return BIT(((u8)*name + length) % 16);
}

/*
 * Each NODE_NAME and NODE_GLOB but the roots has its index in the first free slot from its hash
 * on, going round. A free slot holds 0. Keep half of them free. A name's key is 0.
 */
static inline u32 policy_hash(u32 parent, u32 key, const char *text, size_t length)
{
	u32 hash = (parent * 16 + key) * 0x9e3779b1U;

	for (size_t i = 0; i < length; i++)
		hash = (hash ^ (u8)text[i]) * 0x01000193U;
	return hash ^ (hash >> 15);
}

/*
 * A glob is filed under plain bytes that every match must have, so that few are ever tried.
 * Keys 1 to 8 are its last 0 to 7 bytes; keys 9 to 15 its first 2, 4 ... 14.
 */
static inline u32 policy_glob_key(const char *glob)
{
	size_t length = strlen(glob), head = 0, tail = 0;

	while (head < min(length, 14) && !strchr("*?[]\\", glob[head]))
		head++;
	while (tail < min(length, 7) && !strchr("*?[]\\", glob[length - 1 - tail]))
		tail++;
	return head / 2 * 2 > tail ? 8 + head / 2 : 1 + tail;
}

static inline size_t policy_key_length(u32 key)
{
	return key > 8 ? 2 * (key - 8) : key - 1;
}

/* Takes a glob or a name of at least policy_key_length() bytes. */
static inline u32 policy_glob_hash(u32 parent, u32 key, const char *text, size_t length)
{
	size_t part = policy_key_length(key);

	return policy_hash(parent, key, key > 8 ? text : text + length - part, part);
}

/*
 * The deepest map above a shown path counts; with none, it is its own host path. A tree that a
 * map would cover needs a map onto itself. The host path needs rights like any other.
 */
#define POLICY_MAPS_MAX 1024
#define MAP_TEXT 0x01 /* @host is the contents of a read-only file, and no path */

struct policy_map {
	u32 shown, host; /* strings */
	u32 flags;
};

/* Addresses. Abstract Unix sockets stay inside the jail, and need no rule. */
enum policy_use {
	USE_CONNECT_TCP,
	USE_CONNECT_UDP, /* and sending */
	USE_BIND_TCP, /* listen() on an unbound socket binds port 0 of the any-address */
	USE_BIND_UDP, /* port 0 is always allowed: sending would take one anyway */
	USE_ACCEPT, /* the peer's address, with the local port */
	USE_COUNT
};

/* Sorted by policy_address_order(). Rules that differ only in their ports do not overlap. */
struct policy_address {
	u8 use;
	u8 prefix; /* 0 to 128; the other bits of the address are zero */
	u8 address[16]; /* IPv4 as ::ffff:a.b.c.d, with 96 added to its prefix */
	u16 first_port, last_port; /* in host order */
};

static inline int policy_address_order(const struct policy_address *a,
				       const struct policy_address *b)
{
	return memcmp(a, b, offsetof(struct policy_address, first_port)) ?:
		       a->first_port - b->first_port;
}

/*
 * Rules on calls: programs of steps, which run before the checks of paths and addresses. A call
 * runs its own program, and then that of its old form (syscall/view.c), with the arguments of
 * that form: so open's binds openat, openat2 and creat.
 */
struct policy_call {
	u32 before, after; /* steps, or 0; @after runs only if the call succeeded */
};

enum policy_operand_kind {
	OPERAND_NUMBER, /* @value */
	OPERAND_ARG, /* as the kernel reads it */
	OPERAND_FIELD, /* @size bytes at offset @value of what @arg points at */
	OPERAND_RESULT,
	OPERAND_HARD_LIMIT, /* of the resource in @arg */

	/* Texts. */
	OPERAND_STRING, /* the string @value */
	OPERAND_TEXT, /* a string or buffer, as given; after the call, what was filled in */
	OPERAND_PATH, /* the shown path that @arg resolves to, which the call then acts on */
	OPERAND_FD_PATH, /* the shown path of descriptor @arg */
};

struct policy_operand {
	u8 kind;
	u8 arg;
	u8 size; /* 1, 2, 4 or 8 */
	u8 is_signed; /* extends a field; numbers compare as signed if @a is */
	u32 unused;
	u64 value;
};

enum policy_op {
	/* These end the program. */
	STEP_ALLOW,
	STEP_SKIP, /* the call returns a.value: a negative errno, or any result */
	STEP_TERMINATE, /* the process dies of SIGSYS */

	/* These go on at @yes or @no. A field behind a NULL pointer makes a test false. */
	STEP_EQUAL, /* two numbers, or two texts */
	STEP_LESS,
	STEP_HAS_BITS, /* (a & c.value) == b */
	STEP_STARTS_WITH,
	STEP_ENDS_WITH,
	STEP_CONTAINS,
	STEP_BENEATH, /* path a is b, or lies below it */
	STEP_IN_SET, /* path a has any right in the tree of root b.value */

	/* These go on at @yes. A buffer that a call fills is cut if it outgrows its room. */
	STEP_SET, /* a = b: an argument, field, result or whole text */
	STEP_REPLACE_START, /* in text a, b becomes c */
	STEP_REPLACE_END,
	STEP_REPLACE_ALL,
	STEP_COUNT
};

struct policy_step {
	u32 op;
	u32 yes, no; /* later steps */
	u32 origin; /* for reports: a string such as "nginx.ini:12" */
	struct policy_operand a, b, c;
};

/*
 * Reports, one datagram each. A sender waits for room, so the reader must keep reading. What they
 * say comes from the confined program: check their sizes, and escape their text.
 */
enum policy_subject {
	SUBJECT_PATH, /* @text is the host path, @detail the rights that were needed */
	SUBJECT_GLOB, /* the same, but a deny glob matched; no flag would allow it */
	SUBJECT_ADDRESS, /* @detail is the use */
	SUBJECT_STEP, /* @text is the step's origin, @detail its op */
	SUBJECT_OTHER, /* @text is a phrase, such as "a signal to a process outside the jail" */
};

#define REPORT_DENIED 0x01 /* under POLICY_LEARN: would have been */
#define REPORT_MISSING                                                                             \
	0x02 /* a denied path that does not exist: noise, unless it is to be made                  \
	      */
#define REPORT_DIRECTORY 0x04 /* a denied path that is one */
#define REPORT_ENTRY 0x08 /* the call makes, removes or renames this name in its directory */

struct policy_report {
	int pid, domain, nr;
	u8 subject;
	u8 flags;
	u8 detail;
	u8 unused;
	u8 address[16];
	u16 port;
	char text[]; /* with its NUL; less than PATH_MAX bytes */
};

#endif
