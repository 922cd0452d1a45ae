/*
 * The seccomp programs. They depend on the policy, and libseccomp would take longer to build one
 * than all the rest of the start. The kernel skips a program for numbers that it always allows.
 */
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/close_range.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>

#include "filters/base/rules.h"
#include "supervisor/server/job.h"

#define LOW(i) (offsetof(struct seccomp_data, args) + (i) * sizeof(u64))
#define MASKED(i, mask, value)                                                                     \
	{                                                                                          \
		LOW(i), (u32)(mask), value                                                         \
	}
#define IS(i, value) MASKED(i, ~0U, value)
#define IS_NULL(i)                                                                                 \
	IS(i, 0),                                                                                  \
	{                                                                                          \
		LOW(i) + sizeof(u32), ~0U, 0                                                       \
	}
#define HAS(i, bits) MASKED(i, bits, bits)
#define CLONE_CHECKED ((NAMESPACE_FLAGS & ~CSIGNAL) | CLONE_UNTRACED | CLONE_SHARED)

/* Frequent forms of calls that all rules up to @level let pass, by their registers alone. */
static const struct shortcut {
	u16 nr;
	u8 level;
	struct condition {
		u32 offset, mask, value;
	} all[3];
} shortcuts[] = {
	{ NR_ioctl, LEVEL_POLICY, { IS(1, TCGETS) } },
	{ NR_ioctl, LEVEL_POLICY, { IS(1, TIOCGWINSZ) } },
	{ NR_ioctl, LEVEL_POLICY, { IS(1, FIONREAD) } },
	{ NR_ioctl, LEVEL_POLICY, { IS(1, FIONBIO) } },
	{ NR_ioctl, LEVEL_POLICY, { IS(1, FIOCLEX) } },
	{ NR_sendto, LEVEL_POLICY, { IS_NULL(4) } },
	{ NR_recvfrom, LEVEL_POLICY, { IS_NULL(4) } },
	{ NR_setsockopt, LEVEL_POLICY, { IS(1, SOL_SOCKET) } },
	{ NR_setsockopt, LEVEL_POLICY, { IS(1, IPPROTO_TCP) } },
	{ NR_clone, LEVEL_POLICY, { MASKED(0, CLONE_CHECKED, CLONE_SHARED) } },
	{ NR_clone, LEVEL_BASE, { MASKED(0, CLONE_CHECKED, 0) } },
	{ NR_fcntl, LEVEL_POLICY, { MASKED(1, ~F_GETFL, 0) } },
	{ NR_fcntl, LEVEL_POLICY, { IS(1, F_SETFL), MASKED(2, O_ASYNC, 0) } },
	{ NR_fcntl, LEVEL_POLICY, { IS(1, F_GETLK) } },
	{ NR_fcntl, LEVEL_POLICY, { MASKED(1, ~1U, F_SETLK) } },
	{ NR_fcntl, LEVEL_POLICY, { IS(1, F_DUPFD_CLOEXEC) } },
	{ NR_sched_setaffinity, LEVEL_POLICY, { IS(0, 0) } },
	{ NR_openat, LEVEL_BASE, { HAS(2, O_PATH) } },
	{ NR_openat, LEVEL_BASE, { HAS(2, O_DIRECTORY) } },
	{ NR_openat, LEVEL_BASE, { HAS(2, O_CREAT | O_EXCL) } },
	{ NR_prlimit64, LEVEL_POLICY, { IS(0, 0), IS_NULL(2) } },
	{ NR_close_range, LEVEL_POLICY, { MASKED(2, CLOSE_RANGE_UNSHARE, 0) } },
};

static const struct rules *first_rules;

struct builder {
	struct sock_filter *program;
	u16 length;
	const u8 *level;
	u32 action;
};

static void emit(struct builder *builder, u16 code, u32 value, u8 if_true, u8 if_false)
{
	if (builder->length == SUPERVISOR_PROGRAM_MAX)
		fatal("cannot start: the seccomp program is too long; name fewer calls");
	builder->program[builder->length++] =
		(struct sock_filter){ code, if_true, if_false, value };
}

