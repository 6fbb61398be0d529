tooljail-result(5)

# NAME

tooljail-result - the result, violations, notices and events of a jailed call

# DESCRIPTION

*tooljail run --json* prints the result, and *--result* writes it to a file. It
is one line of JSON in ASCII, with every control character escaped. Later
releases may add fields and values, and will not rename or remove any.

```
{"version": 1, "id": "01JFX3...", "policy": "default",
 "policy_sha256": "9f2c...", "outcome": "exited", "exit_code": 1,
 "signal": null, "limit": null, "error": null, "exit_status": 1,
 "stdout": {"text": "", "bytes": 0, "truncated": false},
 "stderr": {"text": "cat: ...", "bytes": 58, "truncated": false},
 "usage": {"wall_ms": 4.1, "cpu_ms": 1.2, "peak_memory_bytes": 1835008,
           "net_sent_bytes": 0, "net_received_bytes": 0},
 "violations": [
  {"seq": 1, "time": "2026-01-05T09:30:00.123Z", "boundary": "filesystem",
   "op": "read", "target": "/home/ada/.ssh/id_ed25519",
   "rule": "filesystem.hide", "pid": 2, "program": "/usr/bin/cat",
   "count": 1, "hint": "hidden by the policy 'default'"}],
 "violations_quiet": 0, "violations_dropped": 0,
 "notices": [], "changes": null,
 "enforcement": {"landlock_abi": 6, "limits": "cgroup", "audit": "full",
  "reads": "tripwire"}}
```

# FIELDS

*version*
	1.

*id*
	26 characters that sort by the time of the call (a ULID).

*policy*, *policy_sha256*
	The policy's name as given, and the hash of the effective policy, flags
	included. The hash is null if the policy did not load, and both are if the
	options were wrong. A service hashes the policy as it records it, with the
	request's *env* and any credential in *env.set* withheld.

*outcome*
	*exited* or *signaled*: the tool ended by itself. *limit*: a limit ended it.
	*violation*: *audit.on_violation* applied. *canceled*: tooljail got SIGTERM
	or SIGHUP, or Ctrl-C at a question. *needs_approval*: *approval: ask* got no
	yes, and nothing ran. *exec_failed*: the command could not start. *setup_failed*:
	tooljail refused the call, or failed. *interrupted*: the service or the call's
	supervisor was killed; see *tooljail-protocol*(7).

	*setup_failed* mostly means that nothing ran. If *exit_code* or *signal* is
	set, the tool did run, and tooljail failed later: a record or the output
	could not be written, the gateway died or could not deliver what the tool sent,
	a replaced file could not be masked again, or a staged change could not be committed.

*exit_code*, *signal*
	How the tool's first process ended, whatever the outcome; else null.

*limit*
	With the outcome *limit*, its key, as in *memory*; else null.

*error*
	With the two failures and *interrupted*, the cause; else null.

*exit_status*
	What *tooljail run* exits with, whatever the outcome; see *tooljail*(1).

*stdout*, *stderr*
	*bytes* is all that the tool wrote. *text* is what was kept, and is always
	valid UTF-8, with U+FFFD for each byte that was not; there is then also
	*base64*, with the exact bytes. Past *limits.output*, *truncated* is true,
	the head and the tail are joined, and *head_bytes* says where the gap is.
	On a terminal, both streams count as *stdout*.

*stdin_bytes*
	How much of its input the tool read. Only from a service, for a call that had some.

*usage*
	*wall_ms*, set-up and delivery included. *cpu_ms* and *peak_memory_bytes*, of all
	processes together; under the watchdog the peak is sampled.
	*net_sent_bytes* and *net_received_bytes*, through the gateway.

*violations*
	See below.

*violations_quiet*, *violations_dropped*
	How many refusals *audit.quiet* matched, and how many found no room.

*notices*
	See below. A result that 0.1.0 wrote to a file or a ledger lacks the field.

*changes*
	null, unless a tool ran in a staged workdir. *id* is the call's. *state* is
	*committed*, *pending*, *discarded* or *conflict*; a conflict is still
	pending, and *conflicts* names its paths. *files* has a *path* and a *kind*
	for each: *added*, *modified* or *deleted*. A directory is listed, with a last
	slash, only if it is empty or its mode has changed. Past 5000 files,
	*files_omitted* counts the rest.

*enforcement*
	What was in force, which can be less than was asked for. *landlock_abi* is
	0 without Landlock. *limits* is *cgroup* or *watchdog*. *audit* is the
	policy's level, or says what the host lacked: with *no-ptrace* the tool could
	not be traced, or its memory read, so of its calls only refused system calls
	are logged; with *no-listener* a parent holds the one seccomp listener, so none
	are. The gateway's refusals and the limits are logged either way. The
	last two fields are null if no tool started. *reads* is there at the *full* level, and
	says what told of refused reads: the *tripwire*, or a *trap* of each. *proxy* is there if the call had
	one, by its *policy* or its *environment*: what a proxy finds for a name is not
	checked against the private addresses.

*session*
	Only for a call in a session: its *name*, and its *id*, which no later session of that
	name has. *policy_sha256* is then the session's, and *changes* is null until it ends.

# VIOLATIONS

They are in order of first occurrence, except that the gateway's arrive on their
own: on a busy host, one can follow a later refusal of a file or a call. Those with the same *boundary*, *op*,
*target*, *rule* and *program* fold into one, with a *count*; *time* and *pid*
are the first one's. *pid* is as the jail counts. It and *program* are null where
unknown, as for a name lookup. *rule* is the policy key that refused it, or
*built-in* if no key can allow it. *hint* says what would. Bytes that are not
UTF-8 become U+FFFD.

