/* The string functions that compiled C and the decoder expect. */
#include "base/base.h"

/* Without this the compiler would turn each loop into a call to itself. */
#ifndef __clang__
#pragma GCC optimize("no-tree-loop-distribute-patterns")
#endif

typedef u64 word __attribute__((aligned(1), may_alias));

void *memmove(void *dest, const void *src, size_t n)
{
	char *to = dest;
	const char *from = src;

	if ((size_t)(to - from) < n) {
		while (n--)
			to[n] = from[n];
		return dest;
	}
	for (; n >= sizeof(word); n -= sizeof(word), to += sizeof(word), from += sizeof(word))
		*(word *)to = *(const word *)from;
	while (n--)
		*to++ = *from++;
	return dest;
}

void *memcpy(void *dest, const void *src, size_t n)
{
	return memmove(dest, src, n);
}

void *memset(void *s, int c, size_t n)
{
	char *to = s;

	for (; n >= sizeof(word); n -= sizeof(word), to += sizeof(word))
		*(word *)to = (u8)c * 0x0101010101010101UL;
	while (n--)
		*to++ = (char)c;
	return s;
}

int memcmp(const void *s1, const void *s2, size_t n)
{
	const u8 *a = s1, *b = s2;

	for (; n >= sizeof(word) && *(const word *)a == *(const word *)b; n -= sizeof(word))
		a += sizeof(word), b += sizeof(word);
	for (; n--; a++, b++)
		if (*a != *b)
			return *a - *b;
	return 0;
}

void *memchr(const void *s, int c, size_t n)
{
	for (const u8 *at = s; n--; at++)
		if (*at == (u8)c)
			return (void *)at;
	return NULL;
}

size_t strlen(const char *s)
{
	size_t length = 0;

	while (s[length])
		length++;
	return length;
}

int strncmp(const char *s1, const char *s2, size_t n)
{
	for (; n--; s1++, s2++)
		if (*s1 != *s2 || !*s1)
			return (u8)*s1 - (u8)*s2;
	return 0;
}

int strcmp(const char *s1, const char *s2)
{
	while (*s1 && *s1 == *s2)
		s1++, s2++;
	return (u8)*s1 - (u8)*s2;
}

char *strchr(const char *s, int c)
{
	return memchr(s, c, strlen(s) + 1);
}

char *strrchr(const char *s, int c)
{
	for (size_t at = strlen(s) + 1; at--;)
		if (s[at] == (char)c)
			return (char *)s + at;
	return NULL;
}
