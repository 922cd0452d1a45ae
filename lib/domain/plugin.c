/* A plugin is a guest that is the root's parent. Its plan crosses every exec. */
#include <linux/limits.h>
#include <sys/stat.h>

#include "domain/crossing.h"
#include "domain/filter_set.h"
#include "domain/guest.h"
#include "domain/pages.h"
#include "domain/request.h"
#include "domain/tree.h"
#include "domain/visit.h"
#include "gate/layout.h"
#include "monitor/memory.h"
#include "monitor/parts.h"
#include "monitor/upcalls.h"
#include "signal/signal.h"

/* A fork of the program's, while the plugin's libc gets ready for it. */
struct forking {
	long (*fork)(void *data);
	void *data;
	long result;
	bool done;
};

static const struct guest_plan *find_plan(void)
{
	for_each_part(part, config_policy) if (part->tag == PART_PLUGIN) return (
		const struct guest_plan *)part->data;
	return NULL;
}

/* Zero for the plugin's own file, which is sealed. */
static u64 identify(const struct guest *guest, int fd)
{
	struct stat file = { 0 };

	if (!sys(fstat, fd, &file) && file.st_dev == guest->file_device &&
	    file.st_ino == guest->file_inode)
		return 0;
	return config_digest(&file);
}

/* Each exec loads the plugin's libraries anew, and the program may have written to them. */
static void check_identity(u64 identity)
{
	for (size_t i = 0; i < ARRAY_SIZE(config.plugin_files); i++) {
		if (!config.plugin_files[i] && !config.plugin_has_started)
			config.plugin_files[i] = identity;
		if (config.plugin_files[i] == identity)
			return;
	}
	fatal("cannot start: a library that the plugin links has changed, or it links more than %zu; start the program again",
	      ARRAY_SIZE(config.plugin_files));
}

/* A private mapping follows its file. The copy comes first, so that the check covers it. */
void plugin_secure_file(const struct guest *guest, int fd, unsigned long start, unsigned long end)
{
	if (!guest->is_plugin || !identify(guest, fd))
		return;
	if (pages_detach(fd, start, end))
		fatal("stopped: no memory for a copy of the plugin's libraries; raise the memory limit");
	if (!guest->started)
		check_identity(identify(guest, fd));
}

/* There is no way back from here, so the guest itself says what is wrong, and exits. */
static void start(const struct guest_plan *plan)
{
	struct domain *domain;
	long error;

	lock(&domains_lock);
	error = request_ready_domains() ?: tree_add_top(&domain) ?: guest_make(domain, plan);
	if (!error) {
		domain->guest->is_plugin = true;
		domain_refresh(domain);
	}
	unlock(&domains_lock);
	if (error || is_error(guest_start(domain, domain->serial, plan)))
		fatal("cannot start the plugin: %s", current()->error);
	config.plugin_has_started = true;
	if (!root_domain->filters->table)
		fatal("cannot start: the plugin has installed no filter; call jenny_sysfilter_domain(JENNY_ROOT, ...) from jenny_plugin_init()");
}

void plugin_expect(void)
{
	if (find_plan())
		current()->guest_work |= GUEST_WORK_PLUGIN;
}

void plugin_resume(void)
{
	/* Every signal is still blocked, even those that the monitor needs. */
	signal_restore_mask();
	start(find_plan());
}

static bool has_name(const struct guest_plan *plan, const char *name)
{
	const char *text = plan->bytes + plan->program_size + plan->file_size;

	return !strcmp(text + strlen(text) + 1, name);
}

static long keep_plan(const struct guest_plan *plan, size_t size)
{
	char *parts = heap_alloc(config_policy.size + part_room(size));

	if (!parts)
		return refuse(ENOMEM, "no memory for the plugin");
	memcpy(parts, config_policy.data, config_policy.size);
	part_put(parts + config_policy.size, PART_PLUGIN, plan, size);
	config_policy = (struct config_policy){ parts, config_policy.size + part_room(size) };
	return 0;
}

/* Takes a name, and a plan or NULL. Returns whether a plugin of that name now runs. */
long request_plugin(struct call *call)
{
	struct guest_plan *plan;
	char name[PATH_MAX];
	long error;

	if (caller_read_string(call, name, call->arg[0], sizeof(name)) < 0)
		return refuse(EINVAL, "the plugin's name is too long");
	if (find_plan())
		return has_name(find_plan(), name) ?
			       1 :
			       refuse(EEXIST, "another plugin filters this program already");
	if (!call->arg[1])
		return 0;
	if (!config.guard_calls || !config.guard_code)
		return refuse(EPERM,
			      "a plugin needs the base rules; start the program under base-mpk");
	if (domains_used > 1 || current()->process->threads > 1 || vfork_children)
		return refuse(EBUSY, "a plugin must start before the first thread and domain");
	plan = guest_read_plan(call, call->arg[1], call->arg[2]);
	if (!plan)
		return -EINVAL;
	error = keep_plan(plan, call->arg[2]);
	if (!error)
		start(plan);
	heap_free(plan, call->arg[2]);
	return error ?: 1;
}

long plugin_fork(long (*fork)(void *data), void *data)
{
	struct forking forking = { fork, data, -EAGAIN, false };
	struct domain *plugin = root_domain->parent;
	struct thread *thread = current();
	struct hold hold;

	if (!plugin)
		return fork(data);
	if (visit_hold(&hold, plugin, plugin->serial))
		return -EAGAIN;
	thread->forking = &forking;
	thread->filtering++;
	crossing_call(hold.visit, plugin->guest->fork_hook, (unsigned long[3]){ 0 });
	thread->filtering--;
	thread->forking = NULL;
	visit_drop(&hold);
	return forking.result;
}

long plugin_clone(const struct call *call)
{
	struct forking *forking = current()->forking;
	long result;

	if (!forking || forking->done || !call->domain->guest->is_plugin)
		return deny(call, EPERM, "a library or plugin cannot start a process");
	result = forking->fork(forking->data);
	if (result == -ERESTART_CALL)
		return result;
	forking->done = true;
	forking->result = result;
	/* In the child, libc takes back the stacks of all other threads. */
	if (!result) {
		guest_drop_contexts(call->domain->guest);
		caller_write(call, call->arg[3], &current()->tid, sizeof(int));
	}
	return result;
}
