#ifndef JENNY_IMAGE_H
#define JENNY_IMAGE_H

#include <elf.h>

#include "process/start.h"

extern const Elf64_Ehdr monitor_image[] __attribute__((visibility("hidden")));

/* Whether a monitor already runs in this process. */
bool image_is_running(void);

/* Maps the monitor and starts it. NULL, or the cause and the cure. */
const char *image_start(struct start_request *request);

#endif
