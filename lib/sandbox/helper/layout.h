/* Where a helper keeps what is its own. Assembly reads this too. */
#ifndef JENNY_HELPER_LAYOUT_H
#define JENNY_HELPER_LAYOUT_H

#include "gate/layout.h"

/* The host keeps these addresses free, so that nothing shared lands on them. */
#define STUB_START (WINDOW_START - 0x100000000)
#define STUB_SPAN 0x200000000
#define STUB_TEXT (STUB_START + 0x1000)
#define WORKERS_START (STUB_START + 0x1000000)
#define WORKER_SIZE 0x10000

/* For shared files. Nothing follows for as much again, so a range that starts here is harmless. */
#define SHARED_START (WINDOW_START + 0x10000000)
#define SHARED_SPAN 0x70000000

/* Both lead from the host. The second comes twice, so that all others are the library's. */
#define HELPER_TOKENS 0
#define HELPER_SOCKET 1
#define HELPER_FIRST_FD 3

#endif
