#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "code/code.h"
#include "filters/base/memory.h"
#include "gate/gate.h"
#include "monitor/config.h"
#include "monitor/memory.h"
#include "process/survey.h"

#define STACK_GAP BIT(20)
#define STACK_ROOM_MAX BIT(32)

/* A line that does not fit is cut short. Only lists of groups and odd paths are that long. */
static bool read_lines(const char *path, void (*visit)(const char *, void *), void *context)
{
	char buffer[2 * PAGE_SIZE];
	size_t used = 0;
	bool skipping = false;
	long fd = sys(open, path, O_RDONLY | O_CLOEXEC), got;

	if (fd < 0)
		return false;
	while ((got = sys(read, fd, buffer + used, sizeof(buffer) - 1 - used)) > 0) {
		char *line = buffer, *end;

		used += got;
		for (; (end = memchr(line, '\n', buffer + used - line)); line = end + 1) {
			*end = '\0';
			if (!skipping)
				visit(line, context);
			skipping = false;
		}
		used -= line - buffer;
		memmove(buffer, line, used);
		if (used == sizeof(buffer) - 1) {
			buffer[used] = '\0';
			if (!skipping)
				visit(buffer, context);
			skipping = true;
			used = 0;
		}
	}
	sys(close, fd);
	return !got;
}

/* Reads a number and the separator after it. */
static unsigned long field(const char **line, unsigned int base)
{
	unsigned long value = parse_number(line, base);

	*line += **line != '\0';
	return value;
}

static bool take_label(const char **line, const char *label)
{
	if (!starts_with(*line, label))
		return false;
	*line += strlen(label);
	return true;
}

static void visit_status(const char *line, void *context)
{
	struct survey *survey = context;

	if (take_label(&line, "Threads:\t"))
		survey->threads = field(&line, 10);
	else if (take_label(&line, "SigIgn:\t"))
		survey->ignored = field(&line, 16);
	else if (take_label(&line, "SigCgt:\t"))
		survey->caught = field(&line, 16);
	else if (take_label(&line, "CapPrm:\t"))
		survey->privileged |= field(&line, 16) != 0;
	else if (take_label(&line, "Uid:\t"))
		while (*line)
			survey->privileged |= field(&line, 10) == 0;
}

bool survey_process(struct survey *survey)
{
	*survey = (struct survey){ 0 };
	return read_lines("/proc/self/status", visit_status, survey) && survey->threads;
}

/* No other domain may put its memory where the stack will grow. */
static void reserve_stack(unsigned long floor, unsigned long start, unsigned long end,
			  struct region_attr attr)
{
	struct rlimit limit;

	if (!sys(getrlimit, RLIMIT_STACK, &limit))
		floor = max(floor, end - round_up(min(limit.rlim_cur, STACK_ROOM_MAX), PAGE_SIZE) -
					   STACK_GAP);
	map_set(floor, start, attr);
	if (attr.prot & PROT_WRITE)
		code_note_writable(floor, end);
}

struct walk {
	unsigned long previous_end;
	bool image_is_stable;
};

static void visit_mapping(const char *line, void *context)
{
	struct walk *walk = context;
	unsigned long start = field(&line, 16), end = field(&line, 16);
	int prot = (line[0] == 'r' ? PROT_READ : 0) | (line[1] == 'w' ? PROT_WRITE : 0) |
		   (line[2] == 'x' ? PROT_EXEC : 0);
	struct region_attr attr = { .flags = line[3] == 's' ? REGION_SHARED : 0 };
	unsigned long inode, offset;

	line += strlen("rwxp ");
	offset = field(&line, 16);
	field(&line, 16);
	field(&line, 16);
	inode = field(&line, 10);
	while (*line == ' ')
		line++;
	if (start == WINDOW_START && (prot & PROT_EXEC))
		walk->image_is_stable = code_image_is_stable(line, inode);
	if (touches_window(start, end - start) || start < LOW_END || start >= USER_END)
		return;

	if (prot & PROT_EXEC) {
		attr.prot = prot;
		attr.code = CODE_PENDING;
	}
	if (prot == (PROT_READ | PROT_EXEC) && inode && !attr.flags)
		code_note_text(&attr, -1, line, inode);
	if (starts_with(line, "/SYSV") && attr.flags) {
		attr.flags |= REGION_SHM;
		attr.origin = start - offset;
	} else if (starts_with(line, "/anon_hugepage")) {
		attr.flags |= REGION_HUGE;
	} else if (!strcmp(line, "[stack]")) {
		attr.flags |= REGION_STACK;
		memory_note_arguments(start, end);
		reserve_stack(walk->previous_end, start, end, attr);
	} else if (starts_with(line, "[v") || !strcmp(line, "[uprobes]")) {
		attr.flags |= REGION_FIXED;
		attr.code = attr.code ? CODE_LIVE : CODE_NONE;
	} else if (!strcmp(line, "[heap]")) {
		memory_set_break(start, sys(brk, 0));
	}
	map_set(start, end, attr);
	walk->previous_end = end;
}

static void disarm_code(struct region region)
{
	unsigned long size = region.end - region.start;
	int prot = region.attr.prot;

	if (region.attr.flags & REGION_FIXED) {
		if (config.guard_code && code_has_hit((void *)region.start, size))
			fatal("cannot start: the kernel's own code at 0x%lx could change keys; boot with vdso=0",
			      region.start);
		return;
	}
	if (config.guard_code && (region.attr.flags & REGION_SHARED))
		fatal("cannot start: shared memory at 0x%lx is executable; map it privately",
		      region.start);
	if (region.attr.flags & REGION_STACK) {
		if (config.guard_code && sys(mprotect, region.end - PAGE_SIZE, PAGE_SIZE,
					     PROT_READ | PROT_WRITE | PROT_GROWSDOWN))
			fatal("cannot start: the stack stays executable; link with -z noexecstack");
		if (!config.guard_code)
			map_set(region.start, region.end,
				(struct region_attr){ .flags = REGION_STACK });
	} else if (memory_protect(region.start, region.end, prot, region.attr)) {
		fatal("cannot start: the code at 0x%lx cannot be protected; do not seal it before Jenny starts",
		      region.start);
	}
}

/* mremap() swaps the pages under the running code, for others that hold the same. */
static void copy_image(void)
{
	size_t size = (unsigned long)image_bss - WINDOW_START;
	long copy = sys(mmap, 0, size, PROT_READ | PROT_WRITE,
			MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1);

	if (is_error(copy) || gate_copy((void *)copy, (void *)WINDOW_START, size, PKRU_MONITOR) ||
	    sys(mprotect, copy, size, PROT_READ | PROT_EXEC) ||
	    is_error(sys(mremap, copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, WINDOW_START)))
		fatal("cannot start: the monitor cannot copy itself; raise the memory limit, and allow executable memory");
}

void survey_memory(bool image_is_sealed)
{
	unsigned long current_break = sys(brk, 0);
	struct walk walk = { 0 };

	memory_set_break(current_break, current_break);
	if (!read_lines("/proc/self/maps", visit_mapping, &walk))
		fatal("cannot start: /proc/self/maps cannot be read; mount procfs on /proc");
	/* Only now, as the list would shift under the reader. */
	if (!image_is_sealed && !walk.image_is_stable)
		copy_image();
	code_admit_small(0, USER_END);
	for_each_region(region, 0, USER_END)
		if (region.attr.code == CODE_PENDING ||
		    (region.attr.flags & REGION_FIXED && region.attr.code))
			disarm_code(region);
}
