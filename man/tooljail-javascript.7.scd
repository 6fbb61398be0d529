tooljail-javascript(7)

# NAME

tooljail-javascript - run the tools of a JavaScript agent in a jail

# DESCRIPTION

The library of *tooljail-clients*(7) has adapters for the OpenAI Agents SDK (tested
with 0.20) and for LangGraph's *deepagents* (1.16). Install the framework yourself.
With no service to use, an adapter starts its own; *tooljail-clients*(7) describes
that, the options, and what the model is told.

# A SANDBOX AGENT

```
import { run } from "@openai/agents";
import { SandboxAgent } from "@openai/agents/sandbox";
import { JailSandboxClient } from "tooljail/openai-agents/sandbox";

const agent = new SandboxAgent({ name: "coder" });
const client = new JailSandboxClient({ workdir: "." });
const result = await run(agent, "Build it.", { sandbox: { client } });
```

Each of its sessions is one of tooljail's. It has commands with or without a
terminal, the editor, files, images, archives and ports. With *workdir*, that
is the workspace. Without it, the workspace is a new, empty directory; when the run ends
it is removed, and a snapshot of it is kept. It also takes the SDK's *defaultShell* (bash),
*exposedPorts*, *snapshot* and *archiveLimits*. A command ends at the policy's *wall_time*,
if that has one; what it starts with *&* lives on.

## Manifests

Files, directories, local files and directories, and the environment work as with the SDK's
local client. A *git_repo* is cloned in the jail, so the policy must allow its
host. A path in *extraPathGrants* must be one that the policy grants in the same way.
Mounts, users, groups, *runAs* and a *hostPath* are refused.

The workspace has its host's path in the jail, and that is what commands print. The adapter puts it in
place of the manifest's *root*, _/workspace_, where that starts a word of a command, an option's value or an
assignment's. Text is left alone: files, input, here-documents, code such as that of *python -c*, what *echo* and *printf*
print, and the pattern of *grep*, *sed* or *awk*. No program finds _/workspace_ there, and the model
is told so. A manifest whose *root* is the workdir's real path needs none of this.

## Resuming

A run that is interrupted, as for an approval, keeps its session. If that has ended by the
time of the resume, as a private service's does with its program, a new one starts in the same
workspace, and the model is told that its processes and _/tmp_ are gone. If the workspace
is gone too, the snapshot is restored; without one, *resume* fails.

*snapshot* is of the type *local*, *remote* or *noop*. Without a *workdir* the default is *local*, in
_$XDG_STATE_HOME/tooljail/adapters/snapshots_, where each session's last one stays until you remove it. If
a snapshot fails, the workspace is kept, and a warning names it.

The archives are the local client's, with modes and symbolic links added. They are made in
the jail, so a hidden file in the workspace is an error. *hydrateWorkspace* does not
replace a *workdir* that has anything in it, or a workspace with protected files, such as
a repository's hooks: hydrate a new session instead.

# THE SHELL TOOL

```
import { Agent, shellTool } from "@openai/agents";
import { JailShell } from "tooljail/openai-agents";

const tools = [shellTool({ shell: new JailShell() })];
const agent = new Agent({ name: "coder", tools });
```

The model's timeout holds if it is shorter than the policy's.

# DEEPAGENTS

With a LangChain *model* of yours:

```
import { createDeepAgent } from "deepagents";
import { JailSandbox } from "tooljail/deepagents";

const backend = new JailSandbox({ policy: "readonly" });
const agent = createDeepAgent({ model, backend });
```

*await JailSandbox.create(*_options_*)* gives one on a session that has already started. It also takes
*initialFiles*, which maps paths to their contents.

# THE OPTION SESSION

*JailShell* and *JailSandbox* run each command as *bash -c*. Where, is up to *session*:

*true*
	In a session of the adapter's own, so that the home, _/tmp_ and background processes
	last, and *deepagents* can write wherever a command could. This is the default with
	a private service.

_NAME_
	In the service's session of that name, which is started if need be.

*false*
	In a fresh jail. Only the workdir lasts, and *deepagents* can write and edit
	files only beneath it. This is the default with any other service, and the
	one that works under *tooljail-flow*(1).

*close()* ends the session, and returns what *session_close* does: its result says what was
left or held. It also ends when the program has nothing left to do, unless you named it and the service is another's.
A staged session's changes reach the workdir only at its end, if every command succeeded. All three
adapters report what is still held by *process.emitWarning*; after *process.exit*, look with *tooljail changes*.

# SEE ALSO

*tooljail-clients*(7), *tooljail-python*(7), *tooljail-sessions*(7)
