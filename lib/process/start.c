/* Takes over a running process or a fresh stub, which becomes the root domain. */
#include <asm/hwcap2.h>
#include <asm/prctl.h>
#include <linux/prctl.h>
#include <linux/rseq.h>
#include <sys/mman.h>

#include "code/code.h"
#include "domain/guest.h"
#include "filters/base/rules.h"
#include "filters/policy/bind.h"
#include "gate/gate.h"
#include "loader/exe.h"
#include "loader/launch.h"
#include "mechanism/mechanism.h"
#include "monitor/config.h"
#include "monitor/fd.h"
#include "monitor/host.h"
#include "monitor/memory.h"
#include "process/start.h"
#include "process/survey.h"
#include "process/threads.h"
#include "signal/signal.h"
#include "syscall/table.h"

/* What gate_start pushed. */
struct start_caller {
	unsigned long r12, r13, r14, r15, rbp, rbx, rip;
};

const char *start_in_place(const struct start_request *request, const struct start_caller *caller);
_Noreturn void start_loaded(const unsigned long *stack);

static struct process first_process;

/* The gates name their keys by number. */
static const char *claim_keys(void)
{
	for (int key = KEY_MONITOR; key <= KEY_ARGS; key++) {
		long got = sys(pkey_alloc, 0, 0);

		if (got == key)
			continue;
		sys(pkey_free, got);
		while (--key)
			sys(pkey_free, key);
		return got < 0 ?
			       "this host has no memory protection keys; use a CPU or VM that shows ospke in /proc/cpuinfo" :
			       "the program already uses protection keys; start Jenny before it allocates any";
	}
	return NULL;
}

static const char *check_window(const void *used)
{
	unsigned long start = round_up((unsigned long)used, PAGE_SIZE);

	if (pages_probe(start, WINDOW_END - start) != -EEXIST)
		return NULL;
	return "the monitor's addresses are in use; start Jenny earlier, or lower ulimit -s";
}

static const char *check_host(const char *mechanism, unsigned long hardware, struct survey *survey)
{
	if (!kernel_is_recent())
		return "this kernel cannot deliver signals on a protected stack; use Linux 6.12 or later";
	if (!(hardware & HWCAP2_FSGSBASE))
		return "FSGSBASE is switched off; boot without nofsgsbase";
	if (!survey_process(survey))
		return "/proc/self/status cannot be read; mount procfs on /proc";
	if (survey->threads > 1)
		return "the process already has threads; start Jenny before the first one";
	return mechanism_choose(mechanism) ?: claim_keys();
}

/* A second line of defence. Older headers lack the number. */
static void seal(unsigned long start, unsigned long size)
{
	raw_syscall((long)start, (long)size, 0, 0, 0, 0, NR_mseal);
}

static void protect(const void *start, const void *end, int prot, int key)
{
	if (sys(pkey_mprotect, start, end - start, prot, key))
		fatal("cannot start: the monitor cannot protect itself; allow pkey_mprotect in the seccomp profile");
}

static void protect_image(void)
{
	protect((void *)WINDOW_START, gate_begin, PROT_READ, KEY_MONITOR);
	/* Domains may read the gates' page, as unwinders do; a key never limits execution. */
	protect(gate_begin, image_rodata, PROT_READ | PROT_EXEC, KEY_PUBLIC);
	protect(image_rodata, image_bss, PROT_READ, KEY_MONITOR);
	protect(image_bss, image_end, PROT_READ | PROT_WRITE, KEY_MONITOR);
	seal(WINDOW_START, (unsigned long)image_bss - WINDOW_START);
}

/* Occupies what the kernel would let the process map there, so that it never picks it. */
static void reserve_low_range(void)
{
	for (unsigned long start = PAGE_SIZE; start < LOW_END; start += PAGE_SIZE) {
		long result = sys(mmap, start, LOW_END - start, PROT_NONE,
				  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1);

		if (result == -EPERM || result == -EACCES)
			continue;
		if (is_error(result))
			fatal("cannot start: the first 64 KB cannot be reserved; map nothing there");
		seal(start, LOW_END - start);
		break;
	}
	map_set(0, LOW_END, (struct region_attr){ .flags = REGION_FIXED });
}

/* The kernel would move the instruction pointer on a domain's word, inside gates too. */
static void unregister_rseq(const struct start_request *request)
{
	struct rseq probe = { 0 };
	long error;

	if (request->rseq && !sys(rseq, request->rseq, request->rseq_size, RSEQ_FLAG_UNREGISTER,
				  request->rseq_signature))
		return;
	error = sys(rseq, &probe, sizeof(probe), 0, 0) ?:
			sys(rseq, &probe, sizeof(probe), RSEQ_FLAG_UNREGISTER, 0);
	if (error == -EINVAL || error == -EBUSY)
		fatal("cannot start: restartable sequences are in use; set GLIBC_TUNABLES=glibc.pthread.rseq=0");
}

/* What libc has registered with the kernel. A stub starts with none of it. */
static void take_over_thread(struct thread *thread, const stack_t *altstack)
{
	size_t size;

	signal_set_altstack(altstack);
	sys(get_robust_list, 0, &thread->visit->robust_list, &size);
	sys(set_robust_list, NULL, sizeof(void *[3]));
	sys(prctl, PR_GET_TID_ADDRESS, &thread->visit->clear_tid);
	sys(set_tid_address, NULL);
}

