tooljail-policy(5)

# NAME

tooljail-policy - what a jailed call may read, write, reach and use

# SYNOPSIS

*tooljail run* *-p* _POLICY_ *--* _COMMAND_...

*tooljail check* [*--json*] _POLICY_...

# DESCRIPTION

A policy is one YAML or JSON document. Every key is optional, and what a
policy leaves out comes from the shipped policy *default*. No policy is ever
picked up from the workdir unasked.

```
workdir:
  hide: [dumps, "**/*.sqlite"]
filesystem:
  read: [~/data]
  write: [~/.cache/pip]
env:
  set: {CI: "1"}
network:
  allow: [example.com, "127.0.0.1:5432"]
limits:
  wall_time: 10m
  memory: 2GiB
```

A _POLICY_ is a file if it has a */* or ends in *.yaml*, *.yml* or *.json*.
Otherwise it is the name of a shipped policy. */dev/stdin* and the shell's
*<(...)* work as files.

*tooljail check* validates policies and prints the effective one: what is left
after merging, with every path absolute. That output loads to the same policy
again. The *policy_sha256* of a result is the SHA-256 of the line that
*tooljail check --json* prints, newline included.

Anything that is not understood stops the call with status 125. The message
gives the place and, where it can, the fix:

```
tooljail: ci.yaml:2:3: workdir: unknown key 'hyde'; did you mean 'hide'?
```

# KEYS

A dotted name stands for nested maps: *limits.memory* is the key *memory*
under *limits*. The forms of values are under *VALUES*.

*version*
	The version of this format, which is 1.

*extends*
	The policies that this one builds on: shipped names or files, one or a
	list. The default is *default*. With *none*, it starts from no grants,
	no hidden paths and no requirements, mode *write*, audit *full* and *log*,
	and no limit but 256KiB of output. See *MERGING*.

## The workdir and the home

*workdir*
	The directory given by *-C*, or else the current one. It appears in the
	jail at its own path.

*workdir.mode*
	*write*: the tool changes the real directory. *read*: it can only read
	it. *staged*: it changes a copy-on-write view, which reaches the real
	directory whole or not at all; see *tooljail-staging*(7). *scratch*: it gets
	an empty directory in memory, gone afterwards.

*workdir.commit*
	What becomes of a staged change. *on-success*, the default: it is committed
	if the tool exits with 0 and reached no limit, and else discarded. *ask*: it
	stays pending, however the tool ended. *never*: it is discarded.

*workdir.hide*
	Patterns that the tool can neither read nor write. They are anchored at
	the workdir: *.env* is that one file, and *\*\*/.env* is one at any depth.
	A pattern that is absolute or holds *..* is refused. A match's backups are hidden with it:
	_NAME_ with *~*, *.bak*, *.backup*, *.old*, *.orig*, *.save* or *.tmp*, and those of Vim and Emacs.

*workdir.secrets*
	Names of the project's secrets, as patterns with no */*. They hold in the workdir and
	three levels of directories beneath it, but not in *node_modules*; and for their backups.
	For any depth, use *hide*. A secret is hidden, but a tool may make one. These stay readable:

	- one that a grant names, as *--read .env* does, or *--write .env*;
	- one whose contents have the hash that git's index has for it, since they are in the
	  repository anyway;
	- one whose contents a jail in this workdir has written. That is forgotten after 90 days
	  without a call.

*workdir.secrets.files*
	Secrets whatever they hold. The default has *.env*, *.env.\**, *\*.env*, *.netrc*,
	*master.key* and others.

*workdir.secrets.keys*
	Secrets if they hold a private key in PEM, PuTTY's or age's form, and are at most 1 MiB.
	The default has *\*.pem*, *\*.key*, *id\_\** and others.

*workdir.secrets.settings*
	Secrets if they hold a credential, as *inherit.settings* knows one. The tool then has a
	read-only copy without it. The default has *.npmrc*, *.yarnrc.yml*, *.envrc*, *.mcp.json*
	and others.

*workdir.secrets.except*
	Names that *files* and *settings* do not have after all, such as *\*example\**.

