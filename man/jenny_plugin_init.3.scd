jenny_plugin_init(3)

# NAME

jenny_plugin_init - start a plugin

# SYNOPSIS

```
#include <jenny.h>

int jenny_plugin_init(void);
```

# DESCRIPTION

A plugin is a shared library whose filters see the syscalls of an unmodified
program. Build it with cc -shared -fPIC, and name it with *--filter* or FILTER.

## jenny_plugin_init

The plugin defines this, or uses a constructor. It runs in the parent domain of
the program, before that starts and again after each exec. It calls
*jenny_sysfilter_domain*(3) on *JENNY_ROOT*, and returns 0.

Errors: if it returns anything else, installs no filter or crashes, the process
ends with status 125.

A plugin that only logs or counts may also define
*const int jenny_plugin_observes = 1*. Under seccomp-user its filters can then
see every call, even those that the kernel makes from the program's own memory.
Their copies may differ from what the kernel read, and changes to the arguments
are ignored or fail the call.

# SEE ALSO

*jenny*(1), *jenny_sysfilter_domain*(3)
