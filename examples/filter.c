/* A parent domain watches and refuses the opens of its child, and denies it every write. */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <jenny.h>

static void custom_open_filter(trace_info_t *ti)
{
	if (IS_SYSCALL_ENTER(ti)) {
		printf("Domain %d is about to open file: %s\n", ti->did, (char *)ti->args[0]);
		SYSFILTER_RETURN(ti, -EACCES);
	}
}

static int untrusted(void)
{
	FILE *file = fopen("/etc/passwd", "r");

	printf("fopen: %s\n", file ? "opened" : strerror(errno));
	printf("write: %s\n", write(STDOUT_FILENO, "hello\n", 6) < 0 ? strerror(errno) : "done");
	return file ? fclose(file) : 0;
}

int main(void)
{
	int domain_id = jenny_init(NULL) ?: jenny_domain_create(JENNY_HOST_WRITE);
	int (*run)(void) = domain_id < 0 ? NULL : jenny_dcall_create(domain_id, untrusted, "i()");

	if (!run || jenny_sysfilter_domain(domain_id, SYS_write, SYSCALL_DENIED) ||
	    jenny_sysfilter_domain(domain_id, SYS_open, custom_open_filter))
		errx(1, "%s", jenny_error());
	/* The child may not write, so its lines wait in the buffer for the parent. */
	setvbuf(stdout, NULL, _IOFBF, BUFSIZ);
	return run();
}