*workdir.protect*
	Patterns, anchored likewise, that the tool can read but not change, create or
	move. An entry whose directory does not exist does not apply. A file that
	stands where the pattern needs a directory, as *.git* does in a linked
	worktree, is protected itself. Where a match of either key is a symbolic
	link, the rule holds for its target. See *tooljail-security*(7) for the
	limits of both.

	If *.git/hooks* and *.git/config* are protected, so is all else that decides what git
	runs; see *WHAT GIT RUNS* in *tooljail-security*(7).

	Where an entry under *.git/* ends in *config* or *config.worktree*, git may still
	change the settings below, and remove those of a branch, remote or submodule.
	Protect *.git/config.lock* as well to refuse every change.

	- Of a branch: *remote*, *pushRemote*, *merge*, *rebase*, *description*.
	- Of a remote: *url*, *pushurl*, *fetch*, *push*, *tagOpt*, *prune*, and those of
	  a partial clone.
	- Of a submodule: *url*, *active*, *branch*, *shallow*, and *update* unless it is
	  a command.
	- The name and email of *user*, *author* and *committer*.
	- Those of a sparse checkout, LFS's own records, and plain preferences such as
	  *pull.rebase*, *push.default* and *core.autocrlf*.

	A URL must be for https, http, ssh or git, or a path where no jail of this policy
	can write, or a grant of its own whose name ends in *.git*.

*workdir.review*
	Patterns, anchored likewise, of which the tool changes a private copy. What
	differs when the call ends is held for *tooljail commit*, and later calls see it
	meanwhile; see *tooljail-staging*(7). The default has the settings of editors,
	agents and hook managers, such as *.envrc*, *.vscode*, *.claude*, *opencode.json* and *.husky*. It holds for
	a link and for its target. *hide* and *protect* beat it, and no grant lifts it.
	A match that is not beneath the workdir is protected instead.

*workdir.review_beneath*
	Names that are reviewed in each subdirectory too, as deep as *secrets* hold. The
	default has those that agents read there, such as *.claude*. The tool makes a new one in
	place, and it is taken out and held when the call ends.

*home*
	A directory that is kept between calls as the jail's home. Without it, or
	with *null*, the home is private to the call; see *WHAT A CALL LEAVES* in
	*tooljail*(1).

## Other files

*filesystem*
	What the jail has beyond the system's programs and the workdir. A grant
	is a file, or a directory with all beneath it. The innermost grant counts,
	and of two for one path, *write*. A grant above the home, */tmp* or
	*/var/tmp* does not replace the jail's own; name them to do that. A grant of
	*/* or */etc* leaves out */run* and what the jail has of its own. */proc*
	cannot be granted, nor */* and */sys* for writing.

*filesystem.read*
	Paths to read. They are literal, and a missing one is an error.

*filesystem.read_if_present*
	Patterns to read. One that matches nothing is skipped.

*filesystem.write*
	Paths to read and write. They are literal, and a missing one is an error.

*filesystem.write_if_present*
	Patterns to read and write. One that matches nothing is skipped.

*filesystem.overlay*
	Patterns of directories that are copy-on-write: the tool can read and change
	them, and the host's stay as they are. The changes are in memory, and count as
	scratch space. One that matches nothing is skipped, as is one that a write grant
	or a kept home holds. A file, or a directory with a mount beneath it, is only
	readable. Before Linux 6.6 a directory of the host's in one cannot be removed.

*filesystem.temporary*
	Patterns for caches and temporary files, in the private directories and in
	overlays. What the tool leaves there is not kept, unless it was moved there from
	the workdir. A miss there is only counted,
	as by *audit.quiet*. Where a rule of that names the path too, the rule decides.
	A directory of the host's that is named here, and not granted, is a private one.

*filesystem.hide*
	Patterns that the tool can neither read nor write. This beats every
	grant, the workdir included.

*filesystem.devices*
	Patterns of device files to use, or of directories that hold them, beneath
	*/dev*, such as */dev/nvidia\**. One with no wildcard must exist. The
	caller's own permissions still apply.

## The environment

*env*
	The environment has *HOME*, *USER*, *TMPDIR*, *PWD*, the part of the caller's
	*PATH* that the jail can see, and what *inherit* passes. Where the command's own
	words use another variable of the caller's, that is a notice.

*env.pass*
	Variables to take from the caller. Each is a name, or a pattern of
	*fnmatch*(3) such as *LC\_\**.

*env.set*
	A map of names to values. A value is kept as it is written, so *010*,
	*1.10* and *yes* stay those characters, and nothing in it is expanded.
	Write *""* for an empty one. Names are printable ASCII.

## What the tool inherits

*inherit*
	The caller's toolchains and settings, without their credentials. Nothing here
	opens the whole home, a shared directory such as *~/.config* or */var/lib*, what
	holds the workdir, or what *hide* covers. Nor is anything opened through a link,
	or on the word of a file, in a place that the jail can write.

*inherit.path*
	With *true*, each directory of the caller's *PATH* is readable, with the
	programs that its links lead to. So is the installation around each: the
	nearest directory above that has one of the *markers*, or the *lib*, *share* and
	so on of a prefix that holds nothing else. A *node_modules* is one too; a repository never is.
	Where a directory stays out and a command would differ for it, that is a notice.
	The jail also has the links on the way to the caller's *PWD*, and an empty
	*XDG_RUNTIME_DIR* of its own.

*inherit.hostname*
	With *true*, the jail has the host's name; otherwise it is *tooljail*. The name
	resolves to the jail's own loopback, unless *network* lists it.

*inherit.markers*
	Relative patterns, such as *pyvenv.cfg*, that mark an installation.

*inherit.paths*
	Variables to pass that hold paths, joined by colons, such as *JAVA_HOME* and
	*PYTHONPATH*. Each path is readable as one of *PATH* is, unless it is a repository.

*inherit.variables*
	Variables to pass, as in *env.pass*, but without credentials: a URL loses its
	user part, and one is left out if it holds a token, or if a wildcard matched it
	and its name is a credential's. A list of options loses only those with a credential.
	A program or a library that one names is readable.

*inherit.moved_by*
	A map from a variable to the path that it moves, as in *CARGO_HOME: ~/.cargo*.
	If the caller has it, it is passed, and each entry of *settings*,
	*read_if_present*, *overlay*, *temporary* and *hide* beneath that path also holds
	at the new place. The rest of that place is private space.

*inherit.settings*
	Files of up to 1 MiB that the jail has as copies, at their own paths. A copy
	lacks comments, proxies, and credentials: keys with a name such as *token*,
	*password*, *auth* or *key*, tokens of well-known forms, and a URL's user part.
	A secret under another name is not recognized: add its key to *drop*, or *hide*
	the file. A grant of the file itself gives the real one, and a kept home keeps
	the copy that it first got.

