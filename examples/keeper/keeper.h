/*
 * The whole interface of the vault. Once it is sealed, the host is the adversary, so no call
 * takes a pointer that could be aimed at the key.
 */
#ifndef KEEPER_H
#define KEEPER_H

#include <stddef.h>

struct counter {
	unsigned char message[16384], signature[32];
};

/* Reads the key from @fd. It works only once. */
int keeper_start(int fd, struct counter *shared);

/* Signs the first @size bytes of the message with HMAC-SHA256. */
int keeper_sign(size_t size);

#endif