static void first_thread(size_t frame_size)
{
	/* Locks count themselves in the current thread, so one must stand in until then. */
	static struct thread stand_in;
	struct thread *thread;

	stand_in.self = &stand_in;
	sys(arch_prctl, ARCH_SET_GS, &stand_in);
	domain_init();
	thread_init(frame_size);
	thread = thread_alloc(&first_process);
	first_process.fds = fd_table_create(NULL);
	if (!thread || !first_process.fds)
		fatal("cannot start: out of memory; raise the process's memory limit");
	thread_adopt(thread);
	first_process.pid = thread->tid;
	first_process.threads = 1;
}

/* With all signals blocked. Returns a random number for the caller's use. */
static u64 take_over_process(const struct survey *survey, size_t frame_size, bool is_stub)
{
	u64 random[3];

	if (sys(getrandom, random, sizeof(random), 0) != sizeof(random))
		fatal("cannot start: no random numbers; allow getrandom in the seccomp profile");
	/* Sites are found when code is admitted. */
	config.guard_code |= mechanism_needs_sites();
	first_thread(frame_size);
	map_seed(random[0]);
	lock(&map_lock);
	reserve_low_range();
	survey_memory(is_stub);
	unlock(&map_lock);
	protect_image();
	signal_init(survey->caught, survey->ignored, random[1]);
	/* This stack may be the program's. */
	WRITE_ONCE(random[0], 0);
	WRITE_ONCE(random[1], 0);
	return random[2];
}

static _Noreturn void enter_program(struct regs regs, u64 mask)
{
	struct thread *thread = current();

	mechanism_start();
	if (config.guard_calls)
		base_rules_init();
	mechanism_arm();
	policy_start();
	thread->signals.mask = mask;
	thread->signals.kernel_mask_stale = true;
	thread->regs = regs;
	plugin_expect();
	gate_resume();
}

const char *start_in_place(const struct start_request *request, const struct start_caller *caller)
{
	struct survey survey;
	const char *why = check_window(image_end) ?:
				  check_host(request->mechanism, request->hardware, &survey);
	u64 all = ~0UL, mask;
	stack_t altstack;

	if (why)
		return why;
	sys(rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof(mask));
	config.guard_calls = request->guard_calls;
	config.guard_code = request->guard_code;
	config.log_denials = request->log_denials;
	config.privileged = survey.privileged;
	code_identify_decoder();
	unregister_rseq(request);
	sys(sigaltstack, NULL, &altstack);
	take_over_process(&survey, request->signal_frame_size, false);
	take_over_thread(current(), &altstack);
	enter_program(
		(struct regs){
			.r12 = caller->r12,
			.r13 = caller->r13,
			.r14 = caller->r14,
			.r15 = caller->r15,
			.rbp = caller->rbp,
			.rbx = caller->rbx,
			.rip = caller->rip,
			.rsp = (unsigned long)(caller + 1),
		},
		mask);
}

static const char *accept_handover(const struct handover *handover, const unsigned long *stack,
				   struct survey *survey)
{
	const char *why;

	config = handover->config;
	known_code = handover->known;
	config_policy = (struct config_policy){ handover->policy, handover->policy_size };
	if (!handover->mechanism[0]) {
		*survey = (struct survey){ .ignored = handover->ignored };
		return claim_keys();
	}
	why = check_host(handover->mechanism, launch_aux(stack, AT_HWCAP2), survey);
	config.privileged = survey->privileged;
	code_identify_decoder();
	return why;
}

static void close_foreign_descriptors(const struct handover *handover)
{
	const u8 *kept = (const u8 *)handover->policy + handover->policy_size;
	size_t first = 0, end = 8 * handover->kept_size;

	for (size_t fd = 0; end && fd <= end; fd++) {
		if (fd < end && !(kept[fd / 8] & BIT(fd % 8)))
			continue;
		if ((first < fd || fd == end) &&
		    sys(close_range, first, fd < end ? fd - 1 : ~0U, 0))
			fatal("cannot start: close_range() is refused; allow it in the seccomp profile");
		first = fd + 1;
	}
}

/* The kernel has just executed the stub, with all signals blocked. */
void start_loaded(const unsigned long *stack)
{
	const struct handover *handover = (const struct handover *)image_end;
	struct survey survey = { 0 };
	const char *why = check_window(image_end);
	u64 random;

	if (!why && handover_map((const char *)launch_aux(stack, AT_EXECFN), handover))
		why = "the stub has no hand-over, or no memory for it; use jenny run";
	why = why ?: accept_handover(handover, stack, &survey);
	if (why)
		fatal("cannot start: %s", why);
	protect(handover, handover->policy + handover->policy_size + handover->kept_size, PROT_READ,
		KEY_MONITOR);
	close_foreign_descriptors(handover);
	exe_init(handover);
	random = take_over_process(&survey, launch_aux(stack, AT_MINSIGSTKSZ), true);
	for (int signal = 1; signal <= SIGNAL_COUNT; signal++)
		if (handover->held & SIGNAL_BIT(signal))
			current()->signals.queue[signal].signal = signal;
	current()->signals.held = handover->held;
	first_process.file_limit_slack = handover->file_limit_slack;
	current()->exact_exit = true;
	enter_program(launch(handover, stack, random), handover->mask);
}
