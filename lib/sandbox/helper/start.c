/* What a helper does before it has a second thread. It reads nothing from the arena. */
#include <linux/prctl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "sandbox/helper/stub.h"

extern HIDDEN char image_end[];

struct setup setup;
struct control *control;
struct state *state;

static long require(long result)
{
	if (is_error(result))
		sys(exit_group, EXIT_JENNY);
	return result;
}

long receive_fd(void)
{
	struct parcel parcel;
	const int *fd = parcel_wrap(&parcel, -EMFILE);

	return sys(recvmsg, HELPER_SOCKET, &parcel.header, 0) == 1 ? *fd : -EIO;
}

static void map_file(char *start, size_t size, size_t open_size)
{
	long fd = require(receive_fd());

	require(sys(mmap, start, size, PROT_NONE, MAP_SHARED | MAP_FIXED_NOREPLACE, fd, 0));
	require(sys(mprotect, start, open_size, PROT_READ | PROT_WRITE));
	sys(close, fd);
}

static void map_thunks(void)
{
	require(sys(mmap, setup.thunks, THUNKS_SPAN, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE | MAP_POPULATE, -1, 0));
	thunks_write(setup.thunks);
	require(sys(mprotect, setup.thunks, THUNKS_SPAN, PROT_READ | PROT_EXEC));
}

void start_helper(void)
{
	require(sys(close_range, HELPER_FIRST_FD, ~0U, 0));
	require(sys(read, HELPER_SOCKET, &setup, sizeof(setup)) == sizeof(setup) ? 0 : -EIO);
	require(sys(prctl, PR_SET_DUMPABLE, !setup.sealed));
	require(sys(prctl, PR_SET_NO_NEW_PRIVS, 1));
	require(sys(setrlimit, RLIMIT_CORE, &(struct rlimit){ 0 }));
	sys(prctl, PR_SET_NAME, "jenny-library");

	/* The kernel's stack and the vDSO may lie where the host has put the arena. */
	require(sys(munmap, image_end, USER_END - (unsigned long)image_end));
	map_file(setup.arena, HEAP_SPAN, HEAP_START);
	map_file(setup.arena + HEAP_SPAN, MEMORY_SPAN, MEMORY_START - HEAP_SPAN);
	control = (struct control *)setup.arena;
	state = (struct state *)(setup.arena + HEAP_SPAN);
	map_thunks();
	require(traps_install());
	require(filter_prepare());
	gate_make_workers();
}
