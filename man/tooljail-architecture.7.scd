tooljail-architecture(7)

# NAME

tooljail-architecture - how a call runs, where to read its code, and how to change it

# PROCESSES

```
supervisor (tooljail run) --clone3, exec--> tooljail-init (PID 1) --fork, exec--> tool
     \\--on the first packet--> gateway --> resolver
```

*tooljail-security*(7) has the privileges of each, under *TRUSTED CODE*.

*The supervisor*
	It stays outside the jail, with the caller's rights. Its main thread runs an
	event loop for init's reports, signals, limits and the gateway. One thread, the
	_observer_, takes the seccomp notifications, with a helper while several threads make trapped
	reads; one is the tracer; one serves the tripwire; one watches the host's
	directories for files to mask; and one moves each standard stream. So
	neither a slow file system nor a slow reader holds up a limit. Output for a terminal
	passes an allowlist of escape sequences, in *src/sandbox/supervisor/escape_rules.c*.

*Init*
	The executable *tooljail-init*. It starts before the call is planned, and makes its
	namespaces meanwhile. It then reads one message that describes the jail and one that
	describes the command, and checks every field; *src/sandbox/init/protocol.h* has the
	exchange. It builds the jail, hands the supervisor the descriptors that only it can open,
	and starts the tool. Then it reaps, relays signals, and mounts again the masks that drop
	off. It exits when its socket to the supervisor closes, and the kernel kills the rest.

*The gateway*
	A separate executable, so that a call with no packets never loads it. Its
	sockets are all made in the jail's namespace at set-up, so nothing races with
	its start. It answers DNS from the policy with stand-in addresses, and relays
	TCP with *splice*(2), or through a queue where the policy slows the link. It
	follows plain HTTP from request to request, and splices the bodies. The
	listeners drop the tool's SYN, which the gateway reads from a raw socket, and sends
	again or refuses once it has dialled; see *src/sandbox/gateway/syn.h*. It asks *sock_diag*(7)
	which connections the tool has closed. The supervisor checks its reports, answers its
	questions, and keeps their timeouts and their record.

*The inspecting gateway*
	The same sources and *src/sandbox/gateway/http*, linked with OpenSSL and llhttp,
	for calls that use *tooljail-http*(7). It starts before the jail: it takes
	the secrets and files by descriptor, and answers with its CA's certificate. It
	reaches a host through the plain relay, over a socket pair.

*The resolver*
	A child of the gateway that calls *getaddrinfo*(3) on validated names, since
	the gateway itself may open no file and no UDP socket.

*The service*
	*tooljail serve*, in an executable of its own, with one thread. It forks a
	supervisor for each call, which so has the policies as the service loaded them.
	A supervisor closes the service's descriptors, reports through a socket of its
	own, and is killed with the service.

	One supervisor is forked ahead, as a spare, with its cgroup and its init. It
	serves one call. It is prepared for the limits of the last call, and starts over
	if the next has others. Its mount namespace is copied only when the call comes:
	one that was kept as a slave would miss the host's mounts that do not propagate.
	The answer is sent once every process of the tool's is dead, and the jail is
	taken down after that, unless it holds over 1 MiB of scratch space.
	*tooljail run* waits for that too, since it may have no parent that would reap
	an init which it left.

*The orchestrator*
	*tooljail-flow*, with one thread, reaches jails only through a service's
	socket. It runs each program, and a private service, under a subreaper, *tooljail-keeper*,
	which ends their orphans when its socket to the orchestrator closes.

# A CALL

*src/sandbox/supervisor/call.c* calls the three functions of *sandbox.h* in a row.

*sandbox_create*
	One schema table has read and merged the policy. That and a look at the host give the
	_plan_, which is data: the mounts; the _masks_, which are mounts over hidden and
	protected paths; and the _pins_, which keep the directories above those from being
	renamed. *src/sandbox/plan/scan.c* walks the top of the workdir for secrets and
	repositories, and *git_triggers.c* finds what git would run in those. Init then applies
	the plan, by the step table in *src/sandbox/init/setup.c*. A step that fails reports its
	name and cause.

