/* What a process and its supervisor say to each other. */
#ifndef JENNY_SUPERVISOR_PROTOCOL_H
#define JENNY_SUPERVISOR_PROTOCOL_H

#include <linux/filter.h>

#include "base/base.h"

#define SUPERVISOR_NAME "jenny-supervisor"
#define SUPERVISOR_ERROR_SIZE 400
#define SUPERVISOR_PROGRAM_MAX 1024

/*
 * At the start, over a socket: the supervisor sends its id, the process a greeting and its parts
 * (monitor/parts.h), and the supervisor a verdict. The process then stops itself, which only the
 * supervisor sees, and installs the program.
 */
struct supervisor_greeting {
	u64 size;
	int pid;
	bool log_denials;
	bool from_exec;
};

struct supervisor_verdict {
	int error;
	u16 length;
	char why[SUPERVISOR_ERROR_SIZE];
	struct sock_filter program[SUPERVISOR_PROGRAM_MAX];
};

/* Later: prctl(SUPERVISOR_OPTION, request, ...), which no kernel knows and no filter sees. */
#define SUPERVISOR_OPTION 0x4a454e01

/* Added to a call's number so that it reaches the listener, though only an inner filter asked. */
#define NUMBER_TAG 0x10000000

enum supervisor_request {
	SUPERVISOR_PROBE,
	SUPERVISOR_BEGIN, /* ends the start */
	SUPERVISOR_BIND, /* a greeting, its parts, and room for why they are refused */
	SUPERVISOR_HAS_PLUGIN, /* a name */
	SUPERVISOR_PARK, /* the supervisor's own */
};

#endif
