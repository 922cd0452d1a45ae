/* Shared by the benchmark's programs. Each prints its figures as one JSON object. */
#ifndef JENNY_BENCH_H
#define JENNY_BENCH_H

#include <err.h>
#include <stdlib.h>
#include <time.h>

#define REQUIRE(condition) ((condition) ? (void)0 : err(1, "%s", #condition))

/* How many repetitions lie between the two marks of a counted run. */
#define COUNTED_REPETITIONS 100

/* For recycled keys: how many domains there are, and how much memory each has in use. */
#define MANY_DOMAINS 1000
#define MAPPED_SIZE 65536

struct operation {
	const char *name;
	void (*repeat)(long times);
	void (*prepare)(void);
};

/* A probe's table, which ends with an empty row. */
extern const struct operation operations[];

static inline double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static inline int compare_samples(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

static inline double median(double *samples, size_t count)
{
	qsort(samples, count, sizeof(*samples), compare_samples);
	return samples[count / 2];
}

#endif
