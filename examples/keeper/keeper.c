/* An ordinary shared library that links the distribution's Mbed TLS. */
#include <mbedtls/md.h>
#include <string.h>
#include <unistd.h>

#include "keeper.h"

static struct counter *counter;
static unsigned char key[256];
static long key_size;

int keeper_start(int fd, struct counter *shared)
{
	if (counter)
		return -1;
	counter = shared;
	key_size = read(fd, key, sizeof(key));
	return close(fd) || key_size <= 0 ? -1 : 0;
}

int keeper_sign(size_t size)
{
	unsigned char signature[sizeof(counter->signature)];

	if (key_size <= 0 || size > sizeof(counter->message) ||
	    mbedtls_md_hmac(mbedtls_md_info_from_type(MBEDTLS_MD_SHA256), key, key_size,
			    counter->message, size, signature))
		return -1;
	memcpy(counter->signature, signature, sizeof(signature));
	return 0;
}
