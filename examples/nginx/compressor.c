/* Runs in a domain with no syscalls, so zlib allocates from memory that the host hands in. */
#include <zlib.h>

#include "guests.h"

struct stream {
	z_stream z;
	size_t used;
};

static void *allocate(void *memory, unsigned int count, unsigned int size)
{
	struct stream *stream = memory;
	size_t start = (stream->used + 15) & ~15UL;

	stream->used = start + (size_t)count * size;
	return stream->used <= COMPRESSOR_MEMORY ? (char *)memory + start : NULL;
}

static void keep(void *memory, void *block)
{
	(void)memory;
	(void)block;
}

static int start(void *memory, int window_bits, int memory_level)
{
	struct stream *stream = memory;

	*stream = (struct stream){
		.z = { .zalloc = allocate, .zfree = keep, .opaque = stream },
		.used = sizeof(*stream),
	};
	/* Adding 16 asks for gzip's header and trailer. */
	return deflateInit2(&stream->z, Z_BEST_SPEED, Z_DEFLATED, window_bits + 16, memory_level,
			    Z_DEFAULT_STRATEGY);
}

int compressor_step(void *memory, struct compressor_step *step, int flush)
{
	z_stream *z = memory;
	int status =
		step->window_bits ? start(memory, step->window_bits, step->memory_level) : Z_OK;

	if (status != Z_OK)
		return status;
	z->next_in = step->in;
	z->avail_in = step->in_left;
	z->next_out = step->out;
	z->avail_out = step->out_left;
	status = deflate(z, flush);
	step->in_left = z->avail_in;
	step->out_left = z->avail_out;
	return status;
}
