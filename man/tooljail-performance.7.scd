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
:] *Target*
|  tooljail run
:  5.4 ms
:  7.0 ms
:  0.78
:  0.9
|  as root
:  6.2 ms
:  7.2 ms
:  0.86
:  0.9
|  the service, after 20 ms idle
:  5.6 ms
:  8.2 ms
:  0.68
:  0.55, missed

With only */usr*, bubblewrap takes 3.0 ms. Over the like root, runc takes 2.8 times
as long, gVisor's runsc 19 times and sandbox-runtime 34 times. A call that inspects
HTTP starts in 18 ms.

The service has the supervisor, the namespaces and the allowlist ready. What is left
depends on the call, or on the host as it then is. Timed by a build with marks in
it, a call's time is a fifth each for the mounts with Landlock and for the run of
*true*; a sixth each for the plan and for the service's messages and record; a tenth
to fork and confine the tool; and the rest in smaller steps. By *perf*(1), four
fifths of the processor time is the kernel's.

Four at a time, the service runs 0.95 as many calls a second as *tooljail run*, and
0.91 with keys, for which it syncs twice a call.

# AUDIT LEVELS

Time over bubblewrap's, with the target in brackets where it is missed:

[[ *audit.level*
:] *make -j2*
:] *grep -r*
:] *git*
|  full
:  1.50 (1.35)
:  3.20 (1.8)
:  2.17 (1.6)
|  writes
:  1.03
:  1.11
:  1.79
|  off
:  1.01
:  1.09 (1.03)
:  1.02

The jobs compile 31 C files; search the 9,200 entries of */usr/include*; and init,
add, commit and clone 200 files. All three do little but open files. The walls are
the same at every level, except as *HIDE AND PROTECT* in *tooljail-security*(7) says.

*full*
	For an agent's calls, which are mostly short, and for tests. Only this level
	logs a refused read. Each open costs about 15 microseconds.

*writes*
	For long builds and searches. Refused writes, connections and system calls
	are still logged.

*off*
	For work that writes very many small files, where the file log is not wanted.
	A protected name that is absent can then be made, and is only reported.
	It is quicker than *writes* only if *workdir.review* is empty. The table was
	measured with no name under review.

What *off* adds to the search is Landlock's check of each open, which is 9% of its
profile. Under *full*, the kernel has 70% of that profile, and tooljail's own code
with libc 17%. An observer that answers each call without looking at it already
costs 1.3, 1.8 and 1.4 times as much as *off*.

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

Starting it adds 1.7 ms to a call's first request. Then 1 GiB passes at 0.72 of the
speed of direct loopback down, and 0.83 up. Through terminated TLS, with a rule and
a secret, it passes at 438 MiB/s down and 362 up, with the gateway at 9.0 MiB.

*bandwidth* holds within 1% at 1 and 50 MiB/s, and *latency* within 0.7 ms from 10 to
200 ms.

# MEMORY AND SCALE

Each of 500 sleeping jails takes 0.96 MiB (PSS) for its supervisor and init, and
0.014% of a processor. That misses the target of 0.01%: the watchdog wakes six times
a second, to see *processes* in time, and the wakes alone take over half of it.

While a tool prints 1 GiB, the supervisor stays within 3.3 MiB resident. With
*--json* it reaches 4.7 MiB, and 6.4 MiB if the output is not UTF-8.

[[ *Ten times as many*
:] *Time*
:] *Memory*
|  2,000 grants
:  5.2
:  1.2
|  5,000 hosts
:  8.2
:  1.4
|  20,000 violations
:  8.7
:  2.4
|  100 calls at once
:  9.3
:  8.9

Each protected file takes a mount, so for thousands of them protect their directory
instead.

A staged call that changes one file, with its commit on ext4, takes 15.9 ms among 100
files and 15.8 ms among 100,000.

# DURABLE RUNS

With the ledger in memory, so that its two syncs cost nothing, *tooljail-flow* adds
1.0 ms to a call. A staged call that changes files also has its patch fetched, which
is not in that figure. Resuming 10,000 steps takes 0.9 s beyond the program's own
time, and 3.7 times as long as 2,500.

# SEE ALSO

*tooljail*(1), *tooljail-policy*(5), *tooljail-architecture*(7)
