tooljail-performance(7)

# NAME

tooljail-performance - what a jail costs, and which audit level to choose

# METHOD

*tools/bench* measures these, and *tools/bench-flow* the last. Each ratio is of
medians from shuffled, interleaved rounds in one run, as an unprivileged user. The
machine is virtual, with two AMD EPYC processors and Linux 7.3. The baseline is
bubblewrap 0.12 with *--unshare-all* and a like root, which has each mount of the
default policy, but no seccomp, Landlock, limits or log.

# START-UP

[[ *true*
:] *tooljail*
:] *bwrap*
:] *Ratio*
|  tooljail run
:  9.2 ms
:  12.2 ms
:  0.75
|  as root
:  10.0 ms
:  12.4 ms
:  0.80
|  the service, after 20 ms idle
:  8.8 ms
:  13.0 ms
:  0.68

With only */usr*, bubblewrap takes 3.6 ms. Each toolchain, cache and settings file that
the host has takes a mount. A call that inspects HTTP starts in 33 ms.

The service has the supervisor, the namespaces and the allowlist ready. What is left
depends on the call, or on the host as it then is. Four at a time, it runs 1.04 as many
calls a second as *tooljail run*, and 0.96 with keys, for which it syncs twice a call.

The look for secrets and repositories takes a *stat*(2) for each directory of the top three
levels, and again at the end if the tool has written. In a repository of 200,000 files, with
2,100 such directories, that adds 3 ms to a call, or 6 ms to one that writes. The first call
there lists them all and reads git's index, in 150 ms, and keeps that in the state directory.

# AUDIT LEVELS

Time over bubblewrap's:

[[ *audit.level*
:] *make -j2*
:] *grep -r*
:] *git*
|  full
:  2.08
:  3.08
:  2.62
|  writes
:  1.10
:  1.15
:  2.13
|  off
:  1.09
:  1.17
:  2.11

The jobs compile 31 C files; search the 9,200 entries of */usr/include*; and init,
add, commit and clone 200 files. All three do little but open files. The walls are
the same at every level.

*full*
	For an agent's calls, which are mostly short, and for tests. Only this level
	logs a refused read, or notices a file that the tool looked for. It traps each
	open, and each *stat*(2) that follows links.

*writes*
	For long builds and searches. Refused writes, connections and system calls
	are still logged.

*off*
	Where the file log is not wanted. If the tool can write to the host, its writes are
	still trapped, to guard absent names and hard links. What that guard refuses is logged.

In a repository with a hidden file, every open is trapped at each level.

## Why every open is trapped

A FUSE file system under the jail's root would hear only of lookups that miss, and
cost nothing otherwise. But the reads that matter most miss in the private home,
which must be writable. With FUSE as the lower layer of such a home, on Linux 7.3:

[[ *FUSE answers*
:< *The tool runs*
:< *Result*
|  ENOENT
:  cat .ssh/id_rsa; cat .ssh/id_ed25519
:  the second is not heard
|  ENOENT
:  test -e .netrc; cat .netrc
:  the read is not heard
|  EACCES
:  mkdir .cache
:  all is heard, but it fails

overlayfs keeps a miss, and FUSE cannot take that back. So such a tripwire either
loses violations or breaks tools, and tooljail has none.

# THE GATEWAY

Starting it adds 2.3 ms to a call's first request. Then 1 GiB passes at 0.76 of the
speed of direct loopback down, and 0.38 up: about 2 GiB/s either way. Through terminated
TLS, with a rule and a secret, it passes at 408 MiB/s down and 324 up, with the gateway
at 9.4 MiB.

*bandwidth* holds within 1% at 1 and 50 MiB/s, and *latency* within 0.6 ms from 10 to
200 ms.

# MEMORY AND SCALE

Each of 500 sleeping jails takes 1.5 MiB (PSS) for its supervisor and init, and 0.021%
of a processor: the watchdog wakes six times a second, to see *processes* in time.

While a tool prints 1 GiB, the supervisor stays within 3.8 MiB resident. With
*--json* it reaches 5.6 MiB, and 7.0 MiB if the output is not UTF-8.

[[ *Ten times as many*
:] *Time*
:] *Memory*
|  2,000 grants
:  6.9
:  1.2
|  5,000 hosts
:  9.3
:  1.3
|  20,000 violations
:  8.7
:  2.1
|  100 calls at once
:  8.5
:  9.5

Each protected file takes a mount, so for thousands of them protect their directory
instead.

A staged call that changes one file, with its commit on ext4, takes 25 ms among 100
files and 25 ms among 100,000.

# DURABLE RUNS

With the ledger in memory, so that its two syncs cost nothing, *tooljail-flow* adds
0.7 ms to a call. A staged call that changes files also has its patch fetched, which
is not in that figure. Resuming 10,000 steps takes 0.8 s beyond the program's own
time, and 3.8 times as long as 2,500.

# SEE ALSO

*tooljail*(1), *tooljail-policy*(5), *tooljail-architecture*(7)
