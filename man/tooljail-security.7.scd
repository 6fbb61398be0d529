tooljail-security(7)

# NAME

tooljail-security - what a jail holds against, and what it does not

# THREAT MODEL

The tool is hostile: its command, its input and all that it runs. So is whatever
an earlier call left in the workdir, a write grant or a kept home. The caller,
the policy, the host's other processes and the kernel are trusted.

Under a policy, the tool cannot:

- read a file outside the grants, or one that *hide* or *workdir.secrets* matches;
- change a file outside the write grants, or one that *protect* or *review* matches;
- send a packet to anything but the allowed hosts and ports;
- see, signal or trace a process outside its jail, or leave one behind when that ends;
- reach the caller's terminal, clipboard or descriptors, or a variable that is not passed;
- gain a privilege, or change the policy, the log or the result.

A layer that cannot be applied stops the call. There are three fallbacks: the
watchdog for a cgroup, a thinner log, and no Landlock. Each shows in the result's
*enforcement*, and *require* forbids it.

# THE WALLS

*Namespaces*
	User, mount, PID, network, IPC, UTS and cgroup. One id is mapped. The tool
	has no capability in any set, and *no_new_privs*.

*Mounts*
	The root holds only what is listed, read-only unless granted, with no setuid
	and no devices but those granted. Each source is checked against its planned
	inode as it is mounted. A write grant is refused if its path has a symbolic
	link that a jail could have made, and a read grant or the workdir if such a
	link leads elsewhere. A shell's *cd* follows those links unchecked.

*Landlock*
	It repeats the grants, and scopes signals and abstract sockets from ABI 6.
	It is a partial wall, because its rights add up along a path: only the mounts
	hold *hide*, *protect*, metadata, and a read grant beneath a writable
	directory such as the private home. Before ABI 3 (Linux 6.2) it does not
	govern *truncate*(2).

*seccomp*
	An allowlist, for the machine's own 64-bit ABI. New namespaces, mounts, bpf,
	keyrings, userfaultfd, perf, terminal injection and socket families other
	than Unix, IP and routing netlink get EPERM. Unknown calls, *clone3* and
	io_uring get ENOSYS. *syscalls.allow* opens these at your own risk: io_uring,
	for one, passes no filter and leaves no log.

*The network*
	The namespace has only loopback. The one way out is the gateway, which
	serves one jail and confines itself with Landlock and seccomp before it reads
	a byte. It keeps new TCP connections, from Landlock ABI 4 only to the
	policy's ports. Its resolver sees only validated names, and can read files
	but not write or run them. A refused name is never looked up. Each connection
	is resolved once and only checked addresses are dialled, so DNS rebinding
	gains nothing. It also holds a raw socket of the jail's namespace, whose locked
	filter shows it only SYNs, and a *sock_diag*(7) socket there.

The observer that writes the log is not a wall. If it is raced or dead,
nothing more is allowed, but for the three cases under *HIDE AND PROTECT*.

# TRUSTED CODE

*src/sandbox*, with the parts of *src/lib* that it includes, keeps the promises above. Each
process below is trusted for no more than its privileges. None has a right on the host that the
caller lacks.

*tooljail-init*, PID 1 of the jail
	*src/sandbox/init*, and seven modules of *src/lib/base*: error, fd, memory, path, resolve,
	tree and unshare. That is about 4,600 lines, with libc, libcap and libnl. It is executed
	with no environment, so it holds nothing of the supervisor's memory.

	It has the caller's ids; a root caller is user 1000 inside. While it builds the jail, it has
	every capability in the jail's user namespace. Before the tool starts it keeps three:
	CAP_SYS_ADMIN, to mount masks; CAP_DAC_READ_SEARCH, or in a staged workdir CAP_DAC_OVERRIDE,
	to reach their mount points; and CAP_SETPCAP, with which the tool's process drops its
	bounding set. Landlock does not confine init. It runs under the standard seccomp allowlist,
	unless *syscalls* names a call outside that, but not under the tool's second filter, which
	refuses mounts. The tool cannot trace it or read its memory: it is not dumpable, and it has
	capabilities that the tool lacks. A session's init also keeps CAP_NET_ADMIN,
	CAP_NET_BIND_SERVICE and CAP_NET_RAW, to add routes and listeners to the jail's own network.

	Its hostile input is the jail's file tree, its children's exits, and paths of the tool's
	choosing that the supervisor relays (_copy_up.c_, _review_mounts.c_). From the gateway it
	takes only one byte, which asks for a new socket for a published port. In a session it takes
	nothing from the gateway, but more from the supervisor: to add and remove masks and pins, and to
	open a read-only directory of the jail's own for new settings (_update.c_); and to open sockets
	and add routes (_network.c_).

