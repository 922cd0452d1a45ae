/* A domain can hand the monitor any bytes as a policy. Those that it accepts are safe to walk. */
#include <linux/limits.h>

#include "compile.h"

static const char text[] = "ro = /usr, /usr/lib=>/data\nrw = /usr/share\n"
			   "deny = *.key, /usr/**/[a-c]?x\nconnect = 127.0.0.1:80\n"
			   "[dup]\ndefault: skip(EPERM)\n";

struct caller caller_identify(const struct call *call)
{
	(void)call;
	return (struct caller){ .pid = 7, .number = UINT64_MAX };
}

static void look_up(const struct jail *jail, const char *wanted)
{
	char path[PATH_MAX];
	struct mapping mapping;
	struct match match;

	match_path(jail, NULL, wanted, &match);
	match_set(jail, jail->policy->nodes.count - 1, wanted);
	memcpy(path, wanted, strlen(wanted) + 1);
	if (!map_to_host(jail, NULL, path, &mapping))
		assert(*path == '/' && !strstr(path, "/../"));
	map_to_shown(jail, NULL, path);
}

/* The input is edits to a sound policy: two bytes of offset and one of value each. */
int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static const char *const paths[] = { "/",	   "/data/a.key",    "/usr/lib/x/a1x/y",
					     "/usr/share", "/proc/7/task/8", "/usr/\xc3\xa4" };
	static const struct policy *sound;
	struct policy *policy;
	struct jail jail;

	sound = sound ?: compile(text, strlen(text));
	assert(sound);
	policy = memcpy(malloc(sound->size), sound, sound->size);
	for (; size >= 3; data += 3, size -= 3)
		((u8 *)policy)[(data[0] | data[1] << 8) % sound->size] = data[2];
	if (!jail_verify(policy, sound->size)) {
		find_tables(&jail, policy);
		for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
			look_up(&jail, paths[i]);
	}
	free(policy);
	return 0;
}
