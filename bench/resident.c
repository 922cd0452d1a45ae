/* Prints the resident kilobytes of this process, and what each waiting thread adds to them. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "bench.h"

#define THREADS 200

static pthread_barrier_t started;

static double resident_kb(void)
{
	FILE *file = fopen("/proc/self/smaps_rollup", "r");
	char text[4096] = "", *field;

	REQUIRE(file && fread(text, 1, sizeof(text) - 1, file) && !fclose(file));
	field = strstr(text, "\nRss:");
	REQUIRE(field);
	return strtod(field + strlen("\nRss:"), NULL);
}

static void *wait_forever(void *argument)
{
	pthread_barrier_wait(&started);
	pause();
	return argument;
}

int main(void)
{
	pthread_t thread;
	double alone;

	/* A program of any size has syscall sites patched, which brings in the decoder. */
	for (int i = 0; i < 1000; i++)
		getppid();
	alone = resident_kb();

	REQUIRE(!pthread_barrier_init(&started, NULL, THREADS + 1));
	for (int i = 0; i < THREADS; i++)
		REQUIRE(!pthread_create(&thread, NULL, wait_forever, NULL));
	pthread_barrier_wait(&started);
	printf("{\"process\": %g, \"thread\": %g}\n", alone, (resident_kb() - alone) / THREADS);
	return 0;
}
