tooljail-staging(7)

# NAME

tooljail-staging - a tool call as a transaction

# SYNOPSIS

*tooljail run --mode staged --* _COMMAND_...

*tooljail changes* [*--json*] [*--undone*|*--drop* _ID_]

*tooljail diff* [*--stat*|*--rest*] _ID_

*tooljail commit*|*discard*|*undo*|*redo* [*--json*] _ID_

# DESCRIPTION

In a staged workdir the tool reads the real files and writes to a layer in the
state directory. When the jail is dead, *workdir.commit* decides: the change is
committed, discarded, or left pending. A commit reaches the workdir whole or not
at all, and keeps what it replaced, so that it can be undone. Only the workdir
is staged; write grants, a kept home and the network take effect at once.

```
$ tooljail run -p review -- sed -i s/a/b/ notes
tooljail: the changes to 1 file are pending; tooljail diff, commit and discard take 01JFX3...
```

A call that leaves its change pending has the tool's exit status. One whose
commit fails has 125, and its change stays pending.

For a session, read "the session" for "the call" in this page: its calls are one
transaction, which has the session's id. See *tooljail-sessions*(7).

# COMMANDS

_ID_ is the call's. Each command takes *--state* _DIR_, for another state
directory that exists, such as a service's. It exits with 0 or 125; *changes* only
warns of a directory that is missing.

*changes*
	Lists the changes that can be undone, then those that are pending, oldest
	first, with the size of each snapshot. *--undone* lists before them those that
	can be redone. With *--json* each is a line like a result's *changes*, with its
	*time*, *workdir*, *command* and *bytes*, and changes to no file are listed too.

	*--drop* removes a committed or undone change from the state directory, and
	leaves the workdir as it is. Like *discard*, it works on a full disk.

*diff*
	Prints a pending or committed change as a patch that *git apply* takes,
	binary files included. On a terminal it has colors, and control characters
	are escaped. *--stat* prints the lines added and removed, by file. Comments at
	the top name what a patch cannot hold: files in a *.git*, directories, special
	files, changes of mode, files that are too large, and of a commit the files
	that have changed again since. A file is too large past 256 MiB, or past 16
	million lines, old and new together. If the others come to over 1 GiB, old and
	new, holes and hard links included, the largest are too: the size allowed is
	halved until the rest fit.

	*--rest* prints instead what else it takes to reverse the change: a JSON object
	whose *rest* lists directories, replaced files and git's own files, parents
	first. Each has a *path* (*text*, and *base64* if that is not UTF-8), a *side*,
	_old_ or _new_, and a *mode* as in *stat*(2). Git's own have their old contents
	as *base64*, up to 8 MiB in all, or the *sha256* of their new ones. It fails if
	a file has changed since, or git's own come to over 1 GiB. Beside it *--stat*
	has no effect, and draws a warning.

*commit*, *discard*
	Put a pending change in place, or throw it away.

*undo*
	Puts back what a commit replaced. Undoing several in reverse walks a workdir
	back to any earlier call.

*redo*
	Takes an undo back. Redoing several in their first order walks forward again.

Repeating one of the last four does no harm. With *--json* they print the
*changes* object, whose *state* may also be *undone*. On failure it has *error*,
and *not_found* if there is no such change.

# FILES FOR REVIEW

In every workdir that it can write, the tool changes only a private copy of the names
in *workdir.review*: by default, the settings of editors and agents. So a *git checkout*
that changes *.envrc* is whole in the jail, and the host's file stays as it is. What
differs at the end becomes a pending change, however the tool ended. A *held* notice
gives its _ID_, which is not the call's, for the commands above.

