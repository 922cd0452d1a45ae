/* Sockets. An address is judged in its copy, and for the very socket that then gets it. */
#include <fcntl.h>
#include <linux/tcp.h>

#include "filters/policy/caller.h"
#include "filters/policy/network.h"
#include "filters/policy/screen.h"
#include "monitor/fd.h"
#include "syscall/args.h"

#define FIREWALL_OPTIONS 64 /* and up, for IPv4; this and the next for IPv6 */
#define FLOW_LABELS 32 /* IPV6_FLOWLABEL_MGR: a label can carry a routing header */
#define OUT_OF_THE_WAY 48 /* above the numbers that programs choose for themselves */

void network_watch(struct jail *jail)
{
	static const u16 with_paths[] = { NR_connect, NR_bind,	   NR_sendto,
					  NR_sendmsg, NR_sendmmsg, NR_getsockname };
	static const u16 others[] = { NR_socket, NR_socketpair, NR_listen,
				      NR_accept, NR_accept4,	NR_setsockopt };
	u32 flags = jail->policy->flags;

	if ((flags & (POLICY_NETWORK | POLICY_PROCESSES)) || (jail->watches[NR_open] & WATCH_FILES))
		for (size_t i = 0; i < ARRAY_SIZE(with_paths); i++)
			jail->watches[with_paths[i]] |= WATCH_NETWORK;
	if (!(flags & POLICY_NETWORK))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		jail->watches[others[i]] |= WATCH_NETWORK;
	if ((flags & POLICY_LEARN) || peers_have_use(jail, USE_BIND_UDP)) {
		jail->watches[NR_recvfrom] |= WATCH_NETWORK;
		jail->watches[NR_recvmsg] |= WATCH_NETWORK;
		jail->watches[NR_recvmmsg] |= WATCH_NETWORK;
	}
}

static long socket_option(long fd, int option)
{
	socklen_t size = sizeof(int);
	int value = 0;

	return sys(getsockopt, fd, SOL_SOCKET, option, &value, &size) ?: value;
}

long socket_send_on(struct job *job)
{
	int i = job->call.nr == NR_sendto ? 4 : 1;

	if (job->header) {
		job->header->msg_name = job->address;
		job->header->msg_namelen = job->size;
	} else {
		job->call.arg[i] = (unsigned long)job->address;
		job->call.arg[i + 1] = job->size;
	}
	return caller_act(&job->call);
}

/* As a destination, the any-address means this host. */
static void name_loopback(union address *address)
{
	static const u8 zeros[16], mapped[16] = { [10] = 0xff, [11] = 0xff };
	u8 *bytes = address->in6.sin6_addr.s6_addr;

	if (address->family == AF_INET && !address->in.sin_addr.s_addr)
		address->in.sin_addr.s_addr = __builtin_bswap32(INADDR_LOOPBACK);
	if (address->family != AF_INET6)
		return;
	if (!memcmp(bytes, mapped, 16))
		bytes[12] = 127;
	else if (memcmp(bytes, zeros, 16) != 0)
		return;
	bytes[15] = 1;
}

/* These can send a packet to another host than the one in its address. */
static bool is_route(int level, int option)
{
	if (level == IPPROTO_IP)
		return option == IP_OPTIONS || option == IP_RETOPTS;
	return level == IPPROTO_IPV6 && (option == IPV6_RTHDR || option == IPV6_2292RTHDR ||
					 option == IPV6_2292PKTOPTIONS || option == FLOW_LABELS);
}

static bool carries_route(const struct msghdr *header)
{
	for (size_t at = 0; at + sizeof(struct cmsghdr) <= header->msg_controllen;) {
		const struct cmsghdr *part = (const void *)((const char *)header->msg_control + at);

		if (is_route(part->cmsg_level, part->cmsg_type))
			return true;
		if (part->cmsg_len < sizeof(*part) || part->cmsg_len > header->msg_controllen)
			break;
		at += CMSG_ALIGN(part->cmsg_len);
	}
	return false;
}