*inherit.settings.path*
	The file. A missing one is skipped. With \* for a directory's name, it is each
	such file that the jail would have anyway, as in a version manager's tree.

*inherit.settings.in_toolchain*
	In place of *path*: a file in each installation on *PATH*, and in each directory
	of *filesystem.read*.

*inherit.settings.format*
	*lines*, the default, for INI, TOML, YAML and *NAME=VALUE*; *git*, *xml* or *json*;
	or *whole*, for a kind of file that holds no credential and is copied as it is.

	With *git*, each file that it includes is copied too, whatever the condition, and so
	are a public signing key and the allowed signers, even from a hidden directory.
	A program whose path starts a value, as a diff driver's may, is readable.
	Credential helpers, extra headers, cookies and client keys are left out. Keys under
	*read* are written as *core.hooksPath* or *http.\*.sslCAInfo*, and *keep*, *overlay*
	and *defaults* do not apply. With any such row, the settings in *GIT_CONFIG_COUNT*
	are passed, filtered alike.

*inherit.settings.despite_hide*
	With *true*, the jail has the copy although *hide* names the file.

*inherit.settings.also_above*
	With *true*, a file at the same place in a directory above the workdir, as this is in
	the home, is copied too, unless a symbolic link leads to it.

*inherit.settings.keep*
	If given, the only keys to keep, as extended patterns of *fnmatch*(3).

*inherit.settings.drop*
	More keys or sections to leave out, as such patterns.

*inherit.settings.read*
	Keys whose values are paths to read, such as *cafile*.

*inherit.settings.overlay*
	Keys whose values are paths for *filesystem.overlay*, such as *cache-dir*.

