/* Usage: PROBE time|mark OPERATION    Times an operation, or marks it for bench/count. */
#include <stdio.h>
#include <string.h>

#include "bench.h"

/* Enough for the monitor to admit the code and patch its syscall sites. */
#define WARM_UP 200

/* Batches are short, so that few are hit by an interrupt or another process. */
#define BATCH_NS 400e3
#define BATCHES 51

/* A slow operation is repeated less, both to warm up and to be timed. */
#define ENOUGH_NS 30e6
#define FEWEST_BATCHES 5

static double time_batch(const struct operation *operation, long times)
{
	double start = now_ns();

	operation->repeat(times);
	return (now_ns() - start) / (double)times;
}

static void print_time(const struct operation *operation)
{
	double samples[BATCHES], each = time_batch(operation, 1), end = now_ns() + ENOUGH_NS;
	int done = 0;

	for (long times = 2; times < 2L * WARM_UP && now_ns() < end; times *= 2)
		each = time_batch(operation, times);
	end = now_ns() + ENOUGH_NS;
	while (done < FEWEST_BATCHES || (done < BATCHES && now_ns() < end))
		samples[done++] = time_batch(operation, 1 + (long)(BATCH_NS / each));
	printf("{\"ns\": %.2f}\n", median(samples, done));
}

static void mark(const struct operation *operation)
{
	operation->repeat(WARM_UP);
	asm volatile("int3" ::: "memory");
	operation->repeat(COUNTED_REPETITIONS);
	asm volatile("int3" ::: "memory");
}

int main(int argc, char **argv)
{
	const struct operation *operation = operations;

	if (argc != 3 || (strcmp(argv[1], "time") != 0 && strcmp(argv[1], "mark") != 0))
		errx(2, "usage: %s time|mark OPERATION", argv[0]);
	while (strcmp(operation->name, argv[2]) != 0) {
		if (!(++operation)->name)
			errx(2, "there is no operation '%s'", argv[2]);
	}
	if (operation->prepare)
		operation->prepare();
	if (!strcmp(argv[1], "time"))
		print_time(operation);
	else
		mark(operation);
	return 0;
}
