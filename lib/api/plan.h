/* Builds the plans that guests start from. The command links this too. */
#ifndef JENNY_API_PLAN_H
#define JENNY_API_PLAN_H

#include "domain/guest_abi.h"

/* These return memory from malloc(), or NULL with errno set. */
struct guest_plan *plan_for_library(const char *path, const char *search_path, bool limited);
struct guest_plan *plan_for_plugin(const char *path, char *const *environment);

#endif
