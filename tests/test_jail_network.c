/* The jail's rules on sockets, other processes and IPC. Every peer is the case's own. */
#include <arpa/inet.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/un.h>

#include "jailed.h"

/* A case binds port 0 of two loopback addresses. It may connect to the first only. */
#define LISTED "127.0.7.1"
#define UNLISTED "127.0.8.1"
#define LOOPBACK "inside --bind 127.0.0.0/8:0 --connect '127.0.7.0/24:*' "

#define TO(address) (struct sockaddr *)&(address), sizeof(address)

static struct sockaddr_in address_of(const char *host, in_port_t port)
{
	return (struct sockaddr_in){ AF_INET, port, { inet_addr(host) }, { 0 } };
}

static int serve(int type, const char *host, struct sockaddr_in *address)
{
	int fd = socket(AF_INET, type | SOCK_NONBLOCK, 0);
	socklen_t size = sizeof(*address);

	*address = address_of(host, 0);
	CHECK(!bind(fd, TO(*address)) && (type != SOCK_STREAM || !listen(fd, 8)));
	CHECK(!getsockname(fd, (struct sockaddr *)address, &size));
	return fd;
}

static bool has_input(int fd, int milliseconds)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, milliseconds) == 1;
}

static void tcp_reaches_only_listed_addresses(void)
{
	struct sockaddr_in listed, unlisted;
	int yes = serve(SOCK_STREAM, LISTED, &listed), no = serve(SOCK_STREAM, UNLISTED, &unlisted);
	int fd = socket(AF_INET, SOCK_STREAM, 0), six = socket(AF_INET6, SOCK_STREAM, 0);
	struct sockaddr_in6 mapped = { .sin6_family = AF_INET6, .sin6_port = unlisted.sin_port };

	CHECK_ERRNO(connect(fd, TO(unlisted)), EACCES);
	CHECK_ERRNO(sendto(fd, "x", 1, MSG_FASTOPEN, TO(unlisted)), EACCES);
	CHECK_EQ(inet_pton(AF_INET6, "::ffff:" UNLISTED, &mapped.sin6_addr), 1);
	if (six >= 0)
		CHECK_ERRNO(connect(six, TO(mapped)), EACCES);
	CHECK(!connect(fd, TO(listed)) && has_input(yes, 5000) && accept(yes, NULL, NULL) >= 0);
	CHECK(!has_input(no, 0));
	CHECK_ERRNO(listen(socket(AF_INET, SOCK_STREAM, 0), 1), EACCES);
	CHECK_ERRNO(bind(socket(AF_INET, SOCK_STREAM, 0), TO(unlisted)), EACCES);
}

static void udp_reaches_only_listed_addresses(void)
{
	struct sockaddr_in listed, unlisted;
	int yes = serve(SOCK_DGRAM, LISTED, &listed), no = serve(SOCK_DGRAM, UNLISTED, &unlisted);
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	struct iovec part = { "x", 1 };
	struct mmsghdr both[] = {
		{ .msg_hdr = { &listed, sizeof(listed), &part, 1, NULL, 0, 0 } },
		{ .msg_hdr = { &unlisted, sizeof(unlisted), &part, 1, NULL, 0, 0 } },
	};

	CHECK_ERRNO(sendto(fd, "x", 1, 0, TO(unlisted)), EACCES);
	CHECK_ERRNO(connect(fd, TO(unlisted)), EACCES);
	CHECK_ERRNO(sendmsg(fd, &both[1].msg_hdr, 0), EACCES);
	CHECK_EQ(sendmmsg(fd, both, 2, 0), 1);
	CHECK_EQ(both[0].msg_len, 1);
	unlisted.sin_family = AF_UNSPEC;
	CHECK_ERRNO(sendto(fd, "x", 1, 0, TO(unlisted)), EAFNOSUPPORT);
	CHECK(has_input(yes, 5000) && !has_input(no, 0));
}

static void a_datagram_can_be_answered(void)
{
	struct sockaddr_in listed, unlisted, from;
	int server = serve(SOCK_DGRAM, LISTED, &listed),
	    client = serve(SOCK_DGRAM, UNLISTED, &unlisted);
	socklen_t size = sizeof(from);
	char byte;

	CHECK_ERRNO(sendto(server, "y", 1, 0, TO(unlisted)), EACCES);
	CHECK(sendto(client, "x", 1, 0, TO(listed)) == 1 && has_input(server, 5000));
	CHECK_EQ(recvfrom(server, &byte, 1, 0, (struct sockaddr *)&from, &size), 1);
	CHECK(sendto(server, "y", 1, 0, TO(from)) == 1 && has_input(client, 5000));
}