*inherit.settings.recorded_in*
	Directories where the file's tool records URLs whole, as npm does in its cache's index.
	If a URL in the file has a credential, they start empty in the jail, and a call that
	fails says so. Each is a pattern that starts with *~/*, or lies beneath a value of
	*overlay*.

*inherit.settings.variables*
	Patterns for the variables whose URLs count for *recorded_in* as the file's do.

*inherit.settings.defaults*
	A map from a key to a path, which the copy has as _KEY_=_PATH_ unless the file sets
	that key. pnpm needs it: seeing its store on another mount, it would start a new
	one in the workdir.

*inherit.toolchain_settings*
	More such rows, for the files inside toolchains. They only keep credentials out of
	what the jail has anyway, so they stay when *settings* is replaced.

## The network

*network*
	TCP connections. Without *allow* or *ask* there are none. UDP and
	ICMP never leave the jail. Tools need no proxy settings: the jail's name
	server gives each allowed name a stand-in address from 198.18.0.0/15, and
	a gateway relays connections to the real host. Any other name does not
	exist, and is never looked up outside.

*network.allow*
	Where the tool may connect. A rule is one of the hosts below, with an
	optional *:*_PORT_; without one it covers 80 and 443. _PORT_ may be a
	range, as in *127.0.0.1:3000-3010*. In YAML, quote a rule that starts with
	*\** or *[*.

	*example.org*
		That name. Case and a final dot do not count. Write an international
		name in its *xn--* form.

	*\*.example.org*
		Every name beneath it, at any depth, but not *example.org* itself.

	*\**
		Every name, and every public address.

	*localhost*
		The host's 127.0.0.1 and ::1. The tool may use either, and reaches a
		server on either. The jail's other loopback ports stay its own.

	*192.0.2.1*, *[2001:db8::1]*
		That address. *127.0.0.1* is the host's.

	*10.1.0.0/16*, *[2001:db8::]/32*
		The addresses of that range.

	*https://example.org/*
		A URL with no path or user name stands for its host and port. The
		port may be left out for *http*, *https*, *ws*, *wss*, *ssh* and
		*git*.

	A rule for a name does not allow the name's address, nor a rule for an
	address any name. Each port of a rule here or in *ask* takes a socket, or two
	for *localhost* and *\**, and a policy that needs more than 511 is refused.

*network.ask*
	Rules of the same form, for connections that each need a yes; see *Asking*.
	The name resolves and *connect*(2) succeeds, but nothing is looked up or
	dialled until the answer. A rule opens what it would in *allow*. It also
	beats *allow* wherever it would hold in *deny*: at every port if it has
	none, and against the addresses that a name resolves to.

*network.deny*
	Rules of the same form, which beat the other two and *hosts*. Without a port, a
	rule covers every port. An address or a range also holds against the
	addresses that an allowed name resolves to, and *localhost* is all of
	loopback. To deny a name does not deny its addresses.

*network.hosts*
	A map of names to one address each, which the gateway takes in place of a
	lookup, private or not. The name must be in *allow* or *ask* too.

*network.publish*
	Ports of the jail to offer on the host's 127.0.0.1, under the same number,
	to every user of the host. The tool listens on 127.0.0.1, ::1 or all
	addresses. A port that is in use on the host refuses the call, as does one
	that *allow* takes on the jail's loopback.

*network.proxy*
	An HTTP proxy for the gateway to go through, by CONNECT, as in
	*http://proxy.example.org:3128*; or *none*. Without the key, or with *null*, your
	proxy variables decide; see *Proxies*. With it, *no_proxy* does not count, and a
	private address that the policy opens is dialled directly. It takes no password,
	but the gateway uses that of a variable which names the same proxy.

*network.max_upload*
	A size, or *unlimited*: the most that the call may send, over all its
	connections, published ones too, with TLS and headers counted. A write that
	would pass it resets its connection, as does every later one, and is a
	violation with the *op* *upload*. Host names are not counted.

*network.bandwidth*
	A size, or *unlimited*: bytes a second in each direction, shared by all
	connections.

*network.latency*
	A duration to add to each round trip, half each way. Name lookups and
	*connect*(2) are not delayed. Up to 4 MiB are in flight on a connection.

## Private addresses

The gateway resolves an allowed name on the host, without search domains, drops
the addresses that are not public, and connects to the first of the rest that
answers. If it dropped them all, that is a violation. These are not public:

- 0.0.0.0/8, 10.0.0.0/8, 100.64.0.0/10, 127.0.0.0/8, 168.63.129.16,
  169.254.0.0/16, 172.16.0.0/12, 192.0.0.0/24, 192.168.0.0/16, 198.18.0.0/15,
  224.0.0.0/4 and 240.0.0.0/4, with their mapped, NAT64 (64:ff9b::/96) and 6to4
  forms;
- other IPv6 outside 2000::/3, and 2001::/23;
- the addresses of the host's own interfaces.

Such an address is reached through *hosts*, or when *allow* holds it at that
port with a rule no wider than its block: *10.0.0.0/8* opens 10.1.2.3, while
*0.0.0.0/0* and *\** do not. A public address of the host's own must be named
exactly. Where a VPN resolves every name into 198.18.0.0/15, allow that range
beside the names.

## Proxies

Unless *network.proxy* is set, the gateway takes the proxy that a client would take
outside. The variables are those of *tooljail run*, or of the service that runs the
call: *serve*, *mcp* or *tooljail-flow*. A client's never count, as with *tooljail call*.
*tooljail test* and *--replay* use no proxy. Each name counts in lower case, and then in
upper case.

*https_proxy*
	For port 443, and for TLS.

*http_proxy*
	For plain HTTP. The proxy gets a whole URL, and one request on each connection.
	An upgrade and TRACE go by CONNECT. Under CGI, *HTTP_PROXY* does not count.

*all_proxy*
	In place of either, and for all other protocols.

*no_proxy*
	Hosts to dial directly, with commas or blanks between them: a name, which covers
	those beneath it; an address or a range, for a tool that connects by address; or
	*\**. Each may have a port. Loopback, link-local addresses, and names that lead to
	this host or that *hosts* gives a private address are never proxied.

A proxy's URL starts with *http://*, *socks5://* or *socks5h://*, or with no scheme. Its
user and password, percent-encoded, go only to the proxy, and to the tool only if
*env.pass* names the variable; in an error page, the word after *Proxy-Authorization: Basic* is
masked. A proxy that refuses, is down or is of another kind is a
violation of *network.proxy*, with the cause, once a connection needs it.

At 443, and at the usual ports of ssh, mail, databases and the like, the port tells the
protocol. At any other the client's first bytes do, so *connect*(2) succeeds before the
host is reached. A client that is silent for 2 seconds counts as another protocol's,
except at 80, 8080 and 8443.

The policy judges each connection first, and a name is refused if it resolves on this
host to any address that the policy refuses. But the proxy resolves the name again,
also one that this host does not know, and the gateway cannot see what it finds. So the
proxy must guard its own loopback and private network. The result says that a call had
a proxy, in *enforcement.proxy*.

## Server names

Many hosts share one address, so the gateway reads a connection's TLS hello, or each
of its HTTP/1 requests. On a connection to a name, a server name (SNI), *Host* header,
absolute URL or CONNECT that names any other host ends the connection, before the
server has that message. A connection to an address is read only if *deny* or *ask*
holds names or the call inspects HTTP, and may name any other host that has no HTTP
rules; so allow a proxy by its address.

What servers could read differently ends the connection too:

- a hello or head that is malformed, names two hosts, or is not complete within 64 KiB,
  and a first line of that length that starts like a request;
- two lengths, a length beside a coding, a coding other than chunked, a malformed chunk,
  or mixed line ends before a body;
- a body that starts with a request line, if a server may leave it unread: with
  *Expect* or *Upgrade*, or a method other than POST, PUT and PATCH;
- anything but a request after a request. After *Upgrade* or CONNECT, the connection
  is read as a new one, so WebSockets and tunnels work.

The check does not stop a determined tool. It does not see the *Host* inside TLS
(domain fronting), an encrypted or second ClientHello, TLS that starts later
(STARTTLS), or cleartext HTTP/2. A client that names no host passes, as does all that
follows a start which is neither TLS nor HTTP. Allowing a name can therefore open
whatever else is served at its address and port. A rule of *network.http* for the name
closes that, as the gateway then takes only HTTP/1, and writes each request anew.

## How the network differs

- An allowed name always resolves. If the real host is unknown, *connect*(2) gives
  ECONNREFUSED, as it does where the gateway refuses it.
- *connect*(2) waits for the gateway's own, and fails as that does, with a
  *connect_failed* notice. It succeeds at once, and a failure is a reset, for a
  connection that needs a yes or waits its turn, for a published port, for some
  inspected hosts (see *tooljail-http*(7)), and where the host forbids raw sockets. A prompt no can
  reset the connection before *connect*(2) has returned.
- The name server has A records only, also for hosts that are reached by IPv6.
  A query of another type than A or AAAA is never a violation. One for an allowed
  name's MX, TXT or the like gets an empty answer, and a notice.
- The tool cannot listen on 0.0.0.0 at an allowed port, or at 53. It cannot
  listen there on any IPv4 address if the rule is a wildcard or a range, or a
  name in an *allow* of more than 64 rules; likewise for IPv6 with *\** or an
  IPv6 range.
- A connection to the jail's loopback is a violation if nothing listens at that
  port in the jail while something does on the host, or if such a rule has
  taken the port.
- UDP to anywhere but loopback is a violation. Libraries probe what they have
  resolved with a UDP *connect*(2), so one to an allowed host is not logged,
  nor is what is then sent on that socket, which goes nowhere.
- One call has at most 1024 connections open at a time, and 4096 with those that the
  tool has closed; or about a sixth of the caller's hard limit on open files. More wait
  their turn. It can look up 16384 different names in an hour, and *allow* can take 511 pairs of
  address and port.

## What the tool sent

The call lasts until the other side has acknowledged all that the tool sent. What does
not arrive is a *not_delivered* notice, and the connection is reset. If the tool exited
with 0, the call then has this outcome:

*limit*
	*limits.wall_time* ran out.

*canceled*
	tooljail got SIGTERM, SIGHUP, SIGINT or SIGQUIT. After one, it waits a second at most.

*setup_failed*
	The other side took nothing for 30 seconds once the tool had exited, or for 2 when there
	was no room for more connections; or it closed the connection after the tool had.

After a reset, the tool's status stands if it could know: its connection was still open, or
it had read a reply that came before the server had taken all. Where the gateway sees that
this is a response in HTTP, it also stands if the server takes nothing for 2 seconds. Up to 512 bytes that find their server gone, such as TLS's
goodbye, do not count. A tool that closes a socket with bytes unread loses what that socket
still holds, as it does outside. It may be more here, so after an upload that is a notice.

## Inside HTTP

*tooljail-http*(7) says how these work, with TLS too.

*network.http*
	Rules for requests. They narrow *allow* and open nothing: a host that any of
	them names takes only the requests that one allows. Deny beats ask, and ask
	beats allow.

*network.http.host*
	Required. As a rule of *deny*, so without a port it covers every port. But an
	address or a range does not hold for the names that resolve to it.

*network.http.methods*
	Such as *[GET, HEAD]*; any if absent.

*network.http.paths*
	Patterns for the path without its query, in which *\** is any text, slashes
	too; any if absent.

*network.http.action*
	*allow*, the default; *ask*, for each request; or *deny*.

*network.http.upgrade*
	With *true*, such a request may switch to another protocol, such as WebSocket,
	which is not judged further.

*network.ca_file*
	A PEM file of private CAs, for the gateway and the tool to trust beside the
	system's.

*network.mocks*
	Replies that the gateway gives itself, from the first mock that matches. A
	mocked host need not be in *allow*. If it is, other requests go on to it; if
	not, they are violations. *deny* and *http* still apply.

*network.mocks.host*
	Required. As a rule of *allow*.

*network.mocks.method*
	Any if absent.

*network.mocks.path*
	A pattern as above; any if absent. If it has a *?*, the query must match too.

*network.mocks.status*
	200 if absent.

*network.mocks.headers*
	A map of names to values.

*network.mocks.body*
	Text.

*network.mocks.file*
	In place of *body*: a file of up to 256 MiB, read when the call starts.

*network.mocks.delay*
	A duration to wait first.

*network.mocks.drop*
	With *true*, the connection is closed with no reply.

*network.mocks.replies*
	In place of the last six keys, a list of maps with them: one for each request
	in turn, the last repeating.

*secrets*
	A map from the name of a variable in the jail, which holds a stand-in, to
	the keys below. A later policy's entry replaces one of the same name whole.

*secrets.from_env*
	The caller's variable that has the value, of 8 to 8192 bytes.

*secrets.from_file*
	Or the file that has it, on one line.

*secrets.hosts*
	Required. Those that get the value, as rules of *allow*, but not *\**. They
	must be allowed as well.

## Limits

*limits*
	Each takes *unlimited*. Only *output* takes 0. A limit that is reached is a
	violation, with the boundary *resource* and the key as its *op*; *cpus* and
	*output* give none. A limit that ends the call kills every process, and
	gives the outcome *limit* and the status 137. That also applies when the
	tool has exited by the time that the excess is found.

*limits.wall_time*
	A duration. When the call has run this long, its processes get SIGTERM, and
	SIGKILL a second later. The status is 124. The time to set the jail up counts, and so
	does the wait for *What the tool sent*.

*limits.cpu_time*
	A duration: the user and system time of all processes together, those that
	have exited included. It is sampled, and ends the call.

*limits.cpus*
	A number of processors, such as *1.5*. It throttles. The watchdog does so
	with SIGSTOP and SIGCONT, which a tool can notice: a shell with job control
	reports its job as stopped. No tool gets real-time priority, which a cgroup
	would not throttle. _/sys/fs/cgroup/cpu.max_ shows it, but Java, Go and *nproc*(1)
	count the host's processors.

*limits.memory*
	A size, or a percentage of the host's memory. It ends the call. It counts
	the memory that processes have touched, their page tables, scratch space,
	memfds and System V segments, each page once. Address space that is only
	reserved does not count, and cached files never end a call. A cgroup also
	counts the kernel's other memory, and allows no swap; the watchdog counts
	pages in swap. Under a cgroup, a size too small to set up the jail is
	refused with the status 125; 8MiB is enough.

	Under a limit below the default's share of the host, the jail looks like an idle machine of
	that size, to which Java and Node fit their heaps. *sysinfo*(2), _/proc/meminfo_
	and _/sys/fs/cgroup/memory.max_ give the limit, and none gives what is in use. These are
	plain files: no cgroup is mounted. Where *enforcement.audit* is *no-ptrace* or
	*no-listener*, *sysinfo*(2) gives the host's size; set Java's *-Xmx* there.

*limits.processes*
	A count of processes and threads, without the jail's init. Past it,
	*fork*(2) fails with EAGAIN. Under the watchdog this is RLIMIT_NPROC, which
	keeps no record, so the violation says that a sample found the jail full.
	The host's root is exempt from RLIMIT_NPROC: for a root caller the watchdog
	samples the count, and ends the call.

*limits.open_files*
	A count, for each process: RLIMIT_NOFILE, at most the caller's hard limit.
	Past it, *open*(2) fails with EMFILE. The violation says that a watched open
	or a sample found a table full.

*limits.disk*
	A size, which applies twice. It is the size of all scratch space together,
	where a write past it fails with ENOSPC; the violation says that the space
	was found full. It is also the most that the call may write to file systems
	on a disk, whether or not the files are kept. That is sampled, and ends the
	call. So does a staged workdir's layer that grows past it, which is then
	discarded.

*limits.output*
	A size, for each captured stream. Past it, the head and the tail are kept.

The result's *enforcement.limits* says what held *memory*, *processes* and
*cpus*: a *cgroup*, in which the kernel allows no overshoot, or the *watchdog*.
A call gets a cgroup of its own in the first of these cgroup v2 directories that
applies. It must have the memory and pids controllers, and cpu for *cpus*.

. The one that *--cgroup* names. If that is unusable, the call is refused.
. tooljail's own cgroup, if that is a systemd unit with *Delegate=yes* and holds
  no other process. A user's systemd 252 does not mark such units.
. The parent of tooljail's own cgroup, if the parent was delegated, by systemd
  or by *chown*(1), and tooljail's own is no systemd unit and has no limit that
  the call would escape.
. With *require: [cgroup]*, a new scope from the user's systemd, or the system's
  for root. If there is none to be had, as in a PID namespace that is not
  systemd's, the call is refused.
. The same without *require*, if *memory*, *processes*, *cpus* or *cpu_time* is
  limited otherwise than in *default*, as in *untrusted*. If there is none to be
  had, the watchdog holds the call.

Unasked, tooljail moves to a scope only from the caller's login (a session, or a unit
of the user's systemd), and only if the cgroups that it would leave have no limits. Give
a service of the system *Delegate=yes*. If systemd has not answered in 3 seconds, the
calls of the next 30 do not ask; an empty file, _tooljail-systemd-stalled_ in
_/run/user/UID_ or root's _/run_, records that.

If tooljail is killed, the jail dies and its empty cgroup stays until the next
call in that directory, or until systemd removes the unit.

The watchdog samples again when a tool that ran flat out could first reach a
limit: after 2 ms near the edge, and after a second at most. For a jail that has
been idle, the shortest wait grows to 100 ms over two seconds. While the kernel's
counters show that no thread has run and no process has changed in size, a sample
reads nothing more. Between two samples, a limit can be
overshot. These figures are from 10 to 20 calls each, as root on Linux 7.3,
in a virtual machine with two AMD EPYC processors that was busy with other work
(load average 1.6 to 1.9). The tool was *tooljail-flood* from the tests. Memory
and time are the result's *usage*; the others are what the tool had made.

[[ *Limit*
:[ *Tool*
:] *Median*
:] *Worst*
|  memory: 256M
:  one process
:  6 MiB
:  7 MiB
|  memory: 256M
:  four processes
:  50 MiB
:  69 MiB
|  memory: 256M
:  idle, then grows
:  42 MiB
:  149 MiB
|  cpu_time: 1s
:  two processes
:  17 ms
:  25 ms
|  disk: 64M
:  writes one file
:  4 MiB
:  7 MiB
|  processes: 64
:  forks in a loop
:  37
:  90


With *cpus: 0.5*, two spinning processes got 0.51 processors. *tooljail-performance*(7)
has the cost of watching a tool that sleeps.

The watchdog stops accidents. A tool that sets out to evade it can, so for
hostile code use *require: [cgroup]*. It does not see:

- the kernel's memory, such as the buffers of pipes and sockets; shared memory
  that no descriptor or page table leads to, such as a memfd in flight on a
  socket; files in a granted directory that is itself on tmpfs;
- a process that starts and ends between two samples. Its time still counts,
  unless its parent ignores SIGCHLD. Its peak memory counts when the call ends,
  if it was not in huge pages and is more than the supervisor's own.

Where a process that is not dumpable holds a memfd, an unprivileged watchdog
cannot read the size, and charges the jail with all the shared memory that the
host has gained since the call began. Under the watchdog, *peak_memory_bytes*
counts shared pages once only when the sum comes near the limit; under a cgroup,
it includes cached files.

With or without a cgroup, *disk* is no quota. It misses *fallocate*(2), and for
an unprivileged caller it sees the writes of a process that is not dumpable only
once that has exited. *workdir.mode: scratch* makes it exact.

## System calls

*syscalls*
	Changes to the standard filter, by the names that libseccomp knows. A name
	that only another architecture has is accepted.

*syscalls.allow*
	Calls to permit that the standard filter refuses.

*syscalls.deny*
	Calls to refuse. This beats *allow*. No program can start without *write*,
	*prlimit64* or *exit_group*, so denying them is an error.

## The violation log

*audit*
	What is recorded of refusals. Nothing here allows the tool more.

*audit.level*
	*full*; *writes*, where reads go unwatched; or *off*, where no file call is
	logged. *tooljail-performance*(7) says when to choose each.

*audit.trap_reads*
	With *true*, the *full* level traps every read, and uses no FUSE. By default it has the
	tripwire where it can; see *tooljail-security*(7) for what differs.

*audit.on_violation*
	*log*; *fail*, where a call that succeeded has status 123; or *kill*, where
	the first violation ends the call.

*audit.quiet*
	Rules for harmless probes. A refusal that matches one is only counted, in
	*violations_quiet*. A rule is a map with one or more of the next three
	keys, and all that it has must match.

*audit.quiet.op*
	*read*, *write*, *exec*, *resolve*, *connect*, *request*, *upload*, a system
	call, or a key of *limits*.

*audit.quiet.target*
	One that starts with */*, *~* or *\*\** is a pattern for that path itself;
	end it in */\*\** for all beneath it too. Any other is matched by
	*fnmatch*(3), as in *\*.metrics.example.org*; write host names in lower
	case.

