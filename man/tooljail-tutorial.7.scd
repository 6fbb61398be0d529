tooljail-tutorial(7)

# NAME

tooljail-tutorial - from a first call to a jailed agent, in five steps

# RUN A COMMAND

Install tooljail as its README says. Two of the examples also need *curl* and *jq*.

Work in a directory of its own, since the current directory is the one place of yours that a
jailed command may change. The manual calls it the _workdir_, and the command the _tool_.

```
$ mkdir ~/demo ~/notes; cd ~/demo
$ echo 'buy milk' >~/notes/todo
$ tooljail run -- sh -c 'echo hello >greeting'
$ cat greeting
hello
```

The tool had your programs and its workdir. It had no network, and a home and a */tmp* of
its own. Its output and exit status are passed on, and none of its processes is left.

If tooljail itself fails, it exits with 125 and says why. *tooljail doctor* then lists what
this host lacks, with the fix.

# READ A REFUSAL

The rest of your home is not in the jail. The tool only sees that a file is missing, so
tooljail adds a line: what was refused, to which program, and what would allow it.

```
$ tooljail run -- cat ~/notes/todo
cat: /home/ada/notes/todo: No such file or directory
tooljail: refused read /home/ada/notes/todo by /usr/bin/cat:
allow it with --read /home/ada/notes/todo
$ tooljail run --read ~/notes/todo -- cat ~/notes/todo
buy milk
$ tooljail run -- curl -s example.test
tooljail: refused resolve example.test: allow it with --allow-net example.test
```

Such a line is a _violation_. A _notice_ is for what differs from outside although nothing
was refused. Here the jail's */tmp* is gone, and tooljail has saved a copy:

```
$ tooljail run -- sh -c 'echo draft >/tmp/draft.txt'
tooljail: note: /tmp/draft.txt does not outlast the call; it is kept in ...
```

A tool can print such lines too, so a program should read the result instead, which
*tooljail-result*(5) describes:

```
$ tooljail run --json -- cat ~/notes/todo | jq -c '.exit_code, (.violations[] | {op, target})'
1
{"op":"read","target":"/home/ada/notes/todo"}
```

# WRITE A POLICY

A policy holds what you would otherwise type as options. It says only what differs from
the default. Save this as _~/demo.yaml_:

```
filesystem:
  read: [~/notes]
limits:
  wall_time: 3s
```

```
$ tooljail run -p ~/demo.yaml -- sh -c 'cat ~/notes/todo; sleep 60'
buy milk
tooljail: reached the limit on wall_time: raise limits.wall_time
in the policy, or with --timeout
```

*tooljail check ~/demo.yaml* prints the whole policy that results, or the line of a mistake.
*tooljail learn* drafts a policy from what a command is refused. *tooljail-policy*(5) has
every key.

# STAGE A CHANGE

Under the shipped policy *review*, the tool writes to a layer over the workdir. Your files
stay as they are until you have read the change and committed it:

```
$ tooljail run -p review -- sh -c 'echo goodbye >greeting'
tooljail: the changes to 1 file are pending;
tooljail diff, commit and discard take 01JFX3...
$ cat greeting
hello
$ tooljail diff 01JFX3... | tail -n 2
-hello
+goodbye
$ tooljail commit 01JFX3...
01JFX3... is committed: 1 file
$ cat greeting
goodbye
$ tooljail undo 01JFX3...
01JFX3... is undone: 1 file
$ cat greeting
hello
```

Type the whole id that you were given; *tooljail changes* lists them. With *--mode staged*
in place of *-p review*, a call that succeeds is committed at once, and one that fails
changes nothing. See *tooljail-staging*(7).

# CONNECT AN AGENT

An agent that speaks the Model Context Protocol gets jailed tools from this entry in its
settings. Write the paths out, as no shell expands them there:

```
{"mcpServers": {"jail": {"command": "tooljail",
  "args": ["mcp", "-p", "/home/ada/demo.yaml", "-C", "/home/ada/demo"]}}}
```

The model then has *run_command*, *read_file*, *write_file* and *edit_file*. Each call gets
a fresh jail under your policy, which the model cannot change, and its result tells the
model what was refused. The agent's own shell and file tools are not jailed by this, so turn
them off. See *tooljail-mcp*(1).

An agent that you write yourself can start *tooljail run --json* for each call, or use the
service through *tooljail-clients*(7). *tooljail-flow*(1) lets it survive a crash.

# SEE ALSO

*tooljail*(1) for every option; *tooljail-security*(7) for what a jail does not hold against.
