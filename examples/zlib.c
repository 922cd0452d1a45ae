/* Compresses standard input as gzip does, with the distribution's zlib in a sandbox. */
#include <err.h>
#include <stdio.h>
#include <zlib.h>

#include <jenny.h>

#define CHUNK 16384
#define GZIP_WINDOW (MAX_WBITS + 16)

/* All that zlib gets a pointer to. */
struct shared {
	z_stream stream;
	Bytef in[CHUNK], out[CHUNK];
};

int main(void)
{
	jenny_lib *z = jenny_init(NULL) ? NULL : jenny_dlopen("libz.so.1", NULL);
	int flush = Z_NO_FLUSH, status = Z_OK;

	if (!z)
		errx(1, "%s", jenny_error());
	__auto_type start = JENNY_DLSYM(z, int, deflateInit2_, z_streamp, int, int, int, int, int,
					const char *, int);
	__auto_type step = JENNY_DLSYM(z, int, deflate, z_streamp, int);
	struct shared *shared = jenny_calloc(z, 1, sizeof(*shared));

	if (!start || !step || !shared)
		errx(1, "%s", jenny_error());
	z_stream *stream = &shared->stream;

	status = start(stream, 6, Z_DEFLATED, GZIP_WINDOW, 8, Z_DEFAULT_STRATEGY,
		       jenny_strdup(z, ZLIB_VERSION), sizeof(*stream));
	while (status == Z_OK) {
		uInt left;

		if (!stream->avail_in && flush != Z_FINISH) {
			stream->next_in = shared->in;
			stream->avail_in = fread(shared->in, 1, CHUNK, stdin);
			flush = feof(stdin) || ferror(stdin) ? Z_FINISH : Z_NO_FLUSH;
		}
		stream->next_out = shared->out;
		stream->avail_out = CHUNK;
		status = step(stream, flush);
		/* The library may have written anything there: read it once, and check it. */
		left = *(volatile uInt *)&stream->avail_out;
		if (left > CHUNK)
			errx(1, "zlib has claimed more room than it had");
		fwrite(shared->out, 1, CHUNK - left, stdout);
	}
	if (status != Z_STREAM_END || ferror(stdin))
		errx(1, "%s", jenny_lib_error(z) ?: "the input cannot be compressed");
	return jenny_dlclose(z) || fflush(stdout);
}