*audit.quiet.program*
	Matched against the program's full path by *fnmatch*(3), where *\** also
	matches a slash: *\*/curl* is any curl.

*audit.quiet.harmless*
	With *true*, the refusal is never why a call fails. Without it, a call that fails
	shows the last few in a notice, but for reads of what the host lacks too.

## Asking

*approval*
	*none*, or *ask*: the call needs a yes before anything of it starts, at the
	terminal, by *--approve* or on the socket. Without one the outcome is *needs_approval*,
	with the status 75. That yes does not answer for *network.ask*.

*ask_timeout*
	How long a question waits for its answer: a duration, or *unlimited*. The
	default is 2 minutes. The limits keep running while a connection is held.

A question goes to the terminal, as *tooljail*(1) describes, or to a client of
the service, as *tooljail-protocol*(7) does. No answer in time,
or nobody to ask, is a no; for a connection, that is a reset and a violation. Up
to 32 are open at a time, and more wait their turn. Each decision is an event
that says who made it; see *tooljail-result*(5).

## Sessions

*session*
	What holds only for a jail that lasts; see *tooljail-sessions*(7).

*session.idle_timeout*
	How long a session lasts while no call runs in it: a duration, or *unlimited*. It is an
	hour if unset. A process in the background does not keep a session alive.

