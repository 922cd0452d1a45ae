/* Which IP addresses the jails allow. */
#include "filters/policy/network.h"

/* Datagrams have come from these, so they may be answered. */
static struct endpoint heard[256];

bool peers_have_use(const struct jail *jail, u8 use)
{
	for (u32 i = 0; i < jail->policy->addresses.count; i++)
		if (jail->addresses[i].use == use)
			return true;
	return false;
}

/* How many rules come before @key, or equal it. */
static u32 rank(const struct jail *jail, const struct policy_address *key)
{
	u32 low = 0, high = jail->policy->addresses.count;

	while (low < high) {
		u32 middle = low + (high - low) / 2;

		if (policy_address_order(&jail->addresses[middle], key) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Two binary searches for each length of prefix that is in use. */
static bool is_listed(const struct jail *jail, u8 use, const struct endpoint *end)
{
	for (int prefix = 128; prefix >= 0; prefix--) {
		struct policy_address key = { .use = use, .prefix = prefix, .first_port = 0xffff };
		const struct policy_address *rule;
		u32 count;

		memset(key.address, 0xff, sizeof(key.address));
		count = rank(jail, &key);
		if (!count || jail->addresses[count - 1].use != use)
			return false;
		prefix = key.prefix = min(jail->addresses[count - 1].prefix, prefix);
		for (int i = 0; i < 16; i++)
			key.address[i] =
				end->address[i] & (0xff00 >> min(max(prefix - 8 * i, 0), 8));
		key.first_port = end->port;
		count = rank(jail, &key);
		rule = &jail->addresses[count ? count - 1 : 0];
		if (count && !memcmp(rule, &key, offsetof(struct policy_address, first_port)) &&
		    end->port <= rule->last_port)
			return true;
	}
	return false;
}

bool endpoint_take(const union address *address, socklen_t size, struct endpoint *end)
{
	*end = (struct endpoint){ .address = { [10] = 0xff, [11] = 0xff } };
	if (size >= sizeof(address->in) && address->family == AF_INET)
		memcpy(end->address + 12, &address->in.sin_addr, 4);
	else if (size >= offsetof(struct sockaddr_in6, sin6_scope_id) &&
		 address->family == AF_INET6)
		memcpy(end->address, &address->in6.sin6_addr, 16);
	else
		return false;
	end->port = __builtin_bswap16(address->in.sin_port);
	return true;
}

bool endpoint_of(long fd, struct endpoint *end)
{
	union address address;
	socklen_t size = sizeof(address);

	return !sys(getsockname, fd, &address, &size) && endpoint_take(&address, size, end);
}

static struct endpoint *heard_slot(const struct endpoint *peer)
{
	return &heard[policy_hash(0, 0, (const char *)peer, sizeof(*peer)) % ARRAY_SIZE(heard)];
}

static bool is_answer(const struct jail *jail, long fd, struct endpoint peer)
{
	struct endpoint own;

	if (memcmp(heard_slot(&peer), &peer, sizeof(peer)) != 0 || !endpoint_of(fd, &own))
		return false;
	peer.port = own.port;
	return (jail->policy->flags & POLICY_LEARN) || is_listed(jail, USE_ACCEPT, &peer);
}

static bool allows(const struct jail *jail, const struct call *call, u8 use, struct endpoint end)
{
	if (is_listed(jail, use, &end) || (use == USE_BIND_UDP && !end.port))
		return true;
	if (use == USE_CONNECT_UDP)
		return is_answer(jail, (long)call->arg[0], end);
	/* The kernel has chosen the port, as a rule on port 0 lets it. */
	end.port = 0;
	return call->nr == NR_listen && is_listed(jail, use, &end);
}

long peers_require(const struct job *job, u8 use, const struct endpoint *end)
{
	struct policy_report report = { .subject = SUBJECT_ADDRESS,
					.detail = use,
					.port = end->port };

	memcpy(report.address, end->address, sizeof(report.address));
	for (int level = 0; level < job->query->count; level++) {
		const struct jail *jail = job->query->jails[level];
		long lost;

		if (!(jail->policy->flags & POLICY_NETWORK))
			continue;
		report.flags = allows(jail, &job->call, use, *end) ? 0 : REPORT_DENIED;
		lost = report_send(job->query, level, &report, "");
		if (lost)
			return lost;
		if (report.flags && !(jail->policy->flags & POLICY_LEARN))
			return deny(&job->call, EACCES, "the policy does not list the address");
	}
	return 0;
}

void peers_note(const struct endpoint *peer)
{
	*heard_slot(peer) = *peer;
}