*sandbox_exec*
	The tool's first process confines itself by the table in *src/sandbox/init/tool.c*,
	and executes the command.

	A seccomp notification says that a thread is making a watched call.
	*src/sandbox/monitor/observer.c* decodes it once, offers it to a table of clients, and
	replies. Some answer in the kernel's place, as for git's configuration. For the log,
	*classify.c* asks the plan about the path, which *lookup.c* resolves as the jail sees it. The call then
	continues into the walls, which do the refusing.

	Once every process is dead, the result is collected: the limits that were reached, the
	delivery of what the tool sent, protected names that have appeared, and a copy of what is
	left in the private directories. *src/sandbox/review/planted.c* takes out what git would
	now run.

*sandbox_destroy*
	Reaps init, and removes the cgroup.

The standard seccomp filters and the shipped policies are compiled by the build. For a
policy with a *syscalls* section or a *seed*, the supervisor compiles the filter at each call.

Limits are held by a cgroup that init is cloned into, or by the watchdog, which
samples the jail's */proc* more often the closer a limit is. A scope from systemd
is asked for with *busctl*(1), for the running process, so nothing is run twice.
An idle fork, the _anchor_, stays in the unit that the supervisor leaves. It keeps a
login session open, and passes on the SIGTERM that stops the unit.

# A SESSION

Its supervisor is a fork of the first *tooljail run --session*, or of the service. It calls
*sandbox_create* once, takes calls on a Unix socket, and ends as *sandbox_exec* does. No process is
forked for a call but its command. *src/sandbox/session/protocol.h* has the exchange, and
_registry.h_ the files by which a session is found, and its crash is known.

. _admit.c_ checks the request, and _host.c_ brings the masks and the variables up to date.
. Init's launcher forks the command's first process, in a UTS namespace that marks the call. That
  confines itself, is seized by the tracer, and waits at a gate. For a second after a call that left
  no process, one is ready ahead, with its observer's thread; see _spare.c_.
. _launch.c_ starts an observer for its listener, and sends it the command and the streams. The
  observers share their clients, under one lock. _relay.c_ copies the streams, on the event loop.
. When the command exits, _progress.c_ sends the output that is left and the result. If a process of
  the call can still write to its output, it first waits up to 0.1 s for that to end.
. The call lingers, with a second log, until its listener hangs up: its last process is gone.

On a terminal the first process stays as the terminal's leader, and the command is its child.
Otherwise the command's exit would hang up on what it has started in the background.

# SOURCE

Programs include the sandbox, which includes the libraries. No program includes another.
*may_include*, in *src/meson.build*, lists what each folder may include, and
*tools/lint layers* holds the sources to that. A file's first line says its job.

