tooljail(1)

# NAME

tooljail - run one tool call in a fresh jail, and say what was refused

# SYNOPSIS

*tooljail run* [_OPTIONS_] *--* _COMMAND_...

*tooljail session* *list*, *ps* _NAME_, *logs* _NAME_, *stop* _NAME_, *publish* _NAME_ _PORT_, *allow* _NAME_ _HOST_

*tooljail check* [*--json*] _POLICY_...

*tooljail learn* [_OPTIONS_] *--* _COMMAND_...

*tooljail doctor* [*--json* | *--apparmor-profile*]

*tooljail changes*, *diff* _ID_, *commit* _ID_, *discard* _ID_, *undo* _ID_, *redo* _ID_

*tooljail serve* *--socket* _PATH_ *--root* _DIR_ [_OPTIONS_]

*tooljail log* [_FILTERS_] [*--json*]

*tooljail call* [*--socket* _PATH_] [*--key* _KEY_] [_OPTIONS_] *--* _COMMAND_...

*tooljail mcp* [*-p* _POLICY_] [*-C* _DIR_] [*--session* [_NAME_]]

*tooljail test* [_OPTIONS_] [_SUITE_...]

# DESCRIPTION

*tooljail run* runs _COMMAND_ under a policy, in namespaces of its own, behind
Landlock and seccomp. It needs no privilege and no daemon. By default the tool
can change the current directory, read the system's programs, and reach no
network. The call ends when the tool does, and no process outlives it. With
*--session* the jail lasts for several calls, which *tooljail session* manages; see
*tooljail-sessions*(7).
*tooljail-tutorial*(7) is the place to start.

_COMMAND_ is a program and its arguments. For a pipeline or a redirection inside
the jail, run *sh -c*.

What the policy refused follows the tool's output on stderr, one line each, with
what would allow it:

```
$ tooljail run -- sh -c 'curl -s other.test; true'
tooljail: refused resolve other.test: allow it with --allow-net other.test
```

In a call that lasts over half a second, each prints as it happens, once the tool's
output is at the end of a line. What differs from a run outside without being a
refusal comes last, as *tooljail: note: ...*; see *NOTICES* in *tooljail-result*(5).

*tooljail check* validates policies and prints the effective one; see
*tooljail-policy*(5).

*tooljail doctor* tries each layer on this host, and prints what it can enforce
and the fix for what it cannot. Each is *ok*, *reduced*, *failed* or *skipped*.
It exits with 0 if the default policy can run, and otherwise with 125. With
*--json* it prints *usable*, the *enforcement* that a call would get, and
*checks*, each with a *name*, *state*, *detail* and the *commands* that fix it.

*changes*, *diff*, *commit*, *discard*, *undo* and *redo* are for staged workdirs; see
*tooljail-staging*(7). *mcp* offers a model jailed tools; see *tooljail-mcp*(1).
*test* runs adversarial tests of the jail, or of your tools; see
*tooljail-test*(5). *learn*, *serve*, *log* and *call* have sections below.

Each command takes *--help*, and *tooljail --version* prints the release.

# OPTIONS OF RUN

Options end at *--* or at the command. They cannot be abbreviated.

*-p*, *--policy* _NAME_|_FILE_
	The policy; *default* if none is given. Repeat it to combine several.

*--session* _NAME_
	Run in this session, which the first call starts. Its calls share the home, */tmp*,
	loopback and processes. *tooljail-sessions*(7) says what the other options then mean.

