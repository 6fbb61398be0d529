tooljail-protocol(7)

# NAME

tooljail-protocol - what to say to *tooljail serve*, and what it answers

# DESCRIPTION

JSON-RPC 2.0 on a Unix stream socket, one message a line, of 16 MiB and 100,000
values at most. An id is a number, or a string of up to 256 bytes.
Many requests may be in flight on one connection, and are answered as they end.
Batches are refused. Params are named; null stands for absent, and an unknown
one is an error.

```
echo '{"jsonrpc": "2.0", "id": 1, "method": "run",
       "params": {"argv": ["make", "test"]}}' |
    jq -c . | socat -t 600 - UNIX-CONNECT:"$TOOLJAIL_SOCKET"
```

A client that shuts down only its writing side still gets its answers, and then
the service closes the connection.

# RUNNING A CALL

*run* returns the result that *tooljail-result*(5) describes. A tool that fails,
hits a limit or is refused something is a result, not an error.

*argv*
	The command, as an array of strings. It alone is required.

*policy*
	The name of one of the service's policies; *default* if absent.

*workdir*
	Relative to *--root*, or absolute and beneath it; the root if absent. It may
	have no *..* and no symbolic link in it, and may not be something that the
	policy hides, protects or reviews. Its *workdir.hide*, *protect* and *review*
	hold from the root, from the workdir, and from each directory between them.

*cwd*
	Where the tool starts: likewise, beneath the workdir. In a session it may be any
	directory of the jail.

*session*, *session_id*, *tty*
	Run in a jail that lasts, and perhaps on a terminal; see *SESSIONS*.

*background*
	With true, the answer is that of *get*, as soon as the call has started. The call
	outlives its connection, but not the service. It cannot have *events*.

*stdin*, *stdin_base64*
	The tool's whole input, as text or as padded base64. It is empty if absent.

*open_stdin*
	With true, the input comes by *write_stdin* instead; see *STREAMS*. Such a request
	gets the *start* event, which has the call's id, even without *events*.

*join_stderr*
	With true, the tool's stderr is its stdout, so that the two keep their order.

*env*
	An object of strings, added to the tool's environment and no one else's. It
	cannot name what the policy's *env.set* does.

*caller_env*
	An object of strings: the client's own *PATH* and settings, of which the tool
	gets what the policy's *inherit* and *env.pass* name. Without it, the service's
	own count. A client can add only an installation, such as a virtual environment,
	to what the jail reads; any other directory must be the operator's, on the
	service's *PATH* or in the policy. Settings files and caches are always the
	service's. It is no part of a key's request. *tooljail call* and the clients
	send what *default* inherits, which has no credential.

*limits*
	As in a policy, such as *{"wall_time": "30s"}*. A value above the policy's is
	refused. The service holds *output* to 12 MiB.

*record*, *replay*
	As the options of *run*. The file is relative to *--root*, or absolute and
	beneath it, with no *..* or link. Its name ends in *.har*, and the policy may
	not hide, protect or review it. It is written outside the jail, whatever the
	workdir's mode.

*key*
	Up to 256 bytes that name this call; see *KEYS*.

*labels*
	An object of strings, for *tooljail log --label*.

*events*
	With true, the call's events are sent as they happen; see *EVENTS*.

*approved*
	With true, a person has said yes to this call; see *QUESTIONS*.

# FILES

*put_file* takes *path* and *base64*, and makes missing directories. It replaces the file; with an
*offset* above 0 it writes there instead, so any size can move in parts. *get_file*
takes *path*, and for a part *offset* and *length*, in bytes. *list_files* takes the *path*
of a directory, by default the workdir. All take *policy*,
*workdir*, *session*, *session_id*, *key*, *labels* and *approved*. The path is beneath the workdir, with no
*..* in it and no link that leads out. In a session it is relative to the workdir, or any absolute
path that a tool could use, and links are followed.

Each is a call in a jail, so it can do what a tool could and no more, and returns
a result. It has worked only if *outcome* is *exited* and *exit_code* is 0;
otherwise *file_error* is an errno's name, such as *ENOENT*, and *stderr*, *error* and
*violations* say more. The result of *get_file*
has two more members, or null for each: *base64*, the bytes, and *size*, that of the
whole file. *length* is at most 12 MiB. Without it, a rest of more than that gives the
outcome *limit*.

The result of *list_files* has *files*, or null: up to 100,000 objects, sorted by *name*. Each has *type*,
which is *file*, *directory*, *symlink* or *other*; *size*; *mode*, the permission bits; and *mtime_ms*. A name
that is not UTF-8 is also in *name_base64*.

