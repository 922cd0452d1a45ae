/* Usage: check-code FILE    Fails the build if the monitor's compiled code holds a hit. */
#include <err.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "code/scan.h"

int main(int argc, char **argv)
{
	int fd = argc == 2 ? open(argv[1], O_RDONLY) : -1;
	struct stat file;
	const u8 *code;

	if (fd < 0 || fstat(fd, &file) ||
	    (code = mmap(NULL, file.st_size, PROT_READ, MAP_PRIVATE, fd, 0)) == MAP_FAILED)
		err(1, "the monitor's code cannot be read");
	if (!scan_is_clean(code, file.st_size))
		errx(1, "the monitor's own code could change keys; build it with other CFLAGS");
	return 0;
}