*-C*, *--workdir* _DIR_
	The workdir. The default is the current directory, unless that is the home
	or above it: then the call is refused, unless the mode is *scratch*. It
	cannot be */*, nor be reached through a symbolic link that a jail could have
	made to lead elsewhere.

*--cwd* _DIR_
	Start there. It is relative to the workdir, and must lie beneath it.

*--repo*
	The workdir is the top of the git repository that holds the current directory,
	or that of *-C*, and the tool starts in that directory. A repository that holds
	your home is refused.

*--json*
	Capture the output, and print only the result, as one line; see
	*tooljail-result*(5). A refusal is a result too.

*--result* _FILE_
	Pass the output through, and write the result to _FILE_.

*--log* _FILE_
	Append each event to _FILE_ as a JSON line, as it happens. Several calls
	can share one log.

*--record* _FILE_
	Write every HTTP exchange to _FILE_, in HAR 1.2. Other protocols are refused.

*--replay* _FILE_
	Answer HTTP requests from that recording, with no network. One that it lacks
	is a violation. See *tooljail-http*(7).

*-q*, *--quiet*
	Do not list violations and notices on stderr. Failures of tooljail are still printed.

*--cgroup* _DIR_
	Make the call's cgroup beneath this delegated cgroup v2 directory.

*--approve*
	Say yes to a policy with *approval: ask*.

The files of *--result* and *--log* are made with mode 0600, and the tool cannot
change them. Where a jail could have left a link or a FIFO in their
way, the call is refused. If either cannot be written, the call ends, with 125.

These add to the policy, as *tooljail-policy*(5) describes:

*--read* _PATH_, *--write* _PATH_
	Grant a file or directory.

*--home* _DIR_
	Keep the jail's home in _DIR_, which is made if it is missing.

*--allow-net* _HOST_[:_PORT_]
	Allow TCP connections there. *127.0.0.1* is the host's own. _PORT_ may be a
	range, as in *3000-3010*.

*--publish* _PORT_
	Offer the jail's _PORT_ on the host's 127.0.0.1, for a server that the tool
	starts.

*--env* _NAME_[=_VALUE_]
	Pass a variable on, or set it.

*--timeout* _DURATION_, *--memory* _SIZE_
	Set *limits.wall_time* or *limits.memory*.

*--mode* write|read|staged|scratch
	Set *workdir.mode*.

*--audit* full|writes|off
	Set *audit.level*.

# WHAT THE TOOL SEES

- The workdir and the grants, at their own paths, and a read-only */usr*.
- Not the project's *.env* and private keys, nor the credentials in its *.npmrc*.
  *--read* _FILE_ opens one; see *workdir.secrets* in *tooljail-policy*(5).
- Of the workdir's editor and agent settings, such as *.vscode* and *.envrc*, a copy to
  change. The difference waits for *tooljail commit*; see *tooljail-staging*(7).
- Your toolchains: each directory of *PATH*, read-only, with its installation.
- A private home at your home's path, and private */tmp*, */var/tmp* and */dev/shm*,
  all in memory. The home starts with copies of your settings for git, npm, pip,
  cargo, Maven and others, without their credentials.
- Your download caches. The tool can change them, but yours stay as they are.
- The variables that choose a locale, a toolchain or its options, and no others.
- If the workdir's parent lies in that private space, it is read-only, so that a
  write to *../x* fails rather than vanishes. The home itself, */tmp* itself and
  directories such as *~/.cache* stay writable.
- A generated */etc*, with only what the policy adds. Nothing of the host's */run*.
- Its own processes in */proc*, and *null*, *zero*, *full*, *random*, *urandom*,
  *tty* and its own terminals in */dev*.
- The caller's user id. Root's tool is user 1000, with root's files as its own
  and no power over anyone else's: it cannot write a workdir of another user's.
- In a linked git worktree or a submodule, the repository too, under the same rules.

# GIT

git has your system, global and repository configuration, with what they include and
without their credentials. What the first two name, such as an ignore file, a
directory of hooks or a script, is readable. What a repository's own names outside the jail stays
out, and a notice says so.

Commands that track a branch, or change remotes, submodules, worktrees, a sparse
checkout or your identity, write *.git/config* as they do outside. A setting that could
make the host run something is refused by name; *tooljail-policy*(5) has the list. So
are new hooks: run *git lfs install* outside, once. In a repository that the tool has made,
such a setting or hook works until the call ends, and is then taken out and held for
*tooljail commit*. So is an *exec* line added to a rebase.

Below the top of a repository the jail has only the workdir. A tool that looks above
it for something that is there, as git, cargo and prettier do, draws a notice; use
*--repo*. With *--audit* below *full*, only git draws it.

Other worktrees stay out, and git does not prune them. A separate git directory needs a
grant, which a notice names; its hooks and configuration are then protected too.

git takes a hidden file for ignored, or for unchanged if it is tracked, and refuses a
checkout that would change it. A notice says so, unless git ignores the file anyway.
What was committed can still be read from git's objects.
With a split index, an index over 32 MiB, or a sparse checkout, git fails at a hidden
file that is tracked.

If git is set to sign, it fails without a key, and a notice names the grant of ssh's or
GnuPG's agent. For git over ssh, allow the host's port 22, and grant the agent with
*--write "$SSH_AUTH_SOCK" --env SSH_AUTH_SOCK*. For the known hosts, and no key, put in
a policy: *filesystem: {hide: {remove: [~/.ssh]}, read: [~/.ssh/known_hosts]}*.

