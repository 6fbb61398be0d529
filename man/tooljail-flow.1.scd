tooljail-flow(1)

# NAME

tooljail-flow - run an agent so that it survives crashes and can wait for a person

# SYNOPSIS

*tooljail-flow run* [_OPTIONS_] *--* _PROGRAM_...

*tooljail-flow resume* [_OPTIONS_] _ID_|*--due*

*tooljail-flow approve*|*reject* [*--step* _N_] [*--by* _WHO_] [*--why* _TEXT_] [*--answer* _TEXT_] _ID_

*tooljail-flow replay* _ID_

*tooljail-flow fork* *--step* _N_ *--output* _FILE_ [_OPTIONS_] _ID_

*tooljail-flow list*|*show*|*report*|*diff*|*stats*|*verify* ...

*tooljail-flow ask*|*sleep*|*step*|*child* ...

# DESCRIPTION

The workflow is your own program, in any language. Each tool call, model call,
question and sleep of it is a _step_, which is synced to a ledger before it
starts and again before it is answered. To resume is to run the program again
and answer its finished steps from the ledger. So a run that waits needs no
process.

The program runs outside any jail, with no terminal. It has the environment of
whoever starts or resumes it, none of which is recorded, with these changes:

*TOOLJAIL_SOCKET*
	The run's own socket, through which *tooljail call*, *tooljail mcp* and
	*tooljail-clients*(7) are durable as they are. An MCP host has to pass this
	variable on to its servers.

*OPENAI_BASE_URL*, *ANTHROPIC_BASE_URL*, and their keys
	A loopback endpoint, and a token for it in place of the real keys. See
	*MODEL CALLS*.

*TOOLJAIL_FLOW_RUN*
	The run's id.

*PATH*
	Ends with the directory of *tooljail*.

When the program ends, or the run is suspended, or *tooljail-flow* dies, all the
program's descendants are killed. Steps in flight are finished first, and
recorded. A first SIGINT or SIGTERM stops a run so; a second stops it at once.

_PREFIX_/share/tooljail/examples/flow/demo shows a whole run, with no API key.

# OPTIONS

*run* takes these, and *fork* all but *--stdin*:

*--id* _ID_
	Up to 64 letters, digits, *\_* and *-*. Random by default.

*-C*, *--workdir* _DIR_
	Where the program starts, and the root of a private service. By default the
	current directory. It may hold neither the ledger nor the program.

*--policies* _DIR_
	A private service offers only the policies there, as *tooljail serve* does.
	Without this, it offers the shipped ones but *fetch*.

*--label* _NAME_=_VALUE_
	For *stats --by*. Repeat it for more.

*--stdin* _FILE_
	The program's input at every start, of up to 8 MiB; *-* is stdin. It is
	recorded, encrypted. Without this the input is empty.

*run*, *fork*, *resume*, *approve* and *reject* take the next ones. *replay*
takes *--ledger* and *--patience*, and the commands that read the ledger
*--ledger*.

*--ledger* _FILE_
	By default _$XDG_STATE_HOME/tooljail/flow/ledger.db_. Beside it,
	_FILE.runs/ID_ holds a run's socket and its private service's state, and can
	be removed once the run has succeeded. Keep _FILE.key_; see *SECRETS*.

*--socket* _PATH_
	Use this service, which needs *--allow-approve* if anything is to be approved.
	The run remembers it. Without one, a private service starts when it is needed.

*--max-steps*, *--max-tokens*, *--max-violations* _N_
	Budgets. No new step starts after _N_ steps, once _N_ tokens are used, or
	after more than _N_ violations; steps in flight can go past the last two. They
	count children and earlier starts, and hold until a resume gives others.

*--longest-sleep* _DURATION_
	A sleep with more than this to go suspends the run. 1m by default.

*--patience* _DURATION_
	See *RESUMING*. 5s by default.

# THE PROGRAM'S SOCKET

