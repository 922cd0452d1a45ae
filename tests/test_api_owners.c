/* Each rule between domains: an isolated child is refused the root's thing, and has its own. */
#include <linux/fs.h>
#include <linux/mempolicy.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/ipc.h>
#include <sys/msg.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "api.h"

#define SYS_mseal 462
#define F_DUPFD_QUERY 1027
#define HUGE_PAGE (2UL << 20)
#define P(pointer) ((long)(pointer))

/* Makes the call as the child. Arguments that are left out are zero. */
#define CHILD(name, ...) call_as_child(SYS_##name, (const long[6]){ __VA_ARGS__ })
/* A copy of @value in the child's memory. */
#define LENT(...) lend(&(__VA_ARGS__), sizeof(__VA_ARGS__))

static int child;
static char *room;
static typeof(&bare_syscall6) enter_child;

static void start(void)
{
	child = new_domain(0);
	room = checked(jenny_mmap(child, 4 * PAGE, READ_WRITE));
	enter_child = DCALL(child, bare_syscall6, "l(lllllll)");
}

static long call_as_child(long nr, const long args[6])
{
	return enter_child(nr, args[0], args[1], args[2], args[3], args[4], args[5]);
}

static long lend(const void *data, size_t size)
{
	room += (size + 15) & ~15UL;
	return P(memcpy(room - ((size + 15) & ~15UL), data, size));
}

static long link_to(int fd)
{
	char path[32];

	CHECK(snprintf(path, sizeof(path), "/proc/self/fd/%d", fd) > 0);
	return LENT(path);
}

static void mappings_have_owners(void)
{
	static const int advice[] = { MADV_DONTNEED, MADV_FREE, MADV_WIPEONFORK, MADV_DONTFORK,
				      MADV_PAGEOUT };
	long *roots, *own;

	start();
	roots = new_word(JENNY_ROOT, 7);
	own = new_word(child, 8);
	CHECK_EQ(CHILD(munmap, P(roots), PAGE), -EPERM);
	CHECK_EQ(CHILD(mprotect, P(roots), PAGE, PROT_READ), -EPERM);
	CHECK_EQ(CHILD(mseal, P(roots), PAGE), -EPERM);
	CHECK_EQ(CHILD(mmap, P(roots), PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED, -1), -EPERM);
	CHECK_EQ(CHILD(mremap, P(roots), PAGE, 2 * PAGE, MREMAP_MAYMOVE), -EPERM);
	CHECK_EQ(CHILD(mremap, P(own), PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, P(roots)),
		 -EPERM);
	CHECK_EQ(CHILD(prctl, PR_SET_VMA, PR_SET_VMA_ANON_NAME, P(roots), PAGE), -EPERM);
	for (size_t i = 0; i < COUNT(advice); i++) {
		CHECK_EQ(CHILD(madvise, P(roots), PAGE, advice[i]), -EPERM);
		CHECK_EQ(CHILD(madvise, P(own), PAGE, advice[i]), 0);
	}
	CHECK(*roots == 7 && *own == 0);
	CHECK_EQ(CHILD(mprotect, P(own), PAGE, PROT_READ), 0);
	CHECK_EQ(CHILD(munmap, P(own), PAGE), 0);
}

/* The child's page would keep its key, and pass for the root's. */
static void a_move_with_a_gap_is_refused(void)
{
	char *source = map_pages(3, READ_WRITE), *target;

	start();
	target = checked(jenny_mmap(child, 3 * PAGE, READ_WRITE));
	CHECK(!munmap(source + PAGE, PAGE));
	CHECK_ERRNO(mremap(source, 3 * PAGE, 3 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, target),
		    EFAULT);
	CHECK_ERRNO(mremap(source, PAGE, PAGE, MREMAP_FIXED, target), EINVAL);
	CHECK_EQ(poke_from(child, (long *)target, 1), 0);
	CHECK(mremap(source, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, target) == target);
	CHECK_EQ(poke_from(child, (long *)target, 1), -1);
}

static void *sleep_for_good(void *unused)
{
	pause();
	return unused;
}

static void a_segment_is_attached_out_of_sight(void)
{
	long id, reader, address;
	pid_t remover;

	start();
	id = CHILD(shmget, IPC_PRIVATE, PAGE, 0600);
	reader = new_domain(JENNY_HOST_READ);
	address = CHILD(shmat, id);
	/* Removed by another process, it lasts as long as this one, and stays the child's. */
	remover = fork();
	if (!remover)
		_exit(shmctl((int)id, IPC_RMID, NULL));
	CHECK(!wait_for(remover) && address > 0);
	CHECK_EQ(peek_from((int)reader, (long *)address), -1);
	start_thread(sleep_for_good, NULL);
	CHECK_EQ(CHILD(shmat, id), -EPERM);
	CHECK_EQ(jenny_domain_free((int)reader), 0);
	CHECK(CHILD(shmat, id) > 0);
	CHECK_EQ(jenny_domain_release_child(child), 0);
	CHECK_EQ(CHILD(shmat, id), -EPERM);
}

