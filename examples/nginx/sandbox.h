/* A library in a domain of a worker, and the memory that the two share. */
#ifndef SANDBOX_H
#define SANDBOX_H

#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_http.h>
#include <stdbool.h>

#include <jenny.h>

#include "guests.h"

struct sandbox {
	jenny_lib *lib; /* NULL after a failure, until a request loads it again */
	void *shared;
};

/* After a failed set-up: says why, unloads the library, and returns NGX_ERROR. */
ngx_int_t sandbox_abandon(struct sandbox *sandbox, ngx_log_t *log);

/* Starts the monitor too. The library can read the folder @storage as /, unless that is NULL. */
ngx_int_t sandbox_open(struct sandbox *sandbox, const char *name, const char *storage,
		       size_t shared_size, ngx_log_t *log);

/* After a failed call: says why, and unloads the library. */
void sandbox_discard(struct sandbox *sandbox, ngx_log_t *log);

#endif
