/* What the module asks of its two sandboxed libraries. Every pointer is into shared memory. */
#ifndef GUESTS_H
#define GUESTS_H

#include <stddef.h>

/* What zlib needs at its default settings, with room for its state. */
#define COMPRESSOR_MEMORY (272 << 10)

#define COMPRESSOR_CHUNK 32768

struct compressor_step {
	int window_bits, memory_level; /* unless they are zero, a stream starts with this step */
	unsigned int in_left, out_left;
	unsigned char in[COMPRESSOR_CHUNK], out[COMPRESSOR_CHUNK];
};

/* Returns zlib's status. A stream lies wholly in @memory, so freeing that ends it. */
int compressor_step(void *memory, struct compressor_step *step, int flush);

/* The one file in the checker's storage. */
#define CHECKER_FILE "passwords"

enum checker_verdict {
	CHECKER_WRONG,
	CHECKER_RIGHT,
	CHECKER_NO_FILE
};

/* @credentials is "user:password". */
int checker_check(char *credentials);

#endif
