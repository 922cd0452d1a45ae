#include "monitor/config.h"

struct config config;
struct config_policy config_policy;

u64 config_digest(const struct stat *file)
{
	return (file->st_ino * 0x9e3779b97f4a7c15UL + file->st_ctim.tv_sec * BIT(30) +
		file->st_ctim.tv_nsec) |
	       BIT(63);
}

bool config_plugin_links(const struct stat *file)
{
	u64 digest = config_digest(file);

	for (size_t i = 0; i < ARRAY_SIZE(config.plugin_files); i++)
		if (config.plugin_files[i] == digest)
			return true;
	return false;
}
