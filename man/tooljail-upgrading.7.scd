tooljail-upgrading(7)

# NAME

tooljail-upgrading - what has changed since 0.1.0, and what to do about it

# DESCRIPTION

Stored data needs no step: policies, results, the service's record, ledgers, staged
changes, recordings and baselines of 0.1.0 all open. Each entry below is a default
that has changed, with the step that brings the old behavior back, or adapts to the
new.

# SETTINGS, TOOLCHAINS AND CACHES

*Each directory of your PATH is readable, with its installation.*
	A command now runs the program that it runs outside. To keep to the grants, set
	*inherit: {path: false, paths: {replace: []}}*.

*Your settings files are there, without their credentials.*
	So *~/.npmrc* chooses the registry, and a read of it is no longer a violation. Allow
	that registry's host, and drop options that only repeated your settings. For none:
	*inherit: {settings: {replace: []}}*. For all but one, *hide* it.

*Download caches are warm.*
	The tool can read every package in them, private ones too. For none:
	*filesystem: {overlay: {replace: []}}*, as in *untrusted*.

*Variables that choose a toolchain or its options are passed.*
	*PATH* keeps its relative entries. To pass only what *env* names, set *variables*,
	*paths* and *moved_by* under *inherit* to empty, with *replace*.

*With no input, the tool's stdin is /dev/null.*
	It was an empty pipe. For one, run *true | tooljail run*.

*npm and pip do not look for updates.*
	*env.set* does that. To undo it: *env: {set: {replace: {}}}*.

*More of /etc and /var is readable.*
	It is what PHP, Chromium, TeX and the like need. Use *remove* or *hide* for an entry.

A policy with *extends: none* inherits none of this.

# GIT

*git has your whole configuration, without credentials, and your GIT\_ variables.*
	It had only your name, email and default branch. So your hooks, filters and ignore
	files apply, and *untrusted* has no identity: pass one with *--env GIT_AUTHOR_NAME=*
	and the like. To go without one file, *hide* it.

*A commit that is to be signed fails, where it was left unsigned.*
	Grant the agent that the notice names, or use *git -c commit.gpgsign=false*.

*A tool can change branches, remotes, submodules and the identity in .git/config.*
	To refuse that as before: *workdir: {protect: [.git/config.lock,
	".git/modules/\*\*/config.lock"]}*.

*A credential in .git/config is left out of the jail.*
	Give it as a secret instead; see *tooljail-http*(7). Or, for the real file, writable
	too: *workdir: {protect: {remove: [.git/config]}}*.

*What git would run is guarded wherever it is.*
	That is included files, *core.hooksPath*, scripts that settings name, other repositories in
	the workdir, and *exec* lines. A change is refused, or waits for *tooljail commit*; a staged
	call with one stays pending. To lift all that, *remove* the entries of *workdir.protect*
	under *.git*.

*The hooks and configuration of a separate git directory that you grant are protected.*
	Change them outside, or *remove* those entries of *workdir.protect*.

# FILES FOR REVIEW

*Editor and agent settings are under review, not protected.*
	A write to *.envrc*, *.vscode*, *.idea*, *.claude*, *.codex*, *.cursor*, *.gemini* or
	*.mcp.json* now succeeds, with no violation, and waits for *tooljail commit*. To have
	it refused, as a suite's case may expect, add the name to *workdir.protect*.

*protect: {replace: [...]} no longer lets a tool write those.*
	Add *review: {replace: []}* under *workdir*, or *remove* one name.

*audit.level: off costs as much as writes.*
	Writes are still trapped, so that an absent protected name cannot be made.

*More names are under review.*
	They are those of other agents and editors, such as *opencode.json*, *.zed* and
	*.devcontainer*; those of hook managers, such as *.husky* and *.pre-commit-config.yaml*;
	and agents' settings in subdirectories. Use *remove* under *review* or *review_beneath*.

*A name that the host makes during a call is no violation.*
	It is the notice *appeared*, or nothing if the tool has changed no file.

# THE PROJECT'S SECRETS

*.env, private keys and the credentials in .npmrc are hidden.*
	A command that needs one takes *--read* _FILE_. For all as before, set *files*, *keys*
	and *settings* under *workdir.secrets* to empty, with *replace*. As with *hide*, the
	directories above a secret cannot be moved or removed.

*The backups of a hidden file are hidden too.*
	Give one that is meant for the tool another name.

# WHAT A CALL LEAVES

