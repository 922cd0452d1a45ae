/* What a helper does before it has a second thread. It reads nothing from the arena. */
#include <linux/prctl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "sandbox/helper/stub.h"
#include "supervisor/client.h"

extern HIDDEN char image_end[], gate_request[], gate_request_end[];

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

static void write_gate(u8 *table)
{
	memcpy(table + (GATE_REQUEST - GATE_TABLE), gate_request, gate_request_end - gate_request);
}

static void map_code(u8 *start, size_t size, void (*write)(u8 *start))
{
	require(sys(mmap, start, size, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE | MAP_POPULATE, -1, 0));
	write(start);
	require(sys(mprotect, start, size, PROT_READ | PROT_EXEC));
}

static void submit_to_supervisor(void)
{
	static struct supervisor_order order;
	long parts = require(sys(mmap, NULL, setup.parts_size, PROT_READ, MAP_PRIVATE,
				 require(receive_fd()), 0));
	int error;

	require(sys(close_range, HELPER_FIRST_FD, ~0U, 0));
	order.program = setup.supervisor;
	order.parts = (struct config_policy){ (void *)parts, setup.parts_size };
	error = supervisor_confine(&order);
	memcpy(control->text, order.why, sizeof(order.why));
	require(error);
	require(sys(munmap, parts, setup.parts_size));
	require(sys(close_range, HELPER_FIRST_FD, ~0U, 0));
}

void start_helper(void)
{
	require(sys(close_range, HELPER_FIRST_FD, ~0U, 0));
	require(sys(read, HELPER_SOCKET, &setup, sizeof(setup)) == sizeof(setup) ? 0 : -EIO);
	require(sys(prctl, PR_SET_DUMPABLE, !setup.sealed));
	require(sys(prctl, PR_SET_NO_NEW_PRIVS, 1));
	require(sys(setrlimit, RLIMIT_CORE, &(struct rlimit){ 0 }));

	/* The kernel's stack and the vDSO may lie where the host has put the arena. */
	require(sys(munmap, image_end, USER_END - (unsigned long)image_end));
	map_file(setup.arena, HEAP_SPAN, HEAP_START);
	map_file(setup.arena + HEAP_SPAN, MEMORY_SPAN, MEMORY_START - HEAP_SPAN);
	control = (struct control *)setup.arena;
	state = (struct state *)(setup.arena + HEAP_SPAN);
	map_code(setup.thunks, THUNKS_SPAN, thunks_write);
	map_code((u8 *)GATE_TABLE, PAGE_SIZE, write_gate);
	if (is_supervised())
		submit_to_supervisor();
	require(traps_install());
	require(filter_prepare());
	gate_make_workers();
}
