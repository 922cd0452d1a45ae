/* Builds the block of filters/policy/format.h. */
#ifndef JENNY_POLICY_BLOB_H
#define JENNY_POLICY_BLOB_H

#include "filters/policy/format.h"
#include "policy/spec.h"

/* With what the compiler knows of a path besides. */
struct node {
	struct policy_node out;
	u32 hash;
	u16 mode; /* once it is known to exist and to be no link */
	u8 granted; /* by the user: replaces what the user granted above */
	u8 added; /* to whatever is granted */
	bool public; /* GRANT_PUBLIC */
	bool has_grant, closed, protected;
	bool wanted; /* at its own path, so no map may hide it */
};

struct blob {
	struct spec *spec;
	struct policy head;
	LIST(char) strings;
	LIST(struct node) nodes;
	u32 *slots, slot_count;
	LIST(struct policy_map) maps;
	LIST(struct policy_address) addresses;
	LIST(struct policy_call) calls;
	LIST(struct policy_step) steps;
};

void blob_start(struct blob *blob, struct spec *spec);
u32 blob_string(struct blob *blob, const char *text, size_t length);
u32 blob_root(struct blob *blob);

/* These give the index of a node, which they make if need be. */
u32 blob_child(struct blob *blob, u32 parent, enum policy_node_kind kind, const char *name,
	       size_t length);
u32 blob_path(struct blob *blob, u32 root, const char *path);

struct policy *blob_finish(struct blob *blob);

static inline struct node *blob_node(const struct blob *blob, u32 index)
{
	return &blob->nodes.at[index];
}

static inline const char *blob_text(const struct blob *blob, u32 string)
{
	return blob->strings.at + string;
}

#endif
