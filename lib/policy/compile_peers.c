/* Addresses, and the hosts file that serves the names behind them. */
#include <stdlib.h>
#include <sys/utsname.h>

#include "policy/compile.h"
#include "policy/settings.h"
#include "policy/text.h"

#define DNS_PORT 53

static void add_use(struct blob *blob, const struct spec_peer *peer, const u8 *address, u8 use)
{
	struct policy_address *new = list_add(blob->spec, &blob->addresses);

	new->use = use;
	new->prefix = peer->prefix;
	memcpy(new->address, address, sizeof(new->address));
	new->first_port = peer->first_port;
	new->last_port = peer->last_port;
}

static void add_address(struct blob *blob, const struct spec_peer *peer, const u8 *address)
{
	static const u8 tcp[] = { USE_CONNECT_TCP, USE_BIND_TCP, USE_ACCEPT };

	if (peer->tcp)
		add_use(blob, peer, address, tcp[peer->direction]);
	if (peer->udp && peer->direction != TO_ACCEPT)
		add_use(blob, peer, address,
			peer->direction == TO_BIND ? USE_BIND_UDP : USE_CONNECT_UDP);
}

static void add_peer(struct blob *blob, const struct spec_peer *peer)
{
	if (!peer->host.name) {
		add_address(blob, peer, peer->host.address);
		return;
	}
	for_each(host, &blob->spec->hosts)
		if (!strcmp(host->name, peer->host.name))
			add_address(blob, peer, host->address);
}

static int compare(const void *a, const void *b)
{
	return policy_address_order(a, b);
}

static void sort_and_merge(struct blob *blob)
{
	struct policy_address *kept = blob->addresses.at;

	if (!kept)
		return;
	qsort(kept, blob->addresses.count, sizeof(*kept), compare);
	for_each(next, &blob->addresses) {
		if (memcmp(kept, next, offsetof(struct policy_address, first_port)) != 0 ||
		    next->first_port > kept->last_port + 1)
			*++kept = *next;
		else
			kept->last_port = max(kept->last_port, next->last_port);
	}
	blob->addresses.count = kept + 1 - blob->addresses.at;
}

static const char *hosts_file(struct spec *spec)
{
	char address[ADDRESS_TEXT_SIZE], *text, *to;
	struct utsname machine;
	size_t size = sizeof(address) + sizeof(machine.nodename);

	for_each(host, &spec->hosts)
		size += sizeof(address) + strlen(host->name) + 1;
	to = text = spec_alloc(spec, size);
	for_each(host, &spec->hosts)
		to += sprintf(to, "%s %s\n", address_text(host->address, address), host->name);
	if (!uname(&machine))
		sprintf(to, "127.0.1.1 %s\n", machine.nodename);
	return text;
}

static void add_localhost(struct spec *spec, const char *address)
{
	struct spec_host *host = list_add(spec, &spec->hosts);

	host->name = "localhost";
	address_parse(address, host->address);
}

static bool is_known(const struct spec *spec, const char *name)
{
	for_each(host, &spec->hosts)
		if (!strcmp(host->name, name))
			return true;
	return false;
}

void policy_find_hosts(struct spec *spec)
{
	if (!is_known(spec, "localhost")) {
		add_localhost(spec, "127.0.0.1");
		add_localhost(spec, "::1");
	}
	for_each(peer, &spec->peers) {
		const char *name = peer->host.name;

		if (!name || is_known(spec, name))
			continue;
		spec->place = peer->place;
		spec->find_host(spec, name);
		if (!is_known(spec, name))
			spec_fail(
				spec,
				"%s has no address; check the name, or give one with --host NAME=ADDRESS",
				name);
	}
}

const char *compile_peers(struct blob *blob)
{
	struct spec *spec = blob->spec;
	bool asks_dns = blob->head.flags & POLICY_LEARN, has_accept = false;

	if (spec->any_peer && spec->peers.count) {
		spec->place = spec->peers.at->place;
		spec_fail(
			spec,
			"this rule would limit nothing, since the network is open; leave out the preset unconfined");
	}
	if (spec->any_peer)
		return NULL;
	policy_find_hosts(spec);
	for_each(peer, &spec->peers) {
		add_peer(blob, peer);
		has_accept |= peer->direction == TO_ACCEPT;
		asks_dns |= peer->direction == TO_CONNECT && peer->udp &&
			    peer->first_port <= DNS_PORT && peer->last_port >= DNS_PORT;
	}
	/* With no rule on accepting, whoever reaches a port is served. */
	if (!has_accept)
		add_use(blob, &(struct spec_peer){ .last_port = UINT16_MAX }, (u8[16]){ 0 },
			USE_ACCEPT);
	sort_and_merge(blob);
	if (asks_dns) {
		struct spec_path *rule = spec_add_path(spec, GRANT_READ, "/etc/resolv.conf");

		rule->optional = rule->built_in = true;
	}
	return spec->system || spec->peers.count ? hosts_file(spec) : NULL;
}
