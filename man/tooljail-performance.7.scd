tooljail-performance(7)

# NAME

tooljail-performance - what a jail costs, and which audit level to choose

# METHOD

*tools/bench* measures these, and *tools/bench-flow* the last. Each ratio is of
medians from shuffled, interleaved rounds in one run. They are an unprivileged user's, but for the
tripwire and *AUDIT LEVELS*, as only root may open _/dev/fuse_ on this machine. It is virtual, with two AMD EPYC processors and Linux 7.3. The baseline is what a
user would write: bubblewrap 0.12 with *--unshare-all*, _/usr_, _/etc_, _/proc_, _/dev_, _/tmp_
and the workdir. It has no seccomp, Landlock, limits or log.

# START-UP

[[ *true*
:] *tooljail*
:] *bwrap*
:] *Ratio*
|  tooljail run
:  10.2 ms
:  4.9 ms
:  2.1
|  as root, with the tripwire
:  13.3 ms
:  4.7 ms
:  2.8
|  the service, after 20 ms idle
:  10.1 ms
:  5.6 ms
:  1.8

Each toolchain, cache and settings file that the host has takes a mount, and for root so does
each entry of _/proc_. The tripwire takes 2 ms to set up. A call that inspects
HTTP starts in 23 ms.

The service has the supervisor, the namespaces and the allowlist ready. What is left
depends on the call, or on the host as it then is. Four at a time, it runs 1.06 as many
calls a second as *tooljail run*, and 1.00 with keys, for which it syncs twice a call.

The look for secrets and repositories takes a *stat*(2) for each directory of the top three
levels, and again at the end if the tool has written. In a repository of 200,000 files, with
2,100 such directories, that adds 3 ms to a call, or 7 ms to one that writes. The first call
there lists them all and reads git's index, in 120 ms, and keeps that in the state directory.

# SESSIONS

Here bubblewrap takes 4.5 ms, and a bare exec 0.14 of that. As root, with the tripwire, the ratios are 0.55, 0.40 and 0.71.

[[ *true in a session*
:] *Time*
:] *Ratio*
|  tooljail run --session
:  2.6 ms
:  0.58
|  over the service's socket
:  2.0 ms
:  0.44
|  tooljail run --session, beside a server
:  3.3 ms
:  0.74

The first two have their process made ahead, as a call does that comes within a second of one that
left nothing running. Any other costs what the third does. A call takes a *stat*(2) for each file and
directory that the plan came from. If one has changed, as by a new name in the top three levels of the
workdir, the jail is planned again first.

Each of 1,000 idle sessions takes 1.2 MiB (PSS), or 1.3 with the tripwire, also under a service, and no processor
time. That is under the watchdog; *cgroup-cleaner* adds 0.6 MiB. Over 10,000 calls that
write, are refused and leave processes, one session gains no memory, descriptor or mount.

# AUDIT LEVELS

Time over bubblewrap's:

[[ *Job*
:] *full*, tripwire
:] *full*, trap
:] *writes*
|  compile 12 of tooljail's files, two at a time
:  1.10
:  1.38
:  1.07
|  Python imports pip, pytest, requests and jsonschema
:  1.04
:  1.20
:  1.02
|  Node loads TypeScript, ESLint and webpack
:  1.07
:  1.15
:  1.04
|  ripgrep over _node_modules_
:  1.19
:  3.6
:  1.16
|  *cp -a* of a package tree to _/tmp_
:  2.9
:  2.8
:  2.3
|  200 pipelines, with *LANG* set
:  1.56
:  2.2
:  1.31
|  git status and clone
:  2.1
:  2.3
:  1.9
|  *true*
:  3.0
:  2.5
:  2.4

The workdir is a repository with no secret and no script.
Each job's output is checked, but of *cp -a* only its status. That copy
has a name in *filesystem.temporary*, so its figures leave out keeping it when the call ends. The
walls are the same at every level.

*full*
	Only this level logs a refused read, or notices a file that the tool looked for. With the
	tripwire, a read that succeeds costs nothing. Without it, each open is trapped, and each
	*stat*(2) that follows links; while several threads make them, two answer. *enforcement.reads*
	says which a call had. *tooljail doctor* says why a host has no tripwire, and *tooljail-security*(7)
	which calls go without: chiefly those in a workdir with a secret such as _.env_, and
	interpreters in a workdir with scripts.

*writes*
	For long builds and searches that cannot have the tripwire. Refused writes, connections and system calls
	are still logged.

*off*
	Where the file log is not wanted. If the tool can write to the host, its writes are
	still trapped, to guard absent names and hard links. What that guard refuses is logged.

In a repository with a hidden file, every open is trapped at each level. *cp -a* takes three traps a file,
since a read-only mount can refuse the times and attributes that it sets by descriptor.

# THE GATEWAY

Starting it adds 2 ms to a call's first request. Then 1 GiB passes at 0.31 of the
speed of direct loopback down, and 0.36 up: about 1.6 GiB/s either way. Through terminated
TLS, with a rule and a secret, it passes at 670 MiB/s down and 343 up, with the gateway
at 11 MiB.

*bandwidth* holds within 1% at 1 and 50 MiB/s, and *latency* within 0.6 ms from 10 to
200 ms.

# MEMORY AND SCALE

Each of 500 sleeping jails takes 1.3 MiB (PSS) for its supervisor and init, and 0.025%
of a processor: the watchdog wakes six times a second, to see *processes* in time.

While a tool prints 1 GiB, the supervisor stays within 4.4 MiB resident. With
*--json* it reaches 5.8 MiB, and 7.6 MiB if the output is not UTF-8.

Over 100,000 calls, a third of them hostile or past a limit, a service stays between 5.7
and 5.8 MiB resident, and gains no process, mount, descriptor or file but its records. That
is _test_service_soak.py_ with *--soak 100000*, under the watchdog.

[[ *Ten times as many*
:] *Time*
:] *Memory*
|  2,000 grants
:  6.8
:  1.7
|  15,000 hidden matches of a pattern
:  8.8
:  5.1
|  15,000 protected ones
:  9.2
:  3.9
|  5,000 hosts
:  8.1
:  1.3
|  20,000 violations
:  8.2
:  2.0
|  100 calls at once
:  8.9
:  9.6

Each protected file takes a mount, so for thousands of them protect their directory
instead.

A staged call that changes one file, with its commit on ext4, takes 19 ms among 100
files, and 30 ms among 100,000 in 1,000 directories.

# DURABLE RUNS

With the ledger in memory, so that its two syncs cost nothing, *tooljail-flow* adds
0.7 ms to a call. A staged call that changes files also has its patch fetched, which
is not in that figure. Resuming 10,000 steps takes 0.8 s beyond the program's own
time, and 3.8 times as long as 2,500.

# SEE ALSO

*tooljail*(1), *tooljail-policy*(5), *tooljail-architecture*(7)
