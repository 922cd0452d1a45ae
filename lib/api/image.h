#ifndef JENNY_IMAGE_H
#define JENNY_IMAGE_H

#include "monitor/start.h"

/* Whether a monitor already runs in this process. */
bool image_is_running(void);

/* Maps the monitor and starts it. NULL, or the cause and the cure. */
const char *image_start(struct start_request *request);

#endif
