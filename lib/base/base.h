/* What freestanding code has instead of libc: types, strings, raw syscalls and messages. */
#ifndef JENNY_BASE_H
#define JENNY_BASE_H

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <asm/unistd.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;

#undef PAGE_SIZE
#define PAGE_SIZE 4096UL
#define USER_END 0x7ffffffff000UL
#define EXIT_JENNY 125

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define BIT(n) (1UL << (n))
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)
#define READ_ONCE(x) __atomic_load_n(&(x), __ATOMIC_ACQUIRE)
#define WRITE_ONCE(x, value) __atomic_store_n(&(x), value, __ATOMIC_RELEASE)
#define PRINTF(text, first) __attribute__((format(printf, text, first)))

static inline unsigned long round_down(unsigned long value, unsigned long unit)
{
	return value & ~(unit - 1);
}

/* Wraps to zero at the top of the range. */
static inline unsigned long round_up(unsigned long value, unsigned long unit)
{
	return round_down(value + unit - 1, unit);
}

static inline bool page_aligned(unsigned long address)
{
	return !(address & (PAGE_SIZE - 1));
}

static inline bool is_error(long result)
{
	return (unsigned long)result > -4096UL;
}

static inline bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

long raw_syscall(long a, long b, long c, long d, long e, long f, long nr);

/*
 * The monitor's own syscall: sys(mmap, ...). It runs with every key open, so no argument may
 * be a pointer that a domain chose. Returns the result or a negative errno.
 */
#define sys(...) SYS_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYS_PADDED(name, a, b, c, d, e, f, ...)                                                    \
	raw_syscall((long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f), __NR_##name)

/*
 * These know %s, %.*s, %c, %d, %u and %x, the last three also with l or z. %s escapes control
 * characters, so a domain's text stays text. Returns the length that was stored.
 */
size_t vformat(char *buffer, size_t size, const char *text, va_list args);
size_t format(char *buffer, size_t size, const char *text, ...) PRINTF(3, 4);

/* Reads digits in base 10 or 16, and moves *text past them. */
unsigned long parse_number(const char **text, unsigned int base);

/* One line on standard error. */
void say(const char *text, ...) PRINTF(1, 2);
void vsay(const char *text, va_list args);
void say_line(const char *line, size_t length);

/* Says why, and ends the process with status EXIT_JENNY. */
_Noreturn void fatal(const char *text, ...) PRINTF(1, 2);

#endif
