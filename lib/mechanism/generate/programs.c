/* Runs at build time, so that no program has to load libseccomp. Prints programs.h's contents. */
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <stdio.h>

#include "mechanism/programs.h"
#include "syscall/table.h"

/* The kernel reads only the low half of an int. */
#define INT_IS(index, value) SCMP_CMP(index, SCMP_CMP_MASKED_EQ, UINT32_MAX, (u32)(value))
#define REFUSE(filter, error, nr, ...)                                                             \
	require(seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(error), nr,                          \
				       ARRAY_SIZE(((struct scmp_arg_cmp[]){ __VA_ARGS__ })),       \
				       (struct scmp_arg_cmp[]){ __VA_ARGS__ }))

static void require(int result)
{
	if (result)
		errx(1, "libseccomp: %s", strerror(-result));
}

static scmp_filter_ctx create(u32 action)
{
	scmp_filter_ctx filter = seccomp_init(action);

	require(filter ? 0 : -ENOMEM);
	require(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, action));
	return filter;
}

static scmp_filter_ctx build_base(void)
{
	scmp_filter_ctx filter = create(SCMP_ACT_TRACE(0));

	for (int nr = 0; nr < SYSCALL_COUNT; nr++)
		if (syscall_table[nr].rule == RULE_ALLOW ||
		    (syscall_table[nr].flags & SYSCALL_OWNERS))
			require(seccomp_rule_add(filter, SCMP_ACT_ALLOW, nr, 0));
	/* Another tracer could claim a child that ours does not follow. */
	REFUSE(filter, EINVAL, NR_clone,
	       SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_UNTRACED, CLONE_UNTRACED));
	require(seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), NR_clone3, 0));
	return filter;
}

/* The tracer blocks every signal that can be blocked. */
static scmp_filter_ctx build_shield(void)
{
	static const int aimed[] = {
		NR_kill,	  NR_tkill,
		NR_tgkill,	  NR_rt_sigqueueinfo,
		NR_pidfd_open,	  NR_rt_tgsigqueueinfo,
		NR_prlimit64,	  NR_sched_setaffinity,
		NR_sched_setattr, NR_sched_setscheduler,
	};
	static const int unblockable[] = { SIGKILL, SIGSTOP };
	scmp_filter_ctx filter = create(SCMP_ACT_ALLOW);

	for (size_t i = 0; i < ARRAY_SIZE(aimed); i++)
		REFUSE(filter, EPERM, aimed[i], INT_IS(0, PROGRAM_TRACER));
	REFUSE(filter, EPERM, NR_kill, INT_IS(0, -PROGRAM_TRACER));
	for (size_t i = 0; i < ARRAY_SIZE(unblockable); i++) {
		REFUSE(filter, EPERM, NR_kill, INT_IS(0, -1), INT_IS(1, unblockable[i]));
		REFUSE(filter, EPERM, NR_fcntl, INT_IS(1, F_SETSIG), INT_IS(2, unblockable[i]));
	}
	return filter;
}

static void print(const char *name, scmp_filter_ctx filter, size_t limit)
{
	FILE *file = tmpfile();
	struct sock_filter step;
	size_t count = 0;

	require(file ? seccomp_export_bpf(filter, fileno(file)) : -errno);
	require(fseek(file, 0, SEEK_SET) ? -errno : 0);
	printf("static const struct sock_filter %s[] = {\n", name);
	for (; fread(&step, sizeof(step), 1, file) == 1; count++)
		printf("\t{ %#x, %u, %u, %#x },\n", step.code, step.jt, step.jf, step.k);
	printf("};\nconst struct sock_fprog program_%s = { %zu, (void *)%s };\n", name, count,
	       name);
	require(count && count <= limit && !fclose(file) ? 0 : -E2BIG);
	seccomp_release(filter);
}

int main(void)
{
	/* The programs are for the kernel that will run them, whatever this one supports. */
	require(seccomp_api_set(1));
	printf("#include \"mechanism/programs.h\"\n");
	print("base", build_base(), BPF_MAXINSNS);
	print("shield", build_shield(), PROGRAM_SHIELD_MAX);
	return fflush(stdout) != 0;
}