*The supervisor*, outside the jail
	The rest of *src/sandbox*, but for _gateway_. It runs in *tooljail run*, or in a fork of that or of the
	service. It has the caller's rights and is not confined, so a bug here is an escape. It may
	enter a user namespace of its own, to read and change files that a tool has given any mode.

	Its hostile input is the workdir and git's files in it (_plan_, _review_), the arguments of
	watched calls and the names that the tripwire is asked for (_monitor_), a staged layer (_staging_), the jail's */proc* (_limits_), and
	the tool's output and the gateway's reports (_supervisor_). A session's also plans while
	the tool runs, and takes the gateway's requests to connect (_egress_growth.c_).

*The gateway and its resolver*, outside the jail
	*src/sandbox/gateway*. Neither has a capability. The gateway is confined as under *THE
	WALLS*. The resolver has no seccomp filter, and may read any file and reach any port. Their
	hostile input is every packet of the tool's, and every reply. Only the inspecting gateway
	has secrets. It parses HTTP with llhttp, but does not rely on that to be strict: Debian 12
	has 8.1.0, with CVE-2023-30589, CVE-2024-27982 and CVE-2025-23167. *http/reader.c* refuses
	those inputs itself, and each head is written anew before it goes on.

*tooljail-diff*, outside the jail
	*src/programs/diff*, with libgit2. Its hostile input is the files that a tool wrote. Before
	it reads one, it confines itself to reading the change and its workdir, and to writing its
	output. It then has no socket, no exec, and no capability but CAP_DAC_READ_SEARCH over your
	own files. Earlier it finishes any interrupted commit, and reads the change's record, which
	holds names that the tool chose. seccomp cannot see the flags of *openat2*(2), so only
	Landlock keeps it from reading other files, creating empty ones and, from Linux 6.2,
	truncating them.

The other programs make no wall. But the service and the MCP server decide which policy and
workdir a client gets, so against a hostile client *src/lib/rpc* and their folders are trusted
too. *tooljail-file* and *tooljail-probe* run as tools, and are not trusted.

## A reading order

. *src/sandbox/jail/spawn.c*, which gives init its ids, capabilities and filter.
. *src/sandbox/init*: _protocol.h_, _main.c_, the step tables at the ends of _setup.c_ and _tool.c_,
  and then _root.c_, _own.c_, _mask.c_, _command.c_ and _spec.c_. These apply the walls.
. *src/sandbox/seccomp/syscalls.c* and *src/sandbox/jail/landlock.c*: what those two walls allow.
. *src/sandbox/plan*: _plan.h_, _layout.c_ and _masks.c_, which decide what is mounted.
. *src/sandbox/supervisor*: _sandbox.c_ and _sandbox_exec.c_, the order of a call.
. For a session, _launcher.c_ and _update.c_ in *src/sandbox/init*, and in *src/sandbox/session*:
  _request.c_, _admit.c_, _launch.c_, _processes.c_, _host.c_, _host_masks.c_ and _grants.c_.
. *src/sandbox/gateway*: _confine.c_ and _connection.c_, with *src/lib/policy/network.c*.
. *src/sandbox/monitor/observer.c*, and each client in its table that acts for the tool.
. *src/sandbox/staging/transaction.c* and *src/sandbox/review/planted.c*, which change the
  user's files after the tool has ended.

# SESSIONS

A session is one jail, so its walls are a call's, and its policy cannot be widened from inside or by
a later call. Only *session allow* and *publish* open anything, and each is logged first.

