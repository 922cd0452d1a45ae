/* What the process is like before the monitor takes it over, from procfs. */
#ifndef JENNY_SURVEY_H
#define JENNY_SURVEY_H

#include "base/base.h"

struct survey {
	unsigned long threads;
	u64 caught, ignored;
	bool privileged;
};

/* False if procfs cannot be read. */
bool survey_process(struct survey *survey);

/*
 * Records every special mapping, and takes execute rights from all code until it is scanned.
 * Copies the monitor's image if the process could change the file behind it.
 */
void survey_memory(bool image_is_sealed);

#endif
