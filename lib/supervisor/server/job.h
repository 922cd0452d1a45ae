/* One call of a confined thread, in the hands of a worker. */
#ifndef JENNY_SUPERVISOR_JOB_H
#define JENNY_SUPERVISOR_JOB_H

#include <sys/resource.h>

#include "supervisor/server/rules.h"
#include "supervisor/server/task.h"
#include "syscall/args.h"
#include "syscall/call.h"

struct job {
	struct task *task;
	const struct rules *rules;
	u64 id;
	struct seccomp_data data; /* with its true number */
	bool tagged;
	bool needs_result; /* a rule or filter does, so the kernel cannot be left to it */
	bool borrowed; /* a verdict may rest on what a descriptor's number stood for */
	bool acted; /* it has changed something, and so must not be made twice */
	long restart; /* the kernel's code behind -ERESTART_CALL, if not the usual one */
	bool impersonates; /* the call at hand is a filter's own */
	bool routed; /* the filter has been asked to resolve its socket's path */
	bool keeps_files; /* what is opened is for the supervisor */
	bool has_directory;
	struct loaned {
		int number, local;
	} loaned[6]; /* descriptors among its arguments, each fetched once */
	int loaned_count;
	int gift; /* a local descriptor that becomes the result, or -1 */
	bool gift_closes_on_exec;
};

/* This thread's, or NULL. A function that returns -EJUSTRETURN lets the kernel make its call. */
extern __thread struct job *job;

/* getpid() is the caller's, for the sake of plugins. */
extern int supervisor_pid;

/* serve.c: the workers. */
extern int listener;
void serve_start(void);

/* Lets another worker take the next calls, as this one may wait. */
void serve_step_aside(void);

/* answer.c: what goes back to the caller. */

/* With the task's lock. False if the notification is gone. */
bool answer_continue(struct task *task, u64 id, const struct seccomp_data *call);
void answer_finish(long result);

/* Whether the caller has ended, or has become another program. */
bool answer_is_moot(void);

/* Has the caller make a call. With @unmasked, a signal can interrupt it. */
long errand_run(long nr, const unsigned long args[6], bool unmasked);
#define errand(name, ...) errand_run(NR_##name, (const unsigned long[6]){ __VA_ARGS__ }, false)

/* Has the caller make its own call, as it came in. */
long errand_repeat(void);

/* Has the stopped caller raise a notification, and answers it with what @use returns. */
long errand_park(long (*use)(u64 id, void *data), void *data);

/* New memory of the caller's, or a negative errno. */
long errand_map(size_t size);

/* Takes over local @fd, and returns its number in the caller at once. */
long answer_give(int fd, bool close_on_exec);

/* Returns when the supervisor no longer holds any file whose open has been answered. */
void answer_await_gifts(void);

/* ids.c */

/* Gives this thread the caller's ids and umask. Returns 0 or a negative errno. */
long ids_take_on(void);

bool ids_may_change(long nr);

/* Runs @reach, which fails with -EPERM or -EACCES if it may not touch the caller. */
long ids_reach(long (*reach)(struct task *task, void *data), void *data);

/* The value of a line in /proc/@id/status, or NULL. The caller frees @text. */
char *status_read(int id);
const char *status_field(const char *text, const char *name);

/* caller.c */
#define job_read(to, from, size) caller_read(NULL, to, from, size)
#define job_write(to, from, size) caller_write(NULL, to, from, size)

/* When a call has been through the rules, and nothing is borrowed any more. */
void job_end_loans(void);

/* Whether the caller's own @path argument leads to local @fd without any map. */
bool job_path_leads_to(int directory, const char *path, int fd);

/* make.c: the last step. */
bool call_is_original(const struct call *call);
bool call_may_continue(const struct call *call);

/* Whether the supervisor can make the call with its copies. */
bool call_is_local(const struct call *call);

bool call_sets_async(const struct call *call);

/* Makes a call that names no path, here or in the caller. */
long make_call(struct call *call);

/* local.c: makes a call whose descriptors are local. */
long make_locally(struct call *call);

/* limits.c */
long limits_read(int resource, struct rlimit *limit);

/* Makes a captured prlimit64() on the caller's own process. */
long limits_change(const struct call *call);

/* terminal.c: the caller's controlling terminal, which is not the supervisor's. */

/* Puts its path into @path, of LOCAL_PATH_SIZE bytes. False if there is none. */
bool terminal_find(char *path);

/* Makes the caller's TIOCSPGRP, which was judged to name @group. */
long terminal_set_group(int group);

/* message.c: the same for calls that carry descriptors in control data. */
bool carries_message(long nr);
long message_pass(struct call *call, long (*make)(const struct call *call));

/* reach.c: other processes. */
bool reach_is_supervisor(int id);
bool reach_is_member(int id);
bool reach_names_supervisor(const char *path);
bool reach_watches(long nr);
long reach_run(struct call *call);
void reach_signal_caller(int signal);

/* exec.c */
bool exec_is_watched(const struct rules *rules);
long exec_run(struct call *call);

/* With the task's lock, after an exec: whether it has loaded what was judged. */
bool exec_is_expected(struct task *task);

/* base.c */
bool base_watches(long nr);

/* request.c */
long request_serve(void);

/* What the first process is told to do as it begins. */
extern struct beginning {
	int pid, listener, ruleset;
} beginning;

/* plugin.c */

/* It has declared that it changes nothing, and that nothing rests on what it sees. */
extern bool plugin_only_observes;

long plugin_load(const void *data, struct filter_set *set);

/* Whether the caller's string @name is that of the plugin. */
bool plugin_is_named(unsigned long name);

/* hosted.c */
void hosted_start_thread(void);
void hosted_end_thread(void);

/* The caller gets Jenny's own status, and the kernel kills the other processes. */
_Noreturn void hosted_stop_all(const char *why);

/* The sentence of this thread's last refuse(). */
const char *hosted_error(void);

/* While it is not NULL, fatal() calls this. */
extern void (*hosted_on_fatal)(const char *why);

#endif