static void only_listed_clients_are_accepted(void)
{
	struct sockaddr_in listed, from = { 0 };
	int server = serve(SOCK_STREAM, LISTED, &listed);
	socklen_t size = sizeof(from);

	for (int i = 0; i < 2; i++) {
		struct sockaddr_in source = address_of(i ? LISTED : UNLISTED, 0);
		int fd = socket(AF_INET, SOCK_STREAM, 0);

		CHECK(!bind(fd, TO(source)) && !connect(fd, TO(listed)) && has_input(server, 5000));
		if (!i)
			CHECK_ERRNO(accept(server, NULL, NULL), EAGAIN);
	}
	CHECK_EQ(accept(server, (struct sockaddr *)&from, &size), server + 3);
	CHECK_EQ(fcntl(server + 3, F_GETFD), 0);
	CHECK_EQ(from.sin_addr.s_addr, inet_addr(LISTED));
}

static atomic_bool done;

/* The filter's own descriptors take the lowest free number. */
static void *write_to_guess(void *guess)
{
	while (!done)
		send(*(int *)guess, "x", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
	return NULL;
}

static void an_unlisted_client_hears_from_no_thread(void)
{
	struct sockaddr_in listed, source = address_of(UNLISTED, 0);
	int server = serve(SOCK_STREAM, LISTED, &listed), guess = server + 2;
	pthread_t thread = start_thread(write_to_guess, &guess);
	char byte;

	for (int i = 0; i < tries() / 100; i++) {
		int client = socket(AF_INET, SOCK_STREAM, 0);

		CHECK(!bind(client, TO(source)) && !connect(client, TO(listed)) &&
		      has_input(server, 5000));
		CHECK_ERRNO(accept(server, NULL, NULL), EAGAIN);
		CHECK(read(client, &byte, 1) <= 0 && !close(client));
	}
	done = true;
	join_thread(thread);
}

/* Another thread could disconnect it meanwhile, and it would listen on every address. */
static void a_name_from_a_connection_is_no_place_to_listen(void)
{
	struct sockaddr_in listed, other;
	int server = serve(SOCK_STREAM, LISTED, &listed), client = socket(AF_INET, SOCK_STREAM, 0);
	int paused = serve(SOCK_STREAM, LISTED, &other);

	CHECK(!connect(client, TO(listed)) && has_input(server, 5000));
	CHECK_ERRNO(listen(client, 1), EACCES);
	CHECK_ERRNO(listen(accept(server, NULL, NULL), 1), EACCES);
	CHECK(!connect(client, &(struct sockaddr){ .sa_family = AF_UNSPEC },
		       sizeof(struct sockaddr)));
	CHECK_ERRNO(listen(client, 1), EACCES);

	CHECK(!connect(socket(AF_INET, SOCK_STREAM, 0), TO(other)) && has_input(paused, 5000));
	CHECK(!listen(paused, 2) && !shutdown(paused, SHUT_RD) && !listen(paused, 1));
}

static bool datagram_arrives(const char *host, int server, struct sockaddr_in to)
{
	struct sockaddr_in from, marker;
	char byte = 0;

	CHECK_EQ(sendto(serve(SOCK_DGRAM, host, &from), "x", 1, 0, TO(to)), 1);
	CHECK_EQ(sendto(serve(SOCK_DGRAM, LISTED, &marker), "m", 1, 0, TO(to)), 1);
	CHECK(has_input(server, 5000) && read(server, &byte, 1) == 1);
	if (byte == 'm')
		return false;
	CHECK(has_input(server, 5000) && read(server, &byte, 1) == 1);
	return true;
}

static void only_listed_senders_are_heard(void)
{
	struct sockaddr_in listed;
	int server = serve(SOCK_DGRAM, LISTED, &listed), zero = 0;

	CHECK_EQ(fcntl(server, F_GETFD), 0);
	CHECK_ERRNO(setsockopt(server, SOL_SOCKET, SO_DETACH_FILTER, &zero, sizeof(zero)), EPERM);
	CHECK(!datagram_arrives(UNLISTED, server, listed));
	CHECK(datagram_arrives("127.0.9.5", server, listed));
	CHECK(!datagram_arrives("127.0.9.8", server, listed));
	CHECK(!datagram_arrives("127.0.10.1", server, listed));
	CHECK(datagram_arrives("127.0.7.2", server, listed));
}

static void a_socket_gains_no_right_by_another_name(void)
{
	struct sockaddr_un address = { AF_UNIX, "rw/in/socket" };
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	CHECK(!bind(fd, TO(address)) && !listen(fd, 1));
	CHECK_ERRNO(connect(socket(AF_UNIX, SOCK_STREAM, 0), TO(address)), EACCES);
	CHECK_ERRNO(link("rw/in/socket", "/tmp/socket"), EXDEV);
	CHECK_ERRNO(rename("rw/in/socket", "/tmp/socket"), EXDEV);
	CHECK_ERRNO(rename("rw/in", "/tmp/in"), EXDEV);
	put_file("/tmp/file", "f");
	CHECK(!rename("/tmp/file", "rw/file"));
}

static void other_sockets_and_routes_are_refused(void)
{
	int fd = socket(AF_INET, SOCK_DGRAM, 0), pair[2];

	CHECK_ERRNO(socket(AF_INET, SOCK_RAW, IPPROTO_UDP), EPROTONOSUPPORT);
	CHECK_ERRNO(socket(AF_INET, SOCK_STREAM, IPPROTO_SCTP), EPROTONOSUPPORT);
	CHECK_ERRNO(socket(AF_PACKET, SOCK_DGRAM, 0), EAFNOSUPPORT);
	CHECK_ERRNO(socket(AF_NETLINK, SOCK_RAW, 0), EAFNOSUPPORT);
	CHECK_ERRNO(setsockopt(fd, IPPROTO_IP, IP_OPTIONS, "", 0), EPERM);
	CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, pair) && write(pair[0], "x", 1) == 1);
}

