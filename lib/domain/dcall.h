/* Entry points, and who may call them. */
#ifndef JENNY_DCALL_H
#define JENNY_DCALL_H

#include "monitor/domain.h"
#include "monitor/vectors.h"

struct dcall {
	u64 masks[6];
	unsigned long function;
	size_t visit; /* the offset of the callee's visit in a thread */
	u64 result_mask;
	u8 extra;
	u8 stack_words;
	u16 only_caller; /* the id of the one domain that was ever allowed to, if it is one */
	u64 vector_result_mask;
	u64 vector_masks[8];
	u64 narrow_words[2];
	long failure; /* the result of a failed call */
	struct domain *domain; /* NULL while the number is free */
	u64 creator; /* a serial */
	struct dcall *next; /* of the same domain, or the next free one */
	struct dcall *next_in_bucket;
};

_Static_assert(offsetof(struct dcall, function) == DCALL_FUNCTION, "layout.h");
_Static_assert(offsetof(struct dcall, visit) == DCALL_VISIT, "layout.h");
_Static_assert(offsetof(struct dcall, extra) == DCALL_EXTRA, "layout.h");
_Static_assert(offsetof(struct dcall, vector_result_mask) == DCALL_VECTOR_RESULT_MASK, "layout.h");
_Static_assert(offsetof(struct dcall, vector_masks) == DCALL_VECTOR_MASKS, "layout.h");
_Static_assert(sizeof(struct dcall) == DCALL_SIZE, "layout.h");

/* The extra work that every crossing needs on this CPU. */
static inline u8 dcall_host_extra(void)
{
	return vector_features == XFEATURES_AVX ? 0 : EXTRA_WIDE;
}

bool dcall_is_thunk(unsigned long address);

/* The rest need domains_lock. */

/*
 * Sends every new entry into @domain to the slow path, where it waits for the lock. Returns
 * whether no thread is inside. If one is, the domain is left open.
 */
bool dcall_close(struct domain *domain);
void dcall_open(struct domain *domain);

/* Its callers may no longer be its ancestors. */
void dcall_distrust_callers(struct domain *domain);

/* Frees the dcalls of a closed domain. */
void dcall_forget_domain(struct domain *domain);

#endif