static void emit_load(struct builder *builder, u32 offset)
{
	emit(builder, BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
}

static void emit_return(struct builder *builder, u32 action)
{
	emit(builder, BPF_RET | BPF_K, action, 0, 0);
}

static int condition_count(const struct shortcut *shortcut)
{
	int count = 0;

	while (count < (int)ARRAY_SIZE(shortcut->all) && shortcut->all[count].mask)
		count++;
	return count;
}

static void emit_shortcut(struct builder *builder, const struct shortcut *shortcut)
{
	for (int i = 0, count = condition_count(shortcut); i < count; i++) {
		emit_load(builder, shortcut->all[i].offset);
		emit(builder, BPF_ALU | BPF_AND | BPF_K, shortcut->all[i].mask, 0, 0);
		emit(builder, BPF_JMP | BPF_JEQ | BPF_K, shortcut->all[i].value, 0,
		     3 * (count - i - 1) + 1);
	}
	emit_return(builder, SECCOMP_RET_ALLOW);
}

static bool applies(const struct shortcut *shortcut, const u8 *level, int nr)
{
	return shortcut->nr == nr && level[nr] && level[nr] <= shortcut->level;
}

/* 0 if the number passes, 1 if it never does, and else something that no other number gives. */
static int kind_of(const u8 *level, int nr)
{
	for (size_t i = 0; i < ARRAY_SIZE(shortcuts); i++)
		if (applies(&shortcuts[i], level, nr))
			return 2 + nr;
	return level[nr] != LEVEL_NONE;
}

/* A binary search over the numbers from @low up to @high. */
static void emit_range(struct builder *builder, int low, int high)
{
	int starts[SYSCALL_COUNT], count = 0, jump;

	for (int nr = low + 1; nr < high; nr++)
		if (kind_of(builder->level, nr) != kind_of(builder->level, nr - 1))
			starts[count++] = nr;
	if (!count) {
		for (size_t i = 0; i < ARRAY_SIZE(shortcuts); i++)
			if (applies(&shortcuts[i], builder->level, low))
				emit_shortcut(builder, &shortcuts[i]);
		emit_return(builder, builder->level[low] ? builder->action : SECCOMP_RET_ALLOW);
		return;
	}
	emit(builder, BPF_JMP | BPF_JGE | BPF_K, starts[count / 2], 0, 1);
	jump = builder->length;
	emit(builder, BPF_JMP | BPF_JA, 0, 0, 0);
	emit_range(builder, low, starts[count / 2]);
	builder->program[jump].k = builder->length - jump - 1;
	emit_range(builder, starts[count / 2], high);
}

static u16 build(struct builder *builder)
{
	emit_load(builder, offsetof(struct seccomp_data, arch));
	emit(builder, BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 1, 0);
	emit_return(builder, SECCOMP_RET_ERRNO | ENOSYS);
	emit_load(builder, offsetof(struct seccomp_data, nr));
	emit(builder, BPF_JMP | BPF_JGE | BPF_K, SYSCALL_COUNT, 0, 1);
	emit_return(builder, builder->action);
	emit_range(builder, 0, SYSCALL_COUNT);
	return builder->length;
}

u16 program_make_first(const struct rules *rules, struct sock_filter *program)
{
	first_rules = rules;
	return build(&(struct builder){ program, 0, rules->level, SECCOMP_RET_USER_NOTIF });
}

/* Only one program of a process can have a listener, so the keeper passes these calls on. */
u16 program_make_inner(const struct rules *rules, const struct rules *outer,
		       struct sock_filter *program)
{
	u8 level[SYSCALL_COUNT];
	bool any = false;

	for (int nr = 0; nr < SYSCALL_COUNT; nr++) {
		level[nr] = rules->level[nr] > outer->level[nr] ? rules->level[nr] : LEVEL_NONE;
		any = any || level[nr];
	}
	return any ? build(&(struct builder){ program, 0, level, SECCOMP_RET_TRACE }) : 0;
}

static bool matches(const struct shortcut *shortcut, const struct seccomp_data *call)
{
	for (int i = 0; i < condition_count(shortcut); i++)
		if ((((const u32 *)call)[shortcut->all[i].offset / sizeof(u32)] &
		     shortcut->all[i].mask) != shortcut->all[i].value)
			return false;
	return true;
}

bool program_notifies(const struct seccomp_data *call)
{
	if ((unsigned int)call->nr >= SYSCALL_COUNT)
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(shortcuts); i++)
		if (applies(&shortcuts[i], first_rules->level, call->nr) &&
		    matches(&shortcuts[i], call))
			return false;
	return first_rules->level[call->nr];
}
