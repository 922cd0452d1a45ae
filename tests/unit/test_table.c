/*
 * The table, argument copies and the rules between domains, on the real kernel with a stand-in
 * for the gates. Domain 0 owns all; domains 1 and 2 own only their own.
 */
#include <asm/prctl.h>
#include <setjmp.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "syscall/table.h"

#include <cmocka.h>

/* The rules that are not included below are never reached. */
#undef DECLARE_CHECK
#define DECLARE_CHECK(function) __attribute__((weak)) long function(struct call *call);
#define SYSCALL(number, name, rule, ...) DECLARE_##rule(rule_##name)
#include "syscall/table.def"
#undef SYSCALL

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "base/format.c"
#include "engine/run.c"
#include "filters/base/descriptor.c"
#include "filters/base/inspect.c"
#include "filters/base/object.c"
#include "filters/base/open.c"
#include "filters/base/paths.c"
#include "filters/base/process.c"
#include "filters/base/socket.c"
#include "monitor/fd.c"
#include "syscall/args.c"
#include "syscall/view.c"

#include "syscall/table.c"
/* NOLINTEND(bugprone-suspicious-include) */

#include "test_table_monitor.h"

#define CALL(id, name, ...)                                                                        \
	((struct call){ .domain = &domains[id], .nr = NR_##name, .arg = { __VA_ARGS__ } })
#define RUN(...) run(CALL(__VA_ARGS__))
#define P(pointer) ((unsigned long)(pointer))

static long run(struct call call)
{
	long result = syscall_run(&call);

	thread.args_used = 0;
	return result;
}

static long run_captured(struct call call)
{
	struct args_snapshot snapshot;
	long result = args_capture(&call, &snapshot);

	if (!result)
		result = args_finish(&call, &snapshot,
				     args_verify(&call, &snapshot) ?: syscall_run(&call));
	thread.args_used = 0;
	return result;
}

static void rows_are_complete(void **state)
{
	(void)state;
	for (long nr = 0; nr < SYSCALL_COUNT; nr++) {
		const struct syscall_desc *desc = syscall_find(nr);

		assert_int_equal(desc->name != NULL, nr <= 335 || nr >= 424);
		if (desc->name)
			assert_int_equal(syscall_number(desc->name), nr);
		for (int i = 0; i < 6; i++)
			if (desc->arg[i].kind && desc->arg[i].ref != ARG_NO_REF)
				assert_int_not_equal(desc->arg[desc->arg[i].ref].kind, ARG_NONE);
	}
	assert_int_equal(syscall_find(-1)->rule, RULE_UNKNOWN);
	assert_int_equal(RUN(0, rseq, 0), -ENOSYS);
}

static void common_calls_are_fast(void **state)
{
	static const long fast[] = { NR_read, NR_write, NR_futex,  NR_newfstatat, NR_getdents64,
				     NR_poll, NR_kill,	NR_tgkill, NR_sendmsg,	  NR_msync };
	static const long slow[] = { NR_openat, NR_close, NR_mmap, NR_ptrace, NR_accept, NR_rseq };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(fast); i++) {
		assert_true(syscall_is_fast(fast[i], &domains[0]));
		assert_int_equal(syscall_is_fast(fast[i], &domains[1]), fast[i] == NR_futex);
	}
	for (size_t i = 0; i < ARRAY_SIZE(slow); i++)
		assert_false(syscall_is_fast(slow[i], &domains[0]));
}

static void descriptors_have_owners(void **state)
{
	long fd = RUN(1, memfd_create, P("file"), 0);
	char path[FD_PATH_SIZE];

	(void)state;
	fd_path(path, (int)fd);
	assert_int_equal(RUN(1, write, fd, P("x"), 1), 1);
	assert_int_equal(RUN(0, write, fd, P("x"), 1), 1);
	assert_int_equal(RUN(2, write, fd, P("x"), 1), -EBADF);
	assert_int_equal(RUN(2, close, fd), -EBADF);
	assert_int_equal(RUN(2, dup2, 2, fd), -EBADF);
	assert_int_equal(RUN(2, close_range, fd, fd, 0), 0);
	assert_int_equal(RUN(2, open, P(path), O_RDONLY), -EACCES);
	assert_int_equal(RUN(2, open, P(path), O_PATH), -EACCES);
	assert_int_equal(RUN(2, truncate, P(path), 0), -EACCES);
	assert_int_equal(RUN(1, close, RUN(1, open, P(path), O_RDONLY)), 0);
	assert_int_equal(RUN(1, truncate, P(path), 0), 0);
	assert_int_equal(RUN(1, dup2, fd, 300), 300);

	assert_int_equal(fd_give(&domains[2], (int)fd, &domains[2]), -EBADF);
	assert_int_equal(fd_give(&domains[1], (int)fd, &domains[2]), 0);
	assert_int_equal(RUN(2, write, fd, P("x"), 1), 1);
	base_rules_forget_domain(2);
	assert_int_equal(fcntl((int)fd, F_GETFD), -1);

	assert_int_equal(RUN(1, write, 2, P(""), 0), 0);
	assert_int_equal(RUN(1, close, 2), -EBADF);
	assert_int_equal(RUN(1, dup2, 300, 2), -EBADF);
}

static void a_pin_delays_a_close(void **state)
{
	int fd = (int)RUN(0, eventfd, 0);

	(void)state;
	assert_int_equal(fd_pin(NULL, fd), 0);
	assert_int_equal(fd_lock(&domains[0], fd), -EBUSY);
	assert_int_equal(RUN(0, close, fd), 0);
	assert_int_equal(RUN(0, close, fd), -EBADF);
	assert_int_equal(fcntl(fd, F_GETFD), 0);
	fd_unpin(fd);
	assert_int_equal(fcntl(fd, F_GETFD), -1);
}

static void numbers_in_structures_have_owners(void **state)
{
	int ends[2], other = (int)RUN(2, eventfd, 0);
	struct pollfd polled[2] = { { 0, POLLOUT, 0 }, { other, POLLOUT, 0 } };
	int control[6] = { CMSG_LEN(sizeof(int)), 0, SOL_SOCKET, SCM_RIGHTS, other };
	struct msghdr message = { .msg_control = control, .msg_controllen = sizeof(control) };
	u64 set = BIT(other);

	(void)state;
	assert_int_equal(RUN(1, socketpair, AF_UNIX, SOCK_DGRAM, 0, P(ends)), 0);
	polled[0].fd = ends[0];
	assert_int_equal(RUN(1, poll, P(polled), 2, 0), 2);
	assert_true(polled[0].revents == POLLOUT && polled[1].revents == POLLNVAL);
	assert_int_equal(polled[1].fd, other);
	assert_int_equal(RUN(1, select, 64, 0, P(&set), 0, 0), -EBADF);
	assert_int_equal(RUN(2, select, 64, 0, P(&set), 0, 0), 1);

	assert_int_equal(RUN(1, sendmsg, ends[0], P(&message), 0), -EBADF);
	control[4] = ends[0];
	assert_int_equal(run_captured(CALL(1, sendmsg, ends[0], P(&message), 0)), 0);
	assert_int_equal(run_captured(CALL(1, recvmsg, ends[1], P(&message), 0)), 0);
	assert_int_not_equal(control[4], ends[0]);
	assert_int_equal(RUN(2, close, control[4]), -EBADF);
	assert_int_equal(RUN(1, close, control[4]), 0);
}

static void the_process_belongs_to_the_top(void **state)
{
	long queue = RUN(1, msgget, IPC_PRIVATE, 0600);
	int timer;

	(void)state;
	assert_int_equal(RUN(2, msgctl, queue, IPC_RMID), -EINVAL);
	assert_int_equal(RUN(1, msgctl, queue, IPC_RMID), 0);
	assert_int_equal(RUN(1, timer_create, CLOCK_MONOTONIC, 0, P(&timer)), 0);
	assert_int_equal(RUN(2, timer_delete, timer), -EINVAL);
	assert_int_equal(RUN(1, timer_delete, timer), 0);
	assert_int_equal(RUN(1, chdir, P(".")), -EPERM);
	assert_int_equal(RUN(0, chdir, P(".")), 0);
	assert_int_equal(RUN(1, umask, 0), -EPERM);
	assert_int_equal(RUN(1, kill, 0, 0), -EPERM);
	assert_int_equal(RUN(1, tgkill, getpid(), gettid(), 0), 0);
}

static void copies_carry_any_amount(void **state)
{
	static char in[3 * ARGS_SIZE], out[sizeof(in) + 2];
	struct iovec parts[] = { { out, 5 }, { NULL, 0 }, { out + 5, sizeof(out) - 5 } };
	long fd = RUN(0, memfd_create, P("file"), 0);

	(void)state;
	for (size_t i = 0; i < sizeof(in); i++)
		in[i] = (char)(i % 251);
	out[sizeof(in)] = '!';
	assert_int_equal(run_captured(CALL(0, write, fd, P(in), sizeof(in))), sizeof(in));
	assert_int_equal(run_captured(CALL(0, preadv, fd, P(parts), 3, 0)), sizeof(in));
	assert_memory_equal(in, out, sizeof(in));
	assert_int_equal(out[sizeof(in)], '!');
	assert_int_equal(run_captured(CALL(0, write, fd, WINDOW_HEAP, 1)), -EFAULT);
	assert_int_equal(run_captured(CALL(0, readv, fd, P(parts), 5000)), -EINVAL);
}

static void an_address_is_cut_to_its_room(void **state)
{
	struct sockaddr_un name = { .sun_path = "kept" };
	long fd = RUN(0, socket, AF_UNIX, SOCK_DGRAM, 0);
	socklen_t length = 1;

	(void)state;
	assert_int_equal(run_captured(CALL(0, getsockname, fd, P(&name), P(&length))), 0);
	assert_int_equal(name.sun_family, AF_UNIX);
	assert_int_equal(length, sizeof(sa_family_t));
	assert_string_equal(name.sun_path, "kept");
}

static void changes_stay_inside_the_copies(void **state)
{
	char path[] = "/dev/null", buffer[8];
	struct call call = CALL(0, readlink, P(path), P(buffer), sizeof(buffer));
	struct args_snapshot snapshot;

	(void)state;
	assert_int_equal(args_capture(&call, &snapshot), 0);
	path[0] = 'x';
	assert_string_equal((char *)call.arg[0], "/dev/null");
	call.arg[2]--;
	assert_int_equal(args_verify(&call, &snapshot), 0);
	call.arg[2] += 2;
	assert_int_equal(args_verify(&call, &snapshot), -EINVAL);
	call.arg[2]--;
	((char *)call.arg[0])[sizeof(path) - 1] = 'x';
	assert_int_equal(args_verify(&call, &snapshot), -EINVAL);
	assert_int_equal(args_finish(&call, &snapshot, -EPERM), -EPERM);
	assert_int_equal(call.arg[0], P(path));
}

static void new_calls_show_as_old_ones(void **state)
{
	struct open_how how = { .flags = O_RDWR };
	struct call call = CALL(0, openat2, 7, P("file"), P(&how), sizeof(how));
	struct args_snapshot snapshot;
	struct call_view view;

	(void)state;
	assert_int_equal(args_capture(&call, &snapshot), 0);
	assert_true(view_make(&call, &view));
	assert_true(view.nr == NR_open && view.arg[1] == O_RDWR && view.directory[0] == 7);
	assert_string_equal((char *)view.arg[0], "file");
	view.arg[1] = O_RDONLY;
	assert_int_equal(view_apply(&call, &view), 0);
	assert_int_equal(((struct open_how *)call.arg[2])->flags, O_RDONLY);

	call = CALL(0, newfstatat, 7, P(""), 0, AT_EMPTY_PATH);
	assert_int_equal(args_capture(&call, &snapshot), 0);
	assert_true(view_make(&call, &view) && view.nr == NR_fstat && view.arg[0] == 7);
	call = CALL(0, newfstatat, 7, P("file"), 0, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW);
	assert_int_equal(args_capture(&call, &snapshot), 0);
	assert_true(view_make(&call, &view) && view.nr == NR_lstat);
	assert_true(view_covers(NR_rmdir, NR_unlinkat) && !view_covers(NR_open, NR_read));
}

static void swap_files_are_recognised(void **state)
{
	char named[] = "/dev/null                               file\t\t1020\t\t0\t\t-2";
	char renamed[] = "/dev/zero                               file\t\t1020\t\t0\t\t-2";
	char partition[] = "/dev/null                               partition\t1020\t\t0\t\t-2";
	struct stat file, of_that_size = { .st_size = 1 << 20 };
	int fd = (int)RUN(0, memfd_create, P("swap"), 0);

	(void)state;
	assert_int_equal(stat("/dev/null", &file), 0);
	assert_true(line_fits_file(named, &file));
	assert_true(line_fits_file(renamed, &of_that_size));
	assert_false(line_fits_file(partition, &file));
	assert_int_equal(ftruncate(fd, of_that_size.st_size), 0);
	assert_false(has_swap_signature(fd));
	assert_int_equal(pwrite(fd, "SWAPSPACE2", 10, 4086), 10);
	assert_true(has_swap_signature(fd));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rows_are_complete),
		cmocka_unit_test(common_calls_are_fast),
		cmocka_unit_test(descriptors_have_owners),
		cmocka_unit_test(a_pin_delays_a_close),
		cmocka_unit_test(numbers_in_structures_have_owners),
		cmocka_unit_test(the_process_belongs_to_the_top),
		cmocka_unit_test(copies_carry_any_amount),
		cmocka_unit_test(an_address_is_cut_to_its_room),
		cmocka_unit_test(changes_stay_inside_the_copies),
		cmocka_unit_test(new_calls_show_as_old_ones),
		cmocka_unit_test(swap_files_are_recognised),
	};

	return cmocka_run_group_tests(tests, stand_in_start, NULL);
}