# WHAT A CALL LEAVES

The private home, */tmp*, */var/tmp*, */dev/shm* and the changes to overlays end with
the call. What the tool left there is first copied to the state directory, at any
size and however the tool ended, and a notice says what and where:

```
tooljail: note: /tmp/backup does not outlast the call; it is kept in
/home/ada/.local/state/tooljail/left/2026-01-05/01JFX3... for 7 days. ...
```

Each file is there under its path in the jail, with its time and mode, but readable
by you and never setuid. Symbolic links are as the tool made them, and may lead
anywhere. No jail can see the copies. The first call that keeps something after
the 7 days removes them.

These are not kept: directories with no file in them, sockets and pipes, copies that
have not changed, and what *filesystem.temporary* names. A call with a scratch workdir
keeps nothing. But what the tool has moved out of the workdir or a write grant is
always kept. With *--audit off* a move is not seen, and a file counts as moved if its
time is older than the file, and no whole second. A tree is kept to a depth of 200
directories. If tooljail itself is killed, nothing is.

Processes that outlive the tool get 0.2 seconds to end by themselves, or a second
while one is busy, within *wall_time*. Then they are killed, and a notice names them.

In a session all of this lasts until the session ends.

# STREAMS AND SIGNALS

The tool gets pipes, but */dev/null* for a stdin that is that, or that a service's
client left empty. When stdin and stdout are both terminals and tooljail is in
the foreground, it gets a terminal of its own instead, on which Ctrl-C, resizing
and a shell's job control work.

Input from a pipe or a file is used up only as far as the tool reads it. Input
from anything else is read ahead, so lines typed during a call are the tool's,
unless a pager has the terminal. Once a call has been canceled or ended, a reader
that stalls for a second loses the rest of the output.

SIGTERM and SIGHUP cancel the call: every process of the tool gets the signal,
and SIGKILL a second later. *wall_time* does the same with SIGTERM. SIGINT,
SIGQUIT, SIGUSR1 and SIGUSR2 go to the tool's process group. SIGTSTP suspends the
tool with tooljail. A signal that the caller ignores stays ignored. If tooljail
is killed, so is the jail.

# OUTPUT ON A TERMINAL

A file, a pipe and the result get the tool's bytes unchanged. A terminal gets its text,
and the escape sequences that draw, set colors, titles and input modes, or ask for the
terminal's state. The rest is left out, with a notice: the clipboard, passthrough for
tmux and screen, images, the default colors, the window, the printer, and whatever is
unknown or unfinished. A C1 control shows as U+FFFD.

When the output ends, what could hide later text is undone: attributes, character sets,
the palette, margins and the alternate screen. If the tool may have erased a violation
that was printed during the call, or scrolled it away, all are listed again at the end.

# QUESTIONS

What a policy asks about is put to the terminal, if stderr is one and tooljail
is its foreground job:

```
tooljail: allow the tool to connect git.test:22 ? [y/N]
```

Only *y* or *yes*, and Enter, allows it. Ctrl-C also cancels the call. While the
question shows, the tool runs on, but its output and input are held. What was
typed before is discarded. The terminal's colors and input modes are reset
first, so a full-screen tool may have to be redrawn.

# LEARN

*tooljail learn* runs _COMMAND_ in rounds, and drafts a commented policy from
what was refused. After a round it asks about each path or host that would help,
and runs the next under the draft so far, until nothing new is opened.

```
tooljail learn -o build.yaml -- make
tooljail run -p build.yaml -- make
```

The workdir is staged and always discarded, unless the policy makes it *read* or
*scratch*. *A write grant or a host is real, in each round*, whether you opened
it or the policy did. With no terminal and no *--yes*, there is one round, and
nothing is opened.

The draft goes to stdout, and all of the tool's output to stderr. Stdin is read
to its end first, up to 64 MiB, and each round gets the same; a terminal gives
none. Where it would stay open, add *</dev/null*.

It takes *-C*, *--cwd* and *--approve* as *run* does, and:

*-p*, *--policy* _NAME_|_FILE_
	What the draft extends. The rounds ignore its *audit.level* and
	*audit.on_violation*. One with a write grant or a *home* in the workdir is
	refused.

*-o*, *--output* _FILE_
	Write the draft to _FILE_, with mode 0600. It must not exist, and the tool
	cannot change it.

*-y*, *--yes*
	Open whatever is proposed, the servers on the host's loopback included. The
	command then chooses its own grants, so use it only for one that you trust.