static void unix_sockets_go_by_path(void)
{
	struct sockaddr_un own = { AF_UNIX, "/tmp/own" }, outer = { AF_UNIX, "ro/socket" }, name;
	struct sockaddr_un abstract = { AF_UNIX, "\0name" }, fresh = { AF_UNIX, "ro/fresh" };
	int fd = socket(AF_UNIX, SOCK_STREAM, 0), other = socket(AF_UNIX, SOCK_STREAM, 0);
	socklen_t size = sizeof(name), short_size = offsetof(struct sockaddr_un, sun_path) + 5;

	CHECK_ERRNO(bind(fd, TO(fresh)), EACCES);
	CHECK(!bind(fd, TO(own)) && !listen(fd, 1));
	CHECK(!getsockname(fd, (struct sockaddr *)&name, &size) &&
	      !strcmp(name.sun_path, "/tmp/own"));
	CHECK(!connect(socket(AF_UNIX, SOCK_STREAM, 0), TO(name)) && accept(fd, NULL, NULL) >= 0);
	CHECK_ERRNO(connect(other, TO(outer)), EACCES);

	CHECK(!bind(other, (struct sockaddr *)&abstract, short_size) && !listen(other, 1));
	size = sizeof(name);
	CHECK(!getsockname(other, (struct sockaddr *)&name, &size) && size == short_size);
	CHECK(!connect(socket(AF_UNIX, SOCK_STREAM, 0), (struct sockaddr *)&name, size));
}

static long number_in(const char *variable)
{
	const char *text = getenv(variable);

	CHECK(text);
	return strtol(text, NULL, 10);
}

static void signals_stay_inside(void)
{
	pid_t outside = (pid_t)number_in("JENNY_TEST_PID"), child = fork();
	struct rlimit limit;

	if (!child)
		_exit(pause());
	CHECK_ERRNO(kill(outside, SIGTERM), EPERM);
	CHECK_ERRNO(syscall(SYS_tkill, outside, SIGTERM), EPERM);
	CHECK_ERRNO(sigqueue(outside, SIGTERM, (union sigval){ 0 }), EPERM);
	CHECK_ERRNO(pidfd_open(outside, 0), EPERM);
	CHECK_ERRNO(fcntl(STDIN_FILENO, F_SETOWN, outside), EPERM);
	CHECK_ERRNO(setpriority(PRIO_PROCESS, outside, 5), EPERM);
	CHECK_ERRNO(prlimit(outside, RLIMIT_CPU, NULL, &limit), EPERM);
	CHECK(!setpriority(PRIO_PROCESS, child, 19) && !kill(child, SIGKILL));
	CHECK_EQ(wait_for(child), -SIGKILL);
	CHECK(!setrlimit(RLIMIT_CPU, &(struct rlimit){ 50, 50 }));
	CHECK_ERRNO(setrlimit(RLIMIT_CPU, &(struct rlimit){ 50, 60 }), EPERM);
}