It speaks *tooljail-protocol*(7), with these differences. *approved*, *answer*, *redo*
and *commit* are refused. The default *workdir*, and the base of relative ones,
is the run's. A call outlives its connection. Its *output*, *violation*, *notice* and
*result* events come when it has ended, made from its result. For a call with *events*,
the ledger also keeps the output that *limits.output* cut out, of streams up to 256 MiB, and
*read_output* gives it; so *tooljail call* prints all of it, at each start. *open_stdin*, *background*
and sessions are refused. A *key*, and so
*get*, *wait* and *cancel*, hold within one start of the program. *caller_env* plays
no part in matching a step.

It has four more methods, which are also commands for shell scripts and methods
of the clients. With *--json* the commands print the whole result.

*ask* _QUESTION_
	Takes *question*, suspends the run, and returns *approved*, *answer*, *by* and
	*why*. The command prints the answer, and exits with 1 after *reject*.

*sleep* _DURATION_
	Takes *duration*, which counts from when it was first asked for.

*step* _NAME_ _VALUE_
	Takes *name* and any *value*, and returns *value* as it was first recorded.

*child* *--* _PROGRAM_...
	Takes *argv*, and *stdin* and *labels* if wanted. Runs the program in the same
	workdir as the run _ID_._STEP_, and returns *run*, *exit_status* and *stdout*,
	of up to 8 MiB. A child waits, crashes and resumes with its parent. They go 8
	deep.

# MODEL CALLS

The program gets *OPENAI_BASE_URL* and *ANTHROPIC_BASE_URL*, which lead to an
endpoint on 127.0.0.1, and a token in *OPENAI_API_KEY* and *ANTHROPIC_API_KEY*
that works only there, until the program ends. Each request with a JSON body or
none is a step: chat completions, responses, messages, embeddings and the rest.
File uploads and WebSockets are refused. Two requests are the same when their
method, path, JSON value, and version and beta headers are.

*tooljail-flow* takes these from its own environment, at each start:

*OPENAI_BASE_URL*, *ANTHROPIC_BASE_URL*
	Where calls go. Failing those, *OPENAI_API_BASE*, *ANTHROPIC_API_URL* and
	*ANTHROPIC_API_BASE*; and then the makers' own APIs. No redirect is followed.

*OPENAI_API_KEY*, *ANTHROPIC_API_KEY* or else *ANTHROPIC_AUTH_TOKEN*
	The real keys. They, their look-alikes, and any variable that holds one are
	left out of the program's environment. Where a server repeats a key, it
	becomes _[key]_. A key of under 16 characters is taken for a placeholder,
	and masked only in errors. This keeps keys out of prompts, logs and the
	ledger; see also *SECURITY*.

*TOOLJAIL_MODEL_RETRIES*
	How often to retry after status 408, 409, 429 or 5xx, or a failed connection:
	0 to 20, by default 5. The wait is what *Retry-After* says, or else doubles
	from half a second. A server that asks for over a minute is not retried.

*SSL_CERT_FILE*, *https_proxy*, *no_proxy*
	As usual. The program's *NO_PROXY* gains 127.0.0.1.

*OPENAI_AGENTS_DISABLE_TRACING* is set to 1 unless you set it: that SDK would
send its traces straight to OpenAI, with the token for a key.

A stream of chat completions, responses or messages reaches the program as it
comes, but for its last events, which wait until the reply is in the ledger.
Other replies come whole. A failure that may pass is never a step's answer:
spent retries, status 401 to 407, a redirect, or a stream that breaks off. The
run fails with the cause, and *resume* sends the request again. Any other error,
such as 400 for a prompt that is too long, is recorded and given to the program.

Tokens are those that the server counts, cached ones too. Where a conversation's
reply has no count, as in a chat stream without *include_usage*, four bytes
count as one token, and the views say "about".

A request may have 32 MiB and 2000 levels of nesting, and a reply 64 MiB; 256
calls may be in progress. A server may take 30 seconds to connect, and be silent
for 15 minutes.

# RESUMING

*resume* continues a run that has not succeeded. A run has one owner at a time.

A request gets the earliest recorded step that asked for the same and has not yet
been claimed. Ids, keys, labels and *events* do not count. Concurrent steps may
come in any order, and are answered in the order that they first were.

So, given the same replies, the program must ask for the same things. Pass the
time, random values and whatever it reads from the workdir through *step* or a
call. What it does by itself, such as printing, happens at every start.