With *old_base64*, *put_file* edits: *base64* takes the place of those bytes, which must be
in the file exactly once, or with *replace_all* true at least once. Its *stdout* is the
number of places. The file may have 64 MiB, and is changed in place. If the old bytes have
no CR, then a bare LF in either text stands for CR LF in a file that has only those, and in
a mixed one if nothing else matches.

An edit holds a lease, so no other write comes between its read and its write. It fails if
a process keeps the file open for writing. Where no lease can be had, as of a file that a
process keeps open for reading, only other edits are sure to be kept out.

# FOLLOWING A CALL

*get*, *wait* and *cancel* take *key* or *id*, and return:

```
{"state": "queued", "id": "01JFX3...", "result": null}
```

*state* is *queued*, *running* or *done*, and *result* is null until it is
*done*. *get* answers at once, and *wait* when the call is done. *cancel* ends
the call as SIGTERM ends *tooljail run*, and then answers as *wait* does; a call
that had ended keeps its result.

For a call in a session the answer also has *alive*, if any process of the call is left,
and *late*, with the *violations* and *notices* that came after its result. *cancel* ends
those processes too, and answers when they are gone. The first 1,000 such findings are kept, and
*late.events_dropped* counts the rest. *late.interrupted* says that the service was killed while the
call had processes; their last output is then lost. Until there is a result, *get* has *so_far*, with
the *violations* and *notices* up to then.

# STREAMS

*read_output* and *write_stdin* name a call by *key* or *id*.

*read_output* takes *stream*, which is *stdout* or *stderr*, and *offset*; by default
*stdout* and 0. It answers at once with up to 256 KiB as *text*, or as *base64* if that is
not UTF-8; with *next_offset*; with *bytes*, the stream's length so far; and with *done*,
if no process of the call is left and nothing follows. With *wait_ms*, of up to an hour, it waits
so long for more, or for the call's result. What a call's processes print after the result follows at the
next offsets. The service keeps all that a call prints if it has a key or a session or is in the background,
within *--keep-output* of *tooljail*(1). Of a longer stream, in a session or the background, it keeps the
newest part: a read before that is empty, and has *skipped*, the number of bytes lost up to *next_offset*.
Of other calls it has what the result has. The rest is -32003.

*write_stdin* takes *text* or *base64*, of up to 256 KiB, and *eof* to end the input after
it. It answers when the tool has read all of that, or has ended; a write before then is
"busy". The answer has the call's *id*, *bytes*, which the tool has read in all, *open*,
if it can take more, and *ended*, if it was given the end.

A client that may repeat a write, or join a call, also gives *offset*. Unless that is how
far the tool has read, nothing is written and *accepted* is false. With *sha256*, the hash in
hexadecimal of its input before *offset*, it learns whether the call is its own: other input
is -32002. That works without data too, and after a keyed call has ended.

# SESSIONS

A session is a jail that lasts for several calls; see *tooljail-sessions*(7). *run* with *session*, a name,
runs in that one, and starts it if there is none. All clients of a service share one set of names, apart from
those of the command line.

```
{"jsonrpc": "2.0", "id": 1, "method": "run", "params": {"session": "dev",
 "argv": ["python3", "-m", "http.server", "8000"], "background": true}}
{"jsonrpc": "2.0", "id": 2, "method": "publish",
 "params": {"session": "dev", "port": 8000}}
{"jsonrpc": "2.0", "id": 3, "method": "session_close",
 "params": {"session": "dev"}}
```

The first request fixes *policy*, *workdir* and *limits*. Later ones may leave them out, and can lower a limit;
anything else is -32004. The *env* and *limits.wall_time* of a *run* are that call's own, even if it is the first.
*record* and *replay* are refused. With *session_id*, a request is -32003 unless the session is still that very one.

*session_open*
	Starts one, and answers when its jail is built. It takes *session*, which is made up if absent; *policy*,
	*workdir*, *limits*, *caller_env* and *labels*; *env*, for all of its calls; and *fresh_workdir*, for a new, empty
	directory beneath the root. The answer is a description, with *created* and *notices*. Opening a live session
	is harmless, unless it asks for another policy, workdir, *limits* or *env*.

*session_list*
	Returns *sessions*, the descriptions. Each has *name*, *id*, *workdir*, *policy*, *policy_sha256*, *mode*,
	*started*, *idle_ms*, the counts of *calls*, *running* and *processes*, and *ports*.

*session_close*
	Takes *session* and *session_id*, cancels its calls, and returns *name*, *id*, *reason* and *result*. That
	result says what the session left, and has a staged session's *changes*. With *remove_workdir*, it then removes a
	workdir that *fresh_workdir* made. It also serves for a session that has ended by itself.

