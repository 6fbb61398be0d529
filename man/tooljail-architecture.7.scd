tooljail-architecture(7)

# NAME

tooljail-architecture - how a call runs, and where to read its code

# PROCESSES

```
supervisor (tooljail run) --clone3--> init (PID 1) --> tool
     \\--on the first packet--> gateway --> resolver
```

*The supervisor*
	It stays outside the jail, with the caller's rights. Its main thread runs an
	event loop for init's reports, signals, limits and the gateway. One thread
	is the observer, one the tracer, one watches the host's directories for files
	to cover, and one moves each standard stream, so that
	neither a slow file system nor a slow reader holds up a limit. Output for a terminal
	passes an allowlist of escape sequences, in *src/call/escape_rules.c*.

*Init*
	It starts before the call is planned, makes the namespaces meanwhile, and gets
	the plan as a parcel. It builds the jail from that, hands the supervisor the
	descriptors that only it can open, and starts the tool. Then it reaps, relays
	signals and puts back covers. It exits when its socket to the supervisor closes,
	and the kernel kills the rest. The tool cannot trace it: it is not dumpable, and
	it keeps three capabilities that the tool lacks.

*The gateway*
	A separate executable, so that a call with no packets never loads it. Its
	sockets are all made in the jail's namespace at set-up, so nothing races with
	its start. It answers DNS from the policy with stand-in addresses, and relays
	TCP with *splice*(2), or through a queue where the policy slows the link. It
	follows plain HTTP from request to request, and splices the bodies. The
	listeners drop the tool's SYN, which the gateway reads from a raw socket, and sends
	again or refuses once it has dialled; see *src/gateway/syn.h*. It asks *sock_diag*(7)
	which connections the tool has closed. The supervisor does not trust its reports. It answers the gateway's questions,
	and keeps their timeouts and their record.

*The inspecting gateway*
	The same sources and _src/gateway/http_, linked with OpenSSL and http-parser,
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
	own, and is killed with the service. Init is a fork too, so it holds a copy of
	the service's memory, which the tool cannot read.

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
	socket. It runs each program, and a private service, under a _keeper_: a fork
	that adopts their orphans, and ends them when its socket to the orchestrator
	closes.

# A CALL

. *Parse.* One schema table reads, merges and prints policies.
. *Plan.* The policy and a look at the host give a list of mounts, covers and
  pins, as data. *src/plan/scan.c* walks the top of the workdir for secrets and
  repositories, and *src/plan/git_triggers.c* finds what git would run in those.
. *Apply.* Init runs the step table in *src/jail/setup.c*, and the tool's process
  the one in *src/jail/tool.c*. A step that fails reports its name and cause.
. *Observe.* A seccomp notification is the trigger: it says that a thread is making
  a call. The classifier resolves the path as the jail sees it, and asks the same
  plan. The call then continues into the walls, which do the refusing. For git's
  configuration, its worktrees and hidden files, *src/audit/git_watch.c* answers first.
. *Collect.* Once every process is dead: the limits' verdicts, the delivery of what the
  tool sent, the gateway's last reports, a look for protected names that have appeared, and a copy of what is left
  in the private directories. *src/review/planted.c* takes out what git would now run.

The standard seccomp filters and the shipped policies are compiled by the build.
A policy with a *syscalls* section or a *seed* has its filter compiled for each call.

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

# REVIEWED FILES

The observer offers each watched call to *src/review* before the log. At the first change
to a reviewed name, the supervisor copies it to scratch space and has init mount the copy
over the name's cover. It answers the calls that make, remove or rename the name itself.

A removed name is covered with a file of */proc/sys* from an IPC namespace that has ended,
for which every call gives ENOENT. So *stat*(2) needs no trap. Only *getdents64*(2) and
*chdir*(2) do, and only in a workdir that has a reviewed name. A directory cannot be mounted
on a file, nor the reverse. After such a change the tracer marks each open and stat for the
filter, and the supervisor answers those too.

# SOURCE

Includes point one way, from the bottom of this list to the top; *tools/lint layers*
checks that against this list.

[[ *src/base*
:< errors, descriptors, paths, patterns, text, the event loop
|  *src/wire*
:  JSON-RPC lines, for clients of the service; what records withhold, and their keys
|  *src/policy*
:  YAML, the schema, merging, network rules
|  *src/schemas*
:  the JSON Schemas
|  *src/plan*
:  from a policy to mounts, covers and the environment
|  *src/jail*
:  namespaces, root, Landlock, seccomp, network, init
|  *src/limits*
:  cgroup and watchdog
|  *src/gateway*
:  DNS, relay, the SNI and Host check
|  *src/audit*
:  the trigger, the tracer, the classifiers, the violation log
|  *src/stage*
:  from a layer to a record; commit, undo, redo, the store; what a call left
|  *src/review*
:  copies of reviewed files, the calls answered for them, what is taken out and held
|  *src/call*
:  the supervisor, streams, the terminal's filter, the result, events
|  *src/learn*
:  from violations to proposals and a draft; one round of *learn*
|  *src/cli*
:  the commands; only this layer prints
|  *src/diff*
:  patches, in a program of its own
|  *src/service*
:  the socket, the queue, the record of calls; *serve* and *log*; in _file_, the tool of *get_file* and *put_file*
|  *src/mcp*
:  MCP, translated for a private service
|  *src/suite*
:  *tooljail test*: suites, rooms, canaries, the probe, openings, reports
|  *src/flow*
:  *tooljail-flow*: the ledger, matching steps, the model endpoint, views

Functions return -1 and fill a *struct error*, which gains context on its way up
and holds no pointer, so that it can cross from a child. Running out of memory
ends the process with 125, and the jail with it.

Limits are held by a cgroup that init is cloned into, or by the watchdog, which
samples the jail's */proc* more often the closer a limit is. A scope from systemd
is asked for with *busctl*(1), for the running process, so nothing is run twice.
An idle fork, the _anchor_, stays in the unit that the supervisor leaves. It keeps a
login session open, and passes on the SIGTERM that stops the unit.

# TESTS

*tests/unit* needs no namespace. *tests/e2e* drives the executables, as an
unprivileged user and as root, inside namespaces with no route out. Each denial
has an allowed twin, and is judged from the host's side. *tooljail-weakened*,
which is never installed, can take down any wall, so that a test can show the next
one holding, or the shipped suites noticing. Fault tests fail each call of set-up,
each allocation, and each write of the call store, the ledger and a commit, in
turn. _test_manual.py_ runs the examples of the README and of these pages, and lists
those that it cannot. *tests/guest* runs in QEMU what needs another kernel, a
cgroup tree or a loaded AppArmor profile.

*tests/differential* runs everyday work outside a jail and inside, in a stand-in home
with settings, toolchains and caches, and compares the output, statuses and files. It
fails on a difference that was not said, and on a violation or notice where there is
no difference. Its _README.md_ says how to add a case.

*tools/test* runs the end-to-end tests unprivileged. *tools/test all*, which CI runs,
adds the few that take a minute each, and the guests. It repeats the tests as root, and as
both users under AddressSanitizer and UBSan. It runs
the shipped suites as both users on each guest kernel, and adds clang-tidy's path
analyzer. In a fresh clone on two cores, which it keeps
busy, *tools/test* takes about 9 minutes, and *tools/test all* 46, apart from installing Debian's packages.

The sanitized unit tests and root's pass run 93% of the lines of *src*, by gcov,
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