Nothing new is carried out until every recorded step is claimed. If the program
has asked for something else and then says nothing for *--patience*, or succeeds
early, the run has _diverged_: it stops and shows the difference. Put the program
right, and resume. One whose threads work for longer between steps needs more
patience.

Each call has a key at the service, so a resume collects its result. A private
service finishes its calls when *tooljail-flow* is killed, and forgets no key;
another must keep its results until the resume (*--keep-for*), or the run fails. A call that was cut off
runs again by itself only if it can have had no effect, as when it is staged.

A model call that was in flight at a crash is sent again. If a record cannot be
written, as on a full disk, the run fails, and can be resumed as after a crash.

# WAITING FOR A PERSON

A run is suspended once a step waits and nothing else has happened for 100 ms.
It prints what it waits for. *approve* and *reject* record the decision, with
*--by*, *--why* and your uid, and continue the run. Where several steps wait,
name one by its run and *--step*.

[[ *Reason*
:< *Cause*
:< *approve*
|  approval
:  *approval: ask*
:  runs the call
|  commit
:  *workdir.commit: ask*
:  commits the change
|  network
:  *network.ask*; the call is ended
:  runs it from its start, and allows that target
|  interrupted
:  it may have had effect
:  runs it again
|  ask
:  *ask*
:  returns *--answer*
|  sleep
:  a long *sleep*
:  ends it early

After *reject* a call's result has an *error* that says who and why, and the
outcome *setup_failed*, or *interrupted* if it was. A change is discarded.

*resume --due* continues every run whose sleep is over. To have that done each
minute for the default ledger, put the keys and variables that your programs
need in _~/.config/tooljail/flow.env_, and:

```
systemctl --user enable --now tooljail-flow.timer
```

# REPLAY AND FORK

*replay* runs the program against the ledger alone, with no model, service or
tool, and records nothing. Where the record of an unfinished run ends, it exits
with 75. The workdir is as it is now.

*fork* starts a new run that has the steps which ended before step _N_, and then
_FILE_ as the reply to _N_, which is not carried out. _FILE_ is a model's text or
response body; a call's output, or a JSON result with *outcome*; an answer; a
value; or a child's output.

A model's response body may lack ids, usage and the like. An event stream will do
too, or the step's *result* from *show --json*. The program gets any of them as a
stream if it asked for one.

The fork works in a copy of the workdir, by default _WORKDIR_-_ID_, in which
the changes of step _N_ and all later steps are taken back: to files, modes,
directories and what is in _.git_. That follows no symbolic link, and runs nothing
that the tree configures. Those calls must be staged or read-only, and *diff* and
*diff --rest* must together have held each change; see *tooljail-staging*(7).
Other changes, such as the program's own, stay in the copy, and the fork is refused
where they clash. But git's index is simply put back, as even *git status* rewrites
it. The ledger keeps the whole of each file that a call replaced in _.git_.
The original's path stands for the copy's in every request, except in base64 or
as part of another path.

# READING THE LEDGER

These commands change nothing, and all but *report* take *--json*. Control
characters and direction marks from a run are shown as _\\xNN_. A run's figures
include its children's, and its time is that for which the program ran.

*list*
	One line for each run, oldest first. A run is _unfinished_ while it runs, and
	after a crash. In JSON each has *id*, *state*, *exit_status*, *started_ms*,
	*active_ms*, *steps*, *input_tokens*, *output_tokens*, *violations*,
	*waiting* (*step*, *reason*, *question*, *due_ms*), *head*, *argv*, *workdir*,
	*labels*, *parent* and *fork*.

*show* [*--step* _N_] [*--full*] _ID_
	The run's timeline. Messages that a prompt repeats from an earlier step are
	only counted. Long texts are cut, and settings and a model's thinking left
	out, unless *--full* is given. *--step* shows all of one step. Either also
	shows the variables and input of a call that waits for a yes to run. In JSON it
	is as in *list*, with the ledger's *records*.

*report* [*-o*, *--output* _FILE_] _ID_
	The same timeline, with those of the children, as one HTML page. It has no
	script, and a content security policy under which it can run and fetch
	nothing. A text is cut at 256 KiB. It holds the prompts, so mind who gets it.

*diff* [*--full*] _ID_ _ID_
	The first request or reply in which two runs differ, or else their ends. It
	compares what *show --full* prints of them, so ids, times, usage and images
	do not count; nor does the workdir's path, or the order of steps that were in
	progress together. Exits with 1 if the runs part.

*stats* [*--by* _LABEL_]
	For each value of the label: how many runs there are, how many have ended,
	and of those the share that succeeded and the mean steps, tokens, violations
	and time. Forks are left out.

*verify* [*--head* _HASH_]
	Checks the chain of hashes, and exits with 1 if a record was edited, removed
	or moved. Whoever can write the ledger can also cut off its end, or compute
	the chain anew. To detect that, keep the hash that a run prints somewhere
	else, and give it as _HASH_: it vouches for all records up to its own.

# WHERE THE PROGRAM MAY LIE

What a tool leaves must not run outside its jail. So each start, of a child too, is
refused if the program would take code from where a tool can write: the workdir, the
root of a service at *--socket*, or a write grant or kept home of any offered policy.
That holds for:

- the executable, its *#!* line, the script, the module of *-m*, the files named before
  those, and the links that lead to them. A _.md_ or _.txt_ file passes, and the run's
  private service protects it;
- *HOME*, and each entry of *PATH*, *PYTHONPATH*, *NODE_PATH*, *LD_LIBRARY_PATH* and
  the like. An empty or relative entry is in the workdir;
- options such as *node -r* and *java -cp*, and a project that is installed as editable
  in the program's Python;
- commands that take code from the current directory, such as *npm*, *uv*, *make* and
  *node -e*, also behind *env* or in *sh -c*;
- a workdir with an *\_\_init\_\_.py*, beside a Python program.

*python -m* and *-c* are started with *-P*, so they import nothing from the workdir.
That needs Python 3.11; with an older one, give *-I*.

The inside of a script is not examined, and an unknown launcher passes. A program that
itself loads or runs something of the workdir, as with *npm test*, must do that in a call.

# SECRETS

The ledger has no value of a call's *env* or *caller_env*, no *stdin* of a call or a
child, and no file of *put_file*. A resumed program sends them again. All but
*caller_env* leave an HMAC, to match steps by. Nor has it the tokens and headers that a
model's request gives for a remote MCP server.

The key of those HMACs is _FILE.key_, beside the ledger. A program's own input, which
each replay needs, is encrypted under it with AES-256-GCM. So a copy of the ledger
alone gives away none of these, and confirms no guess. It can be read and verified,
but a run that has such values needs the key to be resumed, replayed or forked.

While a call waits for a yes to run, its whole request is in the run's directory, for
*show --step*. *report* never has it.

Arguments, the values of *step*, prompts, output and patches are recorded in the
clear, with any secret that the program or a tool puts in them.

# SECURITY

The program is trusted, and is run again at each resume. It is handed no way to
approve and no real key, and a private service's socket has no name. But it runs
as you, so these stop a misled agent, not a hostile program. See also
*WHERE THE PROGRAM MAY LIE*.

A private service hides the ledger and the sockets from every jail, as any service
of yours does with the default ledger. With *--socket* and *--ledger*, keep the
ledger in a directory of its own, and start the service with *--hide* _DIR_. A run
is refused if that service's tools could write its ledger.
Install *tooljail-flow* beside *tooljail*, where no jail can change it.

Another local user can reach the model endpoint's port. Until a connection has
shown the token, none of its body is kept. Only 256 such connections are held:
one more ends the oldest. A flood of them can still make the program's own
connections fail.

The ledger and its key have mode 0600.
Each record's hash covers the one before it; see *verify*. A ledger of a newer
version is refused.

# EXIT STATUS

The program's own, or 128+_N_ after signal _N_; 75 when the run is suspended; 137
at a budget; 125 when it diverged, or *tooljail-flow* refused or failed; 126 and
127 when the program could not start. *resume --due* exits with 125 if any run
did, and otherwise with 0.

# SEE ALSO

*tooljail*(1), *tooljail-protocol*(7), *tooljail-clients*(7),
*tooljail-staging*(7), *tooljail-workers*(7)
