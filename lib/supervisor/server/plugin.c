/* A plugin is a library of the supervisor's. This is its API, and how the engine calls it. */
#include <dlfcn.h>
#include <link.h>
#include <linux/limits.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "domain/crossing.h"
#include "domain/guest_abi.h"
#include "domain/request.h"
#include "domain/tree.h"
#include "domain/visit.h"
#include "jenny.h"
#include "supervisor/server/job.h"

bool plugin_only_observes;

static const char *plugin_name;

/* The program, to the plugin, while that starts. */
static struct domain *child;

static __thread const void *running;
static __thread sigjmp_buf *escape;

long tree_find_child(const struct call *call, int id, struct domain **domain)
{
	(void)call;
	*domain = child;
	if (!child)
		return refuse(ENOTSUP,
			      "under seccomp-user a plugin can install filters only as it starts");
	return id == JENNY_ROOT ? 0 : refuse(EINVAL, "there is no domain %d; use JENNY_ROOT", id);
}

int jenny_sysfilter_domain(int domain, long nr, jenny_filter filter)
{
	long error = request_filter(&(struct call){ .arg = { domain, nr, (unsigned long)filter } });

	if (error)
		errno = (int)-error;
	return error ? -1 : 0;
}

/* The plugin's array is lent to the engine, as it lies in this process. */
long jenny_impersonate(long nr, const long args[6])
{
	const struct loan loan = { NULL, (unsigned long)args, 6 * sizeof(*args) };
	long result;

	if (job) {
		job_end_loans();
		job->impersonates = true;
	}
	result = request_impersonate(&(struct call){ .arg = { nr, loan.start }, .loan = &loan });
	if (job)
		job->impersonates = false;
	return result;
}

/* With keys a filter runs on the caller's thread, so these replace libc's. */
JENNY_API pid_t getpid(void)
{
	return job ? job->task->family->pid : (pid_t)sys(getpid);
}

JENNY_API pid_t gettid(void)
{
	return job ? job->task->tid : (pid_t)sys(gettid);
}

const char *jenny_error(void)
{
	return *hosted_error() ? hosted_error() : "no error";
}

const char *jenny_syscall_name(long nr)
{
	return syscall_find(nr)->name;
}

long visit_hold(struct hold *hold, struct domain *domain, u64 serial)
{
	static struct visit only;

	(void)domain;
	(void)serial;
	*hold = (struct hold){ .visit = &only };
	return 0;
}

void *visit_mail(struct hold *hold, size_t size)
{
	hold->overflow = (unsigned long)malloc(size);
	return (void *)hold->overflow;
}

void visit_drop(struct hold *hold)
{
	free((void *)hold->overflow);
}

const void *crossing_filter(void)
{
	return running;
}

long crossing_set_aside(long (*work)(void *data), void *data)
{
	return work(data);
}

long crossing_enter(struct visit *visit, unsigned long function, const void *filter,
		    const unsigned long arg[3])
{
	const void *outer = running;
	sigjmp_buf here, *outer_escape = escape;

	(void)visit;
	/* The call has ended its thread or its program, and so has no result. */
	if (IS_SYSCALL_EXIT((trace_info_t *)arg[0]) && answer_is_moot())
		return 0;
	running = filter;
	escape = &here;
	if (sigsetjmp(here, false))
		hosted_stop_all("the plugin has crashed");
	((jenny_filter)function)((trace_info_t *)arg[0]);
	job_end_loans();
	running = outer;
	escape = outer_escape;
	return 0;
}

static void on_crash(int number)
{
	if (escape)
		siglongjmp(*escape, 1);
	signal(number, SIG_DFL);
}

static void catch_crashes(void)
{
	static const int numbers[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT };
	const struct sigaction action = { .sa_handler = on_crash, .sa_flags = SA_NODEFER };
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		sigaction(numbers[i], &action, NULL);
		sigaddset(&set, numbers[i]);
	}
	sigprocmask(SIG_UNBLOCK, &set, NULL);
}

static int count_object(struct dl_phdr_info *object, size_t size, void *count)
{
	(void)object;
	(void)size;
	++*(int *)count;
	return 0;
}

static bool copy_segment(unsigned long base, const Elf64_Phdr *segment)
{
	char *start = (char *)round_down(base + segment->p_vaddr, PAGE_SIZE);
	size_t size =
		(char *)round_up(base + segment->p_vaddr + segment->p_filesz, PAGE_SIZE) - start;
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
			 (segment->p_flags & PF_X ? PROT_EXEC : 0);

	return copy != MAP_FAILED && !mprotect(memcpy(copy, start, size), size, protection) &&
	       mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == start;
}

/* The program may be able to write to the files of the libraries that the plugin has brought. */
static int copy_new_object(struct dl_phdr_info *object, size_t size, void *older)
{
	(void)size;
	if ((*(int *)older)-- > 0)
		return 0;
	for (const Elf64_Phdr *each = object->dlpi_phdr;
	     each < object->dlpi_phdr + object->dlpi_phnum; each++)
		if (each->p_type == PT_LOAD && each->p_filesz &&
		    !copy_segment(object->dlpi_addr, each))
			return 1;
	return 0;
}

/* Returns why not, or NULL. */
static const char *open_plugin(const struct guest_plan *plan)
{
	int file = memfd_create("plugin", MFD_CLOEXEC), (*init)(void);
	char path[sizeof("/proc/self/fd/2147483647")];
	const int *observes;
	const char *why;
	void *plugin;

	if (write(file, plan->bytes + plan->program_size, plan->file_size) != plan->file_size)
		return "it cannot be put in a memory file; check ulimit -f";
	format(path, sizeof(path), "/proc/self/fd/%d", file);
	plugin = dlopen(path, RTLD_NOW);
	close(file);
	if (!plugin) {
		why = dlerror();
		return starts_with(why, path) ? why + strlen(path) + strlen(": ") : why;
	}
	observes = dlsym(plugin, "jenny_plugin_observes");
	plugin_only_observes = observes && *observes;
	init = dlsym(plugin, "jenny_plugin_init");
	return init && init() ? "jenny_plugin_init() has failed" : NULL;
}

long plugin_load(const void *data, struct filter_set *set)
{
	const struct guest_plan *plan = data;
	char *text = (char *)plan->bytes + plan->program_size + plan->file_size;
	struct domain program = { .filters = set };
	const char *why;
	int older = 0;

	plugin_name = text += strlen(text) + 1;
	while (*(text += strlen(text) + 1))
		putenv(text);
	catch_crashes();
	child = &program;
	dl_iterate_phdr(count_object, &older);
	why = open_plugin(plan);
	if (!why && dl_iterate_phdr(copy_new_object, &older))
		why = "its libraries cannot be copied; raise the memory limit";
	child = NULL;
	if (why)
		return refuse(ENOEXEC, "the plugin %s: %s", plugin_name, why);
	if (!set->table)
		return refuse(
			EINVAL,
			"the plugin has installed no filter; call jenny_sysfilter_domain(JENNY_ROOT, ...) from jenny_plugin_init()");
	return 0;
}

bool plugin_is_named(unsigned long name)
{
	char text[PATH_MAX];

	return plugin_name && caller_read_string(NULL, text, name, sizeof(text)) >= 0 &&
	       !strcmp(text, plugin_name);
}
