/* Loading a guest's program, and what its host may ask for afterwards. */
#include <linux/prctl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "domain/guest.h"
#include "domain/key.h"
#include "domain/pages.h"
#include "domain/request.h"
#include "domain/tree.h"
#include "filters/base/memory.h"
#include "filters/base/rules.h"
#include "gate/gate.h"
#include "loader/handover.h"
#include "loader/load.h"
#include "loader/target.h"
#include "mechanism/mechanism.h"
#include "monitor/fd.h"
#include "monitor/memory.h"
#include "monitor/upcalls.h"
#include "syscall/table.h"

#define INTERPRETER "/lib64/ld-linux-x86-64.so.2"
#define PR_GET_AUXV 0x41555856
#define AUXV_WORDS 128

/* Of the process's own auxiliary vector, a guest sees only what describes the machine. */
#define AUX_SHARED                                                                                 \
	(BIT(AT_SYSINFO_EHDR) | BIT(AT_MINSIGSTKSZ) | BIT(AT_HWCAP) | BIT(AT_HWCAP2) |             \
	 BIT(AT_PAGESZ) | BIT(AT_CLKTCK) | BIT(AT_PHENT))
#define AUX_LOADED (BIT(AT_PHDR) | BIT(AT_PHNUM) | BIT(AT_ENTRY) | BIT(AT_BASE) | BIT(AT_EXECFN))

static const char *text_of(const struct guest_plan *plan)
{
	return plan->bytes + plan->program_size + plan->file_size;
}

static bool is_sound(const struct guest_plan *plan, size_t size)
{
	return size >= sizeof(*plan) && size == guest_plan_size(plan) && plan->text_size &&
	       !text_of(plan)[plan->text_size - 1] && strlen(text_of(plan)) + 1 < plan->text_size &&
	       plan->threads <= INT16_MAX;
}

long guest_make(struct domain *domain, const struct guest_plan *plan)
{
	struct guest *guest = heap_alloc(sizeof(*guest));

	if (!guest)
		return refuse(ENOMEM, "no memory for another domain");
	guest->threads_left = (int)plan->threads;
	guest->memory_limit = min(plan->memory_limit, USER_END);
	domain->has_memory_limit = guest->memory_limit;
	WRITE_ONCE(domain->guest, guest);
	domain_refresh(domain);
	keys_apply_upwards(domain);
	return 0;
}

void guest_free(struct domain *domain)
{
	guest_drop_contexts(domain->guest);
	guest_drop_snapshot(domain->guest);
	heap_free(domain->guest, sizeof(*domain->guest));
	domain->guest = NULL;
}

static long map_stack(const struct call *call)
{
	const size_t size = GUEST_GUARD_SIZE + GUEST_STACK_SIZE;
	struct region_attr attr = memory_attr(call->domain);
	long start;

	lock(&map_lock);
	start = memory_map(
		&(struct call){
			.domain = call->domain,
			.arg = { 0, size, PROT_NONE,
				 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1 },
		},
		attr);
	if (!is_error(start))
		start = memory_protect(start + GUEST_GUARD_SIZE, start + size, PROT_READ | PROT_WRITE, attr) ?:
				start + (long)GUEST_GUARD_SIZE;
	unlock(&map_lock);
	return start;
}

/* A pinned descriptor of a file that holds these bytes for good. */
static long sealed_file(const char *bytes, size_t size)
{
	long fd = fd_hold(handover_create());
	long error = fd < 0 ? 0 : handover_write_bytes((int)fd, bytes, size);

	if (error)
		fd_release((int)fd);
	return error ?: fd;
}

static long load_files(const struct call *call, const struct guest_plan *plan,
		       struct loaded *loaded)
{
	long program = sealed_file(plan->bytes, plan->program_size), interpreter, error;

	if (program < 0)
		return program;
	error = interpreter = fd_hold(sys(open, INTERPRETER, TARGET_OPEN_FLAGS));
	if (interpreter >= 0) {
		error = load_program(call, memory_attr(call->domain), (int)program,
				     (int)interpreter, 0, loaded);
		if (!error)
			plugin_secure_file(call->domain->guest, (int)interpreter,
					   loaded->interpreter.start, loaded->interpreter.end);
		fd_release((int)interpreter);
	}
	fd_release((int)program);
	return error;
}

static long give_file(const struct call *call, const struct guest_plan *plan)
{
	long file = sealed_file(plan->bytes + plan->program_size, plan->file_size), fd;
	struct stat status = { 0 };

	if (file < 0)
		return file;
	sys(fstat, file, &status);
	call->domain->guest->file_device = status.st_dev;
	call->domain->guest->file_inode = status.st_ino;
	fd = fd_adopt(call->domain, sys(fcntl, file, F_DUPFD_CLOEXEC, 3));
	fd_release((int)file);
	return fd;
}

