/*
 * Frames on a domain's own stack. All of one is the domain's to read and change, and none of
 * it carries rights, so the monitor keeps no record and siglongjmp() needs no help.
 */
#include "signal/frame.h"
#include "gate/gate.h"
#include "monitor/memory.h"
#include "monitor/upcalls.h"
#include "monitor/vectors.h"
#include "signal/signal.h"
#include "syscall/table.h"

#define SS_AUTODISARM ((int)BIT(31))
#define KERNEL_MINSIGSTKSZ 2048
#define UC_KERNEL_FLAGS 7 /* has an XSAVE image, and a saved SS */

static bool within(const stack_t *stack, unsigned long sp)
{
	return sp - 1 - (unsigned long)stack->ss_sp < stack->ss_size;
}

static bool on_altstack(const struct thread *thread)
{
	const stack_t *stack = &thread->visit->altstack;

	return !(stack->ss_flags & SS_AUTODISARM) && within(stack, thread->regs.rsp);
}

stack_t signal_get_altstack(void)
{
	const struct thread *thread = current();
	stack_t stack = thread->visit->altstack;

	stack.ss_flags |= !stack.ss_size ? SS_DISABLE : on_altstack(thread) ? SS_ONSTACK : 0;
	return stack;
}

long signal_set_altstack(const stack_t *stack)
{
	struct thread *thread = current();
	int mode = stack->ss_flags & ~SS_AUTODISARM;

	if (on_altstack(thread))
		return -EPERM;
	if (mode && mode != SS_DISABLE && mode != SS_ONSTACK)
		return -EINVAL;
	if (mode != SS_DISABLE && stack->ss_size < KERNEL_MINSIGSTKSZ)
		return -ENOMEM;
	thread->visit->altstack = mode == SS_DISABLE ? (stack_t){ 0 } : *stack;
	thread->visit->altstack.ss_flags = stack->ss_flags & SS_AUTODISARM;
	return 0;
}

bool frame_adopt_vectors(const struct frame *frame, bool for_handler)
{
	const char *image = (const char *)frame->context.vectors;
	const struct xsave_note *note = (const void *)(image + XSAVE_NOTE_OFFSET);
	struct signal_state *signals = &current()->signals;
	struct xsave_note *kept = (void *)(signals->vectors + XSAVE_NOTE_OFFSET);

	signals->xfeatures = note->features & ~XFEATURE_PKRU;
	signals->xsave_size = note->size;
	if (!for_handler ||
	    (signals->xfeatures & (note->header[0] | XFEATURES_AVX)) != XFEATURES_AVX)
		return !gate_load_vectors((unsigned long)image, signals->xfeatures, PKRU_MONITOR);
	/* Only what the CPU has written: the gaps hold older frames. */
	memcpy(signals->vectors, image, XSAVE_LEGACY_SIZE);
	*kept = (struct xsave_note){ FP_XSTATE_MAGIC1, XSAVE_AVX_SIZE + sizeof(u32), XFEATURES_AVX,
				     XSAVE_AVX_SIZE, .header[0] = note->header[0] & XFEATURES_AVX };
	memcpy(kept + 1, note + 1, XSAVE_AVX_SIZE - XSAVE_NOTE_OFFSET - sizeof(*note));
	signals->vectors_set_aside = true;
	return true;
}

void frame_take_up_vectors(void)
{
	struct signal_state *signals = &current()->signals;

	if (signals->vectors_set_aside)
		gate_load_vectors((unsigned long)signals->vectors, XFEATURES_AVX, PKRU_MONITOR);
	signals->vectors_set_aside = false;
}

static bool write_with_vectors(const struct call *call, unsigned long to, const struct frame *frame)
{
	struct signal_state *signals = &current()->signals;
	struct {
		struct frame frame;
		char gap[16], vectors[XSAVE_AVX_SIZE];
		u32 end_magic[2];
	} whole;

	whole.frame = *frame;
	memset(whole.gap, 0, sizeof(whole.gap));
	memcpy(whole.vectors, signals->vectors, sizeof(whole.vectors));
	whole.end_magic[0] = whole.end_magic[1] = FP_XSTATE_MAGIC2;
	if (caller_write(call, to, &whole, sizeof(whole)))
		return false;
	signals->vectors_set_aside = false;
	return true;
}

