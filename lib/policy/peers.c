/* Hosts, addresses, ranges and ports. */
#include <arpa/inet.h>
#include <ctype.h>

#include "policy/settings.h"
#include "policy/text.h"

#define NAME_LENGTH_MAX 253

bool address_parse(const char *text, u8 address[16])
{
	memcpy(address, (u8[12]){ [10] = 0xff, 0xff }, 12);
	return inet_pton(AF_INET, text, address + 12) == 1 ||
	       inet_pton(AF_INET6, text, address) == 1;
}

const char *address_text(const u8 address[16], char text[ADDRESS_TEXT_SIZE])
{
	bool mapped = !memcmp(address, (u8[12]){ [10] = 0xff, 0xff }, 12);

	return inet_ntop(mapped ? AF_INET : AF_INET6, address + (mapped ? 12 : 0), text,
			 ADDRESS_TEXT_SIZE);
}

const char *host_name(struct spec *spec, const char *text)
{
	char *name = spec_copy(spec, text, strlen(text));
	const char *last = strrchr(name, '.');

	if (strchr(name, '*'))
		spec_fail(spec,
			  "%.*s: names are looked up before the run, so each must be written out",
			  SHOWN, text);
	for (char *c = name; *c; c++) {
		if (!isascii(*c) || (!isalnum(*c) && !strchr("-_.", *c)))
			spec_fail(
				spec,
				"%.*s is not a host name; write one with accents in its xn-- form",
				SHOWN, text);
		*c = (char)tolower(*c);
	}
	/* The resolver would read 10.1 or 010.0.0.1 as some address. */
	if (!isalnum(*name) || isdigit(*(last ? last + 1 : name)) || strlen(name) > NAME_LENGTH_MAX)
		spec_fail(spec, "'%.*s' is neither an address nor a host name", SHOWN, text);
	return name;
}

/* -1 unless a number up to @limit comes next. */
static long small_number(const char **at, unsigned long limit)
{
	size_t digits = strspn(*at, "0123456789");
	unsigned long value = parse_number(at, 10);

	return digits && digits <= 5 && value <= limit ? (long)value : -1;
}

static void parse_ports(struct spec *spec, struct spec_peer *peer, const char *at)
{
	long first = 0, last = UINT16_MAX;

	if (*at == '*')
		at++;
	else
		first = last = small_number(&at, UINT16_MAX);
	if (*at == '-' && first == last) {
		at++;
		last = small_number(&at, UINT16_MAX);
	}
	if (*at || first < 0 || last < first)
		spec_fail(
			spec,
			"%.*s: the port must be a number up to 65535, a range such as 8000-8100, or *",
			SHOWN, peer->text);
	peer->first_port = (u16)first;
	peer->last_port = (u16)last;
}

static void parse_host(struct spec *spec, struct spec_peer *peer, char *host)
{
	bool bracketed = *host == '[';
	char *close = strchr(host, ']'), *slash;
	const char *at;
	long bits;

	if (!strcmp(host, "*"))
		return;
	if (bracketed != !!strchr(host, ':') || bracketed != !!close)
		spec_fail(spec, "%.*s: write an IPv6 address in brackets, as in [::1]:80", SHOWN,
			  peer->text);
	if (bracketed)
		memmove(close, close + 1, strlen(close));
	host += bracketed;
	at = slash = strchr(host, '/');
	if (slash)
		*slash = '\0';
	peer->prefix = 128;
	if (!address_parse(host, peer->host.address))
		peer->host.name = host_name(spec, host);
	if (!slash)
		return;
	at++;
	bits = small_number(&at, bracketed ? 128 : 32);
	if (bits < 0 || *at || peer->host.name)
		spec_fail(spec,
			  "%.*s: a range is an address and a number of bits, as in 10.0.0.0/8:80",
			  SHOWN, peer->text);
	peer->prefix = (u8)(bracketed ? bits : bits + 96);
	for (int bit = peer->prefix; bit < 128; bit++)
		peer->host.address[bit / 8] &= ~(0x80 >> bit % 8);
}

void peer_parse(struct spec *spec, enum direction direction, const char *text)
{
	struct spec_peer peer = { .place = spec->place, .direction = direction, .text = text };
	const char *colon;

	peer.tcp = strncasecmp(text, "udp:", 4) != 0;
	peer.udp = strncasecmp(text, "tcp:", 4) != 0;
	text += peer.tcp && peer.udp ? 0 : 4;
	colon = strrchr(text, ':');
	if (strstr(peer.text, "//"))
		spec_fail(spec, "%.*s is a URL; write HOST:PORT, as in example.org:443", SHOWN,
			  peer.text);
	if (!colon || strchr(colon, ']'))
		spec_fail(
			spec,
			"%.*s is not HOST:PORT; write it as in example.org:443, or with * for every port",
			SHOWN, peer.text);
	if (direction == TO_ACCEPT && !peer.tcp)
		spec_fail(spec, "%.*s: UDP has no connections to accept; use bind", SHOWN,
			  peer.text);
	parse_host(spec, &peer, spec_copy(spec, text, colon - text));
	parse_ports(spec, &peer, colon + 1);
	*list_add(spec, &spec->peers) = peer;
}
