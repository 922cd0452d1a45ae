/* Datagrams can be read by calls that the filter never sees, so the kernel drops the unlisted. */
#ifndef JENNY_SCREEN_H
#define JENNY_SCREEN_H

#include "filters/policy/jail.h"

/* Whether any jail serves only some clients. */
bool screen_is_needed(const struct query *query);

/* Whether the jail has rules on accepting that leave anybody out. */
bool screen_turns_away(const struct jail *jail);

/* Lets only listed clients and servers reach local UDP socket @fd, for good. 0 or an errno. */
long screen_attach(const struct query *query, int fd);

/* Whether a socket option could undo that before it is locked. */
bool screen_has_option(int option);

#endif