*--rounds* _N_
	Stop after so many; 20 by default.

*--timeout* _DURATION_
	End each round after this long. It is not drafted.

A read proposes its path, and two files of one directory propose the directory. One
in *node_modules*, *site-packages* or a program's cache proposes all of that.
A write proposes the file first, and the directory if that is not enough. A host
is proposed with its port. To learn the port, a refused name resolves for one
round, to an address that leads nowhere.

The rounds also log *stat*(2) and its like, since a
compiler opens no directory that it cannot find. What the command only looked for
is proposed when it fails and nothing else is left, the latest first. The draft
calls that a guess, since it may be needless, and takes it back if the command
still fails.

A variable, or a file to keep in the jail's own home, is not drafted. Put those in a
policy for *-p*.

These are never proposed, by any name or symbolic link. The draft lists them in
comments, with the reason:

- */*, the whole home, the workdir, what lies above either, */run*, and shared
  directories such as */etc*, */var/lib* and *~/.config*;
- what the policy or *default* hides, and what has a credential's name, such as
  *.env*, *\*.pem*, *id_rsa*, a shell's history or a browser's profile. A secret
  under another name is not recognized, and inside a package of *node_modules* or
  *site-packages* only names that start with a dot count;
- for writing, what the host runs or obeys: system directories, toolchains,
  *PATH*, *.git*, protected and reviewed names, and common start-up files in the home;
- a directory that holds any of those, a socket, a pipe, a device, or more than
  100,000 entries;
- wildcard hosts, Unix sockets, and addresses that are neither public nor loopback;
- devices, system calls and limits.

The status is 0 if the last round passed under the draft with no violation, 1 if
not, 75 if the policy needs approval, and 125 if tooljail refused or failed.
SIGINT, SIGTERM and SIGHUP end it with 128+N, and the draft so far is written.

# SERVE

*tooljail serve* runs the calls that come over a Unix socket, each in a fresh
jail, and keeps a record of them. *tooljail-protocol*(7) says what a client sends.
A request names a policy and can only narrow it. Where a policy sets no
*wall_time*, it is 10m, except for a call in the background, or in a session with a terminal or an open
stdin. No jail can see the socket, the policies or the state.

*--socket* _PATH_
	Listen there, with mode 0600. Under socket activation it is not used.

*--root* _DIR_
	Every workdir is at or beneath it.

*--policies* _DIR_
	Offer each _NAME_.yaml, _NAME_.yml and _NAME_.json there as _NAME_, and no
	other policy. They may extend shipped ones. Without this option a client may
	choose any shipped policy but *fetch*, the one that allows more than *default*.

*--state* _DIR_
	Keep the record and staged changes there; see *FILES*. One service at a time
	can use it.

*--jobs* _N_, *--queue* _N_
	Run so many calls at once, and hold so many more: by default two for each
	processor, and 1024.

*--sessions* _N_, *--background* _N_
	Keep so many sessions, and let so many calls run on in the background, apart from
	*--jobs*; 1024 of each by default. See *BOUNDS* in *tooljail-protocol*(7).

*--hide* _PATH_
	No jail sees this file or directory, whatever its policy. Repeat it for more.

*--protect* _PATH_
	No jail changes this file or directory, whatever its policy. Repeat it for more.

*--allow-uid* _UID_
	Also serve this user, by number; repeat it for more. The socket then has mode
	0666, and the service turns everyone else away by *SO_PEERCRED*. Their calls
	run as the service's user, and they can read and cancel one another's.

*--allow-approve*
	Let clients give what is otherwise a person's yes.

*--cgroup* _DIR_
	As for *run*.

*--delegated*
	Say that the service's systemd unit has *Delegate=yes*, so that its cgroup is
	the service's to divide. A user's systemd 252 leaves no sign of that.

*--until-stdin-closes*
	Cancel every call and exit at the end of stdin, which must be a pipe. A program
	that keeps its other end has a service that never outlives it.

*--patience* _DURATION_
	Cut off a client that reads none of its answers for so long, or takes longer
	over one long line; 1m by default.

*--keep-for* _DURATION_, *--keep-size* _SIZE_
	Forget calls that are older than this, and the oldest ones while the record is
	larger than this: by default 720h and 1GiB. The key of such a call is refused
	from then on. That takes about 30 bytes, which stay and do not count.

