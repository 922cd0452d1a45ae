/* seccomp-ptrace: what it costs, and how the tracer lives and dies. */
#include <linux/capability.h>
#include <poll.h>
#include <sched.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include "mechanism_test.h"
#include "script.h"

#define MECHANISM "seccomp-ptrace"
#define TRACED .env = { "MECHANISM=" MECHANISM }

static pid_t tracer_of(pid_t process)
{
	char path[64], line[256];
	pid_t tracer = 0;
	FILE *status;

	CHECK(snprintf(path, sizeof(path), "/proc/%d/status", process) > 0);
	status = fopen(path, "r");
	CHECK(status);
	while (fgets(line, sizeof(line), status))
		if (!strncmp(line, "TracerPid:", strlen("TracerPid:")))
			tracer = (pid_t)strtol(line + strlen("TracerPid:"), NULL, 10);
	CHECK(!fclose(status) && tracer > 1);
	return tracer;
}

/* Each stop puts the thread to sleep once. */
static long stops_in(pid_t (*call)(void))
{
	struct rusage before, after;

	for (int i = 0; i < 20; i++)
		call();
	CHECK(!getrusage(RUSAGE_THREAD, &before) && !getrusage(RUSAGE_THREAD, &before));
	for (int i = 0; i < HOT; i++)
		call();
	CHECK(!getrusage(RUSAGE_THREAD, &after));
	return (after.ru_nvcsw - before.ru_nvcsw + HOT / 2) / HOT;
}

static pid_t ask_for_no_new_privs(void)
{
	return prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0);
}

static void calls_stop_no_more_than_they_must(void)
{
	CHECK_EQ(stops_in(getppid), 0);
	CHECK_EQ(stops_in(make_hidden_call), 1);
	CHECK_EQ(stops_in(ask_for_no_new_privs), 1);
}

static void wait_sees_no_tracer(void)
{
	tracer_of(getpid());
	CHECK_ERRNO(waitpid(-1, NULL, WNOHANG), ECHILD);
}

static void adopt_orphans(void)
{
	CHECK(!prctl(PR_SET_CHILD_SUBREAPER, 1));
}

/* Signal 0 and SIGCONT would do no harm if they got through. */
static void the_tracer_is_out_of_reach(void)
{
	pid_t tracer = tracer_of(getpid());
	struct rlimit limit;
	char path[64];

	CHECK_ERRNO(kill(tracer, 0), EPERM);
	CHECK_ERRNO(kill(-tracer, 0), EPERM);
	CHECK_ERRNO(syscall(SYS_kill, tracer | 1L << 32, 0), EPERM);
	CHECK_ERRNO(syscall(SYS_tkill, tracer, 0), EPERM);
	CHECK_ERRNO(tgkill(tracer, tracer, 0), EPERM);
	CHECK_ERRNO(sigqueue(tracer, SIGCONT, (union sigval){ 0 }), EPERM);
	CHECK_ERRNO(pidfd_open(tracer, 0), EPERM);
	CHECK_ERRNO(prlimit(tracer, RLIMIT_CPU, NULL, &limit), EPERM);
	CHECK_ERRNO(fcntl(STDIN_FILENO, F_SETSIG, SIGKILL), EPERM);
	CHECK_ERRNO(ptrace(PTRACE_SEIZE, tracer, NULL, NULL), EPERM);
	CHECK(snprintf(path, sizeof(path), "/proc/%d/mem", tracer) > 0);
	CHECK_ERRNO(open(path, O_RDONLY), EACCES);
	CHECK(open("/proc/self/coredump_filter", O_WRONLY) < 0);
	CHECK(getsid(tracer) != getsid(0));
}

/* A descriptor of a process's folder can stand for the process. */
static void procfs_gives_no_way_to_signal_the_tracer(void)
{
	char path[64];
	int folder;

	CHECK(snprintf(path, sizeof(path), "/proc/%d", tracer_of(getpid())) > 0);
	folder = open(path, O_RDONLY | O_DIRECTORY);
	CHECK(folder < 0 || pidfd_send_signal(folder, SIGKILL, NULL, 0) < 0);
}

static void signals_to_everyone_spare_the_tracer(void)
{
	CHECK_ERRNO(kill(-1, SIGSTOP), EPERM);
	CHECK_ERRNO(kill(-1, SIGKILL), EPERM);
}

static void a_dump_would_hold_no_memory(void)
{
	int input;
	pid_t child = start_waiting(MECHANISM, &input);
	char path[64], text[16] = "";

	CHECK(snprintf(path, sizeof(path), "/proc/%d/coredump_filter", child) > 0);
	CHECK(read(open(path, O_RDONLY), text, sizeof(text) - 1) > 0);
	CHECK(!strcmp(text, "00000000\n"));
}

static void no_child_goes_untraced(void)
{
	CHECK_ERRNO(syscall(SYS_clone, CLONE_UNTRACED | SIGCHLD, 0, 0, 0, 0), EINVAL);
	CHECK_ERRNO(syscall(SYS_clone3, NULL, 0), ENOSYS);
}

static void the_program_dies_with_its_tracer(void)
{
	int input;
	pid_t child = start_waiting(MECHANISM, &input);

	CHECK(!kill(tracer_of(child), SIGKILL));
	CHECK_EQ(wait_for(child), -SIGKILL);
}