static long refuse_route(const struct query *query)
{
	return report_refusal(query, POLICY_NETWORK, EPERM,
			      "a change of routes or of the firewall");
}

/*
 * A TCP socket loses the name that a connection gave it when that ends, which another thread can
 * bring about during a listen(). The lock on its filter cannot be undone, so it serves as a mark.
 */
static long mark_connected(long fd)
{
	const int on = 1;

	return sys(setsockopt, fd, SOL_SOCKET, SO_LOCK_FILTER, &on, sizeof(on));
}

/* A socket that was accepted or passed in has no mark until it is disconnected. */
static bool was_connected(long fd)
{
	struct tcp_info info = { 0 };
	socklen_t size = sizeof(info);

	sys(getsockopt, fd, IPPROTO_TCP, TCP_INFO, &info, &size);
	return info.tcpi_segs_in || info.tcpi_segs_out || socket_option(fd, SO_LOCK_FILTER);
}

static long use_ip(struct job *job)
{
	long type = socket_option((long)job->call.arg[0], SO_TYPE);
	bool binds = job->call.nr == NR_bind;
	struct endpoint end;
	long error;

	if (type < 0)
		return type;
	if (!binds)
		name_loopback(job->address);
	if (!endpoint_take(job->address, job->size, &end))
		return -EINVAL;
	error = peers_require(job, (binds ? USE_BIND_TCP : USE_CONNECT_TCP) + (type != SOCK_STREAM),
			      &end);
	if (!error && !binds && type == SOCK_STREAM)
		error = mark_connected((long)job->call.arg[0]);
	return error ?: socket_send_on(job);
}

static long use_address(struct job *job)
{
	sa_family_t family = job->address->family;

	if (family == AF_UNIX && job->size > sizeof(job->address->un))
		return -EINVAL;
	/* Sockets of some other families never look at the family of an address. */
	if (family == AF_UNIX && socket_option((long)job->call.arg[0], SO_DOMAIN) != AF_UNIX)
		return -EAFNOSUPPORT;
	if (family == AF_UNIX && job->size > PATH_START)
		return unix_use(job);
	if (family == AF_UNIX || !(job->query->flags & POLICY_NETWORK))
		return socket_send_on(job);
	if (family == AF_UNSPEC && job->call.nr == NR_connect)
		return mark_connected((long)job->call.arg[0]) ?: socket_send_on(job);
	if (family == AF_INET || family == AF_INET6)
		return use_ip(job);
	return job->size < sizeof(family) ? -EINVAL : -EAFNOSUPPORT;
}

/* A duplicate, as a wait must not keep another thread from closing or replacing the caller's. */
static long hold_socket(const struct call *call)
{
	int local;
	long fd = (int)call->arg[0] < 0 ? -EBADF : caller_borrow(call, (int)call->arg[0], &local);

	if (fd)
		return fd;
	fd = socket_option(local, SO_TYPE);
	if (fd >= 0) {
		fd = sys(fcntl, local, F_DUPFD_CLOEXEC, OUT_OF_THE_WAY);
		fd = fd_hold(fd < 0 ? sys(fcntl, local, F_DUPFD_CLOEXEC, 0) : fd);
	}
	caller_return(local);
	return fd;
}

static long with_socket(struct job *job, long (*run)(struct job *job))
{
	long fd = hold_socket(&job->call), result;

	if (fd < 0)
		return fd;
	job->call.arg[0] = fd;
	result = run(job);
	fd_release((int)fd);
	return result;
}

static long run_with_address(struct job *job, const void *address, size_t size)
{
	job->address = call_alloc(sizeof(*job->address));
	if (!job->address)
		return -ENOMEM;
	if (!address)
		return -EFAULT;
	job->size = min(size, sizeof(*job->address));
	memcpy(memset(job->address, 0, sizeof(*job->address)), address, job->size);
	return with_socket(job, use_address);
}

