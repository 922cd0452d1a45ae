/* What the parts of the filter that run calls on sockets share. */
#ifndef JENNY_POLICY_NETWORK_H
#define JENNY_POLICY_NETWORK_H

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "filters/policy/jail.h"

#define PATH_START offsetof(struct sockaddr_un, sun_path)

union address {
	sa_family_t family;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
	struct sockaddr_un un;
	struct sockaddr_storage storage;
};

struct endpoint {
	u8 address[16];
	u16 port;
};

/* A call with an address, whose first argument has become a local descriptor. */
struct job {
	const struct query *query;
	struct call call;
	struct msghdr *header;
	union address *address; /* a new copy */
	socklen_t size;
};

/* Makes the call, with the job's address. */
long socket_send_on(struct job *job);

/* False if it is no whole IP address. This and the next four are in peers.c. */
bool endpoint_take(const union address *address, socklen_t size, struct endpoint *end);
bool endpoint_of(long fd, struct endpoint *end);

bool peers_have_use(const struct jail *jail, u8 use);

/* Checks and reports. Returns 0 or an errno. */
long peers_require(const struct job *job, u8 use, const struct endpoint *end);

/* A datagram has come from @peer, so it may be answered. */
void peers_note(const struct endpoint *peer);

/* Makes the call, whose address has a path or an abstract name. */
long unix_use(struct job *job);

/* Turns the kernel's name of socket @fd into the one that it was given. Returns the new size. */
socklen_t unix_show_name(const struct query *query, long fd, union address *address,
			 socklen_t size);

#endif
