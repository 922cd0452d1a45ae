/* The way of a call through the filter sets that bind its domain. */
#ifndef JENNY_FILTER_H
#define JENNY_FILTER_H

#include "domain/filter_set.h"

/* Takes @call through @set and the sets after it, then through the policies and base rules. */
long filter_run(struct call *call, const struct filter_set *set);

/* Whether any filter or policy that binds @domain must see call @nr. */
bool filter_watches(const struct domain *domain, long nr);

#endif