static long run_message(struct job *job)
{
	struct msghdr *header = (struct msghdr *)job->call.arg[1], given;
	long result;

	if (!header || (job->call.nr == NR_sendmmsg && !job->call.arg[2]))
		return caller_continue(&job->call);
	if ((job->query->flags & POLICY_NETWORK) && carries_route(header))
		return refuse_route(job->query);
	if (!header->msg_name || !header->msg_namelen)
		return caller_continue(&job->call);
	if (job->call.nr == NR_sendmmsg)
		job->call.arg[2] = 1;
	given = *header;
	job->header = header;
	result = run_with_address(job, header->msg_name, header->msg_namelen);
	*header = given;
	return result;
}

/* A socket that has no port gets one here, and so may one whose name will not last. */
static long listen_checked(struct job *job)
{
	long fd = (long)job->call.arg[0];
	struct endpoint end;

	if (socket_option(fd, SO_ACCEPTCONN) > 0 || !endpoint_of(fd, &end))
		return caller_act(&job->call);
	if (was_connected(fd))
		end = (struct endpoint){ 0 };
	return peers_require(job, USE_BIND_TCP, &end) ?: caller_act(&job->call);
}

/* Gives the caller an address as the kernel would. */
static void put_address(const struct call *call, const void *address, socklen_t size)
{
	socklen_t *room = (socklen_t *)call->arg[2];

	if (!call->arg[1] || !room)
		return;
	memcpy((void *)call->arg[1], address, min(*room, size));
	*room = size;
}

static long accept_checked(struct job *job)
{
	struct {
		union address address;
		socklen_t size;
	} *peer = call_alloc(sizeof(*peer));
	int flags = job->call.nr == NR_accept4 ? (int)job->call.arg[3] : 0;

	while (peer) {
		struct call call = {
			.domain = job->call.domain,
			.nr = NR_accept4,
			.arg = { job->call.arg[0], (unsigned long)&peer->address,
				 (unsigned long)&peer->size, flags | SOCK_CLOEXEC },
			.copied = BIT(1) | BIT(2),
			.kernel_writes_copy = true,
		};
		struct endpoint end, own;
		long fd;

		peer->size = sizeof(peer->address);
		fd = fd_hold(caller_act(&call));
		if (fd < 0)
			return fd;
		if (endpoint_take(&peer->address, peer->size, &end)) {
			end.port = endpoint_of(fd, &own) ? own.port : 0;
			if (peers_require(job, USE_ACCEPT, &end)) {
				fd_release((int)fd);
				continue;
			}
		}
		put_address(&job->call, &peer->address, peer->size);
		return caller_give(&job->call, (int)fd, flags & SOCK_CLOEXEC);
	}
	return -ENOMEM;
}

/* Shows the name that the socket was given. */
static long name_socket(struct job *job)
{
	union address address = { 0 };
	socklen_t size = sizeof(address);
	long fd = (long)job->call.arg[0], error = sys(getsockname, fd, &address, &size);

	if (error || !job->call.arg[1])
		return error ?: -EFAULT;
	if (address.family == AF_UNIX)
		size = unix_show_name(job->query, fd, &address, size);
	put_address(&job->call, &address, size);
	return 0;
}

static long receive(struct call *call)
{
	const struct msghdr *header = call->nr == NR_recvfrom ? NULL : (const void *)call->arg[1];
	const socklen_t *size = header ? &header->msg_namelen : (const void *)call->arg[5];
	const void *address = header ? header->msg_name : (const void *)call->arg[4];
	bool has_room = address && size && (header || call->nr == NR_recvfrom) &&
			(call->nr != NR_recvmmsg || call->arg[2]);
	socklen_t room = has_room ? *size : 0;
	long result = caller_continue(call);
	struct endpoint peer;

	if (result >= 0 && room && *size <= room && endpoint_take(address, *size, &peer))
		peers_note(&peer);
	return result;
}

