tooljail-mcp(1)

# NAME

tooljail-mcp - offer a model jailed tools, over the Model Context Protocol

# SYNOPSIS

*tooljail mcp* [*-p* _NAME_|_FILE_]... [*-C* _DIR_]

# DESCRIPTION

An MCP host starts it, and talks to it on stdin and stdout. Each tool call runs in
a fresh jail. *-p* and *-C* are as for *tooljail run*; give *-C*, since a current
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

# QUESTIONS

*approval: ask* and *network.ask* are put to the user by elicitation, as a form
with one box, *allow*. Only an accepted form with that box ticked is a yes. If the
client cannot elicit, the call is not run, or the connection is denied. The host
is trusted to show the form to a person.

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
The run's records keep each part that *read_file* returns, to replay it.

# SEE ALSO

*tooljail*(1), *tooljail-policy*(5), *tooljail-result*(5)