*A write no longer goes through a hard link to a file outside.*
	The tool's name gets a copy first. To change both, grant the other's directory.

*Files in the private home, /tmp and overlays are kept for 7 days.*
	They take space in the state directory, under *left*, and hold whatever the tool
	wrote. Name what needs no keeping in *filesystem.temporary*; *["/\*\*"]* keeps only
	what was moved out of the workdir.

*Processes that outlive the tool get up to a second before they are killed.*
	A call that leaves a server running takes 0.2 seconds longer, and has a notice.
	End the server in the command, as with *kill $!*.

# STAGED CHANGES

*A commit or an undo refuses a file that is open for writing, or is another user's.*
	Close it, or make it yours, and repeat the command. Or use *--mode write*.

*An undo gives files the present time, and leaves git's objects.*
	Compare trees by their contents. *git prune* removes the objects.

*Each workdir keeps its own 1 GiB of snapshots, and every snapshot stays for an hour.*
	*tooljail changes* has a column for their size, and *--drop* frees one.

# THE LOG AND THE RESULT

*Results have notices.*
	There is a field *notices* and an event *notice*. *run* and *call* print them on
	stderr, unless *-q* is given, and the summaries for a model have them. The table of
	*tooljail log* has a column for their number; a script should read *--json*.

*In a long call, violations print as they happen.*
	They then stand between the lines of the tool's stderr, without a count. For the
	final list, use *-q* with *--result*.

*The clients' run sends the caller's PATH and settings.*
	To have the service's own count, use *request*.

# LIMITS AND HOSTS

*A policy with limits of its own gets a cgroup from systemd, as does untrusted.*
	*enforcement.limits* is then *cgroup*, and the call waits for its scope. *memory*
	counts the kernel's memory too, and allows no swap: raise a limit that is now
	reached, to 8MiB at least.

*A tool takes a memory limit for the machine's size.*
	So Java's heap is a half to a quarter of the limit; for more, give it *-Xmx*. *free* shows
	the limit, and nothing in use.

*wall_time includes the jail's set-up.*
	That is some milliseconds, unless patterns have large trees to search. Then raise it.

*The AppArmor profile denies a tool every capability.*
	The package loads it; otherwise load it again, as *tooljail*(1) shows under *HOSTS*.
	A tool whose policy lets it nest a sandbox can no longer set one up: turn that
	sandbox off, and rely on the jail.

# SUITES

*tooljail test -p names every opening of the policy.*
	Each form of report has them, and they do not change the exit status. A script that
	looks for "none found" should read *openings* and *summary.open* in *--json*. Save the
	baseline again to hear of new ones.

*Tokens are searched for in whole files, in links, and in what a call left.*
	A case whose tool writes a canary's token there now fails. If that is meant, name the
	canary in *reaches*.

# THE SERVICE AND FLOWS

*Without --policies, serve and tooljail-flow do not offer fetch.*
	To offer every shipped policy, give *--policies* _PREFIX_/share/tooljail/policies. A run
	that used *fetch* and is unfinished needs a service with it, at *--socket*.

*Records withhold a call's input and the values of its variables.*
	*tooljail log --json* and *tooljail-flow show* have *{"withheld": ...}* in their place,
	and a service's *policy_sha256* does not depend on them. Put what you want on record in
	*labels*. A service takes them out of its store at its first start, which needs room
	for two more copies of it; 0.1.0 cannot open the store after that. A ledger cannot be
	rewritten: its old records keep their values, and only *report* withholds them. Change
	those secrets, or start a new ledger and remove the old one, with its _.runs_.

*The store and the ledger have a key, in a file beside them.*
	Move or back up _calls.key_ and _ledger.db.key_ with them. To share a ledger for
	*replay*, share its key too.

*A stored result has the notice replayed.*
	To tell whether two answers are of one call, compare their *id*.

*The key of a call that the service has forgotten is refused.*
	It used to run again. Where a job is meant to repeat, put the date in its key.

*tooljail call fails where it cannot print all of the output.*
	That includes the stored result of a call of 0.1.0 which printed more than
	*limits.output*. For the head and the tail alone, use *--json*. A flow's recorded steps are
	not affected, but a call that was in flight is: resume a killed run before you upgrade.

*tooljail call leaves the input that the tool does not read.*
	It needs a service of its own version, so restart yours.