A session always asks for a cgroup. A small process, *cgroup-cleaner*, removes that even if the supervisor
or the service is killed. Its calls are held to the limits like this:

*memory*
	Past it, the call whose processes hold the most is ended. If files fill it, the session is. Under a
	cgroup it is *memory.high*; *memory.max* is a sixteenth and 16 MiB above, and ends the session.

*processes* and *disk*
	A refusal is logged for the calls that were growing or writing, and for others only if they fail. A
	session that has all its processes refuses a new call. Writes past *disk* end the session.

*A call's own limits and usage*
	They are sampled, even under a cgroup. A lower *memory*, which leaves out */tmp*, or *processes* ends
	the call, and a lower *cpus* throttles it. A lower *disk* is refused.

*Ending a call*
	If its processes fork faster than they are killed, the whole jail is stopped for a moment, after
	which those that had been stopped run too. A process is known by its namespace; one that *syscalls.allow*
	has let leave that, or whose program is unreadable, by its ancestry. If that leaves a doubt for
	3 seconds, or a killed process is still there after 15, the session ends.

## Repeatable randomness

*seed*
	A whole number up to 4294967295, or *null*. *getrandom*(2), */dev/urandom*
	and */dev/random* then give bytes that depend only on it, on the thread's id
	in the jail, and on how often that thread has drawn. Address randomization is
	off. *PYTHONHASHSEED* and *PERL_HASH_SEED* are set, and *OPENSSL_ia32cap*
	hides RDRAND. The vDSO's getrandom is denied its memory, so a libc falls
	back on the system call.

	*A key, token or TLS session that is made under a seed is not secret.*

	It works at every *audit.level*, and has every open watched. Where there is
	no seccomp listener, or the tool's memory cannot be read, the call is
	refused. The two devices open as sockets, at most 256 at a time, so a
	program that insists on a character device fails.

