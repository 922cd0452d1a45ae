/* Runs in a localstorage domain, whose root holds the password file and nothing else. */
#include <crypt.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "guests.h"

#define PLAIN "{PLAIN}"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The text is valid until the next call. A short read is the end of a regular file. */
static char *read_passwords(void)
{
	static size_t room = 4096;
	static char *text;
	int fd = open("/" CHECKER_FILE, O_RDONLY | O_CLOEXEC);
	ssize_t size = -1;

	while (fd >= 0 && (text = text ?: malloc(room))) {
		size = pread(fd, text, room, 0);
		if (size < (ssize_t)room)
			break;
		free(text);
		text = NULL;
		room *= 2;
	}
	close(fd);
	if (!text || size < 0)
		return NULL;
	text[size] = 0;
	return text + (strncmp(text, BYTE_ORDER_MARK, 3) ? 0 : 3);
}

/* The time depends only on the length of @given. */
static bool same(const char *given, const char *stored)
{
	unsigned int difference = 0;

	for (; *given; stored += !!*stored)
		difference |= *given++ ^ *stored;
	return !(difference | *stored);
}

static bool matches(const char *password, const char *stored)
{
	static struct crypt_data scratch;
	const char *hash;

	if (!strncmp(stored, PLAIN, strlen(PLAIN)))
		return same(password, stored + strlen(PLAIN));
	hash = crypt_rn(password, stored, &scratch, sizeof(scratch));
	return hash && same(hash, stored);
}

int checker_check(char *credentials)
{
	const char *user = strsep(&credentials, ":");
	char *rest = read_passwords();

	if (!rest)
		return CHECKER_NO_FILE;
	while (rest && credentials && *user) {
		char *line = strsep(&rest, "\r\n");

		if (*line != '#' && !strcmp(strsep(&line, ":"), user) && line)
			return matches(credentials, strsep(&line, ":")) ? CHECKER_RIGHT :
									  CHECKER_WRONG;
	}
	return CHECKER_WRONG;
}
