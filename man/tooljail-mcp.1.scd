tooljail-mcp(1)

# NAME

tooljail-mcp - offer a model jailed tools, over the Model Context Protocol

# SYNOPSIS

*tooljail mcp* [*-p* _NAME_|_FILE_]... [*-C* _DIR_] [*--session* [_NAME_]]

# DESCRIPTION

An MCP host starts it, and talks to it on stdin and stdout. Each tool call runs in
a fresh jail, or with *--session* all run in one; see *A SESSION*. *-p* and *-C* are as for *tooljail run*; give *-C*, since a current
directory that is the home or above it is refused. *wall_time* is 10 minutes
where no policy sets one. The model can lower that, and has no other say in the
policy.

It speaks revision 2026-07-28, which has no handshake, and 2024-11-05 to
2025-11-25, which start with *initialize*. Under 2025-03-26, the one revision
that has batches, it takes those too, of up to 64 messages. It ends, with every
call, when its stdin does, or on SIGTERM.

It is more lenient than the specification: a message may lack *jsonrpc*, *\_meta*
may lack *clientCapabilities*, which means none, and *server/discover* needs no
*\_meta*. A retry need not repeat the capability of elicitation.

# TOOLS

*run_command*: *command*, and optionally *cwd*, *stdin* and *timeout_seconds*
	Runs *bash -c* _command_. It is an error unless the command exited with 0. A
	timeout above the policy's *wall_time* is lowered to that, and the result says
	so if it then expires.

*read_file*: *path*, and optionally *offset* and *length*
	Returns up to 256 KiB of a file of any size as *text*, the file's size as *bytes*,
	*next_offset* if there is more, and *base64* if the part is not UTF-8. With neither
	option, a PNG, JPEG, GIF or WebP file comes as an image, with no structure. One
	that is cut short, or has over 3,750,000 bytes, is an error.

*write_file*: *path* and *text*
	Creates or replaces the file, and makes missing directories.

*edit_file*: *path*, *old_text* and *new_text*, and optionally *replace_all*
	Replaces a text that is in the file exactly once, or with *replace_all* wherever
	it is, and returns the number of *replacements*. *tooljail-protocol*(7) has the
	rules for line endings and other writers, under *FILES*.

A path is beneath the workdir, with no *..* in it. Files move by a jailed call
too, so these tools can do no more than a command could.

A command's text is its output, with a mark where *limits.output* cut it, and then the
summary. That lists the first five violations with their hints, and three notices of each
kind:

```
Exited with status 1.
The jail's policy refused:
- read /home/ada/project/.env (rule: workdir.hide): hidden by the policy ...
Only the user can change the policy. Do without these, or say what you need.
```

Some hosts show the model *structuredContent* instead, so that says the same and no more. It
has *summary*, and these of *tooljail-result*(5): *outcome*, *exit_code*, *exit_status*, each
stream's *text*, and the first five *violations*; and where they apply, *signal*, *limit*,
*error*, a stream's *truncated* and *bytes*, and the *id* and state of *changes*. The whole
result is in *\_meta*, as *tooljail/result*; its *policy* is *mcp*.

A call with a progress token gets a notification each second. Many clients give
up after 60 seconds unless they are set to wait while there is progress. A call
that the client cancels is ended. Up to 64 can be in flight, and a message may
have 16 MiB.

# A SESSION

With *--session*, the calls share a jail, with its */tmp*, home, loopback and processes; see
*tooljail-sessions*(7). It is this server's alone, and _NAME_, by default _mcp_, only labels it.
It ends with the server, which says on stderr what it has left. Staged changes are one
transaction, which is dealt with then.

*run_command* starts with the directory, variables, functions and umask that earlier commands
have left, whether they succeeded, called *exit* or timed out. Options, aliases, traps and
*IFS* do not last, nor do the changes of a shell that ends in *exec* or by SIGKILL. Commands
that run at once keep each other's changes. If the directory is gone, the command is not run,
and the next starts in the workdir.

A *path* or *cwd* is relative to the workdir, wherever the shell is, or is any absolute path of
the jail. A *cwd* holds for its one command.

A _job_ has a number. It is from *start_job*, or is what a command has left running, as with
*&*; the command's result then has its number as *job*. Where no policy sets *wall_time*,
a job has no time limit.

*start_job*: *command*, and optionally *cwd*, *terminal* and *wait_seconds*
	Starts it from the shell's state, which it does not change, and reads it. Its stderr is its
	stdout. The terminal has 50 rows and 200 columns, and *TERM* is _dumb_.

*read_job*: *job*, and optionally *wait_seconds*
	Returns the *output* that is new, whether the job is *running*, its *exit_code*, and a
	*summary* with its new violations and notices. It waits up to *wait_seconds*, by default 2,
	for output to come and pause. Of over 32 KiB of a stream, it gives the first 8 and the last
	24, or only the last if the first is 256 MiB back. A job is forgotten when its end has been read.

*write_job*: *job*; *text* and *eof*, or *interrupt*; and optionally *wait_seconds*
	Writes up to 256 KiB to a job of *start_job*, and perhaps ends its input; or sends SIGINT.
	Then it reads the job.

*stop_job*: *job*
	Ends all that the job has started, and returns its last output.

When the session has ended, as by *session.idle_timeout* or a limit, the next tool call starts
another. That call is not carried out: its error has *session_restarted*, and says that the
directory, the variables and the jobs are gone, and what was kept.

The shell's state is _/dev/shm/.tooljail-shell_ in the jail, and only commands read it. A call's
record has the command in its *argv*, as the value of *TOOLJAIL_COMMAND*.

# QUESTIONS

*approval: ask* and *network.ask* are put to the user by elicitation, as a form
with one box, *allow*. Only an accepted form with that box ticked is a yes. If the
client cannot elicit, the call is not run, or the connection is denied. The host
is trusted to show the form to a person.

Under *approval: ask*, each *write_job* needs a yes too. A job's connections cannot be
put to the user, and those that need a yes are denied.

From 2026-07-28 on, a question is an *input_required* result. Its *requestState*
is a random handle that works once, for 10 minutes, in this process, and only with
the same tool and arguments. A command keeps running meanwhile. A retry that
brings no reply is asked again if it can elicit, and is otherwise a no.
Clients bound how many questions one call may have; the official one allows 10.

# FILES

*$XDG_STATE_HOME/tooljail/mcp/0*, */1*, ...
	At the first tool call, the server takes the lowest of these that is not in
	use, and starts a private *tooljail serve* there. No jail can see it. It keeps
	the record of calls and decisions, and staged changes: give it as *--state* to
	*tooljail log*, *changes*, *diff* and *commit*. The record has no *stdin*, and
	nothing that the file tools read or write.

# UNDER A FLOW

When *TOOLJAIL_SOCKET* is the socket of a run of *tooljail-flow*(1), whose name
ends in _.flow_, the calls go there and no service is started. *-p* then takes one
name, of a policy that the run's service offers, and questions suspend the run.
*--session* is refused.
The run's records keep each part that *read_file* returns, to replay it.

# SEE ALSO

*tooljail*(1), *tooljail-policy*(5), *tooljail-result*(5), *tooljail-sessions*(7)
