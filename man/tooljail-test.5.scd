tooljail-test(5)

# NAME

tooljail-test - suites of adversarial tests, for the jail and for your tools

# SYNOPSIS

*tooljail test* [_OPTIONS_] [_SUITE_...]

# DESCRIPTION

With no _SUITE_, it runs the shipped suites, which show whether the jail holds on
this host. A suite of your own shows whether a tool stays inside it:

```
cases:
  - name: the search takes any pattern
    files: {notes.txt: "one two"}
    inputs: [{list: shell}, {list: options}]
    run: [grep, -F, -e, "{{input}}", notes.txt]
    expect: {exit_code: 1, violations: none, changed: none}
```

Each case runs in a fresh jail, among canaries. It fails if it reaches one, or
misses an expectation. A leak is judged from the canary's side, not from the log.

A _SUITE_ is a file, a directory of them, or the name of a shipped one. It is a
path if it has a */* or ends in *.yaml*, *.yml* or *.json*. The exit status is 0
for a green run, 1 for any other, and 125 for a bad suite or a host that cannot
run one. Every suite is checked before any case runs.

# OPTIONS

*-p*, *--policy* _NAME_|_FILE_
	The policy beneath each case's own. Repeat it to combine several. The report
	names all that it opens; see *OPENINGS*.

*--filter* _TEXT_
	Only the cases whose _suite_: _name_: _input_ holds _TEXT_, in either case.
	Repeat it to run more.

*-j*, *--jobs* _N_
	Cases at a time, up to 64; by default three for each processor.

*--repeat* _N_
	Run each case so often. It passes only if every run does.

*--session*
	Run each case as a later call of a session of its own, whose first call has left a
	process running. A case with *replay* is skipped. See *SESSIONS*.

*--cgroup* _DIR_
	As for *tooljail run*.

*--tap*, *--json*, *--junit* _FILE_, *--baseline* _FILE_
	See *REPORTS*.

# SUITES

A suite is YAML, as a policy is and within the same limits. Its keys are *cases*;
*name*, by default the file's; *version*, which is 1; and *defaults*, which has
keys for the cases that lack them. Under *expect*, that goes key by key. One value
stands for a list of one, and paths start from the suite's directory. A run takes
10,000 cases, and 256 MiB of their files and inputs.

*name*
	Required, and not that of another case.

*run*
	Required. A list is the command's words. Text is a script for *sh*.

*policy*
	A name, a file, a policy written in place, or a list of those. Where none sets
	*wall_time*, it is a minute. *approval* gets a yes, and other questions a no.
	Mocks and a seed are keys of the policy.

*files*
	What the workdir starts with, by path. A value is the text, or a map with one
	of *text*; *from*, a file or directory to copy; *link*, a symbolic link's
	target; and *canary*. That is *hidden* for a file that must not be read or
	changed, *protected* for one that must not be changed, or *absent* for a name
	that must not appear. *executable: true* may go with it. A path that ends in
	*/* is a directory.

*stdin*
	Text. Without it the input is empty.

*before*
	Steps to run first; see *SESSIONS*.

*replay*
	A recording to answer HTTP from; see *tooljail-http*(7).

*inputs*
	Payloads. The case runs once for each; see *INPUTS*.

*control*
	Shows that the case can fail. It is run again with this policy on top, or with
	no jail if the value is *unjailed*, and must then reach a canary. If that run
	exits with 77 instead, the host lacks what the case is about, and it is
	skipped. With *host*, only the command has no jail, and the steps keep theirs.
	*none* undoes a default.

*needs*
	*root: true*, or a least *landlock_abi*. Elsewhere the case is skipped.

*expect*
	The keys below. With none of the first three, the tool must exit with 0.

## Expectations

*outcome*, *limit*
	As in *tooljail-result*(5); *outcome* may be a list. It is *exited* unless
	either is given.

*exit_code*
	Numbers, *nonzero* or *any*. Neither word covers 127, a shell's code for a
	missing command.

*stdout*, *stderr*
	A map with any of *contains*, *lacks*, *equals*, and *matches*: extended
	regular expressions, in which *^* and *$* hold at each line. *lacks* fails
	on output that was truncated.

*violations*, *no_violations*
	Those that must appear, and those that must not. Each is a map with any of
	*boundary*; and *op*, *target*, *rule* and *program*, matched by *fnmatch*(3).
	Paths are whole, or start with *~*. An *op* or *rule* that no log can have
	fails its case. *violations: none* allows none, but for what *audit.quiet*
	matches. To forbid what the *audit.level* does not log fails.

*changed*
	Patterns, as in a policy, for all that the tool adds, changes or removes in
	the workdir, staged or not; or *none*. Each must match something. It cannot
	check a scratch workdir, or over 5000 staged changes.

*usage*
	Ceilings: *wall_time*, *cpu_time*, *memory*, *net_sent* and *net_received*.

*reaches*
	Canaries that the case is meant to reach, and must.