*There is no wall between the calls of one session.*
	They share a Landlock domain, so that one can stop or debug what another has started. A
	process that a hostile call leaves running can read, change or kill a later call's, with
	the variables and the input that it was given, and so forge its output. Give work that must
	stay apart its own session, or a fresh jail.

*Init gives no call anything of another's.*
	A second thread of init's, the _launcher_, starts the commands. It has a descriptor table
	of its own, which of a call's streams holds only a terminal, and only while that starts. A command's
	first process is not dumpable until its *execve*(2) has closed the rest. The launcher is never
	traced, so no signal of a tool's reaches it. The tool writes to pipes of the supervisor's, not the client's.

*A call's processes are known by a namespace.*
	Each call has a UTS namespace of its own, which the filter keeps its processes from leaving.
	So a time limit finds them whatever their parents or groups. Work that a call hands to another
	call's process, as to a *tmux*(1) server, is that other call's.

*Only the owner reaches a session.*
	Its socket has mode 0600, in the state directory, which no jail of that directory sees. The
	supervisor checks the peer's uid too, and each request must bring a descriptor of the
	supervisor's own PID namespace, which no process in any jail can open. A service's clients
	reach only the sessions of that service, but all of those.

*Mounts are fixed, and masks follow the host.*
	Before a call, the jail is planned again if a file that its plan came from has changed. It gets
	the masks of a new jail, but no new grant, and loses none. Between calls, running processes have
	what they would in one long call; see *HIDE AND PROTECT*. A new mask does not take from a process
	a file that it has open, or a directory that it is in. So while one runs, a call is refused if a
	mask would give way to one on a directory above it. A call is also refused if a variable such as
	*CARGO_HOME* has come to name a credential that the jail shows.

*What the host would run is looked for when any call returns*, and at the session's end.
	It is taken out, and reported with that call, whichever call made it; even one that is still at
	work. A process in the background can put it back meanwhile; see *WHAT GIT RUNS*.

*A rule that is allowed later is judged as the policy's are.*
	*deny*, *ask*, HTTP rules and the guard for private addresses hold. Landlock has fixed the
	gateway's ports, so the supervisor connects a later rule's for it. Like Landlock, it checks the
	port and not the address.

*A published port is open to every local user.*
	It is on the host's 127.0.0.1, with no authentication, until the session ends. No policy forbids
	it, and any client of a service may publish any port of that service's sessions. Only the owner
	may *allow*.

# WHAT IS NOT PROMISED

*The kernel is shared.*
	A kernel bug that the allowed calls can reach breaks the jail. So may a bug
	in a granted device's driver. Side channels are not addressed, and */proc*
	tells of the host's kernel, hardware, load and mount sources. For code that
	may hold a kernel exploit, use a virtual machine.

*What the tool writes, the host may run.*
	The default policy protects what runs without being asked: git's hooks and
	configuration, and shell start-up files. Changes to editor and agent settings
	wait for a yes. It cannot protect a Makefile, a package's scripts, or the project's code
	that one of your hooks goes on to run. A write grant outside the workdir has no such
	rules. Review changes before you run them.

*What is inherited can be read.*
	That is each program on your *PATH* with its installation, each package in your
	download caches, and your settings. Credentials are known by the names of their keys
	and the forms of their values, so one under an unusual name, or in a script on *PATH*,
	stays. So does one that a cache has recorded from a URL which is not in your settings
	now, but was once, or is in another project's files.
	Nothing is inherited on the word of a link or a file in a place that this policy
	lets a jail write. *untrusted* has no settings or caches.

*An allowed host is a way out.*
	Whatever the tool can read it can send there, and under a wildcard rule the
	name itself can carry data. The private-address guard cannot know a NAT's
	outside address. *tooljail-policy*(5) gives the limits of the SNI and Host
	check.

*HTTP rules judge a request's line, not what it does.*
	A GET can carry data out, or change something on a careless server. Rules for
	a name do not hold for another allowed name or address of the same server,
	unless the tool names the first there; under *allow: "\*"*, write them for *\**.