[[ *src/lib/base*
:< errors, descriptors, paths, patterns, text, child processes, the event loop
|  *src/lib/policy*
:  YAML, the schema table, merging, network rules
|  *src/lib/schemas*
:  the JSON Schemas
|  *src/lib/result*
:  the typed result, with violations and notices: to JSON, from JSON, and in words
|  *src/lib/cmdline*
:  options, and messages on stderr
|  *src/lib/rpc*
:  JSON-RPC: the line splitter, the server and the client
|  *src/lib/db*
:  SQLite; what records withhold, and their keys
|  *src/lib/confine*
:  how the gateway and *tooljail-diff* confine themselves
|  *src/sandbox/plan*
:  from a policy to mounts, masks and the environment
|  *src/sandbox/seccomp*
:  the lists of system calls, and the filter compiler
|  *src/sandbox/init*
:  *tooljail-init*
|  *src/sandbox/jail*
:  the supervisor's side of init: its start, its messages, the Landlock rights
|  *src/sandbox/limits*
:  cgroup and watchdog
|  *src/sandbox/gateway*
:  *tooljail-gateway*: DNS, the relay, the SNI and Host check; in _http_, inspection
|  *src/sandbox/monitor*
:  the observer and its clients, the tracer, the tripwire, the watch on masks
|  *src/sandbox/staging*
:  from a layer to a record; commit, undo, redo, the store; what a call left
|  *src/sandbox/review*
:  copies of reviewed files, the calls answered for them, what is taken out and held
|  *src/sandbox/supervisor*
:  create, exec and destroy; streams, questions, events
|  *src/sandbox/session*
:  a session's supervisor, its socket, and the registry of sessions
|  *src/programs/tooljail*
:  the commands of *tooljail*
|  *src/programs/diff*
:  *tooljail-diff*: patches
|  *src/programs/service*
:  *serve* and *log*: the socket, the queue, the call store; in _file_, the tool of *get_file* and *put_file*
|  *src/programs/mcp*
:  MCP, translated for a private service
|  *src/programs/test*
:  *tooljail test*: suites, test hosts, canaries, the probe, reports
|  *src/programs/flow*
:  *tooljail-flow*: the ledger, matching steps, the model endpoint, views

Functions return -1 and fill a *struct error*, which gains context on its way up
and holds no pointer, so that it can cross from a child. Only programs print. Running out of
memory ends the process with 125, and the jail with it.

# A FIRST CHANGE

*tools/test build unit* installs what is missing, builds in _build/test_, and runs the unit
tests. The program is then _build/test/src/tooljail_, which finds its helpers beside it.
*tools/test e2e -k* _NAME_ runs the end-to-end tests that match, and *tools/test* all checks.

## A policy key

*inherit.hostname* is a small one to copy: *git grep -n hostname src* shows its way.

. Add a member to its section's struct, in *src/lib/policy/policy.h*.
. Add a row to that section's table, in *src/lib/policy/schema.c*, with a type from *values.h*.
  Parsing, merging, *tooljail check* and the JSON Schema follow from that row.
. The default is zero, unless _policies/default.yaml_ sets another. A switch that is false is not
  printed, so the hashes of existing policies stay as they are.
. Use the member. What shapes the jail's files or environment belongs in *src/sandbox/plan*: mounts in
  _layout.c_, variables in _environment.c_.
. Say which change of it opens the jail, by a row in *src/programs/test/openings.c*. A switch
  takes *ORDER("none", "true")*. Without a row, *tooljail test -p* counts any change as an opening.
. Give it an entry in _man/tooljail-policy.5.scd_, and a test in _tests/e2e/sandbox_.

The unit tests fail while the entry is missing.

## A method of the service

. In *src/programs/service/methods.c*, write its handler, and add a row to *methods*: the name,
  a table of its params, the handler, and whether it gives a person's yes. *handle_stats* is a
  small one to copy. *src/lib/rpc* checks the params and forms the errors.
. Give it an entry in _man/tooljail-protocol.7.scd_, which a test requires.

The flow's socket and the MCP server have such tables too, in *src/programs/flow/methods.c* and
*src/programs/mcp/server.c*.

# THE TRACER

A call that waits for the observer can be interrupted by a signal, even one such as
*mkdir*(2), which programs never retry. So the tracer seizes init with *ptrace*(2),
moves on to the tool's first process, and follows every fork from there.

*A caught signal* interrupts a watched call.
	The call is made again with signals blocked, and the signal is delivered after
	it, with its *siginfo*. If the call goes to sleep, as an open of a FIFO may, the
	tracer sees that within about 5 ms, and interrupts it after all.

*An ignored signal* wakes a traced thread, as it would no other.
	A wait that then fails with EINTR is resumed until its deadline, and a transfer
	that was cut short is completed. To know that deadline, *epoll_wait*(2) and its
	like are watched when they have a timeout.

*A debugger* asks for a thread.
	Its *ptrace* call is watched, and continues once the tracer has let go of that
	thread.

*tooljail-security*(7) has what is left of the difference, under *SIGNALS*.

# THE TRIPWIRE

*src/sandbox/supervisor/trigger.c* chooses it for a command, and *tooljail-security*(7) says when.
Init makes the jail's own directories in scratch space, and mounts that as the upper layer of one
overlay. The lower layer is FUSE, so the kernel asks about each name that the jail lacks there.

. _lower_layer.c_ answers. If the host lacks the name too, and no rule hides it, that is ENOENT,
  which overlayfs remembers. Any other name gets an error that it does not remember, so each miss is asked anew.
. Before that reply, the tracer has the thread stop as its call returns. There it turns the error into ENOENT,
  so the tool cannot tell the two apart. A mask's attributes are asked for at each use, with the same stop.
. _hearing.c_ takes the call from the registers to the observer, which classifies it as it would a trapped
  one, and lets the thread go. So the log has each time, in order, and *on_violation: kill* is in time.

Changes are still trapped. For one that makes such a name, _own_names.c_ has the layer answer ENOENT, from then on,
to any call but a read. overlayfs asks nothing beneath a directory that the layer lacks, and renames none that it has.
So _mirror.c_ makes such a directory itself and adds it to the layer, and takes it out before it is renamed or
removed. After that, and when a remembered ENOENT has become news, init has overlayfs forget its names.

The thread that serves the layer never touches the overlay, whose locks the asker may hold. It
alone has the device, in a descriptor table of its own: the observer makes requests too, and a
killed process could not exit while it waited for one.

# REVIEWED FILES

At the first change to a reviewed name,
the supervisor copies it to scratch space and has init mount the copy
over the name's mask. It answers the calls that make, remove or rename the name itself.

A removed name is masked with a file of */proc/sys* from an IPC namespace that has ended,
for which every call gives ENOENT. So *stat*(2) needs no trap. Only *getdents64*(2) and
*chdir*(2) do, and only in a workdir that has a reviewed name. A directory cannot be mounted
on a file, nor the reverse. After such a change the tracer marks each open and stat for the
filter, and the supervisor answers those too.

# TESTS

*tests/unit* needs no namespace. *tests/e2e* drives the executables, as an
unprivileged user and as root, inside namespaces with no route out. It is grouped as *src*
is, and what its tests share is in _helpers_. Each denial
has an allowed twin, and is judged from the host's side. *tooljail-weakened*,
which is never installed, can take down any wall, so that a test can show the next
one holding, or the shipped suites noticing. Fault tests fail each call of set-up,
each allocation, and each write of the call store, the ledger and a commit, in
turn. _tests/e2e/manual_ runs the examples of the README and of these pages, and lists
those that it cannot. *tests/guest* runs in QEMU what needs another kernel, a
cgroup tree or a loaded AppArmor profile.

*tests/differential* runs everyday work outside a jail and inside, in a stand-in home
with settings, toolchains and caches, and compares the output, statuses and files. It
fails on a difference that was not said, and on a violation or notice where there is
no difference. Its _README.md_ says how to add a case.

A test gets the tripwire if its user may open _/dev/fuse_. Where only root may, the passes as the two users
so cover both triggers, and the 6.12 guests run the tripwire unprivileged.

*tools/test* runs the end-to-end tests unprivileged. *tools/test all*, which CI runs,
adds the few that take a minute each, and the guests. It repeats the tests as root, and as
both users under AddressSanitizer and UBSan; those of clients, flows and MCP only as root under
those. It runs
the shipped suites as both users on each guest kernel, and adds clang-tidy's path
analyzer. In a fresh clone on two cores, which it keeps
busy, *tools/test* takes about 15 minutes, and *tools/test all* about 60, apart from installing Debian's packages.

The sanitized tests run 94% of the lines of *src*, by gcov,
and *tools/test all* fails below 85%. The counters are in a shared file, so init, the
gateway, and a process that execs or is killed all count. What runs only in the
guests, as most of the cgroup code does, counts as not run. So does what only the
fault tests or the slowest tests reach, and the probe that suites run in a jail.

*tools/test package* installs the Debian package, and a clone, and uses each with
the checkout hidden. It also builds the runner for arm64, and interprets the
filters in it. That runner has not been run.

*tools/fuzz* runs libFuzzer on the parsers, through the harnesses of *tests/fuzz*,
which work in memory and check properties such as a round trip. *tools/test*
replays their corpus, which has the input of each finding. A seeded test makes
random accesses to random trees, with a jail and without, and holds the log to
the difference. Another makes random exchanges with servers that refuse, reset, stall
and read slowly, directly and through the gateway, and compares what both ends saw.

# SEE ALSO

*tooljail*(1), *tooljail-security*(7), *tooljail-performance*(7)
