/* Turns PNG files into one stream of PAM images, with libpng in a sandbox. Skips bad files. */
#include <err.h>
#include <png.h>
#include <setjmp.h>
#include <stdlib.h>

#include <jenny.h>

#define SIDE_MAX 16384
#define CALL(result, name, ...) ((typeof(&(name)))need(JENNY_DLSYM(lib, result, name, __VA_ARGS__)))

static jenny_lib *lib;
static jmp_buf give_up;
static FILE *file;
static const char *name;

static void *need(void *pointer)
{
	if (!pointer)
		errx(1, "%s", jenny_lib_error(lib) ?: jenny_error());
	return pointer;
}

static _Noreturn void fail(const char *why)
{
	warnx("%s: %s", name, jenny_lib_error(lib) ?: why);
	longjmp(give_up, 1);
}

/* libpng expects this not to return. Its text is copied, and shown only if it is printable. */
static void on_error(png_structp png, png_const_charp text)
{
	static char *copy;

	(void)png;
	free(copy);
	copy = jenny_lib_string(lib, text, 200);
	for (char *each = copy; each && *each; each++)
		*each = (char)(*each < ' ' || *each > '~' ? '?' : *each);
	fail(copy ?: "libpng has failed");
}

static void on_read(png_structp png, png_bytep to, size_t size)
{
	char bytes[4096];

	(void)png;
	for (size_t done = 0, step; done < size; done += step) {
		step = size - done < sizeof(bytes) ? size - done : sizeof(bytes);
		if (fread(bytes, 1, step, file) != step ||
		    jenny_lib_write(lib, to + done, bytes, step))
			fail("the file ends too early");
	}
}

static void read_pixels(png_structp png, png_infop info)
{
	png_uint_32 width = CALL(png_uint_32, png_get_image_width, png_const_structrp,
				 png_const_inforp)(png, info);
	png_uint_32 height = CALL(png_uint_32, png_get_image_height, png_const_structrp,
				  png_const_inforp)(png, info);
	size_t row = 4UL * width;

	if (width > SIDE_MAX || height > SIDE_MAX)
		fail("the image is too large");
	png_bytep pixels = need(jenny_calloc(lib, height, row));
	png_bytepp rows = need(jenny_calloc(lib, height, sizeof(*rows)));

	for (size_t y = 0; y < height; y++)
		rows[y] = pixels + y * row;
	CALL(void, png_read_image, png_structrp, png_bytepp)(png, rows);
	if (jenny_lib_error(lib))
		fail("");
	printf("P7\nWIDTH %u\nHEIGHT %u\nDEPTH 4\nMAXVAL 255\nTUPLTYPE RGB_ALPHA\nENDHDR\n", width,
	       height);
	fwrite(pixels, row, height, stdout);
}

static void convert(void)
{
	png_structp png = CALL(png_structp, png_create_read_struct, png_const_charp, png_voidp,
			       png_error_ptr, png_error_ptr)(
		jenny_strdup(lib, PNG_LIBPNG_VER_STRING), NULL,
		JENNY_CALLBACK(lib, void, on_error, png_structp, png_const_charp), NULL);
	png_infop info = CALL(png_infop, png_create_info_struct, png_const_structrp)(png);

	CALL(void, png_set_read_fn, png_structrp, png_voidp, png_rw_ptr)
	(png, NULL, JENNY_CALLBACK(lib, void, on_read, png_structp, png_bytep, size_t));
	CALL(void, png_read_info, png_structrp, png_inforp)(png, info);
	if (jenny_lib_error(lib))
		fail("");
	CALL(void, png_set_expand, png_structrp)(png);
	CALL(void, png_set_strip_16, png_structrp)(png);
	CALL(void, png_set_gray_to_rgb, png_structrp)(png);
	CALL(void, png_set_add_alpha, png_structrp, png_uint_32, int)(png, 255, PNG_FILLER_AFTER);
	read_pixels(png, info);
}

int main(int argc, char **argv)
{
	const struct jenny_lib_options limits = {
		.size = sizeof(limits),
		.memory_limit = 64 << 20,
		.time_limit_ms = 10000,
	};
	static int failures, i;

	lib = jenny_init(NULL) ? NULL : jenny_dlopen("libpng16.so.16", &limits);
	if (!lib)
		errx(1, "%s", jenny_error());
	for (i = 1; i < argc; i++) {
		file = fopen(name = argv[i], "rb");
		if (!file)
			err(1, "%s", name);
		if (setjmp(give_up))
			failures++;
		else
			convert();
		fclose(file);
		/* Frees it all, and no file can influence the next. */
		jenny_lib_reset(lib);
	}
	return failures != 0;
}