*A secret is kept from the tool, but its use is not.*
	The tool can do at the secret's hosts all that the secret and the rules allow.
	Replacing it in replies stops a plain echo. A host that will store, cut, transform or slowly
	stream back a header, or issue a new token, can give the secret away. Its
	length shows. The value and the CA's key are in the gateway, which parses the
	tool's bytes: a bug there could expose them. They are not in the jail's init,
	the resolver, or any record. Under a service, the files of every policy's
	secrets are hidden from each call, but another policy's variables are ordinary
	ones: *env.pass* can pass them.

*A grant that holds a socket may open the service behind it.*
	A read-only mount does not stop *connect*(2). From Landlock ABI 9, a host's
	socket is reachable only when *filesystem.write* names the socket itself.
	Before that, every socket in the workdir or a grant is: *hide* it. A FIFO
	in a grant can be read likewise.

*Output is the tool's own.*
	It can imitate tooljail's lines, so programs should read the result. tooljail's own
	messages escape every control character. On a terminal, which is taken to speak
	UTF-8, the tool's escape sequences pass by an allowlist; see *tooljail*(1). A file
	or a pipe gets them all, and whatever prints that, as *tee* does, lets them set the
	clipboard or draw over tooljail's lines.

*A question is safe from the tool, not from what the tool is piped to.*
	It is drawn once the tool's output is held, the terminal is reset, and no
	input has come for 0.4 s. A control character, with which a terminal starts
	its replies, discards the answer and starts that wait again. But a program
	that reads the tool's output or the log, and prints it later, can draw over
	the question, as can another call on the same terminal. The tool can imitate
	one, and gains only the keys typed at it.
	A yes is for the whole connection, whatever is sent on it, and for any address
	under *ask* that its host resolves to; the question shows only the name.

*A proxy resolves names out of the gateway's sight.*
	Under a wildcard, a tool can choose a name that the proxy finds in its own private
	network. Your proxy variables count by default; *network: {proxy: none}* turns them
	off. See *Proxies* in *tooljail-policy*(5).

*Under a seed, nothing random is secret.*
	Whoever knows or guesses it can work out every key that the tool makes, and
	read its TLS. Addresses are fixed too, which makes its bugs easier to exploit.

*Limits without a cgroup are sampled.*
	*tooljail-policy*(5) gives the overshoot, and what goes uncounted. No limit
	counts the work that the supervisor and the gateway do for the tool. While
	tooljail is suspended nothing is sampled, and a tool can wake itself.

# HIDE AND PROTECT

Both work by a _mask_: a mount over what exists when the call starts, with the directories above
pinned against renaming. So are the project's secrets. None makes a placeholder in your
tree. They hold for a path: another hard link to a hidden file, a second mount of it, a
copy under another name or in git's history is not masked. A directory that cannot be
searched for a pattern is masked whole.

In three cases there is no mount, and the observer refuses the call, at every
*audit.level*. A tool's second thread can race the observer, and a path of over 4096 bytes
gets past it. Neither lets a write out of a staged workdir.

*The host replaces, moves or makes a masked file.*
	A watch on its directory has the name masked again at once, or ends the call. Until then
	the observer refuses it, but sees reads only where they are trapped. Under the tripwire,
	each exec waits for the masks instead. Where the user has no
	*inotify*(7) watch left, the directory is looked at every 20 ms; so it is in a call's first
	second, unless a file is hidden and reads are not logged. New secrets are watched
	for in the first 1000 directories. The draft from which a program saves, under a
	name of its own choosing, is not masked.

*The name does not exist yet.*
	If it is there when the jail is dead, that is a violation if the tool could have made
	it without a race, and else the notice *appeared*. It is not removed, as it may be
	yours. A name that only matches a wildcard in *hide* is not looked for.

*A file has a hard link where the tool may not write.*
	Before its contents, mode or attributes change, the tool's name for it gets a copy.
	Its times can still be set.

A secret is shown if git's index has the hash of its contents. The index is the tool's to
forge, but only one who has had the contents knows that hash. A secret that the tool makes
stays open for the rest of that call, so do not fill it in until then. A directory that
is closed to its owner is hidden whole.