static bool save_vectors(const struct call *call, unsigned long to)
{
	const struct signal_state *signals = &current()->signals;
	const u32 end_magic = FP_XSTATE_MAGIC2;
	struct xsave_note note = {
		.magic = FP_XSTATE_MAGIC1,
		.extended_size = signals->xsave_size + sizeof(end_magic),
		.features = signals->xfeatures,
		.size = signals->xsave_size,
	};

	if (caller_write(call, to + XSAVE_NOTE_OFFSET, &note, sizeof(note)) ||
	    caller_write(call, to + note.size, &end_magic, sizeof(end_magic)) ||
	    gate_save_vectors(to, note.features, call->domain->pkru))
		return false;
	vectors_reset(note.features);
	return true;
}

bool frame_push(const struct kernel_sigaction *action, const struct signal_info *info)
{
	struct thread *thread = current();
	struct signal_state *signals = &thread->signals;
	struct regs *regs = &thread->regs;
	struct call call = { .domain = thread->domain };
	stack_t stack = signal_get_altstack();
	bool use_altstack = on_altstack(thread);
	unsigned long sp = regs->rsp - RED_ZONE;
	struct frame frame = {
		.restorer = action->restorer,
		.context = { .flags = UC_KERNEL_FLAGS,
			     .stack = stack,
			     .regs = *regs,
			     .cs = USER_CS,
			     .ss = USER_SS,
			     .old_mask = signals->mask,
			     .mask = signals->mask },
		.info = *info,
	};

	/* The kernel keeps these from the thread's last fault, which may be another domain's. */
	if (signal_is_reserved(info->signal) && info->code > 0) {
		frame.context.error = signals->fault[0];
		frame.context.vector = signals->fault[1];
		frame.context.address =
			signals->fault[1] == VECTOR_PAGE_FAULT ? signals->fault[2] : 0;
	}
	frame.context.stack.ss_flags &= ~SS_ONSTACK;
	if ((action->flags & SA_ONSTACK) && stack.ss_size && !use_altstack) {
		sp = (unsigned long)stack.ss_sp + stack.ss_size;
		use_altstack = true;
	}
	frame.context.vectors = round_down(sp - signals->xsave_size - sizeof(u32), XSAVE_ALIGN);
	sp = round_down(frame.context.vectors - sizeof(frame), 16) - 8;
	if (use_altstack && !within(&stack, sp))
		return false;
	if (signals->vectors_set_aside ? !write_with_vectors(&call, sp, &frame) :
					 caller_write(&call, sp, &frame, sizeof(frame)) ||
						 !save_vectors(&call, frame.context.vectors))
		return false;

	if (stack.ss_flags & SS_AUTODISARM)
		thread->visit->altstack = (stack_t){ 0 };
	regs->rdi = info->signal;
	regs->rsi = sp + offsetof(struct frame, info);
	regs->rdx = sp + offsetof(struct frame, context);
	regs->rax = 0;
	regs->rsp = sp;
	regs->rip = action->handler;
	regs->flags &= ~(FLAG_DF | FLAG_TF | FLAG_RF);
	return true;
}

static bool load_vectors(const struct call *call, unsigned long from)
{
	const struct signal_state *signals = &current()->signals;

	if (!from) {
		vectors_reset(signals->xfeatures);
		return true;
	}
	return !gate_load_vectors(from, signals->xfeatures, call->domain->pkru);
}

long rule_rt_sigreturn(struct call *call)
{
	struct thread *thread = current();
	struct frame_context context;

	if (call->domain != thread->domain)
		return deny(call, EPERM, "only a handler's own domain can return from it");
	if (caller_read(call, &context, thread->regs.rsp, sizeof(context)))
		goto bad_frame;
	if (signal_set_mask(signal_permitted_mask(call->domain, context.mask)))
		return -ERESTART_CALL;
	if (!load_vectors(call, context.vectors))
		goto bad_frame;
	thread->regs = context.regs;
	thread->exact_exit = true;
	signal_set_altstack(&context.stack);
	return -EJUSTRETURN;

bad_frame:
	signal_force_segv();
	return -EJUSTRETURN;
}