[[ *boundary*
:[ *op*
:< *target*
|  filesystem
:  read, write, exec
:  the path, with links resolved
|  network
:  resolve
:  the name
|  network
:  connect
:  HOST:PORT, or the path of a Unix socket
|  network
:  request
:  the method and the URL without its query, or HOST:PORT
|  network
:  upload
:  HOST:PORT
|  syscall
:  its name, or other_abi
:  its name, with the refused use
|  resource
:  the limit's key
:  the same

A write is a violation when the policy refuses it, even if it would have failed
anyway, as the rename of a missing file to a read-only place would. A failing
read is one when the path matches *hide*, whether or not the host has that file,
or when it is outside the grants and exists on the host. The tripwire leaves out
a hidden name that the host lacks, if that is within a grant or matched only by a wildcard. Changing directory
counts as a read, and so does a path's way through a directory that it leaves
again by *..*.

These are not violations: a file that is simply missing; *stat*(2), *access*(2)
and their like, which draw a *not_visible* notice instead; *mkdir* of
a directory that exists, or beneath a missing one in the jail's own home or
*/tmp*; removing a file that those two lack; *rmdir* of a write grant itself, or
of a directory on the way to a grant; a hard link across mounts; a system call
that the filter does not know, which gets ENOSYS; truncated output; and anything
that the tool prints.

The list is bounded. Each kind (a boundary, op and rule) has room for 100
entries or 48 KiB, and all together for 1000 or 256 KiB. The first of a kind
always gets in, so a flood of one cannot keep out another.

*tooljail-security*(7) says how far the log can be trusted.

# NOTICES

A notice tells of something that the jail did, or lacked, that is no refusal. Ordinary
work has none, and none triggers *audit.on_violation*. Each has a *kind*, a *message*
for a person or a model, and the *paths* that it is about, which may be none.

```
{"kind": "files_left", "paths": ["/tmp/backup"],
 "message": "/tmp/backup does not outlast the call; it is kept in ..."}
```

*files_left*
	The tool left files in its private directories, or changed a copy of your
	settings or an overlay. The message says where they are kept, or why they could
	not be; see *tooljail*(1).

*processes_killed*
	The tool exited, or its session ended unasked, and these processes were still running.

*session_restarted*
	The session of this name had ended, so the call ran in a new one, without the old one's
	processes or private files. The message says why, and what was kept.

*held*
	A change to files in *workdir.review* waits for *tooljail commit*, or this call
	does not see one that does; or something that git would run was taken out.
	It has the change's *id*, which a session's own change gets only at the end; see *tooljail-staging*(7).

*appeared*
	A protected or reviewed name came into being during the call, and the tool was not
	seen to make it.

*link_separated*
	The tool changed a file with a hard link where it may not write. Its name for the file
	is now a copy, and only that has changed.

*not_copied*
	A name in *workdir.review* could have no copy, and is read-only; or the directory above
	one that is held could not be moved.

*not_visible*
	The command wanted a file, a program or a variable that the host has and the
	jail lacks, the host's name, or a DNS record that is no address. Or a session could not
	follow a change of the host's, or of the caller's; see *tooljail-sessions*(7).

*connect_failed*
	An allowed connection could not be made, or an inspected host could not be understood.
	There is one for each host and port, with the cause, when the call ends. A failed
	*connect*(2) has none if a later one there succeeded, as in a loop that waits for a port.

*not_delivered*
	Bytes that the tool sent did not reach their host; see *What the tool sent* in
	*tooljail-policy*(5).

*output_filtered*
	Some of the tool's escape sequences were kept from the terminal. The result's output
	still has them; see *tooljail*(1).

*replayed*
	Nothing ran: this is the stored result of an earlier call with the same key.

*stdin_used_up*
	*tooljail call* had to take input from a pipe that the tool did not read.

*quieted*
	The call failed, and this refusal, which *audit.quiet* matches, may be why.

*grant_unused*
	A rule that hides, protects or denies makes a grant useless. The message has
	the *remove* that lifts it.

Each kind has room for 10 notices, and each notice for 20 paths and a message of
4 KiB. Both can hold names that the tool chose.

# EVENTS

*--log* appends one line of JSON for each event. Each has *id* (the call's),
*time* and *type*, and these fields:

*start*
	*argv*, *workdir*, *policy*, *policy_sha256* and *enforcement*; and *session*, if it has one.

*violation*
	Those of the violation, when it first occurs.

*notice*
	Those of the notice, with its *id* as *change*.

*connection*
	An allowed one, when it ends: *target* as the tool asked for it, the
	*address* that was dialled, *sent_bytes* and *received_bytes*.

*ask*
	A question awaits its answer: *ask_id*, *op*, *target* and *rule* as in a
	violation, and *timeout_ms*, or null. For *approval*, the *op* is *run* and
	the *target* is the command, quoted for a shell.

*decision*
	The first four of those, *allow*, and *by*: *terminal*, *socket*, or
	*flag* for *--approve*, with the person's *uid*; or else, with a null *uid*, *timeout*,
	*nobody*, or *end* if the call ended first. It is written before it takes
	effect.

*usage*
	Those of *usage*, each second.

*result*
	Those of the result, with the final counts. The streams have only *bytes*
	and *truncated*: a log never holds the tool's output. A refused call has
	this event alone.

In a session, what a call's processes cause after its result has *late* true. The session's own
events have its id: *publish*, *allow*, and *session_end*, with its *name*, the *reason*, and a
*result* that tells what it left, and has the late violations of all its calls.

# SEE ALSO

*tooljail*(1), *tooljail-policy*(5), *tooljail-security*(7)