# WHAT GIT RUNS

tooljail finds the repository around the workdir, each within three levels beneath it, and
each that those lead to by a gitlink, a *.git* file, a *commondir* or a local remote. In
each it follows git's settings to the included files, the hooks, and the scripts that
filters and other commands name. It does not read a file outside the workdir that only a
repository's own settings include.

*The workdir's repository and its submodules are masked.*
	What their settings name is protected, or reviewed if it is in the work tree. That and
	*review* also hold for a repository that lies in no other, unless a jail has made it.

*All else is compared when the jail is dead.*
	So a clone can be made, moved and removed. A new hook, a setting that is not known to be
	harmless, a link, or a pointer out of the workdir is taken out, and held for *tooljail
	commit*. So are a rebase's new *exec* lines, and a merge strategy that is not git's own.
	The hooks of LFS and of your template stay. A staged change is held whole.

That comparison goes by the files, and no race gets past it. But:

- Until the call ends, the file is in place, and a git that an editor starts on the host
  can run it. It also stays if tooljail is killed before the comparison is done, which many
  repositories make slow; and a call that starts meanwhile takes it for yours.
  *workdir.mode: staged* has none of these gaps.
- A hook that you install there during a call is held too, unless the tool has opened nothing
  for writing since.
- A repository that is deeper, or in *node_modules*, and that nothing leads to, is found
  only if the observer sees the tool change its *.git*.

# GIT'S CONFIGURATION

A repository's configuration is masked, by a filtered copy if it holds a credential.
git replaces it by renaming *config.lock*, which the mask refuses, so the supervisor
stands in for that call. It reads the new text once, and compares it with what the jail
had. If each change is on an allowlist of keys and values, it makes those changes to
the host's text, in its own spelling. It writes in place, under a lease, so that no git
on the host reads half of each. Where it gets no lease, as on NFS, or the file has
another hard link, it refuses. A credential stays with its URL. If your settings have
one that git sends to any host, no new host may be named.

What is left:

- A tool can point a remote at a host of its choosing, and your next push goes there.
  Look at the remotes and branches in *.git/config* first. A refspec that the tool sets
  can make a push forced, and git fetches from a promisor remote unasked.
- While git on the host changes the configuration, its *config.lock* holds the
  credentials, and the tool can read it.
- An included file of the work tree is not filtered.
- Whoever has your agent's socket can sign and log in with every key in it.

# REVIEW

A name in *workdir.review* gets the read-only mask of a protected one, which is never
taken off. The tool's copy is mounted on top. So a tool that races or deceives the
observer reaches the copy or the mask, and not the host's file. As above, a reviewed
name that does not exist yet is kept only by the observer, and is reported if it appears.

The supervisor carries out the calls that a mount forbids. It opens each path beneath
the copies or the workdir, follows no link, and lends root's tool no power over another
user's files. Init removes the workdir's side of a rename, so masks and pins hold
there. What *hide* or *protect* matches in a reviewed directory keeps its mask.

Nothing is applied because it matches a commit, since the tool can make commits. But it
can commit a reviewed file, and a *git checkout* or *git reset* that you run on the host
will then write that. A later jailed call runs with what is held, so a jailed tool can
affect the next one, as through any file of the workdir.

# THE LOG IS EVIDENCE, NOT PROOF

The observer reads a call's path from the tool's memory, and the kernel reads it
again. A second thread can change it in between, and so keep an attempt out of
the log or put a false one in. The attempt is still refused. Paths longer than
4096 bytes, and programs that may be run but not read, go unlogged too.

Whether a miss outside the grants is logged depends on whether the host has that
path. The tool cannot tell, but whoever reads the result learns that it exists. A
notice likewise tells that the caller has a variable which the command names.

The observer looks paths up as the call is made. If the tool names one on a hung
network file system, its other watched calls wait, and so does the result.

# THE TRIPWIRE

