/* Moves signal frames between the kernel and domains. */
#ifndef JENNY_SIGNAL_FRAME_H
#define JENNY_SIGNAL_FRAME_H

#include "monitor/frame.h"

/*
 * Takes the vector registers from the kernel's frame. If @for_handler, they may be set aside
 * for frame_push(), which saves two slow XRSTORs; anything else must first take them up.
 */
bool frame_adopt_vectors(const struct frame *frame, bool for_handler);
void frame_take_up_vectors(void);

/* Enters @action's handler in the current domain. False if its stack cannot take the frame. */
bool frame_push(const struct kernel_sigaction *action, const struct signal_info *info);

#endif
