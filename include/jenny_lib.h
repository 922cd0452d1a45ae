/* Stock shared libraries, confined. jenny.h includes this file. */
#ifndef JENNY_LIB_H
#define JENNY_LIB_H

typedef struct jenny_lib jenny_lib;

#define JENNY_LIB_VAULT 0x1U /* it can be sealed */

struct jenny_lib_options {
	size_t size; /* sizeof(struct jenny_lib_options) */
	unsigned int flags;
	unsigned int threads; /* how many it may start for itself */
	size_t memory_limit; /* bytes that it may map, stacks aside; 0 for any number */
	unsigned int time_limit_ms; /* for one call, callbacks aside; 0 for any time */
	const jenny_policy *policy; /* grants what it lists, once the library is loaded */
	jenny_filter filter; /* decides the calls that would be denied, from then on too */
};

/* Loads @name, as dlopen() would find it, into a new domain. @options may be NULL. */
JENNY_API jenny_lib *jenny_dlopen(const char *name, const struct jenny_lib_options *options);

/* Ends the calls of other threads, and frees everything. No destructor runs. */
JENNY_API int jenny_dlclose(jenny_lib *lib);

/*
 * Returns a pointer that is called like the function; see jenny_dcall_create() for @signature.
 * If that is NULL, returns the address of a variable, for jenny_lib_read() and the like.
 */
JENNY_API void *jenny_dlsym(jenny_lib *lib, const char *name, const char *signature);

/* Returns a pointer through which the library, and only it, calls @function in the host. */
JENNY_API void *jenny_callback(jenny_lib *lib, void *function, const char *signature);

/* NULL while the library is healthy. Else what happened and where, until the reset. */
JENNY_API const char *jenny_lib_error(jenny_lib *lib);

/* Makes it as it was when loaded. Symbols and callbacks stay valid; memory and loans do not. */
JENNY_API int jenny_lib_reset(jenny_lib *lib);

/* From now on the host reaches only the functions that it has looked up, and the shared heap. */
JENNY_API int jenny_lib_seal(jenny_lib *lib);

/* For jenny_fd_give() and jenny_sysfilter_domain(). */
JENNY_API int jenny_lib_domain(jenny_lib *lib);

/* Memory that both sides can use. The library can change its contents, but cannot free it. */
JENNY_API void *jenny_malloc(jenny_lib *lib, size_t size);
JENNY_API void *jenny_calloc(jenny_lib *lib, size_t count, size_t size);
JENNY_API void *jenny_realloc(jenny_lib *lib, void *memory, size_t size);
JENNY_API char *jenny_strdup(jenny_lib *lib, const char *text);
JENNY_API int jenny_free(jenny_lib *lib, void *memory);

enum jenny_loan {
	JENNY_LEND_READ = 1,
	JENNY_LEND_WRITE, /* read and write */
};

/* Returns where the library sees @buffer. Its writes arrive there when the loan ends. */
JENNY_API void *jenny_lend(jenny_lib *lib, const void *buffer, size_t size, enum jenny_loan loan);
JENNY_API int jenny_unlend(jenny_lib *lib, void *lent);

/* For pointers that came from the library. They fail with EFAULT outside its memory. */
JENNY_API int jenny_lib_read(jenny_lib *lib, void *to, const void *from, size_t size);
JENNY_API int jenny_lib_write(jenny_lib *lib, void *to, const void *from, size_t size);

/* A copy from malloc() of a string of at most @limit characters. */
JENNY_API char *jenny_lib_string(jenny_lib *lib, const char *from, size_t limit);

/* @pointer if @size bytes there lie in one block of jenny_malloc() or one loan; else NULL. */
JENNY_API void *jenny_lib_pointer(jenny_lib *lib, const void *pointer, size_t size);

/* A plugin may define this, or use a constructor. Unless it returns 0, the program does not run. */
JENNY_API int jenny_plugin_init(void);

#ifndef __cplusplus

/*
 * These write the signature, and do not compile if the types differ from the declaration's:
 *
 *	__auto_type crc = JENNY_DLSYM(z, uLong, crc32, uLong, const Bytef *, uInt);
 *
 * They take 1 to 16 argument types; give void for none.
 */
