tooljail-staging(7)

# NAME

tooljail-staging - a tool call as a transaction

# SYNOPSIS

*tooljail run --mode staged --* _COMMAND_...

*tooljail changes* [*--json*]

*tooljail diff* [*--stat*|*--rest*] _ID_

*tooljail commit*|*discard*|*undo* [*--json*] _ID_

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

# COMMANDS

_ID_ is the call's. Each command takes *--state* _DIR_, for another state
directory that exists, such as a service's. It exits with 0 or 125; *changes* only
warns of a directory that is missing.

*changes*
	Lists the changes that can be undone, then those that are pending, oldest
	first. With *--json* each is a line like a result's *changes*, with its *time*,
	*workdir* and *command*, and changes to no file are listed too.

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

Repeating one of the last three does no harm. With *--json* they print the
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

Regular files, directories and symbolic links, with their modes and modification
times. It follows no link. Setuid and setgid bits on files are dropped. A special
file, or a name that *hide* or *protect* matches, is skipped and logged as a
violation; if it was moved there, its old name is still removed. What git may change
in its configuration is a part of the change like any other. A changed file is
a new file: it belongs to the caller and the caller's group, and another hard link
to the old one keeps the old contents. A change to extended attributes alone is
not taken. Copies to and from another file system split hard links.

A change can have a million files, with paths of up to 3968 bytes each and 256 MiB
in all. So can each directory that it removes. Past that the call fails, and
nothing is committed.

# CONFLICTS

A commit is refused if a file that it would replace or remove has changed since
the call began, as its status change time says, or if one that it would add is
there. An undo is refused if the contents or mode of a file that it would replace
are not what the commit left. Both name the files and change nothing. Calls that
touch different files do not conflict.

Two commits never interleave: each locks the state directory, and the workdir
with *flock*(2), for which it waits 30 seconds at most. Other programs are not
locked out. They can see a commit part way, and a file that they write in the
instant after the check goes into the snapshot.

If the host removes a file during the call while the tool changes it, that is a
conflict, unless the tool also replaced or removed a file: then the commit brings
it back. Nor is it noticed when the host swaps a directory for an older one
during the call. If it changes the mode of a directory that the tool has written
in, that is a conflict.

# CRASHES

Each commit is recorded before it starts, and moves files only by rename. If it is
cut off, the next tooljail call or command with that state directory finishes it
first. If it fails, as on a full disk, or a file that it had yet to replace has
changed since the crash, it goes back and is pending again. If it can do neither,
calls in that workdir are refused, with the name of the file to move aside.

The state directory may be on another file system. A commit then copies, through
a directory *.tooljail-*_ID_ that it makes in the workdir and removes again.

# WHAT IS KEPT

Pending changes are synced to disk, and stay until they are committed or
discarded. Snapshots are kept for 7 days, and the newest 1000 within 1 GiB; the
very newest whatever its size. A layer whose call was killed is removed.

All of it is in *$XDG_STATE_HOME/tooljail/changes*, one directory for each call.
Its *record.json* has a *version*, now 1, and a newer one is refused.

# COST

It follows the change, not the tree, unless *hide* or *protect* has a *\*\** pattern.
*tooljail-performance*(7) has the figures.

When the jail is dead each changed file is read, once for all its hard links.
*limits.wall_time* does not cover that; *limits.disk* bounds it, since of a layer
past that limit only the names are read.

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

# SEE ALSO

*tooljail*(1), *tooljail-policy*(5), *tooljail-result*(5)
