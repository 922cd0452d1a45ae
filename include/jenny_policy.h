/* Policies: which paths, hosts and calls a domain may use. jenny.h includes this file. */
#ifndef JENNY_POLICY_H
#define JENNY_POLICY_H

typedef struct jenny_policy jenny_policy;

/*
 * Reads a policy file, or the same language from @text. Paths and host names are resolved now.
 * After a mistake, jenny_error() gives the file, the line and the cause.
 */
JENNY_API jenny_policy *jenny_policy_load(const char *path);
JENNY_API jenny_policy *jenny_policy_parse(const char *text);

#define JENNY_STORAGE_READ_ONLY 0x1U

/* Localstorage for one domain: it sees @folder as /, and no other file or host. */
JENNY_API jenny_policy *jenny_policy_localstorage(const char *folder, unsigned int flags);

/*
 * Binds a child and all its descendants, for good, on top of whatever binds the caller. One
 * policy may be bound to many domains, and may be freed afterwards.
 */
JENNY_API int jenny_policy_bind(const jenny_policy *policy, int domain);

JENNY_API void jenny_policy_free(jenny_policy *policy);

#endif