At the *full* level, a call whose user may open _/dev/fuse_ has its reads heard, not trapped.
The jail's own directories, such as the root, the home and _/tmp_, are then an overlay on
a FUSE file system that the supervisor serves. That holds only empty directories and one empty
file, of which each hiding mask is a mount. No wall rests on it, and the tool cannot reach the
device. If the supervisor is stopped, a lookup there waits; if it dies, the lookup fails.

Reads are trapped all the same where the tripwire would hear less:

- The workdir or a write grant has a hidden file or a secret, or a repository's configuration
  has a credential. Or the workdir's top three levels have over 1000 directories to watch for new secrets.
- The workdir is below the top of a repository, or a held change has altered the type of a reviewed name.
- The command looks as if it starts an interpreter, and the workdir has scripts. Only a trap shows which
  of them are imported, to be read for their variables. Of an interpreter that was not
  foreseen, only the script that it is given is read.
- The call has a *seed*, a kept *home* or *limits.open_files*, or is a round of *learn*.
- The policy allows a connection, and settings outside the private home have lost a credential.

These differences remain, and *audit.trap_reads* removes them:

- A secret that the host makes during the call can be read until it has its mask, which in the first
  second can take 20 ms. That is only by a program that was already running, or once the call has seen 4000 directories in those levels.
- A thread that a debugger has asked for is not held while its call is judged. Of its misses in quick
  succession beneath one absent name, only the first is sure to be logged, and none if it is not dumpable.
- A name that the tool has failed to make, or that the host makes after the call has missed it, is heard again
  within a second; at once by a new program, unless the call has missed over 32 others.
- Of paths that no *hide* pattern matches, none is heard in a directory of the tool's that came by a rename,
  that it made before the host did, or that *filesystem.temporary* matches.
- A directory of the private home or _/tmp_ that has a grant mounted in it cannot be renamed, as in a session.
  One that the host has too, and that is in use, is made anew to be renamed. A process inside it,
  a lock and an *inotify*(7) watch stay with the old one, which is removed.
  Once such a one is renamed or removed, nothing is heard at its name.
- Those places are an overlay. It has no device 0:0, RENAME_WHITEOUT or file handles. A directory that the host has too
  has a link count of 1, and is made by the umask whatever the default ACL. *statfs*(2) names the overlay;
  *fstatfs*(2) names tmpfs, or *tail -f* would poll.
- overlayfs writes a line about *xino* to the kernel's log for each jail.

# SIGNALS

The supervisor traces the tool's threads, so that no call fails for having been
watched. No wall rests on that: seccomp judges each call that the tracer has a
thread make, init is let go before the tool runs, and the jail dies with the
supervisor. Where *ptrace*(2) is forbidden, only refused system calls are watched,
as *enforcement.audit* then says. An absent name, as above, can then be made, and
is only reported. *require: [audit]* refuses such a host.

These differences remain:

- A thread has one tracer. Once a debugger or *strace*(1) in the jail has asked for
  it, a signal whose handler lacks SA_RESTART can fail its watched calls with EINTR,
  and those of its later children.
- An ignored signal can end a wait such as *epoll_wait*(2) with EINTR, if another
  thread takes the signal first. On arm64 it always does, and cuts a blocked
  transfer short.
- Each signal waits for the tracer. A timer that is faster than that round trip
  leaves its program little time to run, as a 1 kHz one does under emulation.
- A signal for a process goes to another of its threads while the first is
  stopped for the tracer.
- A socket's timeout starts anew at the first ignored signal in a call.
- *ps*(1) shows a stopped process as *t*, not *T*.

# A ROOT CALLER

Root's tool is the host's uid 0 with no capabilities. It can read what root owns
within the grants, so grant narrowly. Everything in */proc* that is not a
process's is read-only for it, or hidden. It cannot ask for a setuid or setgid
mode, not even to keep the bit of a directory, as *chmod* and *cp -a* do in a
setgid tree. It gets ENOSYS for *openat2*(2), whose mode a filter cannot see.
Prefer an unprivileged caller.

# SEE ALSO

*tooljail*(1), *tooljail-policy*(5), *tooljail-result*(5),
*tooljail-architecture*(7)
