/* Writes the rules on addresses as a socket filter. It sees a packet from its UDP header on. */
#include <linux/filter.h>
#include <sys/socket.h>

#include "filters/policy/screen.h"

#define RULE_STEPS 16

/* The filter's memory: the sender's address as in a rule, and the two ports. */
enum {
	ADDRESS_WORDS = 4,
	SOURCE_PORT = ADDRESS_WORDS,
	LOCAL_PORT
};

#define LOAD(size, at) BPF_STMT(BPF_LD | BPF_ABS | (size), at)
#define STORE(word) BPF_STMT(BPF_ST, word)

static const struct sock_filter opening[] = {
	LOAD(BPF_H, 0),
	STORE(SOURCE_PORT),
	LOAD(BPF_H, 2),
	STORE(LOCAL_PORT),
	LOAD(BPF_B, SKF_NET_OFF),
	BPF_JUMP(BPF_JMP | BPF_JGE, 0x60, 8, 0),
	/* IPv4 */
	BPF_STMT(BPF_LD | BPF_IMM, 0),
	STORE(0),
	STORE(1),
	BPF_STMT(BPF_LD | BPF_IMM, 0xffff),
	STORE(2),
	LOAD(BPF_W, SKF_NET_OFF + 12),
	STORE(3),
	BPF_STMT(BPF_JMP | BPF_JA, 8),
	/* IPv6 */
	LOAD(BPF_W, SKF_NET_OFF + 8),
	STORE(0),
	LOAD(BPF_W, SKF_NET_OFF + 12),
	STORE(1),
	LOAD(BPF_W, SKF_NET_OFF + 16),
	STORE(2),
	LOAD(BPF_W, SKF_NET_OFF + 20),
	STORE(3),
};

static bool screens(const struct jail *jail)
{
	if ((jail->policy->flags & (POLICY_NETWORK | POLICY_LEARN)) != POLICY_NETWORK)
		return false;
	/* Rules on accepting come last. */
	for (u32 i = jail->policy->addresses.count; i-- && jail->addresses[i].use == USE_ACCEPT;) {
		const struct policy_address *rule = &jail->addresses[i];

		if (!rule->prefix && !rule->first_port && rule->last_port == 0xffff)
			return false;
	}
	return true;
}

bool screen_turns_away(const struct jail *jail)
{
	u32 count = jail->policy->addresses.count;

	return count && jail->addresses[count - 1].use == USE_ACCEPT && screens(jail);
}

bool screen_is_needed(const struct query *query)
{
	for (int level = 0; level < query->count; level++)
		if (screens(query->jails[level]))
			return true;
	return false;
}

bool screen_has_option(int option)
{
	return option == SO_ATTACH_FILTER || option == SO_ATTACH_BPF ||
	       option == SO_DETACH_FILTER || option == SO_LOCK_FILTER;
}

static bool lets_in(const struct policy_address *rule)
{
	return rule->use == USE_ACCEPT || rule->use == USE_CONNECT_UDP;
}

/* Writes RULE_STEPS steps. A match jumps to @passed; any other packet goes on after them. */
static void put_rule(struct sock_filter *at, const struct policy_address *rule,
		     const struct sock_filter *passed)
{
	const struct sock_filter *last = at + RULE_STEPS - 1;

	for (int i = 0; i < ADDRESS_WORDS; i++, at += 3) {
		u32 mask = ~0UL << (32 - min(max(rule->prefix - 32 * i, 0), 32)), word;

		memcpy(&word, rule->address + i * sizeof(word), sizeof(word));
		at[0] = (struct sock_filter)BPF_STMT(BPF_LD | BPF_MEM, i);
		at[1] = (struct sock_filter)BPF_STMT(BPF_ALU | BPF_AND, mask);
		at[2] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, __builtin_bswap32(word), 0,
						     last - (at + 2));
	}
	at[0] = (struct sock_filter)BPF_STMT(BPF_LD | BPF_MEM,
					     rule->use == USE_ACCEPT ? LOCAL_PORT : SOURCE_PORT);
	at[1] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JGE, rule->first_port, 0, 2);
	at[2] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JGT, rule->last_port, 1, 0);
	at[3] = (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, passed - (last + 1));
}

/* Returns the new end, or NULL if it would not lie before @limit. */
static struct sock_filter *put_jail(struct sock_filter *at, const struct sock_filter *limit,
				    const struct jail *jail)
{
	long steps = 1;

	for (u32 i = 0; i < jail->policy->addresses.count; i++)
		steps += lets_in(&jail->addresses[i]) ? RULE_STEPS : 0;
	if (steps >= limit - at)
		return NULL;
	limit = at + steps;
	for (u32 i = 0; i < jail->policy->addresses.count; i++) {
		if (lets_in(&jail->addresses[i])) {
			put_rule(at, &jail->addresses[i], limit);
			at += RULE_STEPS;
		}
	}
	*at++ = (struct sock_filter)BPF_STMT(BPF_RET, 0);
	return at;
}

long screen_attach(const struct query *query, int fd)
{
	struct sock_filter *start = call_alloc(BPF_MAXINSNS * sizeof(*start)), *at;
	struct sock_fprog program = { .filter = start };
	const int on = 1;

	if (!start)
		return -ENOMEM;
	memcpy(start, opening, sizeof(opening));
	at = start + ARRAY_SIZE(opening);
	for (int level = 0; level < query->count && at; level++)
		if (screens(query->jails[level]))
			at = put_jail(at, start + BPF_MAXINSNS, query->jails[level]);
	if (!at)
		return -ENOBUFS;
	*at++ = (struct sock_filter)BPF_STMT(BPF_RET, ~0U);
	program.len = at - start;
	return sys(setsockopt, fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)) ?:
		       sys(setsockopt, fd, SOL_SOCKET, SO_LOCK_FILTER, &on, sizeof(on));
}
