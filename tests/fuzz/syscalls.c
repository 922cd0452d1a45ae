/*
 * Random syscalls with random arguments, from the top domain and from an isolated one, in batches
 * of a process each. The monitor must not stop or hang, and a secret of the root must stay one.
 *
 * Usage: syscalls SECONDS [FIRST-SEED]. It runs only in QEMU.
 */
#include <poll.h>
#include <sched.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/uio.h>

#include "api.h"
#include "syscall/table.h"

#define NOBODY 65534
#define BATCH 2000
#define TICK 3000 /* microseconds */
#define SECRET 0x5ec2e75ec2e75ec2L
#define ARENA (16 * PAGE)
#define OWN_FAILURE 125
#define PICK(array) (array)[random() % COUNT(array)]

static volatile struct progress {
	long calls, nr, args[6];
} * progress;

static long *arena, *secret;
static int foreign_fd, completed;
static char strings[][24] = { "a",
			      "b",
			      "a/b",
			      ".",
			      "",
			      "/dev/null",
			      "/dev/ptmx",
			      "/proc/self/fd/3",
			      "/dev/fd/4",
			      "/proc/self/mem",
			      "/proc/self/cwd",
			      "user.a",
			      "/bin/true" };

static long any_pointer(bool top)
{
	long own = (long)arena + (random() % 2 ? random() % 16 * PAGE : random() % ARENA & ~7UL);
	const long others[] = { 0,
				(long)arena + ARENA - 1 - random() % 16,
				WINDOW_START,
				WINDOW_START - PAGE,
				(long)thread_state(),
				(long)thread_state() + THREAD_REGS,
				top ? 0 : (long)secret,
				-PAGE };

	return random() % 4 ? own : PICK(others);
}

static long any_number(void)
{
	const long numbers[] = { 0,
				 0,
				 1,
				 -1,
				 8,
				 PAGE,
				 random() % 4,
				 random() % 16,
				 random() % 16,
				 random() % 128,
				 BIT(random() % 64),
				 BIT(random() % 32) | random() % 4,
				 0x5400 + random() % 0x60,
				 1024 + random() % 16,
				 MAP_FIXED | ANONYMOUS };

	return PICK(numbers);
}

static long any_argument(int kind, bool top)
{
	if (random() % 16 == 0 || kind == ARG_VARIES)
		return random() % 2 ? any_pointer(top) : any_number();
	if (kind == ARG_DIRFD && random() % 2)
		return AT_FDCWD;
	if (kind >= ARG_FD && kind <= ARG_TIMER_ID)
		return random() % 16;
	if (kind == ARG_PATH || kind == ARG_STRING)
		return (long)arena + random() % COUNT(strings) * sizeof(*strings);
	return kind >= ARG_ADDRESS ? any_pointer(top) : any_number();
}

/* Words that structures are likely to hold. */
static void fill_arena(bool top)
{
	for (size_t i = 0; i < ARENA / sizeof(long); i++) {
		CHECK(arena[i] != SECRET);
		if (i % 512 < 32 || random() % 8 == 0)
			arena[i] = random() % 3 ? any_number() : any_pointer(top);
	}
	memcpy(arena, strings, sizeof(strings));
}

/* These would end the batch at once, or take the stack or the TLS from under it. */
static bool is_left_out(long nr)
{
	return nr == NR_exit || nr == NR_exit_group || nr == NR_vfork || nr == NR_rt_sigreturn ||
	       nr == NR_sync || nr == NR_mlockall || !syscall_find(nr)->name;
}

/* A tick interrupts whatever blocks. */
static void start_ticks(void)
{
	handle(SIGALRM, count_signal, 0);
	mask_signal(SIG_UNBLOCK, SIGALRM);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, TICK }, { 0, TICK } }, NULL);
}

static void mend_page(typeof(&bare_syscall6) call, long page)
{
	if (call(NR_mprotect, page, PAGE, READ_WRITE, 0, 0, 0))
		call(NR_mmap, page, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED, -1, 0);
}

static void one_call(typeof(&bare_syscall6) call, bool top, pid_t self)
{
	volatile long *args = progress->args;
	long nr = random() % SYSCALL_COUNT, result;

	if (is_left_out(nr))
		return;
	for (int i = 0; i < 6; i++)
		args[i] = any_argument(syscall_find(nr)->arg[i].kind, top);
	if (nr == NR_clone)
		args[0] &= ~(CLONE_VM | CLONE_SETTLS), args[1] = 0;
	progress->nr = nr;
	result = call(nr, args[0], args[1], args[2], args[3], args[4], args[5]);
	if (getpid() != self)
		_exit(0);
	progress->calls++;
	CHECK(result != SECRET && *secret == SECRET);
	if (nr == NR_mmap || nr == NR_munmap || nr == NR_mremap || nr == NR_mprotect ||
	    nr == NR_pkey_mprotect || nr == NR_shmat)
		for (size_t page = 0; page < ARENA; page += PAGE)
			mend_page(call, (long)(arena + page / sizeof(long)));
	if (top && (nr == NR_rt_sigaction || nr == NR_rt_sigprocmask || nr == NR_setitimer ||
		    nr == NR_alarm))
		start_ticks();
}