static void *read_from_guess(void *guess)
{
	char byte;

	while (!done)
		CHECK(pread(*(int *)guess, &byte, 1, 0) < 0);
	return NULL;
}

/* Without Landlock the filter reads the outsider's entry in /proc. */
static void no_thread_reads_what_tells_descent(void)
{
	pid_t outside = (pid_t)number_in("JENNY_TEST_PID");
	int guess = dup(STDERR_FILENO);
	pthread_t thread;

	CHECK(!close(guess));
	thread = start_thread(read_from_guess, &guess);
	for (int i = 0; i < tries() / 50; i++)
		CHECK_ERRNO(setpriority(PRIO_PROCESS, outside, 5), EPERM);
	done = true;
	join_thread(thread);
}

static _Noreturn void expect_signals(const sigset_t *set, pid_t sender)
{
	static const int codes[] = { SI_USER, SI_QUEUE, SI_USER, SI_TKILL, SI_TKILL };
	siginfo_t info;

	for (int i = 0; i < (int)COUNT(codes); i++) {
		CHECK_EQ(syscall(SYS_rt_sigtimedwait, set, &info, NULL, sizeof(long)),
			 SIGRTMIN + i);
		CHECK_EQ(info.si_code, codes[i]);
		CHECK(codes[i] != SI_QUEUE || (info.si_int == 7 && info.si_pid == sender));
		CHECK(!kill(sender, SIGUSR1));
	}
	_exit(0);
}

static void each_way_to_signal_arrives_as_sent(void)
{
	pid_t self = getpid(), child;
	sigset_t all;

	CHECK(!sigemptyset(&all) && !sigaddset(&all, SIGUSR1));
	for (int i = 0; i < 5; i++)
		sigaddset(&all, SIGRTMIN + i);
	CHECK(!sigprocmask(SIG_BLOCK, &all, NULL));
	child = fork();
	if (!child)
		expect_signals(&all, self);
	CHECK(!setpgid(child, child));
	CHECK(!kill(child, SIGRTMIN) && sigwaitinfo(&all, NULL));
	CHECK(!sigqueue(child, SIGRTMIN + 1, (union sigval){ .sival_int = 7 }) &&
	      sigwaitinfo(&all, NULL));
	CHECK(!kill(-child, SIGRTMIN + 2) && sigwaitinfo(&all, NULL));
	CHECK(!syscall(SYS_tkill, child, SIGRTMIN + 3) && sigwaitinfo(&all, NULL));
	CHECK(!tgkill(child, child, SIGRTMIN + 4) && sigwaitinfo(&all, NULL));
	CHECK_EQ(wait_for(child), 0);
	CHECK_ERRNO(kill(child, SIGTERM), ESRCH);
}

static void start_without_pidfd_signals(void)
{
	refuse_in_seccomp(SYS_pidfd_send_signal, STDERR_FILENO + 1, EDOM);
	start_without_landlock();
}

/* An id could be an outsider's by the time that it is used. A supervisor knows its members. */
static void a_judged_process_is_not_signalled_by_its_id(void)
{
	pid_t child = fork();

	if (!child)
		_exit(0);
	if (prctl(SUPERVISOR_OPTION, SUPERVISOR_PROBE)) {
		CHECK_ERRNO(kill(child, SIGTERM), EDOM);
		CHECK_ERRNO(tgkill(child, child, SIGTERM), EDOM);
	}
	CHECK_EQ(wait_for(child), 0);
}

static void no_outside_group_is_joined(void)
{
	pid_t outside = (pid_t)number_in("JENNY_TEST_PID"), first = getpgrp();
	int master = posix_openpt(O_RDWR | O_NOCTTY);

	CHECK_ERRNO(setpgid(0, outside), EPERM);
	CHECK_ERRNO(tcsetpgrp(master, outside), EPERM);
	CHECK(!setpgid(0, 0) && !kill(0, 0) && !setpgid(0, first));
}