#define JENNY_DLSYM(lib, result, name, ...)                                                        \
	((__typeof__(&(name)))jenny_dlsym(lib, JENNY_TEXT_(name),                                  \
					  JENNY_SIGNATURE_OF_(result, name, __VA_ARGS__)))
#define JENNY_CALLBACK(lib, result, name, ...)                                                     \
	((__typeof__(&(name)))jenny_callback(lib, (void *)(name),                                  \
					     JENNY_SIGNATURE_OF_(result, name, __VA_ARGS__)))
#define JENNY_SIGNATURE(result, ...)                                                               \
	((const char[]){ JENNY_LETTER_(result), '(', JENNY_LETTERS_(__VA_ARGS__), ')', 0 })

#define JENNY_TEXT_(name) #name
#define JENNY_SIGNATURE_OF_(result, name, ...)                                                     \
	_Generic(&(name), __typeof__(result)(*)(__VA_ARGS__) : JENNY_SIGNATURE(result, __VA_ARGS__))
#define JENNY_IS_(type, other) __builtin_types_compatible_p(type, other)
#define JENNY_VALUE_(type)                                                                         \
	(*__builtin_choose_expr(JENNY_IS_(type, void), (int *)0, (__typeof__(type) *)0))
#define JENNY_LETTER_(type)                                                                        \
	JENNY_PICK_(type, __builtin_classify_type(JENNY_VALUE_(type)),                             \
		    sizeof(__typeof__(JENNY_VALUE_(type))))

/* Classes 1 to 4 are integers, and 5 is pointers. No signature takes a '?'. */
#define JENNY_PICK_(type, class, size)                                                             \
	(JENNY_IS_(type, void)	   ? 'v' :                                                         \
	 JENNY_IS_(type, float)	   ? 'f' :                                                         \
	 JENNY_IS_(type, double)   ? 'd' :                                                         \
	 (class) == 5		   ? 'p' :                                                         \
	 (class) > 5 || (size) > 8 ? '?' :                                                         \
	 (size) == 8		   ? 'l' :                                                         \
				     'i')

/* clang-format off */
#define JENNY_LETTERS_(...) JENNY_17TH_(__VA_ARGS__, JENNY_16_, JENNY_15_, JENNY_14_, JENNY_13_, \
	JENNY_12_, JENNY_11_, JENNY_10_, JENNY_9_, JENNY_8_, JENNY_7_, JENNY_6_, JENNY_5_, JENNY_4_, \
	JENNY_3_, JENNY_2_, JENNY_LETTER_, 0)(__VA_ARGS__)
#define JENNY_17TH_(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, wanted, ...) wanted
/* clang-format on */
#define JENNY_2_(type, ...) JENNY_LETTER_(type), JENNY_LETTER_(__VA_ARGS__)
#define JENNY_3_(type, ...) JENNY_LETTER_(type), JENNY_2_(__VA_ARGS__)
#define JENNY_4_(type, ...) JENNY_LETTER_(type), JENNY_3_(__VA_ARGS__)
#define JENNY_5_(type, ...) JENNY_LETTER_(type), JENNY_4_(__VA_ARGS__)
#define JENNY_6_(type, ...) JENNY_LETTER_(type), JENNY_5_(__VA_ARGS__)
#define JENNY_7_(type, ...) JENNY_LETTER_(type), JENNY_6_(__VA_ARGS__)
#define JENNY_8_(type, ...) JENNY_LETTER_(type), JENNY_7_(__VA_ARGS__)
#define JENNY_9_(type, ...) JENNY_LETTER_(type), JENNY_8_(__VA_ARGS__)
#define JENNY_10_(type, ...) JENNY_LETTER_(type), JENNY_9_(__VA_ARGS__)
#define JENNY_11_(type, ...) JENNY_LETTER_(type), JENNY_10_(__VA_ARGS__)
#define JENNY_12_(type, ...) JENNY_LETTER_(type), JENNY_11_(__VA_ARGS__)
#define JENNY_13_(type, ...) JENNY_LETTER_(type), JENNY_12_(__VA_ARGS__)
#define JENNY_14_(type, ...) JENNY_LETTER_(type), JENNY_13_(__VA_ARGS__)
#define JENNY_15_(type, ...) JENNY_LETTER_(type), JENNY_14_(__VA_ARGS__)
#define JENNY_16_(type, ...) JENNY_LETTER_(type), JENNY_15_(__VA_ARGS__)

#endif

#endif
