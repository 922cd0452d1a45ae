jenny-policy(5)

# NAME

jenny-policy - which paths, hosts and calls a confined program may use

# DESCRIPTION

A policy is read by *jenny run --policy*, by the preloaded library with
FILTER=_name_.ini, and by *jenny_policy_load*(3). One with a mistake never runs,
and the message has the file, the line and the cause. Later releases will read
version 1 as this one does.

```
version = 1

[paths]
rw = .                  # a comment
ro-try = /opt/sdk, ~/.cache/pip
         "/data/a, b" => /data
deny = .env

[network]
connect = 10.0.0.0/8:443
```

# SYNTAX

- The text is UTF-8, with any line ending and with or without a byte-order
  mark. Sections and keys are in any letter case. A colon does for =.
- A key stands in its section, in [general], or before the first section.
- Commas or lines separate values. Keys may repeat: values add up, and the
  lower of two limits holds.
- A value goes on if the next line is indented further, or if its line ends
  with a comma or a backslash.
- A comment starts with # or ; at the start of a line or between spaces.
- Double quotes keep commas, signs and spaces, and know \\\\, \\", \\n, \\r, \\t
  and \\xNN.

# THE DEFAULT JAIL

Keys add to this. Everything else seems not to exist, and signals and IPC stay
inside the jail. A program may:

read and run
	/usr without /usr/etc, /usr/local/etc and /usr/local/var; /bin, /sbin and
	/lib; the command's own file. Root gets no file there that not every user
	may read.

read
	A list of files in /etc: the loader's, users and groups, time zone,
	certificates, fonts and the like. One that not every user may read is
	left out, also for root. Its own /proc entries, and the kernel's facts on
	processors and memory.

read and write
	/dev/null, /dev/zero, /dev/random, /dev/tty and their kin, and its own
	terminal.

do anything in
	A private /tmp, /var/tmp and /dev/shm, which lie in $TMPDIR and are
	removed at the end, or by the next run if this one is killed.

see
	PATH, HOME, USER, LOGNAME, SHELL, PWD, TERM, COLORTERM, NO_COLOR, COLUMNS,
	LINES, TZ and the locale's variables.

use
	Descriptors 0, 1 and 2.

# KEYS

Each but *version* is also an option of *jenny run*, where *include* is
*--policy*.

## [general]

*version*
	1, which is also what a file without it means.

*include*
	Another file, from this file's directory.

*preset*
	*project*
		rw = . and deny = .env, .env.\*, .ssh

	*network*
		connect = \*:\*, with the system's DNS.

	*system*
		The default jail's files.

	*bare*
		None of the default jail's files, and no private directories.

	*unconfined*
		Every path, host, process, variable and descriptor; for a file of
		rules on calls.

## [paths]

*ro*
	A file or tree to read and run. _PATH_ => /shown shows it at another path.

*rw*
	One to change, too.

*ro-try*, *rw-try*
	The same for a path that may be missing.

*see*
	A file to examine, or a directory to list.

*deny*
	A glob that nothing overrides.

Relative paths start at the working directory, and ~ is $HOME. Links are
resolved when the policy is loaded, and one that no rule covers or passes
through is not followed. Of *ro* and *rw*, the deeper rule wins. A
path in /tmp that a rule names is the real one. Policy files stay read-only
inside a writable tree, and the log stays out of reach.

A glob has \*, ?, [a-z] and \*\*, and denies all below what it matches. With no
slash it matches in every directory.

## [network]

*connect*, *bind*
	_HOST_:_PORT_, or the path of a Unix socket.

*accept*
	_CLIENT_:_PORT_, with the local port. With no such rule, every client is
	served; with one, UDP clients need one too.

*host*
	_NAME_=_ADDRESS_, in place of a lookup.

_HOST_ is a name, an address, a range such as 10.0.0.0/8 or [fd00::]/8, or \*.
_PORT_ is a number, a range such as 8000-8100, or \*. A rule covers TCP and UDP,
unless it starts with tcp: or udp:.

Names are looked up once, before the run, and served from a private /etc/hosts.
No DNS query leaves the jail unless a rule covers a resolver's port 53.

## [process]

*env*
	_NAME_ or _PREFIX_\* to pass on, or _NAME_=_value_.

*fd*
	A descriptor to pass on.

*time*
	Wall-clock time for the whole jail: 500ms, 30s, 5m, 2h.

*memory*
	Address space for each process, as ulimit -v: 512M, 2G.

*processes*
	How many at once.

# RULES ON CALLS

This is the language of Downright. Its rules come before those on paths and
hosts, which still apply.

```
[general]
default_action: terminate    # for calls that nothing else names
syscall allow: read, write, close, exit_group
syscall skip: chdir

[open]
default: skip(EACCES)        # each section on a call needs one
path allow(r): dir_starts_with("./html"), equals("/etc/localtime")
redirect: path dir_ends_with(".txt") => ".dat"

[setrlimit]
default: allow
redirect: limit->rlim_cur > 1024: limit->rlim_cur = limit->rlim_max

[recvfrom:after]
default: allow
redirect: buf contains("../"): return => -EPERM
```

All redirects run first, in their order. Then the strictest rule that matches
decides, or else the default. *syscall skip* and *syscall terminate* come before
a call's section. [_CALL_:after] runs when the call has succeeded. A rule in
\[global] binds every call that has the arguments it names.

A section on an old call also binds its newer forms: [open] binds openat,
openat2 and creat. It does not bind other calls with a like effect, such as
writev for write or dup2 for dup.

*debug: true* prints each denial. *default_action_tracer* and *tracer* are
checked and have no effect.

## Actions

*allow*, *modify*
	The call goes on.

*skip*, *skip(*_ERRNO_*)*
	It fails, by default with ENOSYS.

*terminate*, *trap*
	The process dies of SIGSYS.

*redirect*
	_TEST_ => "text" replaces what matched. _CONDITION_: _NAME_ = _VALUE_ sets
	an argument, a field or *return*.

## Conditions

arguments
	path or filename, fd, buf, arg0 to arg5, and for common calls the names
	in their manual. A key may start with the one that its tests are about.

fields
	After ->: rlim_cur, rlim_max, tv_sec, tv_nsec, tv_usec, st_mode, st_uid,
	st_gid, st_size, sa_family.

numbers
	Literals, constants such as O_RDONLY joined by |, errors, return, and
	getHardLimit(pid, resource).

comparisons
	==, !=, <, <=, >, >=, flags & MASK, flags & MASK == VALUE.

text
	==, equals, starts_with, ends_with, contains.

paths
	The same, and dir_starts_with, which takes whole parts.
	fd_path_starts_with and so on test a descriptor's path.

joins
	not, &&, || and parentheses. A comma starts the next rule.

modes of open
	allow(rw) needs all that the call does to be among r(ead), w(rite) and
	c(reate). Other actions need one.

A path is always tested as resolved, so path == "/usr/bin/vi" names one file
under all its names. Where a call has two paths, *allow* needs both to match,
and other actions need one.

# LIMITS

- A line has at most 65,536 bytes, and a rule 256 terms.
- Includes nest 8 deep. All files together are at most 256, with 4 MB.
- A compiled policy has at most 16 MB, and 1,024 paths shown elsewhere.

# SEE ALSO

*jenny*(1), *jenny_policy_load*(3)