static void the_tracer_ends_with_the_program(void)
{
	int input;
	pid_t child = start_waiting(MECHANISM, &input);
	struct pollfd end = { .fd = pidfd_open(tracer_of(child), 0), .events = POLLIN };

	CHECK(end.fd >= 0 && !poll(&end, 1, 0) && !close(input));
	CHECK_EQ(wait_for(child), 0);
	CHECK_EQ(poll(&end, 1, -1), 1);
}

static void a_stopped_program_stays_stopped(void)
{
	int input, status;
	pid_t child = start_waiting(MECHANISM, &input);

	CHECK(!kill(child, SIGSTOP) && waitpid(child, &status, WUNTRACED) == child);
	CHECK(WIFSTOPPED(status) && !close(input) && !usleep(200000));
	CHECK_EQ(waitpid(child, NULL, WNOHANG), 0);
	CHECK(!kill(child, SIGCONT));
	CHECK_EQ(wait_for(child), 0);
}

static void *stay_confined(void *done)
{
	while (!*(atomic_bool *)done)
		check_confined();
	return NULL;
}

static void a_change_of_ids_keeps_the_tracer_working(void)
{
	static atomic_bool done;
	pthread_t thread = start_thread(stay_confined, &done);

	become_user();
	check_confined();
	done = true;
	join_thread(thread);
	CHECK_EQ(in_child(check_confined), 0);
}

/* As in a container. With the capability, the tracer can read any process. */
static void drop_the_right_to_trace(void)
{
	CHECK(!prctl(PR_CAPBSET_DROP, CAP_SYS_PTRACE));
}

static atomic_int stage;

static void map_writable_code(void)
{
	CHECK(mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		   0) != MAP_FAILED);
}

static int outlast_the_mapping(void *unused)
{
	for (stage = 1; stage == 1;)
		usleep(1000);
	return unused != NULL;
}

static int map_in_the_child(void *unused)
{
	map_writable_code();
	return unused != NULL;
}

static void *spawn(void *function)
{
	static char stack[16 * PAGE] __attribute__((aligned(16)));

	CHECK_EQ(wait_for(clone(function, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | SIGCHLD,
				NULL)),
		 0);
	return NULL;
}

static void writable_code_waits_for_no_vfork_child(void)
{
	pthread_t thread = start_thread(spawn, outlast_the_mapping);

	while (!stage)
		usleep(1000);
	map_writable_code();
	stage = 2;
	join_thread(thread);
}

static pid_t ask_for_the_name(void)
{
	return uname(&(struct utsname){ 0 });
}

static void a_parent_gets_the_filters_of_its_vfork_child(void)
{
	CHECK_EQ(stops_in(ask_for_the_name), 0);
	spawn(map_in_the_child);
	CHECK(stops_in(ask_for_the_name) > 0);
}

#define WITH_YAMA(scope)                                                                           \
	"trap 'echo 0 >/proc/sys/kernel/yama/ptrace_scope' EXIT\n"                                 \
	"echo " #scope " >/proc/sys/kernel/yama/ptrace_scope\n"                                    \
	"MECHANISM=" MECHANISM " setpriv --reuid=65534 --regid=65534 --clear-groups "

static const struct test_case cases[] = {
	{ CASE(calls_stop_no_more_than_they_must), TRACED },
	{ "only_filtered_calls_enter_the_monitor", check_only_filtered_calls_enter, TRACED },
	{ "hot_filtered_sites_are_patched", check_hot_filtered_site_is_patched, TRACED },
	{ CASE(wait_sees_no_tracer), TRACED },
	{ "a_subreaper_sees_no_tracer", wait_sees_no_tracer, TRACED, .setup = adopt_orphans },
	{ CASE(the_tracer_is_out_of_reach), TRACED },
	{ CASE(procfs_gives_no_way_to_signal_the_tracer), TRACED },
	{ CASE(signals_to_everyone_spare_the_tracer), TRACED, .flags = VM_ONLY | USER_ONLY },
	{ CASE(a_dump_would_hold_no_memory), UNCONFINED },
	{ CASE(no_child_goes_untraced), TRACED },
	{ CASE(writable_code_waits_for_no_vfork_child), TRACED },
	{ CASE(a_parent_gets_the_filters_of_its_vfork_child), TRACED },
	{ CASE(the_program_dies_with_its_tracer), UNCONFINED },
	{ CASE(the_tracer_ends_with_the_program), UNCONFINED },
	{ CASE(a_stopped_program_stays_stopped), UNCONFINED },
	{ CASE(a_change_of_ids_keeps_the_tracer_working), TRACED, .flags = ROOT_ONLY },
	{ "a_change_of_ids_stops_no_plain_tracer", a_change_of_ids_keeps_the_tracer_working, TRACED,
	  .flags = ROOT_ONLY, .setup = drop_the_right_to_trace },
	{ SCRIPT(filters_do_not_pile_up_across_exec,
		 "count='grep Seccomp_filters /proc/self/status'; export MECHANISM=" MECHANISM "\n"
		 "test \"$($RUN env $count)\" = \"$($RUN env env env env $count)\"") },
	{ SCRIPT(yama_may_restrict_tracing, WITH_YAMA(1) "$RUN sh -c 'true | cat'"),
	  .flags = VM_ONLY | ROOT_ONLY },
	{ SCRIPT(yama_may_forbid_tracing, WITH_YAMA(2) "$RUN true"), .flags = VM_ONLY | ROOT_ONLY,
	  .status = OWN_FAILURE, .message = "ptrace_scope" },
};

TEST_MAIN(cases)
