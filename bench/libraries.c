/* Sandboxed libraries, beside the same libraries loaded as usual, and a call to another process. */
#include <dlfcn.h>
#include <linux/futex.h>
#include <mbedtls/sha256.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <zlib.h>

#include "bench.h"
#include "jenny.h"

#define ZLIB "libz.so.1"
#define MBED_TLS "libmbedcrypto.so.7"
#define ZLIB_BLOCK 4096
#define HASH_BLOCK 16384

static struct work {
	unsigned char in[HASH_BLOCK], out[2 * ZLIB_BLOCK];
	z_stream stream;
	char version[sizeof(ZLIB_VERSION)];
} * work;

static jenny_lib *lib;
static void *native;
static typeof(zlibCompileFlags) *empty;
static typeof(deflate) *compress_block;
static typeof(deflateReset) *start_over;
static typeof(mbedtls_sha256_ret) *hash;
static int *turn;

static void *find(const char *name, const char *signature)
{
	void *function = lib ? jenny_dlsym(lib, name, signature) : dlsym(native, name);

	REQUIRE(function);
	return function;
}

static void load(const char *name, int sandboxed)
{
	unsigned int seed = 1;

	if (sandboxed)
		REQUIRE(!jenny_init(NULL) && (lib = jenny_dlopen(name, NULL)));
	else
		REQUIRE((native = dlopen(name, RTLD_NOW)));
	work = lib ? jenny_calloc(lib, 1, sizeof(*work)) : valloc(sizeof(*work));
	REQUIRE(work);
	*work = (struct work){ .version = ZLIB_VERSION };
	for (size_t i = 0; i < sizeof(work->in); i++)
		work->in[i] = "etaoin shr"[rand_r(&seed) % 10];
}

static void load_zlib(int sandboxed)
{
	load(ZLIB, sandboxed);
	empty = find("zlibCompileFlags", "l()");
	compress_block = find("deflate", "i(pi)");
	start_over = find("deflateReset", "i(p)");
	REQUIRE(!((typeof(deflateInit_) *)find("deflateInit_", "i(pipi)"))(
		&work->stream, 6, work->version, sizeof(z_stream)));
}

static void load_mbed_tls(int sandboxed)
{
	load(MBED_TLS, sandboxed);
	hash = find("mbedtls_sha256_ret", "i(plpi)");
}

#define BOTH_WAYS(what)                                                                            \
	static void sandbox_##what(void)                                                           \
	{                                                                                          \
		load_##what(1);                                                                    \
	}                                                                                          \
	static void link_##what(void)                                                              \
	{                                                                                          \
		load_##what(0);                                                                    \
	}

BOTH_WAYS(zlib)
BOTH_WAYS(mbed_tls)

static void call_empty(long times)
{
	while (times--)
		empty();
}

static void deflate_blocks(long times)
{
	z_stream *stream = &work->stream;

	while (times--) {
		stream->next_in = work->in + times % (HASH_BLOCK / ZLIB_BLOCK) * ZLIB_BLOCK;
		stream->avail_in = ZLIB_BLOCK;
		stream->next_out = work->out;
		stream->avail_out = sizeof(work->out);
		REQUIRE(compress_block(stream, Z_FINISH) == Z_STREAM_END && !start_over(stream));
	}
}

static void hash_blocks(long times)
{
	while (times--)
		REQUIRE(!hash(work->in, HASH_BLOCK, work->out, 0));
}

/* Both include a first call, which pays for the thread's stack and TLS. */
static void open_call_close(long times)
{
	while (times--) {
		REQUIRE(!jenny_dlclose(lib) && (lib = jenny_dlopen(ZLIB, NULL)));
		empty = find("zlibCompileFlags", "l()");
		REQUIRE(empty() != -1UL);
	}
}

static void sandbox_many(void)
{
	sandbox_zlib();
	for (int i = 1; i < 1000; i++)
		REQUIRE((lib = jenny_dlopen(ZLIB, NULL)));
}

static void reset_and_call(long times)
{
	while (times--)
		REQUIRE(!jenny_lib_reset(lib) && empty() != -1UL);
}

static void hand_over(int to)
{
	__atomic_store_n(turn, to, __ATOMIC_RELEASE);
	syscall(SYS_futex, turn, FUTEX_WAKE, 1);
	while (__atomic_load_n(turn, __ATOMIC_ACQUIRE) == to)
		syscall(SYS_futex, turn, FUTEX_WAIT, to, NULL);
}

static void start_process(void)
{
	turn = mmap(NULL, sizeof(*turn), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	REQUIRE(turn != MAP_FAILED);
	if (fork())
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	while (!__atomic_load_n(turn, __ATOMIC_ACQUIRE))
		syscall(SYS_futex, turn, FUTEX_WAIT, 0, NULL);
	for (;;)
		hand_over(0);
}

static void call_process(long times)
{
	while (times--)
		hand_over(1);
}

const struct operation operations[] = {
	{ "empty", call_empty, sandbox_zlib },
	{ "process", call_process, start_process },
	{ "zlib", deflate_blocks, sandbox_zlib },
	{ "zlib-native", deflate_blocks, link_zlib },
	{ "mbedtls", hash_blocks, sandbox_mbed_tls },
	{ "mbedtls-native", hash_blocks, link_mbed_tls },
	{ "open", open_call_close, sandbox_zlib },
	{ "open-last", open_call_close, sandbox_many },
	{ "reset", reset_and_call, sandbox_zlib },
	{ 0 },
};
