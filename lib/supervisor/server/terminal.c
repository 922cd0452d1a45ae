/* The caller's controlling terminal. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "filters/policy/caller.h"
#include "filters/policy/place.h"
#include "supervisor/server/job.h"

#define PTS_MAJOR 136

/* In /proc/PID/stat, counted from the name. */
#define FIELD_DEVICE 5
#define FIELD_FOREGROUND 6

/* 0 if there is no such process. */
static long read_field(int id, int field)
{
	char text[1024] = { 0 };
	const char *at;
	int fd;

	format(text, sizeof(text), "/proc/%d/stat", id);
	fd = open(text, O_RDONLY | O_CLOEXEC);
	at = read(fd, text, sizeof(text) - 1) > 0 ? strrchr(text, ')') : NULL;
	caller_return(fd);
	for (; at && field; field--)
		at = strchr(at + 1, ' ');
	return at ? strtol(at, NULL, 10) : 0;
}

bool terminal_find(char *path)
{
	dev_t device = (u32)read_field(job->task->tid, FIELD_DEVICE);
	struct stat file;

	if (major(device) == PTS_MAJOR)
		format(path, LOCAL_PATH_SIZE, "/dev/pts/%u", minor(device));
	else
		format(path, LOCAL_PATH_SIZE, "/dev/char/%u:%u", major(device), minor(device));
	return device && !stat(path, &file) && file.st_rdev == device;
}

/*
 * Only the caller can make this call, and the kernel reads the group anew. It takes none from
 * another session. Where the session has outsiders, the outcome is checked, through its leader.
 */
long terminal_set_group(int group)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	int leader = getsid(job->task->tid);
	long before, result, after;

	if (reach_is_member(leader))
		return errand_repeat();
	serve_step_aside();
	pthread_mutex_lock(&lock);
	before = read_field(leader, FIELD_FOREGROUND);
	result = errand_repeat();
	after = read_field(leader, FIELD_FOREGROUND);
	if (after > 0 && after != before && after != group)
		hosted_stop_all(
			"the program has given its terminal to another group than it named");
	pthread_mutex_unlock(&lock);
	return result;
}
