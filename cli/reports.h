/* What is made of the filter's reports. Their text is the confined program's. */
#ifndef JENNY_REPORTS_H
#define JENNY_REPORTS_H

#include <stdio.h>

#include "cli/plan.h"

#define PEER_TEXT_SIZE 64

struct listener {
	void (*denied)(struct plan *plan, const struct policy_report *report);
	void (*finish)(struct plan *plan, int status);
};

/* Tells, after a failure, what was denied and how to allow it. */
extern const struct listener denials_listener;

/* Whether the report's size and fields make sense. */
bool report_is_sound(const struct policy_report *report, size_t size);

void report_write_json(FILE *to, const struct policy_report *report);

/* The rights that a report on a path asks for, or 0 if having them would not help. */
u8 report_rights(const struct policy_report *report);

/* "read", "connect" and so on. */
const char *report_verb(const struct policy_report *report);

/* As a rule would have it. */
const char *report_peer(const struct policy_report *report, char text[PEER_TEXT_SIZE]);

/* Whether no advice should ever be to open all of @directory, as it holds secrets or everything. */
bool is_too_wide(const struct spec *spec, const char *directory);

/* Cuts the last part off @path. */
void path_cut(char *path);

#endif
