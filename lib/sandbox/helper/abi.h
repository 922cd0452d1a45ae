/*
 * What a host and its helper share. Their arena lies at one address in both, and is two files:
 * the control block and the shared heap, then the stub's state and all of the library's memory.
 * The host trusts nothing in either, and a sealed helper nothing in the first.
 */
#ifndef JENNY_HELPER_ABI_H
#define JENNY_HELPER_ABI_H

#include <linux/limits.h>

#include "domain/guest_abi.h"
#include "domain/signature.h"
#include "sandbox/helper/layout.h"

#define HELPER_NAME "jenny-helper"

#define HIDDEN __attribute__((visibility("hidden")))

/* The filter compares only the upper halves of addresses. */
#define ARENA_ALIGN BIT(32)
#define HEAP_SPAN (8 * ARENA_ALIGN)
#define MEMORY_SPAN (10 * ARENA_ALIGN)
#define ARENA_SPAN (HEAP_SPAN + MEMORY_SPAN)

#define CONTEXTS_MAX 1024
#define THUNKS_MAX 16384
#define THUNK_SIZE 10
#define THUNKS_SPAN (THUNKS_MAX * THUNK_SIZE + PAGE_SIZE)

/* The layout is gate_cross's. There, the frame is a spare word and the return address. */
struct arguments {
	u64 words[6], vectors[8], frame[2], stack[SIGNATURE_ARGS_MAX];
};

enum message {
	MESSAGE_CALL, /* of a thunk, by number; either way */
	MESSAGE_RETURN,
	MESSAGE_CLOSED, /* the library has closed a descriptor */
	/* From a library with a filter. */
	MESSAGE_SYSCALL, /* by number */
	MESSAGE_FETCH, /* a pread64() that stands for an mmap(), which no filter sees */
	/* The rest are for context 0, which runs no calls. */
	MESSAGE_OPEN, /* from the loader, for control->text */
	MESSAGE_START, /* a context */
	MESSAGE_PROTECT, /* heap pages: start, size, protection */
	MESSAGE_TAKE_FD, /* from the socket, under this number; and whether to replace one */
	MESSAGE_READY, /* after this, a sealed helper takes no more of those */
};

#define TURN_HOST 0x0U
#define TURN_HELPER 0x1U
#define TURN_SLEEPER 0x2U
#define TURN_FAILED 0x4U

/* Joins one host thread to one context. A call with integers alone moves one cache line. */
struct channel {
	_Alignas(128) u32 turn;
	u32 message, number;
	u32 depth; /* callbacks in progress; fewer than the helper knows of after a longjmp() */
	struct arguments arguments;
};

#define ENTRY_CALLBACK 1

struct entry {
	unsigned long function; /* or ENTRY_CALLBACK; zero if the thunk is not this library's */
	struct signature signature;
};

struct control {
	struct guest_failure failure;
	u32 failed;
	u32 late; /* one more than the context that SIGALRM is meant for */
	char text[PATH_MAX]; /* a path to open, or why the policy is refused */
	struct channel channels[CONTEXTS_MAX];
	struct entry later_callbacks[THUNKS_MAX]; /* made after a seal */
};

/* A byte of a page map is zero, or this and the protection. */
#define PAGE_USED 0x80

/* With the memory after it, this is all that a new helper needs to go on where one stopped. */
struct state {
	void (*thread_hook)(void);
	size_t lowest_free, highest_used, heap_used; /* bounds on pages */
	u32 contexts_made, own_threads;
	struct parked {
		unsigned long rsp, fs;
		int *tid;
	} contexts[CONTEXTS_MAX];
	struct entry entries[THUNKS_MAX];
	u8 pages[ARENA_SPAN / PAGE_SIZE];
};

#define HEAP_START round_up(sizeof(struct control), PAGE_SIZE)
#define MEMORY_START (HEAP_SPAN + round_up(sizeof(struct state), PAGE_SIZE))

/* The first thing on the socket. The two files follow, and then a plan or else any policy. */
struct setup {
	char *arena;
	u8 *thunks;
	size_t memory_limit;
	u32 threads;
	bool loading, sealed, filtered, is_deputy;
	size_t parts_size; /* of its policies, if it has a supervisor */
	char supervisor[PATH_MAX];
};

/* How far into the arena a library's memory may reach. The size of the file enforces it. */
static inline size_t memory_end(size_t limit, size_t contexts)
{
	size_t stacks = (contexts + 1) * (GUEST_STACK_SIZE + GUEST_GUARD_SIZE);

	if (!limit || limit > ARENA_SPAN)
		return ARENA_SPAN;
	return min(MEMORY_START + round_down(limit, PAGE_SIZE) + stacks, ARENA_SPAN);
}

/* The first of @count free pages between *@lowest and @end, or zero. Keeps *@lowest a bound. */
static inline size_t pages_find(const u8 *pages, size_t *lowest, size_t end, size_t count)
{
	size_t run = 0;

	while (*lowest < end && pages[*lowest])
		++*lowest;
	for (size_t page = *lowest; page < end && count - run <= end - page; page++) {
		run = pages[page] ? 0 : run + 1;
		if (run == count)
			return page + 1 - count;
	}
	return 0;
}

/* Where the pages that are like the one at @page end. */
static inline size_t pages_run_end(const u8 *pages, size_t page, size_t end)
{
	u8 first = pages[page];

	while (++page < end && pages[page] == first)
		;
	return page;
}

#endif
