#include <linux/prctl.h>
#include <sys/mman.h>

#include "filters/base/memory.h"
#include "loader/exe.h"
#include "loader/launch.h"
#include "loader/load.h"
#include "syscall/table.h"

#define EXIT_CANNOT_RUN 126

/* Where the kernel puts a program that can move, and how much it varies that and the heap. */
#define PROGRAM_BASE 0x555555554000UL
#define PROGRAM_RANDOM_BITS 28
#define HEAP_RANDOM_BITS 18

static const unsigned long *after_vector(const unsigned long *vector)
{
	while (*vector++)
		;
	return vector;
}

static const unsigned long *envp_of(const unsigned long *stack)
{
	return stack + 1 + stack[0] + 1;
}

static const unsigned long *find_aux(const unsigned long *stack, unsigned long type)
{
	const unsigned long *pair = after_vector(envp_of(stack));

	while (pair[0] != type && pair[0] != AT_NULL)
		pair += 2;
	return pair;
}

unsigned long launch_aux(const unsigned long *stack, unsigned long type)
{
	return find_aux(stack, type)[1];
}

/* The kernel's copy of the stub's name is the last thing on the stack. */
static unsigned long stack_end(const unsigned long *stack)
{
	return round_up(launch_aux(stack, AT_EXECFN), PAGE_SIZE);
}

static long make_stack_executable(const unsigned long *stack)
{
	return rule_mprotect(&(struct call){
		.domain = root_domain,
		.nr = __NR_mprotect,
		.arg = { stack_end(stack) - PAGE_SIZE, PAGE_SIZE,
			 PROT_READ | PROT_WRITE | PROT_EXEC | PROT_GROWSDOWN },
	});
}

/* What procfs shows. A kernel without checkpoint support goes on describing the stub. */
static void describe(const struct loaded_file *program, const unsigned long *stack,
		     unsigned long environment_end, unsigned long heap)
{
	const unsigned long *envp = envp_of(stack), *auxv = after_vector(envp);
	struct prctl_mm_map map = {
		.start_code = program->start,
		.end_code = program->end,
		.start_data = program->start,
		.end_data = program->end,
		.start_brk = heap,
		.brk = heap,
		.start_stack = (unsigned long)stack,
		.arg_start = stack[1],
		.arg_end = envp[0] ?: environment_end,
		.env_start = envp[0] ?: environment_end,
		.env_end = environment_end,
		.auxv = (__u64 *)auxv,
		.auxv_size = (find_aux(stack, AT_NULL) + 2 - auxv) * sizeof(*auxv),
		.exe_fd = -1,
	};

	sys(prctl, PR_SET_MM, PR_SET_MM_MAP, &map, sizeof(map));
}

static long load(const struct handover *handover, const unsigned long *stack, unsigned long base,
		 struct loaded *loaded, unsigned long *top)
{
	const struct call call = { .domain = root_domain, .nr = __NR_execve };
	const struct load_vectors vectors = {
		.argv = stack + 1,
		.envp = envp_of(stack),
		.auxv = after_vector(envp_of(stack)),
		.path = handover->path,
	};
	long error = load_program(&call, memory_attr(root_domain), handover->program,
				  handover->interpreter, base, loaded);

	error = error ?: load_stack(&call, top, loaded, &vectors);
	if (!error && loaded->program.executable_stack)
		error = make_stack_executable(stack);
	return error ?: exe_anchor();
}

struct regs launch(const struct handover *handover, const unsigned long *stack, u64 random)
{
	const char *slash = strrchr(handover->path, '/');
	unsigned long top = (unsigned long)stack, heap;
	struct loaded loaded;
	long error;

	/* Addresses vary only if the kernel has varied the stack's. */
	if (stack_end(stack) == USER_END)
		random = 0;
	error = load(handover, stack, PROGRAM_BASE + random % BIT(PROGRAM_RANDOM_BITS) * PAGE_SIZE,
		     &loaded, &top);
	if (error) {
		say("%s: cannot be loaded (error %ld); raise the memory limit, or check the file",
		    handover->path, -error);
		sys(exit_group, EXIT_CANNOT_RUN);
	}
	sys(close, handover->program);
	if (handover->interpreter >= 0)
		sys(close, handover->interpreter);

	heap = loaded.program.end + (random >> (64 - HEAP_RANDOM_BITS)) * PAGE_SIZE;
	memory_set_break(heap, heap);
	describe(&loaded.program, (unsigned long *)top, launch_aux(stack, AT_EXECFN), heap);
	sys(prctl, PR_SET_NAME, slash ? slash + 1 : handover->path);
	return (struct regs){ .rip = loaded.entry, .rsp = top };
}
