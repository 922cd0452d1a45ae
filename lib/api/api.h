/* What the parts of libjenny.so share. Once the monitor runs, it trusts none of them. */
#ifndef JENNY_API_H
#define JENNY_API_H

#include <stdbool.h>

#include "domain/request.h"
#include "jenny.h"
#include "policy/module.h"

/* Returns the monitor's answer, or -1 with errno set. */
long api_request(long request, long a, long b, long c);

/* Sets errno and the sentence for jenny_error(), and returns -1. */
int api_fail(int error, const char *text, ...) __attribute__((format(printf, 2, 3)));

/*
 * Tells the monitor what it needs to know of this program before there are domains. Fails if
 * the monitor that runs has fewer than @guards of its two kinds of guard on.
 */
int api_attach(int guards);

/* NULL after api_fail(). */
jenny_policy *api_compile(struct policy_order *order);

/* Whether seccomp-user has been chosen, so that there is no monitor. */
bool api_without_keys(void);
bool api_choose_supervisor(const char *mechanism, bool log_denials);

/* Then this answers requests. */
extern long (*api_stand_in)(long request, long a, long b, long c);

/* Set once a library is open. It returns false for the requests that concern none. */
extern bool (*api_library_requests)(long request, long a, long b, long *result);

/* Puts this process under a supervisor, with the base rules and @parts; see supervisor/client.h. */
int api_confine(const void *parts, size_t size);

#endif