[[ *Meanwhile*
:[ *Result*
|  a call runs in that workdir, with that state directory
:  it sees the change, unless its workdir is scratch space
|  it changes more
:  a change with a new _ID_ replaces the old, so a commit takes what *diff* showed
|  it makes the files as the host has them
:  the change is dropped
|  the host makes the same edit
:  that file leaves the change at the next call
|  the host makes another edit to a held file
:  the next call sees the host's, and says so; the old change stays for *diff* and *discard*, and the other files get a new _ID_
|  calls run at the same time
:  their changes are merged file by file; of two versions, the earlier stays as a pending change that no call sees

A staged call's held change is apart from its staged one, and is never committed with
it. It is discarded if that is, and later calls see it once that is committed. *undo* of
the staged change leaves it.

The copy is made at the tool's first change, in scratch space. A call copies at most
20,000 files and 256 MiB, and a held change can have as much. A name that cannot be
copied stays read-only, with a *not_copied* notice. So do all names, with no notice, where
*enforcement.audit* is *no-listener* or *no-ptrace*.

A copy is a mount of its own, and differs in these ways:

- A hard link to or from it fails with EXDEV. A rename in or out copies, and so is not
  atomic.
- It has no extended attributes, and its owner can always read it.
- A call whose *--cwd* is in a reviewed directory cannot change the files there. *cd* works.
- If the tool puts a directory in the place of the host's file, or the reverse, the
  supervisor answers each call on it. It cannot be entered, run or followed as a
  link until the commit, and calls that see it are slower.

A mount needs a name to lie on. While a call has a reviewed file that the host lacks,
the host has an empty one, dated 1981. The last call that needs it removes it, or
after a crash the next one does.

# WHAT A COMMIT TAKES

Regular files, directories and symbolic links, with their modes. It follows no link. Setuid and setgid bits on files are dropped. A special
file, or a name that *hide* or *protect* matches, is skipped and logged as a
violation; if it was moved there, its old name is still removed. What git may change
in its configuration is a part of the change like any other. A changed file is
a new file: it belongs to the caller and the caller's group, and another hard link
to the old one keeps the old contents. A change to extended attributes alone is
not taken. Copies to and from another file system split hard links.

A file whose contents and mode are as the host has them stays in place, and at most
gets its new time. So does one that the tool only opened, whatever the host has written
to it since. A name that the tool made and removed again leaves the host's file of that name.

A change can have a million files, with paths of up to 3968 bytes each and 256 MiB
in all. So can each directory that it removes. Past that the call fails, and
nothing is committed.

# TIMES

Files that a commit, an undo or a redo puts in place get the present time, in their old
order, so that *make*(1) builds again what depends on them. These keep their times:

- What *make*, *ninja*, a C or C++ compiler or *rustc* wrote, or a command that one of them
  ran, unless the workdir's repository tracks it. A new time would hide that its source has changed. The output of another build
  tool can come to look up to date: after undoing such a build, clean it.
- In a commit, a file to which the tool gave a time of the past, as *tar* does.
- In a commit at the end of its call, all files if one of those tools wrote any, and else
  those that the tool wrote before it first replaced one.

# CONFLICTS

A commit, an undo and a redo are refused, with the names of the files and with nothing
changed, if a file that they would replace or remove:

- is open for writing in any process, or mapped shared. Try again when it is closed.
- belongs to another user, since then that cannot be known.
- has changed. For a commit that is any change since the call began, a removal or a
  rename too, also of a directory above it. For an undo or a redo it is a change of contents or mode.

They are also refused if a file that they would add is there, or if the host has changed
the mode of a directory that the tool has written in. Calls that touch different files
do not conflict. Setting the clock hides no change.

The same change on both sides is a conflict too, as two increments of a counter would
become one. Git's objects and Python's bytecode are excepted.

Commits in one workdir, or in two of which one holds the other, never interleave. Others
do not wait for each other. Each also locks its workdir with *flock*(2), for which it
waits 30 seconds at most.

Other programs can see a commit part way, but never miss a name that it replaces. While
it moves files it holds a read lease on each, as in *fcntl*(2), so an open for writing
waits. If that was for an old file, or the host has renamed one, the commit goes back.

## SQLite

A tool gets a database and its write-ahead log as they were at one moment. If it only
reads, beside a host that uses the database, nothing of it is committed. If it writes,
that is a conflict. A reader that finds the host in a transaction with a rollback journal
rolls it back in its copy, which is a conflict too. So is to replace a database whose log or
journal would stay, as after a program that was killed: open and close the database first.

## git

git's refresh of its index is no change, on either side. A commit waits two seconds for
a lock that git holds.

An undo or a redo removes no object, since later work may rest on it; *git gc* does that
in its time. They and a commit are refused if they would bring a ref, a reflog or an index
whose objects git has since pruned, leave *HEAD* on a branch that is gone, or prune an object
that the host has since named. That check reads up to 1 GiB, in up to 1000 repositories.

# CRASHES

Each commit, undo and redo is recorded before it starts, and moves files only by rename.
If it is cut off, the next tooljail call or command with that state directory finishes it
first. If it fails, as on a full disk, or the host has since written to an old file, it
goes back. It can do neither if the host has written to files of both sides, after a
crash or in the instant of the renames. Then calls in that workdir are refused, with
the name of the file to move aside.

The state directory may be on another file system. A commit then copies, through
a directory *.tooljail-*_ID_ that it makes in the workdir and removes again.

# WHAT IS KEPT

Pending changes are synced to disk, and stay until they are committed or
discarded. The snapshot of a committed or undone change is kept for an hour, whatever
its size. After that each workdir keeps for 7 days its newest 1000 within 1 GiB, and
its very newest in any case. A layer whose call was killed is removed.

All of it is in *$XDG_STATE_HOME/tooljail/changes*, one directory for each call.
Its *record.json* has a *version*, now 1, and a newer one is refused.

# COST

It follows the change, not the tree, unless *hide* or *protect* has a *\*\** pattern.
*tooljail-performance*(7) has the figures.

When the jail is dead each changed file is read, once for all its hard links.
*limits.wall_time* does not cover that; *limits.disk* bounds it, since of a layer
past that limit only the names are read. An undo reads both sides.

# LIMITS

These come from overlayfs without privilege. Each is explained when it is met.

- A workdir with mounts beneath it cannot be staged, nor one that holds the state
  directory.
- The state directory needs a local file system with user attributes: ext4, XFS,
  btrfs, or tmpfs from Linux 6.6.
- Only files of the caller's own user and primary group can be changed.
- The repository of a linked worktree or a submodule lies outside the workdir,
  and is read-only.

Renaming a directory copies all of it into the layer first, which a process standing in
it sees as its removal. Where that cannot be done the rename fails with EXDEV, on
which *mv*(1) copies: for a directory over 200 levels deep or with files of
another owner, and when *enforcement.audit* is *no-listener* or *no-ptrace*.

The view is no snapshot. The tool may or may not see what the host changes during
the call: overlayfs leaves that undefined.

# NOTES

On a file system other than ext4, XFS, btrfs, F2FS, ZFS, bcachefs, tmpfs and overlayfs,
or without leases, writers are also looked for in */proc*, shortly before the commit. That
finds only the caller's own processes on this machine.

Past some 16,000 files, or the limit on open files, a writer does not wait, but is still
found. An open with O_NONBLOCK fails with EWOULDBLOCK where another would wait. An open
that looked up its file before the renames, and is not scheduled again until the commit
has ended, gets the file in the snapshot.

Where *enforcement.audit* is *no-listener* or *no-ptrace*, the tool's calls are not seen.
Then a reader of a database in use is a conflict, a build tool's files get new times, and a
file that the host removes during the call comes back if the tool replaced it. The host's
exchange of two directories, or its write through a mapping from before the call, can go unseen.

On tmpfs a write through a mapping sets no time, so contents are compared, up to 256 MiB.
The host's write to a larger file there can go unseen, as can one to a file that the tool
removes, unless it was mapped by then.

A database or log of over 256 MiB is copied when SQLite opens it, and may not fit the other.

If the clock is set back during a call, a file that was changed shortly before can be taken
for a conflict. A setting that is taken back within moments can go unseen. For a change that 0.1.0 left pending, conflicts are found by the clock alone.

# SEE ALSO

*tooljail*(1), *tooljail-policy*(5), *tooljail-result*(5), *tooljail-sessions*(7)
