/* This program stands in for libjenny.so, under that name. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "api/image.h"
#include "base/base.h"
#include "jenny.h"
#include "sandbox/guest/guest.h"

bool image_is_running(void)
{
	return true;
}

static _Noreturn void give_up(const char *name, const char *why)
{
	char line[1024];

	format(line, sizeof(line), "jenny: cannot start the plugin %s: %s", name, why);
	dprintf(STDERR_FILENO, "%s\n", line);
	_exit(EXIT_JENNY);
}

/* The strings after @name are the environment that the first program was started with. */
const struct guest_report *guest_load(char *name)
{
	int file = (int)getauxval(AT_EXECFD), (*init)(void);
	char path[sizeof("/proc/self/fd/2147483647")];
	void *plugin;

	for (char *each = name + strlen(name) + 1; *each; each += strlen(each) + 1)
		putenv(each);
	format(path, sizeof(path), "/proc/self/fd/%d", file);
	plugin = dlopen(path, RTLD_NOW);
	if (!plugin) {
		const char *why = dlerror();

		give_up(name, starts_with(why, path) ? why + strlen(path) + strlen(": ") : why);
	}
	close(file);
	init = dlsym(plugin, "jenny_plugin_init");
	if (init && init())
		give_up(name, "jenny_plugin_init() has failed");
	return NULL;
}