*publish*
	Takes *session*, *session_id* and *port*, and returns *host*, *port* and *host_port*: a free port of the host's
	loopback, which leads to that port of the session, for any user of the host. The same port gives the same answer.

*signal*
	Takes *key* or *id*, and *signal*: a name such as *SIGINT* or *INT*, or a number. It goes to the command's process
	group, or after the result to all that the call has left. It returns *{}*, or -32003 if no process is left.

*resize*
	Likewise, with *rows* and *columns*, for a call with *tty*.

*tty* is true, for 24 rows and 80 columns, or an object with *rows* and *columns*. The terminal is then the tool's
stdin, stdout and stderr, and all that it shows counts as *stdout*. Unless the request has its input, that comes by
*write_stdin*, where *eof* is a Ctrl-D after which more can follow. Set *TERM* in *env*.

A session also ends when it is idle for *session.idle_timeout*, when SIGHUP changes its policy, when the service
stops, and when the service or its supervisor is killed. The next *run*, file or *session_open* then starts a new one,
with a new id, and has the notice *session_restarted*. What it leaves out is as in the last session, but for the *env* of
*session_open* after a restart of the service.

A session is on record under its id, as a call of the method *session_open* with the events *publish* and
*session_end*. Once it has ended, *get* has its result, and the methods of *STAGED WORK* take that id. A file call
that fails and has changed nothing does not keep a staged session from its commit. A call's events after its
result are stored with *"late": true*, and the last of them is *end*.

# KEYS

A call is stored before it starts, and its result before it is answered. For a
keyed call both are synced to disk.

A request with a known key joins that call, or gets its stored result with the notice
*replayed*. It must agree with the first request in all but *labels*, *events*, *background* and
*approved*. Where it seems to differ only in how it gives its input, the error's *data* has
the first one's *open_stdin*. All clients share one set of keys. When
a call is forgotten, a hash of its key stays, and the key is -32002 from then on; see
*--keep-for* in *tooljail*(1).

A keyed call outlives its connection. One with no key is canceled when its
connection closes, unless it is in the background.

When the service or a supervisor is killed, so is the jail, and the call's outcome
is *interrupted*: it may have had any part of its effect. Its result has the
violations and notices up to then. A call that was still
queued is unknown afterwards, and can be sent again.

An interrupted keyed call runs again if it can have had no effect: its workdir's
mode is not *write*, and its policy has no write grant, kept home, device or
network. The service makes up to three attempts by itself, and one more each time
the request is sent again. Each attempt has its own id. A call with *open_stdin*
is run again only for a client that is there to write its input from the start. A call
in a session is never run again.

# WHAT IS STORED

The record of a call has its request without the input, the file of *put_file*, and
the values of *env* and *caller_env*. Each is *{"withheld": true}* there. The
recorded policy has *[withheld]* for those of *env*, and for any of its own *env.set*
that looks like a credential. *policy_sha256* is the hash of that document.

Without a key, the stored result of *get_file* has *{"withheld": true}* as its *base64*.

To compare requests under a key, the record keeps an HMAC of them, and of what the tool
read from an open stdin. Its key is the file _calls.key_, so _calls.db_ alone confirms no guess at a value. If that file is lost, a
key whose call had *env* or input is -32002 from then on.

A keyed call that may run again has its whole request in a file under _reruns_, until
the call ends. After a crash, that is at the service's next start.

*argv*, *labels*, and what the tool prints or writes are stored as they are. So a
tool that prints a secret puts it on record; see *tooljail-http*(7) for secrets that
the tool never holds.

# STAGED WORK

Under *workdir.mode: staged*, a result is stored before its change is committed,
and answered after. A commit that a crash cut off is finished at the next start,
and an interrupted attempt's change is discarded before the next attempt. So a
keyed call that may run again changes the workdir exactly once. *put_file* is
staged as *run* is.

*diff*, *commit*, *discard*, *undo* and *redo* take the *id* of a staged call of this
service, or of a change that is held for review beneath its root. *commit* needs *--allow-approve*.
So does *redo*, unless the call committed the change itself. *diff* returns *text*, a patch of up
to 12 MiB, and *base64* too if that is not UTF-8; with *rest* true, it returns
what *tooljail diff --rest* prints. The others return the *changes*
object as it now is, and are safe to repeat; the stored result stays as it was.
Where they cannot be done, as after a conflict, the error is -32004, with
*changes* in its *data*. See *tooljail-staging*(7).

# EVENTS

