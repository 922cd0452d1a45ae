#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include "probe.h"

#define DENY_ACCESS(key) (1U << (2 * (key)))
#define DENY_WRITE(key) (2U << (2 * (key)))

atomic_int signals_seen[NSIG];

static sigjmp_buf after_fault;

void check_confined(void)
{
	uint32_t pkru = read_pkru();

	CHECK(pkru & DENY_ACCESS(KEY_MONITOR));
	CHECK(pkru & DENY_ACCESS(KEY_ARGS));
	CHECK(pkru & (DENY_ACCESS(KEY_PUBLIC) | DENY_WRITE(KEY_PUBLIC)));
	CHECK_EQ(thread_state()[THREAD_SELECTOR], SELECTOR_CLOSED);
	/* The kernel would answer ENOMEM or zero. */
	CHECK_EQ(bare_syscall(SYS_mprotect, WINDOW_END - PAGE, PAGE, PROT_NONE), -EPERM);
}

size_t monitor_mappings(struct mapping *mappings, size_t limit)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[PAGE], *rest;
	size_t count = 0;

	CHECK(maps);
	while (fgets(line, sizeof(line), maps)) {
		unsigned long start = strtoul(line, &rest, 16), end = strtoul(rest + 1, &rest, 16);

		if (!in_window(start))
			continue;
		CHECK(count < limit);
		mappings[count++] = (struct mapping){ start,
						      end,
						      .writable = rest[2] == 'w',
						      .executable = rest[3] == 'x',
						      .shared = rest[4] == 's',
						      .closed = !strncmp(rest, " ---", 4),
						      .anonymous = strstr(rest, " 00:00 0 ") };
	}
	CHECK(!fclose(maps) && count);
	return count;
}

char *map_pages(size_t count, int prot)
{
	char *pages = mmap(NULL, count * PAGE, prot, ANONYMOUS, -1, 0);

	CHECK(pages != MAP_FAILED);
	return pages;
}

char *map_shared_page(void)
{
	char *page = mmap(NULL, PAGE, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	CHECK(page != MAP_FAILED);
	return page;
}

static void leave_fault(int number, siginfo_t *info, void *context)
{
	(void)number, (void)context;
	siglongjmp(after_fault, info->si_code);
}

static int access_fault(volatile char *address, bool write)
{
	struct sigaction old;
	int code;

	CHECK(!sigaction(SIGSEGV, NULL, &old));
	handle(SIGSEGV, leave_fault, 0);
	code = sigsetjmp(after_fault, 1);
	if (!code && write)
		__asm__ volatile("lock orb $0, %0" : "+m"(*address));
	else if (!code)
		(void)*address;
	CHECK(!sigaction(SIGSEGV, &old, NULL));
	return code;
}

int read_fault(const void *address)
{
	return access_fault((char *)address, false);
}

int write_fault(void *address)
{
	return access_fault(address, true);
}

sigset_t set_of(int number)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, number);
	return set;
}

void handle(int number, signal_handler *handler, int flags)
{
	struct sigaction action = { .sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags };

	CHECK(!sigaction(number, &action, NULL));
}

void mask_signal(int how, int number)
{
	sigset_t set = set_of(number);

	CHECK(!pthread_sigmask(how, &set, NULL));
}

bool is_blocked(int number)
{
	sigset_t set;

	CHECK(!pthread_sigmask(SIG_BLOCK, NULL, &set));
	return sigismember(&set, number);
}

void use_altstack(size_t size, int flags)
{
	stack_t stack = { map_pages(size / PAGE, READ_WRITE), flags, size };

	CHECK(!sigaltstack(&stack, NULL));
}

void count_signal(int number, siginfo_t *info, void *context)
{
	CHECK_EQ(info->si_signo, number);
	CHECK(!in_window(registers_of(context)[REG_RIP]));
	signals_seen[number]++;
}

pthread_t start_thread(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	CHECK_EQ(pthread_create(&thread, NULL, function, argument), 0);
	return thread;
}

void *join_thread(pthread_t thread)
{
	void *result;

	CHECK_EQ(pthread_join(thread, &result), 0);
	return result;
}

/* What follows @name in a small file. */
static const char *text_after(const char *path, const char *name, char text[PAGE])
{
	int fd = open(path, O_RDONLY);
	ssize_t size = read(fd, text, PAGE - 1);
	const char *found;

	CHECK(size > 0 && !close(fd));
	text[size] = '\0';
	found = strstr(text, name);
	CHECK(found);
	return found + strlen(name);
}

void wait_until_asleep(const atomic_int *tid)
{
	char path[64], text[PAGE];

	while (!*tid)
		usleep(1000);
	(void)snprintf(path, sizeof(path), "/proc/%d/stat", *tid);
	/* Several looks in a row, so that a short wait for a lock does not count. */
	for (int asleep = 0; asleep < 3; usleep(1000))
		asleep = *text_after(path, ") ", text) == 'S' ? asleep + 1 : 0;
}

long status_field(const char *name)
{
	char text[PAGE];

	return strtol(text_after("/proc/self/status", name, text), NULL, 10);
}

void refuse_in_seccomp(unsigned int nr, unsigned int first_argument, int error)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, nr, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, first_argument, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		     &(struct sock_fprog){ COUNT(code), code }));
}
