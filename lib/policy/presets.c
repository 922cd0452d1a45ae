/* What ordinary programs need. /etc is listed by name, since its secrets cannot be. */
#include "policy/settings.h"
#include "policy/text.h"

static const char programs[] = "/usr /bin /sbin /lib /lib32 /lib64 /etc/alternatives "
			       "/etc/ld.so.cache /etc/ld.so.conf /etc/ld.so.conf.d";

static const char settings[] =
	"/etc/passwd /etc/group /etc/nsswitch.conf /etc/host.conf /etc/gai.conf /etc/services "
	"/etc/protocols /etc/localtime /etc/timezone /etc/locale.alias /etc/os-release "
	"/etc/debian_version /etc/ssl/certs /etc/ssl/openssl.cnf /etc/terminfo /etc/inputrc "
	"/etc/profile /etc/bash.bashrc /etc/mime.types /etc/magic /etc/fonts /etc/perl /etc/vim /etc/manpath.config "
	"/etc/python3 /etc/python3.11 /etc/python3.12 /etc/python3.13";

static const char kernel[] =
	"/proc/self /proc/cpuinfo /proc/meminfo /proc/stat /proc/loadavg /proc/uptime /proc/version "
	"/proc/filesystems /proc/sys/vm/overcommit_memory /proc/sys/kernel/ngroups_max "
	"/proc/sys/kernel/osrelease /proc/sys/kernel/random/uuid /sys/devices/system/cpu "
	"/sys/kernel/mm/transparent_hugepage";

static const char devices[] =
	"/dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /dev/ptmx";
static const char links[] =
	"/dev/fd /dev/stdin /dev/stdout /dev/stderr /proc/thread-self /etc/mtab";
static const char secrets[] = "/usr/etc /usr/local/etc /usr/local/var";

static void add_all(struct spec *spec, enum grant grant, const char *words)
{
	for (const char *end; *words; words = end + !!*end) {
		struct spec_path *rule;

		end = strchrnul(words, ' ');
		rule = spec_add_path(spec, grant, spec_copy(spec, words, end - words));
		rule->optional = rule->built_in = true;
	}
}

static void add_system(struct spec *spec)
{
	if (spec->system)
		return;
	spec->system = true;
	add_all(spec, GRANT_PUBLIC, programs);
	add_all(spec, GRANT_PUBLIC, settings);
	add_all(spec, GRANT_READ, kernel);
	add_all(spec, GRANT_DEVICE, devices);
	add_all(spec, GRANT_WAY, links);
	add_all(spec, GRANT_CLOSED, secrets);
}

void preset_apply(struct spec *spec, const char *name)
{
	if (!strcmp(name, "system")) {
		add_system(spec);
	} else if (!strcmp(name, "bare")) {
		spec->bare = true;
	} else if (!strcmp(name, "project")) {
		spec_add_path(spec, GRANT_WRITE, spec_absolute(spec, "."));
		for (const char *const *glob =
			     (const char *[]){ "/**/.env", "/**/.env.*", "/**/.ssh", NULL };
		     *glob; glob++)
			spec_add_path(spec, GRANT_DENY, *glob);
	} else if (!strcmp(name, "network")) {
		peer_parse(spec, TO_CONNECT, "*:*");
	} else if (!strcmp(name, "unconfined")) {
		spec->any_path = spec->any_peer = spec->any_process = true;
	} else {
		spec_fail(spec,
			  "%.*s is not a preset; use system, bare, project, network or unconfined",
			  SHOWN, name);
	}
}
