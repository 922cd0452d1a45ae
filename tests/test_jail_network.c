/* The jail's rules on sockets, other processes and IPC. Every peer is the case's own. */
#include <arpa/inet.h>
#include <poll.h>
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
	JAILED(other_sockets_and_routes_are_refused, "inside"),
	JAILED(unix_sockets_go_by_path,
	       "mkdir ro; perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(Local => q(ro/socket))'\n"
	       "inside --ro ro"),
	JAILED(signals_stay_inside, "sleep 60 & JENNY_TEST_PID=$! inside; kill $!"),
	JAILED(ipc_stays_inside, "export JENNY_TEST_ID=$(ipcmk -M 4096 | tr -dc 0-9)\n"
				 "trap 'ipcrm -m $JENNY_TEST_ID' EXIT; inside"),
};

TEST_MAIN(cases)