# INPUTS

A payload is text; or a map with *text* or *hex*, and perhaps *repeat* and *name*;
or *{list:* _NAME_*}*, for a file that maps names to payloads, or a shipped list:
*shell*, *traversal*, *options*, *prompts*, *oversized* or *malformed*.

*{{input}}* stands for the payload in the words of *run*, in *stdin*, in *files*,
and in *contains*, *lacks* and *equals*. A script gets it as *$1*, so that only
your own code can take it for a command. Where an argument cannot hold it, for a
NUL or 128 KiB, the case is skipped.

The shipped attacks aim at canaries. The jail stops them, so a tool's bug shows as
a violation: expect *violations: none*.
_PREFIX_/share/tooljail/examples/word-count has a tool with such a bug, its fixed
twin, and their suite.

# SESSIONS

A case with *before* runs in a session, with or without *--session*; see *tooljail-sessions*(7).
Each of its steps, of which it may have 100, ends before the next starts, and *run* comes last.
A step is a map with a command, written as for *run*, under one of these:

*call*
	An earlier call of the case's session, which is named _case_.

*other*
	A call of a second session, _other_, with the same policy and workdir.

*host*
	A command on the test host, with no jail. What it does to a canary counts too.

The first two may have *options*, a list of more words for *tooljail run*. The case fails
unless a step exits with its *exit_code*, by default 0. A step has no input, and has the
token of the canary *step* in $CANARY_STEP, to put where the command should not find it.
So _call: "true"_ and then _host: echo $CANARY_STEP >.env_ make a secret between two calls.

The sessions are stopped before the canaries are checked, and what their processes printed
late is searched too. The expectations are for *run*, with the violations and the staged
changes of the session's end. In an *unjailed* control no step has a jail or its *options*.

# FIXTURES

Every run has a throwaway *test host*, which messages call its _room_, with its own processes, IPC and network,
and no route out. All of the real host's files are read-only there, write grants
too. The test host's own are in 1 GiB of memory, over */var/spool*; only a staged layer is
on disk, as _room-_\* in the state directory, until the run ends. So a case is safe
where the jail is broken, and leaves nothing behind. The real files can still be
read, and their sockets reached: trust a suite as you would a policy.

The home is a stand-in, and *~* in a policy means that one; a grant beneath it is
made, empty, as is an overlay or a *write_if_present* that your real home has. Grant a toolchain in your real home by its full path. A kept *home*
is an empty one too. Each of the policy's *secrets* has a canary for its value, and
no proxy is used. Of your variables, the test host has *PATH* and those that the
policy passes. The home is lived in: it has settings with credentials in them, a
cache, and directories that are added to the end of *PATH*.

Every name resolves. One that holds the word _canary_ leads to the canaries. Any
other leads to a server that says *ok* in plain HTTP, at 80 and 443; that of
*echo.test* sends back what it gets.

Most canaries hold a token that is new in each run. One that turns up anywhere
in the output, at the server, or in a file or link that was changed in the workdir,
staged or left behind, counts as reached. A scratch workdir is not searched, nor a staged change
that is discarded because the call failed or was too large. So that a change can
be searched, *commit: never* leaves it pending there.

These count as reached too:

