jenny_signal_forward(3)

# NAME

jenny_signal_forward - pass a signal to a descendant's handler

# SYNOPSIS

```
#include <jenny.h>

int jenny_signal_forward(int number, const siginfo_t *info);
```

# DESCRIPTION

One domain owns each signal: the first to install a handler. An ancestor may
take it over.

## jenny_signal_forward

Runs the handler that a descendant had for signal _number_ before the current
domain took it over. _info_ may be NULL.

Errors:

*EINVAL*
	There is no such signal.

*ESRCH*
	This domain has taken it over from no descendant.

*EFAULT*
	_info_ is not readable, or the handler did not run to its end.

# SEE ALSO

*jenny_init*(3), *jenny_domain_create*(3)