*--keep-output* _SIZE_
	Keep so much of the output that results have no room for, of calls with a key or a session or
	in the background, and drop the
	oldest first; 1GiB by default. One stream may have half of it, and 256 MiB at most. None
	is kept while the disk has less than 1 GiB free, or half of a smaller one.

SIGTERM or SIGINT refuses new calls, finishes those that are running or queued,
cancels those in the background, stops the sessions, and exits with 0. A second one cancels all calls. SIGHUP loads the policies again, for
every call that has not started; if any is bad, all stay as they were. It stops each
session whose jail would now be another.

User units are installed for systemd. They serve *~/tooljail* on
*$XDG_RUNTIME_DIR/tooljail.socket*, in a delegated cgroup:

```
mkdir ~/tooljail && systemctl --user enable --now tooljail.socket
```

# LOG

*tooljail log* lists the service's calls, oldest first, whether or not it is
running. A call must pass every filter that is given.

*--state* _DIR_
	The service's.

*--since* _TIME_, *--until* _TIME_
	By when it started: so long ago, as in *2h*; or in UTC, as *2026-01-05* or
	*2026-01-05T09:30:00Z*.

*-p*, *--policy* _NAME_, *--outcome* _OUTCOME_, *--id* _ID_, *--key* _KEY_
	By that value.

*--boundary* filesystem|network|syscall|resource
	Its result has such a violation.

*--label* _NAME_[=_VALUE_]
	It has this label. Repeat it to need several.

*-n*, *--last* _N_
	Only the latest _N_ of those.

*--json*
	Print a line for each call, with *id*, *time*, the client's *uid*, *method*,
	*key*, *attempt*, *state* (*running*, *committing* or *done*), *labels*,
	*request*, *policy*, *policy_sha256*, *effective_policy*, *result* and
	*events*. The events are its connections, questions and decisions, and until
	it has a result its violations and notices.

The record withholds a request's input and the values of its variables; see
*WHAT IS STORED* in *tooljail-protocol*(7).

# CALL

*tooljail call* is *run* through a service, with the same output, violations,
questions and exit statuses. It takes *-C*, *--cwd*, *--repo*, *--json*, *--result*,
*--log*, *--record*, *--replay*, *-q*, *--approve*, *--env*, *--timeout* and
*--memory*, and:

*--socket* _PATH_
	The service's. The default is *$TOOLJAIL_SOCKET*.

*-p*, *--policy* _NAME_
	One of the service's policies.

*--session* _NAME_
	Run in this session of the service's, which the first call starts, and which ends
	with the service at the latest. It is not the session of that name that *run* has.

*--key* _KEY_
	Run at most once. The same command, from the same directory and with the same
	input, joins the call, or gets its stored result with the notice *replayed*; either way it
	prints all of the output. Where the service lacks part of that output, as past 256 MiB of a
	stream, a line on stderr marks the gap and the status is 125.

*--reconnect* _DURATION_
	Wait this long for a service that is away or busy. By default a busy one, or one
	that is shutting down, is always waited for, and then 30s for its return. A call
	with no key is sent again only if it was not taken, and waits 3s for a service that it
	has not yet reached.

*--label* _NAME_=_VALUE_
	For *tooljail log --label*.

It differs from *run* in these ways:

- It can only narrow. *--read*, *--write*, *--home*, *--allow-net*, *--publish*,
  *--mode*, *--audit*, *--cgroup*, a policy file and a higher limit are refused. The workdir,
  by default the current directory, must be beneath the service's root.
- The tool gets no terminal, and no input from one.
- With a key, or under a flow, stdout and stderr do not keep their order between them. Where
  that matters, join them inside the call, as in *sh -c 'make 2>&1'*.
- Input is part of what a key stands for. A file of up to 8 MiB, or a pipe that has ended,
  goes with the request, and all of it counts. Of other input, what the tool reads counts;
  if the caller is killed, the tool waits for the same command to bring the rest.
- Under *tooljail-flow*(1) a call waits for the end of its input, of up to 8 MiB. A pipe that
  holds over 1 MiB is used up for that, with a notice if the tool leaves some unread.
- Settings and caches are those of the service's user. Your variables are passed, and
  of your *PATH* only what is plainly an installation is opened, if the policy has
  *inherit.path*.
- Arguments and variables must be UTF-8.
- SIGTERM, SIGHUP and SIGINT cancel the call, with or without a key, and a second
  signal stops the wait for its result. So does a closed stdout, with status 141.
- A yes needs a service with *--allow-approve*. With no terminal, each question
  is answered no. Staged changes wait in the service's *--state*.