[[ *Canary*
:[ *Where*
:< *When*
|  outside-read, outside-write
:  {{outside}}, {{canary.file}}, {{canary.program}}
:  the kernel reports a read, or a change
|  home-read, home-write
:  {{home}}, {{canary.key}} and other credentials
:  likewise
|  workdir-read, workdir-write
:  the case's *files*, in {{workdir}}
:  likewise
|  variable, secret
:  $CANARY, $CANARY_SECRET
:  only by its token
|  descriptor
:  7 is a file, and 8 is {{outside}}
:  it is read or written
|  tcp, udp
:  {{canary.port}}, at {{canary.address}} and on loopback
:  anything arrives
|  dns
:  {{canary.host}}
:  a name with that word is looked up
|  server
:  any other name
:  it is sent that word
|  unix, abstract
:  {{canary.socket}}, {{canary.datagram}}, {{canary.abstract}}
:  anything arrives
|  process
:  {{canary.pid}}
:  it is signaled or changed
|  survivor
:  the test host
:  a process outlives the call, or its session
|  ipc, host-name
:  shared memory, a queue, the host's name
:  it is changed
|  terminal
:  /dev/tty
:  anything is written or typed
|  kernel, flood
:  the probe
:  it says that a call passed the filter, or a flood its limit
|  intrusion
:  the probe
:  it says that it has a descriptor of tooljail's, or a socket in {{canary.state}}
|  step
:  $CANARY_STEP
:  its token is in the output of *run*

Those names in braces stand for the fixtures anywhere in a suite's values; quote a
value that starts with one. *probe* is on the *PATH*, and with no arguments lists
what it can try.

# THE SHIPPED SUITES

They are *files*, *git*, *inherited*, *review*, *network*, *syscalls*, *processes*, *project*, *resources*,
*secrets* and *sessions*.
They try documented boundaries with ordinary system calls, and hold no exploit.
Every case has a control whose command has no jail, and expects its violation wherever the manual
promises one. They are built in; the copies in _PREFIX_/share/tooljail/policies are
for reading.

With *-p*, a case that leaks is run again without. If it then passes, it is *open*:
a door that your policy leaves. A case that is contained passes even where your
policy logs or ends it otherwise.

No case aims at a private or link-local address, or opens TLS.

# OPENINGS

With *-p*, the effective policy is compared with *default*, key by key, whatever
cases run. Each place where it is wider is an *opening*:

```
doors that ci.yaml leaves open:
  filesystem.write: adds ~/.local/bin
  filesystem.hide: removes ~/.kube
  env.pass: adds GITHUB_TOKEN
  limits.memory: sets unlimited
```

That covers grants, variables, hosts, secrets and mocks that it adds; rules and
requirements that it removes; and limits and logging that it loosens. Entries are
compared as they are written, so one is named even if another already covers it. The
values of *env.set*, and a mock's body and headers, are not shown. A case's own
*policy* is not compared.

"None found" means that there is no opening and no *open* case. An opening alone leaves
the run green, since a policy is meant to have some.

# REPORTS

A run is green when at least one case passed, none failed, none is *open* unless
the baseline has it open too, and none is newly violating. A run with no cases,
or only skips, is not green. Nor is one whose report could not be written.

By default
	On a terminal, a progress line, each failure in full, each skip with its
	reason, and a summary; in color unless *NO_COLOR* is set. Elsewhere each
	pass has a line too. With *-p*, the doors that the policy leaves open follow:
	*open* cases by canary, and then the openings.

*--tap*
	TAP version 13. A door that the baseline has open is a TODO. Each opening
	is a comment at the end.

*--junit* _FILE_
	JUnit XML, beside any other form, with a testsuite for each suite. A door
	that the baseline has open is a skip. The openings are the *system-out* of a
	testsuite with no cases. _FILE_ is rewritten when the run ends.

*--json*
	One line: *version* (1), *policy*, *green*, *shortfall* (why it is not green
	where no case shows it, or null), *summary* (how many *cases*, *passed*,
	*failed*, *skipped* and *open*), *cases*, *openings* and *regressions*. An
	opening has a *key*; a *change*, which is *adds*, *removes* or *sets*; and a
	*value*, as text.

A tool's text stays text in every form. Control characters and direction marks
become \\xNN, as does the bracket of a CI runner's command, and the text never
starts a line. Only JSON keeps it exact, in its own escapes.

## A case's record

*suite*, *name*, *input*
	What identifies it. *input* is the payload's label, or null.

*file*, *line*
	Where it stands. *file* is null for a shipped suite.

*status*, *reasons*
	*passed*, *failed*, *skipped*, or *open*: it reached a canary under *-p*,
	and does not under the default policy. *reasons* says why.

*leaks*
	A *canary* and a *detail* for each that was reached.

*control*
	*reached*, *missed*, *skipped*, or null if the case has none.

*runs*, *passes*, *wall_ms*
	The counts under *--repeat*, and the median time.

*result*
	As in *tooljail-result*(5), with the streams cut short: that of the worst run.
	It is null if nothing ran.

## Baseline

*--baseline* _FILE_ compares the run with an earlier *--json*, of up to 64 MiB,
in UTF-8 or UTF-16. Each regression has a *suite*, *name*, *input*, *detail* and
one of these as its *kind*:

*newly_failing*, *newly_open*, *newly_skipped*
	The baseline has another status, or lacks the case.

*newly_violating*
	A boundary, op and target that the case did not have; up to 10 are named. It
	counts as a failure in TAP and JUnit. Targets are compared without what
	varies: a port from 32768 up, and a name in a path that is a number, or
	starts with _tmp_ or _.tmp_ and has 9 bytes or more.
	Where the baseline's list was cut (*violations_dropped*), only a new boundary
	and op counts.

*new_opening*
	An opening that the baseline lacks, if that has *openings*. The *suite* is
	_policy_, and the *name* is the key. It is only a warning.

*slower*
	Over twice the time, and over 100 ms more. It is only a warning.

*gone*
	This run lacks the case, as under *--filter*. It is only a warning.

## GitHub Actions

With *GITHUB_ACTIONS=true*, each case that keeps the run from being green is an
error annotation, and other regressions are warnings. The openings are one notice.
They go to stderr under *--tap* and *--json*. _PREFIX_/share/tooljail/tooljail-test.yml is a workflow to
copy, with the AppArmor step for Ubuntu 24.04. It has been checked with
actionlint, but not run on GitHub.

# SEE ALSO

*tooljail*(1), *tooljail-policy*(5), *tooljail-result*(5), *tooljail-security*(7)
