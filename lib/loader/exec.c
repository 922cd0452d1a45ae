#include "syscall/call.h"
#include "syscall/table.h"

long rule_execve(struct call *call)
{
	say("execve refused: the new program would run without the monitor");
	return deny(call, EPERM, "exec would remove the monitor");
}

long rule_execveat(struct call *call)
{
	return rule_execve(call);
}
