/* The signal frame, as the kernel lays it out and as domains expect it. */
#ifndef JENNY_FRAME_H
#define JENNY_FRAME_H

#include "monitor/thread.h"

#define USER_CS 0x33
#define USER_SS 0x2b
#define VECTOR_PAGE_FAULT 14
#define RED_ZONE 128

struct frame_context {
	unsigned long flags, link;
	stack_t stack;
	struct regs regs;
	u16 cs, gs, fs, ss;
	unsigned long error, vector, old_mask, address;
	unsigned long vectors; /* the XSAVE image */
	unsigned long reserved[8];
	u64 mask;
};

struct frame {
	unsigned long restorer;
	struct frame_context context;
	struct signal_info info;
	char info_padding[sizeof(siginfo_t) - sizeof(struct signal_info)];
};

/* The kernel describes an XSAVE image in spare bytes just before the image's header. */
#define XSAVE_NOTE_OFFSET 464
#define XSAVE_LEGACY_SIZE 416
#define XSAVE_ALIGN 64

struct xsave_note {
	u32 magic, extended_size;
	u64 features;
	u32 size, padding[7];
	u64 header[8];
};

_Static_assert(sizeof(struct frame) == 440, "struct rt_sigframe");
_Static_assert(offsetof(struct frame_context, regs) == offsetof(ucontext_t, uc_mcontext), "");

#endif