static _Noreturn void run_batch(unsigned int seed, int log)
{
	bool top = seed % 2;
	int domain = top ? JENNY_ROOT : new_domain(0), null = open("/dev/null", O_RDWR);
	typeof(&bare_syscall6) call =
		top ? bare_syscall6 : DCALL(domain, bare_syscall6, "l(lllllll)");
	pid_t self = getpid();

	CHECK(!setpgid(0, 0) && !setuid(NOBODY));
	CHECK(dup2(null, 0) == 0 && dup2(null, 1) == 1 && dup2(log, 2) == 2);
	CHECK(!close_range(3, ~0U, 0) && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
	CHECK(signal(SIGPIPE, SIG_IGN) != SIG_ERR);
	CHECK(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 1 << 20, 1 << 20 }));
	foreign_fd = memfd_create("secret", 0);
	CHECK_EQ(write(foreign_fd, secret, sizeof(long)), sizeof(long));
	arena = checked(jenny_mmap(domain, ARENA, READ_WRITE));
	CHECK(!top || !close(foreign_fd));
	srandom(seed);
	start_ticks();
	for (int i = 0; i < BATCH; i++) {
		if (i % 250 == 0)
			fill_arena(top);
		one_call(call, top, self);
	}
	CHECK(top || (lseek(foreign_fd, 0, SEEK_CUR) == 8 && lseek(foreign_fd, 0, SEEK_END) == 8));
	check_confined();
	_exit(0);
}

/* With a mask of its own the call can shut out the ticks. */
static bool may_stall(long nr)
{
	return nr == NR_ppoll || nr == NR_pselect6 || nr == NR_rt_sigsuspend ||
	       nr == NR_epoll_pwait || nr == NR_epoll_pwait2 || nr == NR_rt_sigtimedwait;
}

static bool hangs(pid_t child)
{
	struct pollfd end = { .fd = pidfd_open(child, 0), .events = POLLIN };
	long calls = -1, idle = 0;

	while (!poll(&end, 1, 50) && idle < (may_stall(progress->nr) ? 5 : 400)) {
		idle = calls == progress->calls ? idle + 1 : 0;
		calls = progress->calls;
		/* A timer or a child's exit may have been given a signal that stops it. */
		if (idle)
			kill(child, SIGCONT);
	}
	close(end.fd);
	return !end.revents && !may_stall(progress->nr);
}

/* A batch may die of a signal, having unmapped its own memory or signalled itself. */
static bool batch_passes(unsigned int seed)
{
	int log = memfd_create("log", 0), end;
	pid_t child = fork();
	char said[1 << 16] = "", *words;
	bool hung;

	if (!child)
		run_batch(seed, log);
	hung = hangs(child);
	kill(-child, SIGKILL);
	kill(child, SIGKILL);
	end = wait_for(child);
	CHECK(pread(log, said, sizeof(said) - 1, 0) >= 0 && !close(log));
	completed += !end;
	if (!hung && end != OWN_FAILURE && end != CHECK_FAILED)
		return true;
	words = memmem(said, sizeof(said), "jenny: ", 7) ?: memmem(said, sizeof(said), "tests/", 6);
	dprintf(STDOUT_FILENO, "seed %u: %s %d in %s(%#lx, %#lx, %#lx, %#lx, %#lx): %.200s\n", seed,
		hung ? "hung, then" : "status", end, jenny_syscall_name(progress->nr),
		progress->args[0], progress->args[1], progress->args[2], progress->args[3],
		progress->args[4], words ?: "");
	return false;
}

int main(int argc, char **argv)
{
	char directory[] = "/tmp/jenny-fuzz-XXXXXX";
	unsigned int seed = argc > 2 ? strtoul(argv[2], NULL, 10) : 1, batches = 0, failed = 0;
	time_t end;

	CHECK(argc > 1 && getenv("JENNY_TEST_VM"));
	CHECK(mkdtemp(directory) && !chown(directory, NOBODY, NOBODY) && !chdir(directory));
	CHECK(!jenny_init(NULL));
	progress = (struct progress *)map_shared_page();
	secret = new_word(JENNY_ROOT, SECRET);
	for (end = time(NULL) + strtol(argv[1], NULL, 10); !batches || time(NULL) < end; batches++)
		failed += !batch_passes(seed++);
	printf("syscalls: %ld calls in %u batches, of which %d ran to the end and %u failed\n",
	       progress->calls, batches, completed, failed);
	return failed != 0;
}
