/* As much of a monitor as test_table.c needs: one thread, no keys, and flat domains. */
#ifndef JENNY_TEST_TABLE_MONITOR_H
#define JENNY_TEST_TABLE_MONITOR_H

struct config config = { .guard_calls = true };
static struct domain domains[] = { { .id = 0 }, { .id = 1 }, { .id = 2 } };
static struct process process = { .threads = 1 };
static char copies[ARGS_SIZE] __attribute__((aligned(16)));
static struct thread thread = { .self = &thread, .process = &process, .args = copies };
struct domain *root_domain = domains;
struct lock threads_lock;
struct thread *threads = &thread;

static int stand_in_start(void **state)
{
	(void)state;
	process.pid = thread.tid = getpid();
	process.fds = fd_table_create(NULL);
	return syscall(SYS_arch_prctl, ARCH_SET_GS, &thread) || fd_adopt(&domains[0], 2) != 2;
}

bool mechanism_needs_dumpable(void)
{
	return false;
}

long raw_syscall(long a, long b, long c, long d, long e, long f, long nr)
{
	long result = syscall(nr, a, b, c, d, e, f);

	return result == -1 ? -errno : result;
}

long caller_syscall(const struct call *call)
{
	const long *arg = (const long *)call->arg;

	return raw_syscall(arg[0], arg[1], arg[2], arg[3], arg[4], arg[5], call->nr);
}

long deny(const struct call *call, int error, const char *why)
{
	assert_true(call && why);
	return -error;
}

int caller_read(const struct call *call, void *to, unsigned long from, size_t size)
{
	if (!call || (size && (!from || touches_window(from, size))))
		return -EFAULT;
	if (size)
		memcpy(to, (const void *)from, size);
	return 0;
}

int caller_write(const struct call *call, unsigned long to, const void *from, size_t size)
{
	return caller_read(call, (void *)to, (unsigned long)from, size);
}

int call_read_arg(const struct call *call, int i, void *to, size_t size)
{
	return caller_read(call, to, call->arg[i], size);
}

int call_write_arg(const struct call *call, int i, const void *from, size_t size)
{
	return caller_write(call, call->arg[i], from, size);
}

long caller_read_string(const struct call *call, char *to, unsigned long from, size_t size)
{
	size_t length = strlen((const char *)from);

	return length >= size			       ? -ENAMETOOLONG :
	       caller_read(call, to, from, length + 1) ?:
							 (long)length;
}

void *call_alloc(size_t size)
{
	if (size > ARGS_SIZE - thread.args_used)
		return NULL;
	thread.args_used += round_up(size, 16);
	return copies + thread.args_used - round_up(size, 16);
}

void *heap_alloc(size_t size)
{
	return calloc(1, size);
}

void heap_free(void *memory, size_t size)
{
	(void)size;
	free(memory);
}

void *pages_alloc(size_t size, int key)
{
	assert_int_equal(key, KEY_ARGS);
	return heap_alloc(size);
}

void pages_free(void *pages, size_t size)
{
	heap_free(pages, size);
}

void lock(struct lock *lock)
{
	assert_int_equal(lock->state++, 0);
}

void unlock(struct lock *lock)
{
	assert_int_equal(--lock->state, 0);
}

bool domain_owns(const struct domain *domain, int owner)
{
	return !domain->id || domain->id == owner;
}

bool domain_governs(const struct domain *domain, const struct domain *other)
{
	return domain_owns(domain, other->id);
}

bool guest_watches(const struct domain *domain, long nr)
{
	return domain->guest && nr >= 0;
}

bool guest_before_call(struct call *call, long *result)
{
	*result = -ENOSYS;
	fatal("domain %d is no guest", call->domain->id);
}

void guest_before_file_mapping(struct call *call)
{
	fatal("domain %d is no guest", call->domain->id);
}

void guest_after_call(const struct call *call, long result)
{
	(void)result;
	fatal("domain %d is no guest", call->domain->id);
}

bool domain_owns_all(const struct domain *domain)
{
	return !domain->id;
}

bool memory_owned(const struct call *call, unsigned long start, unsigned long size)
{
	return domain_owns_all(call->domain) && !touches_window(start, size);
}

bool code_has_writable(void)
{
	return false;
}

void code_note_descriptor(int fd)
{
	assert_true(fd >= 0);
}

bool code_prepare_write(unsigned long start, size_t size)
{
	fatal("no code is writable at %lx+%zu", start, size);
}

long limit_prlimit(struct call *call)
{
	return caller_syscall(call);
}

bool exe_watches(long nr)
{
	(void)nr;
	return false;
}

long exe_run(struct call *call, long (*run)(struct call *call))
{
	return run(call);
}

void say(const char *text, ...)
{
	print_error("%s\n", text);
}

void fatal(const char *text, ...)
{
	print_error("%s\n", text);
	abort();
}

#endif