These still vary: the clock; the order of threads, and so the ids of those that
start at the same time; AT_RANDOM, from which some runtimes seed their hash
tables; RDRAND, and the vDSO, in a program that uses them directly;
*/proc/sys/kernel/random*; and, for an unprivileged caller, *getrandom*(2) in a
process that is not dumpable.

## Requirements

*require*
	The layers without which the call is refused rather than run with a
	fallback: any of *landlock*, *cgroup* and *audit*.

# VALUES

*Lists*
	One value stands for a list of one. An item with no quotes that holds a
	comma and a space, or runs over several lines, is refused as a list that
	has lost its brackets or a dash.

*Sizes*
	A whole number of bytes, or a number with *K*, *M*, *G* or *T*: *512M*,
	*512m*, *512MB*, *512Mi*, *512 MiB*, *1.5G*. All are powers of 1024.

*Durations*
	A number of seconds, or numbers with *d*, *h*, *m*, *s* and *ms*, largest
	first: *500ms*, *30s*, *1m30s*, *1.5h*.

*Paths*
	*~* is the caller's home, even where YAML would call it null. A relative
	path starts from the directory of the policy file; from the current
	directory for a flag or */dev/stdin*. A *..* cancels the name before it,
	whether or not that is a symbolic link. *~user* and *$VARIABLE* are not
	expanded.