static void a_job_outlives_its_leader(void)
{
	pid_t members[2];

	for (size_t i = 0; i < COUNT(members); i++) {
		members[i] = fork();
		if (!members[i])
			_exit(pause());
		CHECK(!setpgid(members[i], members[0]));
	}
	CHECK(!kill(members[0], SIGKILL) && wait_for(members[0]) == -SIGKILL);
	CHECK(!kill(-members[0], SIGKILL) && wait_for(members[1]) == -SIGKILL);
}

static void a_terminal_signals_no_outsider(void)
{
	int master = posix_openpt(O_RDWR | O_NOCTTY), on = 1;

	CHECK_ERRNO(fcntl(master, F_SETFL, O_ASYNC), EPERM);
	CHECK_ERRNO(ioctl(master, FIOASYNC, &on), EPERM);
	CHECK(!fcntl(socket(AF_UNIX, SOCK_STREAM, 0), F_SETFL, O_ASYNC));
}

/* The other end of its pipeline is in the group, and would die of the signal. */
static void the_first_group_is_outside(void)
{
	CHECK_EQ(getpgrp(), getpid());
	CHECK(signal(SIGUSR1, SIG_IGN) != SIG_ERR && getchar() == 'x');
	CHECK(!kill(0, SIGUSR1) || errno == EPERM);
	CHECK(!kill(-getpid(), SIGUSR1) || errno == EPERM);
}

static void ipc_stays_inside(void)
{
	int own = shmget(IPC_PRIVATE, PAGE, 0600), outside = (int)number_in("JENNY_TEST_ID");
	struct shmid_ds facts;

	CHECK(own >= 0 && shmat(own, NULL, 0) != MAP_FAILED && !shmctl(own, IPC_RMID, NULL));
	CHECK_ERRNO(shmat(outside, NULL, 0), EINVAL);
	CHECK_ERRNO(shmctl(outside, IPC_STAT, &facts), EINVAL);
}

static const struct test_case cases[] = {
	JAILED(tcp_reaches_only_listed_addresses, LOOPBACK),
	JAILED(udp_reaches_only_listed_addresses, LOOPBACK),
	JAILED(a_datagram_can_be_answered, LOOPBACK),
	JAILED(only_listed_clients_are_accepted, LOOPBACK "--accept '" LISTED ":*'"),
	JAILED(an_unlisted_client_hears_from_no_thread, LOOPBACK "--accept '" LISTED ":*'"),
	JAILED(a_name_from_a_connection_is_no_place_to_listen, LOOPBACK),
	JAILED(only_listed_senders_are_heard,
	       LOOPBACK "--accept '127.0.9.0/29:*' --accept 127.0.10.1:1"),
	JAILED(a_socket_gains_no_right_by_another_name, "mkdir -p rw/in; inside --rw rw"),
	JAILED(other_sockets_and_routes_are_refused, "inside"),
	JAILED(unix_sockets_go_by_path,
	       "mkdir ro; perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(Local => q(ro/socket))'\n"
	       "inside --ro ro"),
	JAILED(signals_stay_inside, "sleep 60 & JENNY_TEST_PID=$! inside; kill $!"),
	{ FILTERED(no_thread_reads_what_tells_descent,
		   "sleep 60 & trap \"kill $!\" EXIT; JENNY_TEST_PID=$! inside") },
	JAILED(each_way_to_signal_arrives_as_sent, "inside"),
	{ JAILED_AS("a_judged_process_is_not_signalled_by_its_id", start_without_pidfd_signals,
		    a_judged_process_is_not_signalled_by_its_id, "inside") },
	JAILED(no_outside_group_is_joined,
	       "set -m; sleep 60 & set +m; trap \"kill $!\" EXIT; JENNY_TEST_PID=$! inside"),
	JAILED(a_job_outlives_its_leader, "inside"),
	{ FILTERED(a_terminal_signals_no_outsider, "inside") },
	{ FILTERED(the_first_group_is_outside,
		   "printf 'env = JENNY_TEST_*\nro = %s' ${JENNY%/*} >p.ini\n"
		   "mkfifo ready; set -mo pipefail; lib=${JENNY%/*}/libjenny.so\n"
		   "LD_PRELOAD=$lib FILTER=p.ini $SELF --case $CASE <ready |\n"
		   "{ echo x >ready; cat; } & wait $!") },
	JAILED(ipc_stays_inside, "export JENNY_TEST_ID=$(ipcmk -M 4096 | tr -dc 0-9)\n"
				 "trap 'ipcrm -m $JENNY_TEST_ID' EXIT; inside"),
};

TEST_MAIN(cases)
