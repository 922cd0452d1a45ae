/* Signs standard input with a key that never enters this program's own memory. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>

#include <jenny.h>

#include "keeper/keeper.h"

int main(int argc, char **argv)
{
	const struct jenny_lib_options options = { .size = sizeof(options),
						   .flags = JENNY_LIB_VAULT };
	jenny_lib *vault = jenny_init(NULL) ? NULL : jenny_dlopen("$ORIGIN/libkeeper.so", &options);
	int fd = argc == 2 ? open(argv[1], O_RDONLY) : -1;

	if (!vault)
		errx(1, "%s", jenny_error());
	if (fd < 0)
		errx(2, "usage: vault KEY-FILE");
	__auto_type start = JENNY_DLSYM(vault, int, keeper_start, int, struct counter *);
	__auto_type sign = JENNY_DLSYM(vault, int, keeper_sign, size_t);
	struct counter *counter = jenny_malloc(vault, sizeof(*counter));

	if (!start || !sign || !counter || jenny_fd_give(fd, jenny_lib_domain(vault)))
		errx(1, "%s", jenny_error());
	if (start(fd, counter))
		errx(1, "the vault cannot take the key");
	if (jenny_lib_seal(vault))
		errx(1, "%s", jenny_error());

	/* From here on, no fault in this program can show the key. */
	size_t size = fread(counter->message, 1, sizeof(counter->message), stdin);

	if (getchar() != EOF || sign(size))
		errx(1, "only %zu bytes can be signed", sizeof(counter->message));
	for (size_t i = 0; i < sizeof(counter->signature); i++)
		printf("%02x", counter->signature[i]);
	putchar('\n');
	return jenny_dlclose(vault);
}
