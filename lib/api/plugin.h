#ifndef JENNY_API_PLUGIN_H
#define JENNY_API_PLUGIN_H

/* Puts the plugin above the root, unless it has come through an exec. Fails as the API does. */
int plugin_start(const char *path, char *const *environment);

#endif
