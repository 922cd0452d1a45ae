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

# SEE ALSO

*jenny*(1), *jenny_sysfilter_domain*(3)