static void ranges_have_owners(void)
{
	static const long calls[] = { SYS_mlock, SYS_mlock2, SYS_munlock,
				      SYS_msync, SYS_mbind,  SYS_set_mempolicy_home_node };
	long roots, own;

	start();
	roots = P(new_word(JENNY_ROOT, 7));
	own = P(new_word(child, 8));
	for (size_t i = 0; i < COUNT(calls); i++) {
		CHECK_EQ(call_from(child, calls[i], roots, PAGE, 0), -EPERM);
		/* A container may refuse the calls for NUMA. */
		CHECK_EQ(call_as_child(calls[i], (const long[6]){ own, PAGE }),
			 bare_syscall6(calls[i], own, PAGE, 0, 0, 0, 0));
	}
	CHECK_EQ(CHILD(mlock, own, PAGE), 0);
	CHECK_EQ(CHILD(mlock, roots + 1, 0), -EPERM);
	CHECK_EQ(CHILD(munlock, roots + 1, 0), -EPERM);
	CHECK_EQ(CHILD(mlock, own + PAGE - 1, -PAGE), -EPERM);
	CHECK_EQ(CHILD(mincore, roots, PAGE, own), -EPERM);
	CHECK_EQ(CHILD(mincore, own, PAGE, own), 0);
	CHECK_EQ(CHILD(get_mempolicy, own, 0, 0, roots, MPOL_F_ADDR), -EPERM);
	CHECK_EQ(CHILD(move_pages, 0, 1, LENT(roots), 0, own), -EPERM);
}

/* The kernel would round the length up to 2 MB, over the root's page at the end. */
static void huge_pages_are_rounded_before_the_check(void)
{
	const long flags = MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE;
	long place, file, *last;

	start();
	place = P(checked(jenny_mmap(child, 2 * HUGE_PAGE, READ_WRITE)));
	place = (place + HUGE_PAGE - 1) & -HUGE_PAGE;
	last = mmap((char *)place + HUGE_PAGE - PAGE, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED, -1,
		    0);
	*last = 7;
	file = CHILD(memfd_create, LENT("huge"), MFD_HUGETLB);
	CHECK(file >= 0);
	CHECK_EQ(CHILD(mmap, place, PAGE, PROT_READ, flags | MAP_ANONYMOUS | MAP_HUGETLB, -1),
		 -EPERM);
	CHECK_EQ(CHILD(mmap, place, PAGE, PROT_READ, flags, file), -EPERM);
	CHECK_EQ(*last, 7);

	CHECK_EQ(munmap(last, PAGE), 0);
	CHECK_EQ(CHILD(mmap, P(last), PAGE, PROT_READ, ANONYMOUS | MAP_FIXED, -1), last);
	CHECK_EQ(CHILD(mmap, place, PAGE, PROT_READ, flags, file), place);
	CHECK_EQ(CHILD(mremap, place, PAGE, PAGE, MREMAP_MAYMOVE), -EINVAL);
	CHECK_EQ(CHILD(munmap, place, HUGE_PAGE), 0);
}

/* PROT_GROWSDOWN widens a call to the start of the mapping. */
static void only_the_roots_stack_grows_down(void)
{
	const int prot = READ_WRITE | PROT_GROWSDOWN;
	long pages, stack = P(__builtin_frame_address(0)) & -PAGE;

	start();
	pages = CHILD(mmap, 0, 2 * PAGE, READ_WRITE, ANONYMOUS | MAP_GROWSDOWN, -1);
	CHECK(pages > 0);
	CHECK_EQ(CHILD(mprotect, pages + PAGE, PAGE, prot), -EINVAL);
	CHECK_EQ(CHILD(mprotect, stack, PAGE, prot), -EPERM);
	CHECK_EQ(mprotect((void *)stack, PAGE, prot), 0);
}

static void the_break_is_the_roots(void)
{
	long *heap;

	start();
	heap = sbrk(4 * PAGE);
	heap[2 * PAGE / sizeof(long)] = 7;
	CHECK_EQ(CHILD(brk, P(heap)), 0);
	CHECK_EQ(heap[2 * PAGE / sizeof(long)], 7);
}

