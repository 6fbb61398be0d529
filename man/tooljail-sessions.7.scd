tooljail-sessions(7)

# NAME

tooljail-sessions - a jail that lasts for several calls

# EXAMPLE

Start a server in one call, use it in the next, read what it has logged, and end it all:

```
tooljail run --session dev -- sh -c 'python3 -m http.server 8000 &'
tooljail run --session dev -- \\
    curl -s --retry 5 --retry-connrefused localhost:8000/Makefile
tooljail session logs dev
tooljail session stop dev
```

# DESCRIPTION

The first call with *--session* _NAME_ starts a jail, and later ones run in it, also at
the same time. They share the private home, */tmp*, loopback and their processes. Each has
its own streams, time limit, result and violations, as a call in a fresh jail does. A name
has up to 64 letters, digits, dots, underscores and hyphens.

A call returns when its command does, and what it started lives on. What that prints or is
refused afterwards is kept, within a bound, for *tooljail session logs*. A time limit or a
cancel ends all of that call's processes, and no others.

A session ends on *tooljail session stop*, or when no call has run for
*session.idle_timeout*, by default an hour. Its processes are then killed, and what it leaves
is kept as a call's is. In a staged workdir the calls see one another's changes, which are
one transaction: it is committed only if every call succeeded, and is otherwise pending.

There is no daemon: each session has one supervisor, which ends with it. *tooljail call*,
*tooljail-mcp*(1) and the clients of *tooljail-protocol*(7) have sessions too, which belong
to their service and end with it.

# OPTIONS OF A CALL

*The policy* is fixed by the first call.
	A later call that names none joins. One with *-p*, or with an option that adds to
	the policy, must arrive at the same policy, apart from its limits, or is refused.

*The workdir* is fixed too.
	A later call from a directory beneath it starts there, and one from elsewhere is
	refused. *-C* and *--repo* must lead to the session's workdir. *--cwd* may be any
	directory of the jail.

*--timeout* and *--env* _NAME_=_VALUE_ are the one call's, even the first's.
	But a first call's timeout above the policy's raises the session's. A later call
	can only narrow a limit. *wall_time*, *output*, *cpu_time* and *open_files* count
	for each call; *memory*, *processes*, *cpus*, *disk* and *max_upload* for the session.

*--log* also gets the call's events after its result, if it is a regular file.
	The first call's gets the session's own events too.

*--cgroup*, *--record* and *--replay* are for the first call.
	They cover all calls, and a later one may repeat them. If such a session ends by itself,
	its name starts another only after *stop*, or with the same *--cgroup* and *--replay*.

*ulimit* and *nice* are the first caller's.
	A later one whose own differ gets a *not_visible* notice, except for *ulimit -u*
	and the rarer ones. The umask and the soft *ulimit -n* are each caller's.

# WHAT FOLLOWS THE HOST

Each call sees the workdir and the grants as they now are. What is hidden or protected, the
filtered copies of your settings, and overlays are brought up to date before it starts. But:

- The mounts are fixed. A grant or toolchain that is new, or has been replaced, draws a
  *not_visible* notice. If the workdir itself is moved or replaced, calls are refused.
- Once the tool changes a name in *workdir.review*, the session keeps its private copy
  until the end, and says so if the host changes that name too. The *held* notice has no *id*
  until then.
- In a staged session, a file that both sides have changed since the session began is a
  conflict, in whichever order.

# MANAGING SESSIONS

*tooljail session* takes one of these, and exits with 0 or 125:

*list*
	A line for each session, with its name, state, policy and workdir. It is *running* a
	call, is *idle*, has *ended* by itself, or is *unknown* because it does not answer.

*ps* _NAME_
	Its processes, each with the call that started it.

*logs* _NAME_
	For each call, what its processes have printed or were refused since it returned.
	Their stdout goes to stdout, and all else to stderr.

*stop* _NAME_
	End it, and say what it left, and which violations came after their calls had returned.
	One that has ended already is forgotten. One that does
	not answer, or is of another version of tooljail, gets SIGTERM, which stops it too.

*publish* _NAME_ [_HOSTPORT_:]_PORT_
	Offer its _PORT_ on the host's 127.0.0.1, at _HOSTPORT_ or else at a free port, and
	print that address.

*allow* _NAME_ _HOST_[:_PORT_]
	Also allow connecting there, as *--allow-net* does, until the session ends.
	*network.deny*, *network.ask*, HTTP rules and the guard for private addresses still
	hold. It fails if a process of the session listens where the rule needs the port.

Before *publish* or *allow* takes effect, a line is added to _sessions/audit.jsonl_ in the
state directory, and to the session's log. A session can publish 256 ports, and be given
1024 rules.

A service's session is listed as _NAME_*@service*. Its plain name will do where *run* has
no session of that name.

*--state* _DIR_
	The state directory, for a service that has one of its own.

*--json*
	Print one line of JSON. *list* prints one for each session, with *name*, *id*, *state*,
	*pid*, *workdir*, *policy* and *started*; a live one has *calls*, *running*, *processes*,
	*idle_ms* and *ports* too, and one that has ended a *reason*. *ps* prints *processes*.
	*logs* prints *calls*, each with its *id*, *argv*, and *stdout*, *stderr*, *violations* and
	*notices* as in a result; and *events*, which record each *publish* and *allow*. *stop*
	prints *name*, *id*, *reason* and *result*, which is null if the supervisor gave none.
	*publish* prints *port* and *host_port*, and *allow* the *rule*.

# NOTES

After an end that nobody asked for, as by idleness, a crash or a limit, the next call starts
a new session with a new id. It has the notice *session_restarted*, which says why and what
was left. If the old session was given a policy and the call names none, it is refused
instead, until it does, or until *stop*. The first call's *--memory* still bounds the new session,
unless the call gives another. A *--timeout* that raised the old one's is not kept.

A call during which the supervisor dies has the outcome *interrupted*. Such a session keeps
nothing: its staged change, and its changes to files for review, are lost.

A call's stdin ends when it returns, also for what it has left running. To feed a program over
several calls, give it a FIFO in */tmp*, or run it in *tmux*(1).

A connection, with its violations, questions and traffic, belongs to the call whose process
made it; one to a published port, to the call that listens there. A result waits until
what its command sent has been delivered, or until its time limit. Once the command has
ended, *network.ask* is denied to what it left running. If the gateway dies, the session ends.
Its *secrets* have the values that they had at its start; a call is told if one has changed.

Only a session's owner reaches it, and not from a jail or another PID namespace.

# SEE ALSO

*tooljail*(1), *tooljail-policy*(5), *tooljail-result*(5), *tooljail-protocol*(7),
*tooljail-security*(7), *tooljail-staging*(7)
