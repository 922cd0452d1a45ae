/*
 * What scans have found to be clean in files that this process cannot change. It crosses exec,
 * so that a tree of processes scans its libc once. All of it needs map_lock.
 */
#ifndef JENNY_KNOWN_H
#define JENNY_KNOWN_H

#include "monitor/config.h"
#include "monitor/map.h"

#define KNOWN_FILES 16
#define KNOWN_PAGES 1024 /* from the start of each file */

struct known_code {
	int count;
	struct known_file {
		struct file_identity identity;
		/* Bit n: pages n and n + 1 together hold no hit. One never spans three. */
		u64 clean_pairs[KNOWN_PAGES / 64];
	} files[KNOWN_FILES];
};

extern struct known_code known_code;

/* The value for a region's attr.file; zero if the table is full. */
u8 known_number(const struct file_identity *identity);

/* @live is live, and runs in place. */
void known_learn(struct region live);

/* The part of @region around @page that is known to be clean. It may be empty. */
struct region known_around(struct region region, unsigned long page);

#endif