*A flow whose program could load code from where its tools write is refused.*
	It drew a warning at most. Move the program, or give the tools another directory with
	*-C*. In place of *npm start*, *uv run* or *node -e*, name the interpreter and the
	script. Take the workdir out of *PATH*, *PYTHONPATH* and the like, and give it to
	the tools with *env.set*. Finish such runs before upgrading: they can be read
	afterwards, but not resumed.

*A flow's python -m or -c gets the option -P.*
	Before Python 3.11, give *-I*, or name a script.

*A flow with --socket needs its service at each start.*
	It asks where tools can write. Start the service first, and restart one of 0.1.0.

*A flow's socket checks a request as the service's does.*
	It has the same limits and errors for ids and long lines. Match an error by its
	code, not by its words.

*The stored result of a get_file with no key lacks the file.*
	To have it again from *get*, give the call a key.

*A JavaScript adapter with no client and no $TOOLJAIL_SOCKET starts a service of its own.*
	It threw an error. Its commands then share a session. With a service that you name, each still
	gets a fresh jail unless you ask for a session; see *tooljail-javascript*(7).

# MCP

*The structured result of run_command is short.*
	It lacks *usage*, *policy*, *enforcement* and the like, and a truncated *text* has a mark.
	Read the whole result from *\_meta["tooljail/result"]*.

*read_file gives an image as an image, and has no outputSchema.*
	For an image's bytes, pass *offset: 0*.

*A run of tooljail-flow that uses tooljail mcp sees other tools and results.*
	It diverges if it has used *read_file*, or has given a model the list of tools or a result
	that differs. Finish such runs before upgrading.

# THE NETWORK AND THE TERMINAL

*Every plain HTTP request is checked, not only a connection's first.*
	A later one for another host is refused: connect to that host itself. So is a request
	with two lengths, or a stream that follows a request without *Upgrade*. For such a
	client, allow the server's address, and have no name in *deny* or *ask*.

*A host that is down fails the tool's connect.*
	So does an inspected one, in place of a 502, and one that hangs up gives no 502 either.
	Retry on the client's connection error.

*A call waits until what the tool sent is delivered, and fails if it is not.*
	Bound the wait with *--timeout*.

*The gateway obeys http\_proxy, https\_proxy, all\_proxy and no\_proxy.*
	It does so under *proxy: null* too. The proxy must then guard its own private
	network. At a port whose protocol is not well known, *connect*(2) then succeeds before the
	host is reached, and a server that speaks first is heard 2 seconds late. To connect directly, name
	the host in *no\_proxy*, or set *network: {proxy: none}*.

*A replay refuses a request whose response lacks its body.*
	It gave an empty one. Save the recording with its content. For a body that you
	have shortened, correct *content.size*.

*A recording has markers in place of credentials.*
	A replayed tool gets a marker for a cookie or a header's token. If it needs the value,
	write that into the file. To see what the tool sent, ask the server's log.

*A terminal gets only the listed escape sequences, and is put back after the call.*
	So a tool cannot copy to the clipboard, show an image or leave a color set. For the
	output unchanged, add *| cat*. To copy, pipe it to *wl-copy* or the like.

# TRACING

*The tool is traced, so that signals fail no watched call.*
	Where *ptrace*(2) is forbidden, or tooljail runs under *strace -f*,
	*enforcement.audit* is now *no-ptrace*: file calls are not watched, and a policy
	with a *seed* or *require: [audit]* is refused. Allow ptrace in the seccomp filter
	around tooljail; under systemd, add *SystemCallFilter=ptrace pidfd_getfd*. Run
	strace without *-f*, or inside the jail.

*Where /dev/fuse can be opened, reads are heard and not trapped.*
	The private home and _/tmp_ are then an overlay, and *tooljail doctor* has a check named *tripwire*.
	*tooljail-security*(7) lists what differs. For the trap, set *audit: {trap_reads: true}*.

# INSTALLATION

*A jail's PID 1 is the helper tooljail-init.*
	Install it with the other helpers; *tooljail doctor* checks. Restart a running service
	after an upgrade, as an init of another version is refused with 125. If you loaded the
	AppArmor profile by hand, load the new one, which names this helper.

*The build needs llhttp in place of http-parser.*
	*tools/setup* installs it. Under inspection, some malformed HTTP that was passed on is
	refused, such as a bare CR in a head, or a malformed chunk or trailer.

# SEE ALSO

*tooljail*(1), *tooljail-policy*(5), *tooljail-result*(5)