*Patterns*
	Paths in which *\**, *?* and *[...]* match within one name, a leading dot
	included. A name that is exactly *\*\** stands for any number of names, or
	none. A backslash makes a special character literal. Wildcards in the
	home's own path, or the policy's, are literal.

	Syntax from elsewhere would match nothing, and so it is refused: a leading
	*!*, *{a,b}*, *$VARIABLE*, *\*\** within a name, a backslash between
	names, and a blank or a curly quote at the pattern's edge.

# MERGING

Each policy is applied after those that it extends, in the order of its list.
Several *-p* options are applied in their order, and then the flags. A policy
that is reached twice is applied once, the first time. If anything in the chain
extends *default*, that is applied before all else, so it never undoes another
policy. A cycle is refused.

Maps merge, scalars replace, and lists append. Any list can also be adjusted, or
replaced:

```
filesystem:
  hide: {remove: [~/.kube], add: [~/.config/acme]}
workdir:
  protect: {replace: [.git/hooks]}
inherit:
  settings: {remove: [{path: ~/.npmrc}]}
require: {remove: [landlock]}
```

*remove* takes out whole entries, which are compared as *tooljail check* prints them,
so *~/.kube/* and the full path are the same entry. In a list of maps it takes out
every row that has the keys given, with those values. To remove what no earlier
policy had is an error. A grant that an earlier *hide*, *protect* or *network.deny*
makes useless draws a notice, from *check* too, with the *remove* that would help.

*[]*, or no value, over an inherited list that is not empty is an error, since
it reads as "none" and would keep them all.

These flags of *tooljail run* act as one last policy:

[[ *Flag*
:[ *Key*
|  --read, --write
:  filesystem.read, filesystem.write
|  --publish
:  network.publish
|  --home
:  home
|  --allow-net
:  network.allow
|  --env NAME
:  env.pass
|  --env NAME=VALUE
:  env.set
|  --timeout, --memory
:  limits.wall_time, limits.memory
|  --mode
:  workdir.mode
|  --audit
:  audit.level

# FILE FORMAT

UTF-8, or UTF-16 with a byte order mark; LF or CRLF. Comments, flow style,
anchors, aliases and merge keys (*<<*) all work, and so does JSON. An empty file
is the policy *default*, but a pipe that gives nothing is an error: its writer
has probably failed. Put quotes around a value that starts with *\**, *!*,
*&*, *%*, *@*, *:*, *[* or *{*, as in *"\*.example.org"*.

These are refused: an unknown or repeated key, a second document, a tag other
than *!!str*, and a NUL character. So is input past any of these limits:

[[ *What*
:[ *At most*
|  A file
:  1 MiB
|  Nesting, with aliases expanded
:  32 levels
|  Nodes, with aliases expanded
:  100,000
|  Text, with aliases expanded
:  4 MiB
|  %TAG directives
:  100
|  Names in -p and extends, implied ones too
:  100

A path or value from a flag may hold bytes that are not UTF-8. It is used as it
is, but printed and hashed with U+FFFD for each such byte.

# SHIPPED POLICIES

They are built into the program. The copies in _PREFIX_/share/tooljail/policies
are for reading; editing one changes nothing. *tooljail check* _NAME_ prints one
in full.

*default*
	For a long build or a shell. The workdir is writable, but for what the host
	would later run: git's hooks and configuration, shell start-up files, and
	editor and agent settings. It inherits the caller's toolchains, settings, download
	caches and locale, and hides the well-known credential files. There is no network. The limits are 75% of memory, 4096
	processes and 256KiB of output. It requires *landlock*.

*fetch*
	*default*, with every public host at 80 and 443, but only for GET, HEAD and
	git's fetch, and with 16MiB of upload: enough to install packages, not to push
	or publish them. A URL, a header or a body can still carry data out. npm's audit is a
	POST, so say *--no-audit*. A private address that you allow besides is not
	under these rules.

*publish*
	*default*, with *approval: ask*. It opens no host; add the one to publish
	to.

*readonly*
	*default*, with a workdir that cannot be changed.

*review*
	*default*, with a staged workdir whose changes wait for *tooljail commit*.

*untrusted*
	*default*, with a scratch workdir, no setting or cache, no tracing of other processes, and tight
	limits: 1 minute, 30 seconds of CPU, 512MiB of memory, 128 processes, 1024
	open files, 256MiB of disk and 64KiB of output.

# SEE ALSO

*tooljail*(1), *tooljail-http*(7), *tooljail-result*(5), *tooljail-security*(7)