/* The program gets the socket only when the kernel screens its datagrams. */
static long create_screened(const struct query *query)
{
	struct call call = *query->call;
	long fd, error;

	call.arg[1] |= SOCK_CLOEXEC;
	fd = fd_hold(caller_act(&call));
	if (fd < 0)
		return fd;
	error = screen_attach(query, (int)fd);
	if (!error)
		return caller_give(&call, (int)fd, query->call->arg[1] & SOCK_CLOEXEC);
	fd_release((int)fd);
	return report_refusal(query, POLICY_NETWORK, ENOBUFS,
			      "a UDP socket, under more accept and connect rules than it can hold");
}

static long create(const struct query *query)
{
	struct call *call = query->call;
	int family = (int)call->arg[0], type = (int)call->arg[1] & 0xf,
	    protocol = (int)call->arg[2];

	if (family == AF_UNIX)
		return caller_continue(call);
	/* libc asks netlink which families the host has, and does without. */
	if (family == AF_NETLINK)
		return deny(call, EAFNOSUPPORT, "the policy allows IP and Unix sockets only");
	if (family != AF_INET && family != AF_INET6)
		return report_refusal(query, POLICY_NETWORK, EAFNOSUPPORT,
				      "a socket that is neither IP nor Unix");
	if (type == SOCK_STREAM && (!protocol || protocol == IPPROTO_TCP))
		return caller_continue(call);
	if (type == SOCK_DGRAM && (!protocol || protocol == IPPROTO_UDP))
		return call->nr == NR_socket && screen_is_needed(query) ? create_screened(query) :
									  caller_continue(call);
	return report_refusal(query, POLICY_NETWORK, EPROTONOSUPPORT,
			      "an IP socket that is neither TCP nor UDP");
}

static long set_option(const struct query *query)
{
	int level = (int)query->call->arg[1], option = (int)query->call->arg[2];

	if (is_route(level, option) || (level == IPPROTO_IP && option >= FIREWALL_OPTIONS) ||
	    (level == IPPROTO_IPV6 && (option & ~1) == FIREWALL_OPTIONS))
		return refuse_route(query);
	if (level == SOL_SOCKET && screen_has_option(option) && screen_is_needed(query))
		return report_refusal(query, POLICY_NETWORK, EPERM,
				      "a change of a socket's filter");
	return caller_continue(query->call);
}

static long run_captured(const struct query *query)
{
	struct job job = { .query = query, .call = *query->call };
	const unsigned long *arg = query->call->arg;

	switch (job.call.nr) {
	case NR_connect:
	case NR_bind:
		return run_with_address(&job, (const void *)arg[1], (u32)arg[2]);
	case NR_sendto:
		return (u32)arg[5] ? run_with_address(&job, (const void *)arg[4], (u32)arg[5]) :
				     caller_continue(&job.call);
	case NR_sendmsg:
	case NR_sendmmsg:
		return run_message(&job);
	case NR_listen:
		return with_socket(&job, listen_checked);
	case NR_accept:
	case NR_accept4:
		return with_socket(&job, accept_checked);
	case NR_getsockname:
		return with_socket(&job, name_socket);
	default:
		return receive(&job.call);
	}
}

long network_run(const struct query *query)
{
	struct call *call = query->call;
	bool flat = call->nr == NR_sendto || call->nr == NR_recvfrom;
	struct args_snapshot snapshot;
	long error;

	if (call->nr == NR_socket || call->nr == NR_socketpair)
		return create(query);
	if (call->nr == NR_setsockopt)
		return set_option(query);
	if (flat && !call->arg[4])
		return caller_continue(call);
	/* The data stays where it is. */
	error = args_capture_some(call, &snapshot, flat ? BIT(4) | BIT(5) : BIT(1) | BIT(2));
	return error ?: args_finish(call, &snapshot, run_captured(query));
}
