tooljail-python(7)

# NAME

tooljail-python - jail the commands of agents that are written in Python

# DESCRIPTION

The Python library has adapters for three frameworks. Install it as
*tooljail-clients*(7) says, and the framework yourself. Their commands run
in a session, so */tmp*, the home and background processes last from one to the next; but see *session* below.

## The OpenAI Agents SDK

```
from agents import Agent, ShellTool
from tooljail.openai_agents import JailShell

agent = Agent(name="coder", tools=[ShellTool(executor=JailShell())])
```

Each command is *bash -c*, and starts in the workdir. The model's timeout holds for
each, if it is shorter than the policy's. Its *max_output_length* is shared among
the streams, which lose their middles. Tested with *openai-agents* 0.10.5.

## LangChain

With a *model* of yours:

```
from langchain.agents import create_agent
from langchain.agents.middleware import ShellToolMiddleware
from tooljail.langchain import JailExecutionPolicy

shell = ShellToolMiddleware(".", execution_policy=JailExecutionPolicy())
agent = create_agent(model, middleware=[shell])
```

The middleware's workspace is the workdir, and has a session of its own. The shell
keeps its directory, variables and functions. After a timeout LangChain kills it, with all
that it started, and starts another in the same session. *command_timeout* and the
other settings of an execution policy work as usual. Tested with *langchain* 1.2.13.

The whole shell is one call. So the model hears of
each refusal once in a shell's life, up to the bounds in *tooljail-result*(5), and of *connect_failed*
only in the next shell. If the policy's *wall_time* ends the shell, LangChain raises an error.
After each command comes a short call that has its text as an argument and only exits as it did.
That brings the command's other notices, and puts it in *tooljail log*.

## Inspect AI

The library registers the sandbox *tooljail*. Its config is a policy, by name or as a file.

```
inspect eval task.py --sandbox tooljail:policy.yaml
```

Each sample has a session and an empty workdir, which is removed after it. Inspect's
limits on output and files hold, whatever the policy's *limits.output* is. A *timeout*
holds if it is shorter than the policy's. As with Docker, a command that timed out is not
tried again. When a session has ended, each further use is a *SandboxUnavailableError*.

A jail has the host's programs and one user. A command for another *user* fails without
running, and a Dockerfile or a Compose file is refused as a bad policy. There is no *connection*.
Tools that install Inspect's own server in the sandbox, such as *bash_session*, are untested.

# OPTIONS

*JailShell* and *JailExecutionPolicy* take these by name.

*client*
	A *Client* or an *AsyncClient*, for its service. The default is the one at
	*$TOOLJAIL_SOCKET*, for Inspect too. With neither, the adapter starts a private service.

*policy*
	One of the service's policies. For a private service, any shipped one, or a file.

*workdir*
	Only for *JailShell*. The default is the service's root; for a private service, the
	current directory, unless that is your home or above it.

*session*
	The session's name, to share it with other clients of the service. *JailShell* also takes *True*, for
	one of its own, which is the default with a private service; and *False*, for a fresh jail for each command,
	which is the default with any other. Only that works under *tooljail-flow*(1).

*labels*
	For *tooljail log --label*.

*close*() ends the session, as do the end of a *with* block, of the object and of the program.
Only then is staged work committed, if every command succeeded; what is still held is a warning of the logger *tooljail*.
It returns the answer of *session_close*, which says what was
left; for LangChain, a list of them. A session that you named, on a service that is not private, ends only
with *close*(), or when it is idle.

# THE PRIVATE SERVICE

*tooljail-clients*(7) describes it. It has your program's environment, so its policy can
pass any variable. If it cannot start, *StartError* says why. Where the policy sets no *wall_time*, a
command of *JailShell* has 10 minutes, as does Inspect's on a service that is not private. To see what ran:

```
tooljail log --state ~/.local/state/tooljail/adapters/python-0
```

# WHAT THE MODEL READS

After a command's stderr come lines that start with *[tooljail]*, as *tooljail-clients*(7)
describes them.
For a tool of your own, *summary* gives those lines for a result, and *stream_text* gives a
stream with a mark where it was cut:

```
from tooljail import Client, stream_text, summary

result = Client().run(["sh", "-c", "make; cat ~/.ssh/id_ed25519"])
print(stream_text(result["stdout"], 2000) + summary(result))
```

# NOTES

Only the commands are jailed. If the agent's own code or virtual environment is in the workdir,
name it in the policy's *workdir.protect*, or a command could change what runs outside next time.

# SEE ALSO

*tooljail-clients*(7), *tooljail-javascript*(7), *tooljail-sessions*(7), *tooljail-policy*(5)