static long send_descriptor(int socket, int fd)
{
	struct cmsghdr header = { CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
	struct msghdr message = { .msg_control = (void *)LENT(header),
				  .msg_controllen = CMSG_SPACE(sizeof(fd)) };

	/* It lands right behind the header. */
	LENT(fd);
	return CHILD(sendmsg, socket, LENT(message));
}

/* The kernel's own answer depends on the file system, but is never EBADF. */
#define CHECK_USE(result) CHECK_EQ((result) == -EBADF, refused)

static void use_in_every_way(int fd, bool refused)
{
	long own = CHILD(open, LENT("own"), O_CREAT | O_RDWR, 0600), set = 1L << fd;
	struct pollfd *entry = (void *)LENT((struct pollfd){ .fd = fd });
	int *ends = (int *)LENT(set);

	CHECK_EQ(CHILD(socketpair, AF_UNIX, SOCK_DGRAM, 0, P(ends)), 0);
	CHECK_USE(CHILD(read, fd, P(room), 1));
	CHECK_USE(CHILD(mmap, 0, PAGE, PROT_READ, MAP_SHARED, fd));
	CHECK_USE(CHILD(ioctl, own, FICLONE, fd));
	CHECK_USE(CHILD(ioctl, own, FICLONERANGE, LENT((struct file_clone_range){ .src_fd = fd })));
	CHECK_USE(CHILD(fcntl, own, F_DUPFD_QUERY, fd));
	CHECK_USE(CHILD(epoll_ctl, CHILD(epoll_create1, 0), EPOLL_CTL_DEL, fd));
	CHECK_USE(CHILD(select, fd + 1, LENT(set), 0, 0, LENT((struct timeval){ 0 })));
	CHECK_USE(CHILD(linkat, fd, LENT(""), AT_FDCWD, LENT("link"), AT_EMPTY_PATH));
	CHECK_USE(send_descriptor(ends[0], fd));
	CHECK_EQ(CHILD(poll, P(entry), 1), refused);
	CHECK(entry->fd == fd && entry->revents == (refused ? POLLNVAL : 0));
	CHECK_USE(CHILD(dup2, own, fd));
	CHECK_USE(CHILD(close, fd));
}

static void descriptors_have_owners_wherever_they_stand(void)
{
	int fd = open("file", O_CREAT | O_RDWR, 0600), process = pidfd_open(getpid(), 0);

	start();
	use_in_every_way(fd, true);
	CHECK_EQ(CHILD(waitid, P_PIDFD, process, 0, WEXITED | WNOHANG), -EBADF);
	CHECK_EQ(CHILD(close_range, 0, ~0U), 0);
	CHECK(!(jenny_fd_give(fd, child) | jenny_fd_give(process, child)));
	CHECK_EQ(CHILD(waitid, P_PIDFD, process, 0, WEXITED | WNOHANG), -ECHILD);
	use_in_every_way(fd, false);
}

static void poll_leaves_any_number_as_it_was(void)
{
	struct pollfd *entry;

	start();
	entry = (void *)LENT((struct pollfd){ .fd = INT32_MAX });
	CHECK_EQ(CHILD(poll, P(entry), 1), 1);
	CHECK(entry->fd == INT32_MAX && entry->revents == POLLNVAL);
}

static void links_to_descriptors_have_owners(void)
{
	int fd = open(".", O_TMPFILE | O_RDWR, 0600);
	long name;

	start();
	name = LENT("name");
	CHECK_EQ(write(fd, "secret", 6), 6);
	CHECK_EQ(symlink((char *)link_to(fd), "alias"), 0);
	CHECK_EQ(CHILD(open, link_to(fd), O_RDONLY), -EACCES);
	CHECK_EQ(CHILD(open, LENT("alias"), O_PATH), -EACCES);
	CHECK_EQ(CHILD(truncate, link_to(fd), 0), -EACCES);
	CHECK_EQ(CHILD(linkat, AT_FDCWD, link_to(fd), AT_FDCWD, name, AT_SYMLINK_FOLLOW), -EACCES);
	CHECK_EQ(lseek(fd, 0, SEEK_END), 6);

	CHECK_EQ(jenny_fd_give(fd, child), 0);
	CHECK(CHILD(open, link_to(fd), O_RDONLY) >= 0);
	CHECK_EQ(CHILD(truncate, link_to(fd), 0), 0);
	CHECK_EQ(CHILD(linkat, AT_FDCWD, link_to(fd), AT_FDCWD, name, AT_SYMLINK_FOLLOW), 0);
}

static void objects_have_owners(void)
{
	int segment = shmget(IPC_PRIVATE, PAGE, 0600), queue = msgget(IPC_PRIVATE, 0600), timer;
	int semaphore = semget(IPC_PRIVATE, 1, 0600);
	long refused[3], own;

	start();
	refused[0] = CHILD(shmat, segment);
	refused[1] = CHILD(msgctl, queue, IPC_RMID);
	refused[2] = CHILD(semctl, semaphore, 0, GETVAL);
	CHECK(!(shmctl(segment, IPC_RMID, NULL) | msgctl(queue, IPC_RMID, NULL) |
		semctl(semaphore, 0, IPC_RMID)));
	CHECK(refused[0] == -EINVAL && refused[1] == -EINVAL && refused[2] == -EINVAL);
	CHECK_EQ(syscall(SYS_timer_create, CLOCK_MONOTONIC, NULL, &timer), 0);
	CHECK_EQ(CHILD(timer_delete, timer), -EINVAL);

	own = CHILD(shmget, IPC_PRIVATE, PAGE, 0600);
	CHECK_EQ(CHILD(shmdt, CHILD(shmat, own)), 0);
	CHECK_EQ(CHILD(shmctl, own, IPC_RMID), 0);
}

static void a_domains_things_end_with_it(void)
{
	long fd, segment, id, attached;
	int timer;

	start();
	fd = CHILD(eventfd, 0);
	id = LENT(child);
	CHECK_EQ(CHILD(timer_create, CLOCK_MONOTONIC, 0, id), 0);
	timer = *(int *)id;
	segment = CHILD(shmget, IPC_PRIVATE, PAGE, 0600);
	id = child;
	CHECK_EQ(jenny_domain_free(child), 0);
	do
		start();
	while (child != id && !jenny_domain_free(child));
	attached = CHILD(shmat, segment);
	CHECK_EQ(shmctl((int)segment, IPC_RMID, NULL), 0);
	CHECK_EQ(attached, -EINVAL);
	CHECK_ERRNO(fcntl((int)fd, F_GETFD), EBADF);
	CHECK_ERRNO(syscall(SYS_timer_delete, timer), EINVAL);
}

static void the_process_belongs_to_the_top_domain(void)
{
	pid_t other = fork();
	struct rlimit limit;

	if (!other)
		_exit(pause());
	start();
	CHECK_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
	CHECK_EQ(CHILD(prlimit64, 0, RLIMIT_NOFILE, LENT(limit)), -EPERM);
	CHECK_EQ(CHILD(prlimit64, 0, RLIMIT_NOFILE, 0, LENT(limit)), 0);
	CHECK_EQ(CHILD(setuid, getuid()), -EPERM);
	CHECK_EQ(CHILD(chdir, LENT(".")), -EPERM);
	CHECK_EQ(CHILD(umask, 0), -EPERM);
	CHECK_EQ(CHILD(alarm, 0), -EPERM);
	CHECK_EQ(CHILD(prctl, PR_SET_CHILD_SUBREAPER, 1), -EPERM);
	CHECK_EQ(CHILD(execve, LENT("/bin/false")), -EPERM);
	CHECK_EQ(CHILD(exit, 1), -EPERM);
	CHECK_EQ(CHILD(kcmp, getpid(), getpid()), -EPERM);
	CHECK_EQ(CHILD(open, LENT("/proc/self/environ"), O_RDONLY), -EACCES);
	CHECK(CHILD(open, LENT("/proc/self/status"), O_RDONLY) >= 0);
	CHECK_EQ(CHILD(kill, other, 0), -EPERM);
	CHECK_EQ(CHILD(kill, getpid(), 0), 0);
	CHECK_EQ(CHILD(fcntl, CHILD(eventfd, 0), F_SETOWN, other), -EPERM);
	CHECK_EQ(CHILD(ioctl, CHILD(socket, AF_UNIX, SOCK_DGRAM), FIOSETOWN, LENT(other)), -EPERM);
}

static const struct test_case cases[] = {
	{ CASE(mappings_have_owners), .flags = GUARD },
	{ CASE(ranges_have_owners), .flags = GUARD },
	{ CASE(a_move_with_a_gap_is_refused), .flags = GUARD },
	{ CASE(a_segment_is_attached_out_of_sight), .flags = GUARD },
	{ CASE(huge_pages_are_rounded_before_the_check), .flags = GUARD },
	{ CASE(only_the_roots_stack_grows_down), .flags = GUARD },
	{ CASE(the_break_is_the_roots), .flags = GUARD },
	{ CASE(descriptors_have_owners_wherever_they_stand), .flags = GUARD },
	{ CASE(poll_leaves_any_number_as_it_was), .flags = GUARD },
	{ CASE(links_to_descriptors_have_owners), .flags = GUARD },
	{ CASE(objects_have_owners), .flags = GUARD },
	{ CASE(a_domains_things_end_with_it), .flags = GUARD },
	{ CASE(the_process_belongs_to_the_top_domain), .flags = GUARD },
};

TEST_MAIN(cases)