static long write_stack(const struct call *call, const struct guest_plan *plan,
			const struct loaded *loaded, unsigned long *top)
{
	unsigned long auxv[AUXV_WORDS + 6] = { AT_RANDOM, 0, AT_EXECFD }, random[2], text;
	unsigned long *own = auxv + 4, *kept = own;
	long file = plan->file_size ? give_file(call, plan) : 0, error;

	if (file < 0)
		return file;
	if (sys(getrandom, random, sizeof(random), 0) != sizeof(random) ||
	    sys(prctl, PR_GET_AUXV, own, AUXV_WORDS * sizeof(*own)) < 0)
		return -EPERM;
	for (; own[0] != AT_NULL; own += 2) {
		if (own[0] >= 64 || !(BIT(own[0]) & (AUX_SHARED | AUX_LOADED)))
			continue;
		*kept++ = own[0];
		*kept++ = own[1];
	}
	kept[0] = kept[1] = AT_NULL;
	error = load_push(call, top, text_of(plan), plan->text_size);
	text = *top;
	error = error ?: load_push(call, top, random, sizeof(random));
	auxv[1] = *top;
	auxv[3] = file;
	return error ?:
		       load_stack(
			       call, top, loaded,
			       &(struct load_vectors){
				       .argv = (unsigned long[]){ text + strlen(text_of(plan)) + 1,
								  0 },
				       .envp = (unsigned long[]){ text, 0 },
				       .auxv = auxv,
				       .path = "",
			       });
}

static long launch(struct visit *visit, const void *plan)
{
	const struct call call = { .domain = visit->domain, .nr = NR_execve };
	struct guest *guest = call.domain->guest;
	long stack = map_stack(&call), error;
	unsigned long top = stack + GUEST_STACK_SIZE;
	struct loaded loaded;

	if (is_error(stack))
		return stack;
	guest->stack = stack;
	error = load_files(&call, plan, &loaded) ?: write_stack(&call, plan, &loaded, &top);
	error = error ?: guest_run(visit, loaded.entry, top);
	if (error)
		return error;
	guest->first = guest->made;
	if (!guest->is_plugin) {
		/* Nothing that it opened while it was loading stays with it. */
		base_rules_forget_domain(call.domain->id);
		error = guest_take_snapshot(call.domain);
	}
	guest->started = !error;
	return error ?: (long)guest->report;
}

long guest_start(struct domain *domain, u64 serial, const struct guest_plan *plan)
{
	long result;

	while ((result = guest_serve(domain, serial, launch, plan)) == -EAGAIN)
		fd_pause();
	if (result == -ECANCELED)
		return refuse(ECANCELED, "it failed while it was loading");
	if (result == -E2BIG)
		return refuse(ENOMEM,
			      "the library has over 2 GB of writable memory once it is loaded");
	if (result == -ENOSPC)
		return refuse(ENOSPC, "all hardware keys are in use; free a key or a domain");
	if (is_error(result))
		return refuse(
			(int)-result,
			INTERPRETER
			" cannot be started (error %ld); check the limits on memory, descriptors and file sizes",
			-result);
	return result;
}

static long convert(const struct call *call, const struct guest_plan *plan, struct domain **domain)
{
	long error = tree_find_child(call, (int)call->arg[0], domain);

	if (error)
		return error;
	if (current()->process->vforked)
		return refuse(EPERM, "a vfork child cannot change domains; use fork()");
	if ((*domain)->flags || (*domain)->dcalls || (*domain)->dependents || (*domain)->guest)
		return refuse(EINVAL, "only a new, isolated domain can become a guest");
	return guest_make(*domain, plan);
}

struct guest_plan *guest_read_plan(const struct call *call, unsigned long from, size_t size)
{
	struct guest_plan *plan = size && size < GUEST_PLAN_MAX ? heap_alloc(size) : NULL;

	if (plan && !caller_read(call, plan, from, size) && is_sound(plan, size))
		return plan;
	heap_free(plan, size);
	refuse(EINVAL, "the guest is too large, or its plan is not sound");
	return NULL;
}

long request_guest_start(struct call *call)
{
	struct guest_plan *plan = guest_read_plan(call, call->arg[1], call->arg[2]);
	struct domain *domain;
	long result;
	u64 serial;

	if (!plan)
		return -EINVAL;
	lock(&domains_lock);
	result = convert(call, plan, &domain);
	serial = domain->serial;
	unlock(&domains_lock);
	if (!result) {
		mechanism_await_filters();
		result = guest_start(domain, serial, plan);
	}
	heap_free(plan, call->arg[2]);
	return result;
}

long guest_find(const struct call *call, struct domain **domain)
{
	long error = tree_find((int)call->arg[0], domain);

	if (!error && (!(*domain)->guest || !(*domain)->creator ||
		       (*domain)->creator->host != call->domain->host))
		return refuse(EPERM, "only the domain that opened a library can do this");
	return error;
}

/* The copy runs with the caller's rights, so a released guest is beyond it. */
long request_guest_copy(struct call *call)
{
	struct guest_copy copy;
	struct domain *domain;
	long error =
		guest_find(call, &domain) ?: caller_read(call, &copy, call->arg[1], sizeof(copy));
	unsigned long start;

	if (error)
		return error;
	start = copy.to_guest ? copy.to : copy.from;
	if (start >= USER_END || copy.size > USER_END - start)
		return -EFAULT;
	lock(&map_lock);
	for_each_region(region, start, start + copy.size)
		if (region.attr.owner != domain->id)
			error = -EFAULT;
	error = error ?:
			gate_copy((void *)copy.to, (void *)copy.from, copy.size,
				  call->domain->pkru);
	unlock(&map_lock);
	return error;
}