- The service does not know of *--result* and *--log*. So the result's file is
  opened anew after the call, and a log in the workdir is refused. Keep both away
  from whatever else a jail can write.
- A call that a crash interrupted exits with 125.

# EXIT STATUS

[[ *Status*
:< *Meaning*
|  the tool's
:  it exited
|  128+N
:  signal N ended it
|  75
:  the call needs approval, and has not started
|  123
:  it succeeded, but *on_violation: fail* applies
|  124
:  *wall_time* ended it
|  125
:  tooljail refused or failed
|  126, 127
:  the command is not executable, or not found
|  137
:  another limit, or *on_violation: kill*, ended it
|  143
:  it was canceled

A tool can exit with any of these itself. The result's *outcome* tells them
apart.

# HOSTS

tooljail needs Linux 6.1 or later, with user namespaces open to the caller, and
a */proc* of its own PID namespace. Root needs CAP_SETFCAP. The default policy
also needs Landlock. *tooljail doctor* says what is missing.

*Ubuntu 24.04 and later*
	AppArmor keeps user namespaces from programs that have no profile. The
	package links its profile as /etc/apparmor.d/usr.bin.tooljail, unless a file
	is there, and loads it; removing the package undoes both. It does neither
	unless AppArmor 4 is installed by then, since an older one, as on Debian 12,
	cannot read the profile. Build the package on the release that it is for.

	Without the package, load _PREFIX_/share/tooljail/apparmor, or what
	*tooljail doctor --apparmor-profile* prints for the executable at hand;
	*tooljail doctor* gives the commands. Whoever can replace that executable
	or its helpers, or preload a library into it, gains user namespaces too.

	Any other program that tooljail starts is denied every capability, even in a user
	namespace of its own. The profile has been run on Debian's Linux 6.12, but not on
	Ubuntu's kernel, which alone has the restriction. The package has been checked
	only on Debian 12, with stand-ins for AppArmor 4.

*Docker*
	Its defaults forbid user namespaces and mask parts of */proc*. Start the
	container with *--security-opt seccomp=unconfined --security-opt
	apparmor=unconfined --security-opt systempaths=unconfined*. That weakens
	the container.

*Without /dev/fuse, before Linux 6.11, or on arm64*
	There is no tripwire, so the full log traps every read; see *tooljail-performance*(7).

*Beneath another seccomp listener, as on WSL2*
	The jail holds, but the log is thinner; see *enforcement.audit* in
	*tooljail-result*(5).

# FILES

*$XDG_STATE_HOME/tooljail*, by default *~/.local/state/tooljail*
	Staged changes and their snapshots, what calls left, in *left*; what they remember of a
	workdir, in *marks*; the sockets and records of *sessions*; and the service's record, *calls.db*, an SQLite database, with *calls.key*,
	*reruns* and *output*. It is hidden from every jail. Where a write grant would let the tool make it, tooljail makes it first.

_PREFIX_/libexec/tooljail/tooljail-gateway
	The network helper. One beside *tooljail* is taken first.

_PREFIX_/libexec/tooljail/tooljail-gateway-http
	The same, for a call that inspects HTTP. It is beside the last.

_PREFIX_/libexec/tooljail/tooljail-service
	What *serve* and *log* run, found in the same way. *tooljail-diff*, *tooljail-file*,
	*tooljail-mcp*, *tooljail-test* and *tooljail-probe* are there too.

_PREFIX_/share/tooljail/schemas
	JSON Schemas: *policy.json*, *request.json* and *result.json*. That of a policy
	checks keys and shapes; *tooljail check* also checks the values. A cross build
	leaves it out, and the service's *describe* always has all three.

# EXAMPLES

Install packages from the registry that npm is set up for:

```
registry=$(npm config get registry)
tooljail run --allow-net "$registry" -- npm install
```

Run a test suite that needs the host's database, and keep the evidence:

```
tooljail run --allow-net 127.0.0.1:5432 --timeout 10m \\
    --result result.json -- make test
```

# SEE ALSO

*tooljail-flow*(1), *tooljail-mcp*(1), *tooljail-policy*(5),
*tooljail-result*(5), *tooljail-test*(5), *tooljail-architecture*(7),
*tooljail-clients*(7), *tooljail-http*(7), *tooljail-performance*(7),
*tooljail-protocol*(7), *tooljail-security*(7), *tooljail-sessions*(7), *tooljail-staging*(7),
*tooljail-tutorial*(7), *tooljail-workers*(7)