Each is a notification, sent only to a request with *events*. Its params are an
event of *tooljail-result*(5), and *request*, the id of that request. The last is
of type *result*, and the answer follows it.

```
{"jsonrpc": "2.0", "method": "event", "params": {"id": "01JFX3...",
 "time": "2026-01-05T09:30:00.123Z", "type": "output",
 "stream": "stdout", "offset": 0, "text": "hello\\n", "request": 1}}
```

*output* events carry all that the tool prints, whatever *limits.output* is.
*stream* is *stdout* or *stderr*, and *offset* the place in it. No character is split between two of them.
A piece that is not UTF-8 also has *base64*, with the exact bytes. A client that
reads slowly slows the tool, as a pipe would.

A request that joins a running call gets its events from then on, and one that gets a stored
result gets none. *read_output* has the output that they missed.

# QUESTIONS

*approved* and *answer* are a person's yes. They need a service that was started
with *--allow-approve*, and any client of such a service can give them: do not
hand its socket to an agent.

Under *approval: ask*, a request without *approved* has the outcome
*needs_approval*, and nothing runs. Send it again with *approved*, under the same
key if it had one.

A connection that needs a yes is held, and an *ask* event is sent. *answer* takes
its *ask_id*, and *allow*, true or false, and returns *{}*. The *decision* event
then says what held. A question that is decided already is -32003.

```
{"jsonrpc": "2.0", "id": 2, "method": "answer",
 "params": {"ask_id": "01JFX3....1", "allow": true}}
```

Without *--allow-approve*, or if no request for the call has *events*, there is
nobody to ask, and the question is denied at once. A request that joins a call
gets the questions that are open.

*tooljail log --json* has each *ask* and *decision* among a call's *events*. It
also has each *answer*, with the client's *uid* and *pid*, which is stored before
it is acted on.

# THE SERVICE

*describe* returns *version*, *methods*, *root*, *jobs*, *sessions*, *background*, *allow_approve*,
*hidden*, the paths that no jail sees,
*policies*, which maps each name to its effective policy as it is recorded, and *host*, with
*landlock_abi* and *limits* as in a result's *enforcement*. Its *schemas* are the
JSON Schemas of a *policy*, a *request* and a *result*.

*stats* returns:

[[ *uptime_ms*, *connections*, *running*, *queued*, *sessions*, *background*
:< as they are now
|  *calls*, *outcomes*
:  calls that have ended, in all and by outcome
|  *repeated*
:  requests that were answered by a known key
|  *refused*, *dropped*
:  requests that were not taken; clients that were cut off
|  *queue_ms*, *call_ms*
:  *p50*, *p99* and *max* of the latest 1024 calls, or null

# BOUNDS

*--jobs* calls run at once. The rest wait, and connections take turns. The queue
holds *--queue* calls and about 64 MiB of requests, and a connection may take only
as much of it as it leaves free. There can be 512 connections, each with 4096
requests unanswered. Past any of these the answer is "busy".

A call in the background, or in a session with an open stdin or a terminal, starts at once, and takes
none of those places. It has no time limit unless its policy, its session or its request sets *wall_time*. There can be *--background* of them, with the calls that have returned and left
a process; then they, and any *run* in a session, are "busy". There can be *--sessions* sessions.

The store keeps the first 10,000 connections, questions and decisions of a call.
The result's *events_dropped* counts the rest.

Four lines of more than 64 KiB are read at a time. Further ones wait, and
shorter ones do not. A client is cut off unless it ends such a line within
*--patience* of its turn.

While a client has more than 256 KiB to read, its requests are not read. It is
cut off, with a line on the service's stderr, once it has read nothing for
*--patience* or is 64 MiB behind.

# ERRORS

[[ -32700
:< not JSON, or a member is repeated
|  -32600
:  not a request, or the line is too long; the next line is read as usual
|  -32601, -32602
:  no such method; bad params
|  -32603
:  the service's own failure
|  -32001
:  busy; or, with *shutting_down* in its *data*, that; nothing ran
|  -32002
:  the key was used for another request, or by a call that is forgotten
|  -32003
:  no such call, session, question, policy or workdir
|  -32004
:  not permitted: the user, or a request that would widen the policy
|  -32005
:  storage failed

The id is null where the request's could not be read.

With -32005, nothing ran unless the error's *data* has a *result*. Then the call
has ended and its result could not be stored. The service holds it, tries again
each second, and starts no call until it has succeeded.

# SEE ALSO

*tooljail*(1), *tooljail-policy*(5), *tooljail-result*(5),
*tooljail-sessions*(7), *tooljail-security*(7)
