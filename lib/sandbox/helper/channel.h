/* How both ends make calls and take turns. */
#ifndef JENNY_HELPER_CHANNEL_H
#define JENNY_HELPER_CHANNEL_H

#include <sys/socket.h>

#include "sandbox/helper/abi.h"

/* In TSC cycles. The long spin outlasts the other end's waking up. */
#define SPIN_LONG 150000
#define SPIN_SHORT 3000
#define SPIN_RETRY 32

HIDDEN void gate_cross(void);
HIDDEN u64 gate_invoke(unsigned long function, const struct arguments *arguments,
		       size_t stack_words, u64 returns_vector);

/* Each end's own: takes a call of a thunk to the other. */
HIDDEN u64 cross(unsigned int number, struct arguments *arguments);

/* Each is mov $number, %eax; jmp to the end. There: jmp *0(%rip), and gate_cross's address. */
static inline void thunks_write(u8 *at)
{
	void (*gate)(void) = gate_cross;

	for (u32 number = 0; number < THUNKS_MAX; number++, at += THUNK_SIZE) {
		u32 distance = (THUNKS_MAX - 1 - number) * THUNK_SIZE;

		at[0] = 0xb8;
		memcpy(at + 1, &number, sizeof(number));
		at[5] = 0xe9;
		memcpy(at + 6, &distance, sizeof(distance));
	}
	at[0] = 0xff;
	at[1] = 0x25;
	memcpy(at + 6, &gate, sizeof(gate));
}

/* Copies the bits that are arguments, and no others. Vectors stay untouched if there are none. */
static inline void arguments_copy(struct arguments *to, const struct arguments *from,
				  const struct signature *signature)
{
	for (size_t i = 0; i < ARRAY_SIZE(to->words); i++)
		to->words[i] = from->words[i] & signature->masks[i];
	for (size_t i = 0; signature->vector_masks[0] && i < ARRAY_SIZE(to->vectors); i++)
		to->vectors[i] = from->vectors[i] & signature->vector_masks[i];
	for (size_t i = 0; i < signature->stack_words && i < SIGNATURE_ARGS_MAX; i++)
		to->stack[i] = signature->narrow_words[i / 64] & BIT(i % 64) ? (u32)from->stack[i] :
									       from->stack[i];
}

static inline u64 result_bits(const struct signature *signature)
{
	return signature->result_mask | signature->vector_result_mask;
}

static inline u64 channel_invoke(const struct channel *channel, const struct entry *entry)
{
	const struct signature *signature = &entry->signature;
	u64 bits = result_bits(signature);
	struct arguments own;

	for (size_t i = 0; i < ARRAY_SIZE(own.vectors); i++)
		own.vectors[i] = 0;
	arguments_copy(&own, &channel->arguments, signature);
	return bits & gate_invoke(entry->function, &own, signature->stack_words,
				  signature->vector_result_mask);
}

/* Returns whether the other end must be woken. */
static inline bool channel_pass(struct channel *channel, u32 turn)
{
	return __atomic_exchange_n(&channel->turn, turn, __ATOMIC_SEQ_CST) & TURN_SLEEPER;
}

/* Waits a little for @turn. Less, while that has not paid: the ends may share one CPU. */
static inline bool channel_spin(const struct channel *channel, u32 turn, unsigned int *misses)
{
	u64 start = __builtin_ia32_rdtsc(), cycles = *misses % SPIN_RETRY ? SPIN_SHORT : SPIN_LONG;

	while ((READ_ONCE(channel->turn) & ~TURN_SLEEPER) != turn) {
		if (__builtin_ia32_rdtsc() - start > cycles) {
			++*misses;
			return false;
		}
		__builtin_ia32_pause();
	}
	*misses = 0;
	return true;
}

/* Asks to be woken. Returns the value to sleep on, or zero if the turn is no longer @other's. */
static inline u32 channel_doze(struct channel *channel, u32 other)
{
	u32 seen = other;

	__atomic_compare_exchange_n(&channel->turn, &seen, other | TURN_SLEEPER, false,
				    __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
	return (seen & ~TURN_SLEEPER) == other ? other | TURN_SLEEPER : 0;
}

/* Marks the channel for a failure. Returns whether someone must be woken. */
static inline bool channel_break(struct channel *channel)
{
	return __atomic_fetch_or(&channel->turn, TURN_FAILED, __ATOMIC_SEQ_CST) & TURN_SLEEPER;
}

/* A message of one byte that holds one descriptor. */
struct parcel {
	struct msghdr header;
	struct iovec data;
	_Alignas(struct cmsghdr) char rights[CMSG_SPACE(sizeof(int))];
	char byte;
};

/* Returns where the descriptor is. */
static inline int *parcel_wrap(struct parcel *parcel, int fd)
{
	struct cmsghdr *rights = (struct cmsghdr *)parcel->rights;

	*parcel = (struct parcel){ .header = { .msg_iov = &parcel->data,
					       .msg_iovlen = 1,
					       .msg_control = rights,
					       .msg_controllen = sizeof(parcel->rights) },
				   .data = { &parcel->byte, 1 } };
	*rights = (struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
	return memcpy(CMSG_DATA(rights), &fd, sizeof(fd));
}

#endif
