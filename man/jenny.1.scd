jenny(1)

# NAME

jenny - confine programs with a monitor inside their own process

# SYNOPSIS

*jenny run* [_OPTION_...] [--] _COMMAND_ [_ARGUMENT_...]++
*jenny learn* -o _FILE_ [_OPTION_...] [--] _COMMAND_ [_ARGUMENT_...]++
*jenny scan* _FILE_...++
*jenny check* [_POLICY_]++
*jenny* --help | --version

# COMMANDS

## run

Runs _COMMAND_, and all that it starts, in a jail. The monitor is in place
before the first instruction, so static programs and hostile binaries are
confined too. With no option the command can read and run the system's files
and has a private /tmp: no home, no working directory and no network.
*jenny-policy*(5) has the whole default jail.

The command is found as a shell would find it, and text without a #! line runs
in /bin/sh. If it fails, Jenny lists up to ten denials, each with the option
that would allow it.

## learn

Runs _COMMAND_ with every path and address open to it, and writes the policy
that this run needed. Use it only on a command that you trust, and read the
result. It takes the options of *run*, and puts them in the policy.

## scan

Lists the bytes in each ELF file's code that could change protection keys or
the GS base, and what the monitor would do about each.

## check

Starts a program under each mechanism, and prints that this worked, or the
cause and the cure. With a _POLICY_, it lists what that allows, or says where
its mistake is.

# OPTIONS

## The jail

Each gives one value to the key of that name in *jenny-policy*(5), and may be
repeated.

*--ro* _PATH_, *--ro-try* _PATH_
	Read and run a file or tree. '_PATH_=>/other' shows it elsewhere. The
	second form takes a path that may be missing.

*--rw* _PATH_, *--rw-try* _PATH_
	Change it, too.

*--see* _PATH_
	Examine a file or list a directory, and no more.

*--deny* _GLOB_
	Never, whatever else is allowed.

*--connect* _HOST_:_PORT_, *--bind* _HOST_:_PORT_
	Reach an address, or listen there. Both also take a Unix socket's path.

*--accept* _CLIENT_:_PORT_
	Serve only these clients on this port.

*--host* _NAME_=_ADDRESS_
	Give a name an address, in place of looking it up.

*--env* _NAME_[=_VALUE_]
	Pass a variable on, or set it.

*--fd* _NUMBER_
	Pass on a descriptor besides 0, 1 and 2.

*--time* _TIME_, *--memory* _SIZE_, *--processes* _NUMBER_
	Limit wall-clock time, each process's address space, or the number of
	processes.

*--preset* _NAME_
	Add *project*, *network*, *system*, *bare* or *unconfined*.

*--policy* _FILE_
	Read keys, and rules on calls, from a file.

## Others

*--filter* _NAME_
	*base-mpk*
		Alone, gives the base rules and no jail. They protect the monitor,
		but no file or host.

	*localstorage*
		Adds an empty directory as / to the default jail.

	_PLUGIN_.so
		Alone, gives the base rules and the plugin's filters. Jenny comes
		with *trace.so*, which logs calls, and *inject.so*, which fails
		them. See *jenny_plugin_init*(3).

	_POLICY_.ini
		The same as *--policy*.

	*base-donky*, *none*
		The base rules with no scanning of code, or no rules. Neither is
		secure; they are baselines.

*--storage* _DIR_
	Keep the files of *localstorage* there.

*--mechanism* _NAME_
	How syscalls are caught. *jenny check* lists the names. The default,
	*auto*, is the first secure one that works.

*--log* _FILE_
	Write each decision as a line of JSON; see *THE LOG*.

*--debug*
	Say at once why each refused call was refused.

*-o*, *--output* _FILE_
	Where *learn* writes the policy.

*-h*, *--help*
	Describe the command.

# EXIT STATUS

*run* and *learn* end as the command ended, except:

*124*
	The time limit was reached.

*125*
	Jenny failed, or an option is wrong.

*126*
	The file cannot run: it is cut short, 32-bit or not executable, for
	example.

*127*
	The file or its interpreter is missing.

*check* gives 1 if no secure mechanism works, and 125 for a mistake in a policy.
*scan* gives 125 if a file cannot be scanned.

# ENVIRONMENT

*MECHANISM*
	The default for *--mechanism*.

*JENNY_STORAGE*
	The default for *--storage*.

*TMPDIR*
	Holds the jail's private directories until it ends.

*JENNY_TRACE*
	The file to which *trace.so* appends, in place of standard error. A jail
	binds the plugin too, so it must allow that.

*JENNY_INJECT*
	The faults of *inject.so*, such as write:ENOSPC:3.

*jenny_init*(3) has the variables that go with LD_PRELOAD.

# THE LOG

*--log* writes a line for each decision on a path, an address or a rule. The
process that writes it is outside the jail; if it cannot write, it ends the
jail. A call whose decision cannot be sent there fails, with *EMFILE* if fewer
than two descriptors are free.

```
{"pid":812,"domain":0,"call":"openat","allowed":false,
 "use":"read","path":"/home/a/.env"}
{"pid":812,"domain":0,"call":"connect","allowed":true,
 "use":"connect","address":"127.0.0.1:80"}
{"pid":812,"domain":0,"call":"dup","allowed":false,
 "action":"skip","rule":"p.ini:4"}
```

Each record is one line in the file. Other refusals have the field *what*. A
byte of a path that is not UTF-8 appears as \\udc80 to \\udcff.

# EXAMPLES

```
jenny run --rw . --deny .env -- make -j2
jenny learn -o build.ini -- make -j2
jenny run --policy build.ini -- make -j2
jenny run --filter trace.so -- ls
```

# SEE ALSO

*jenny-policy*(5), *jenny_init*(3), and the guides in share/doc/jenny/docs.
