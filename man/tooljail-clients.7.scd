tooljail-clients(7)

# NAME

tooljail-clients - call *tooljail serve* from Python and JavaScript

# DESCRIPTION

Both libraries are typed and have no dependencies. They are tested with Python
3.11 and Node 20. Install them from the source tree:

```
pip install ./tools/clients/python
npm install --install-links ./tools/clients/javascript
```

In Python:

```
from tooljail import Client

jail = Client()
result = jail.run(["make", "test"], key="build-1", limits={"wall_time": "5m"})
print(result["exit_code"], result["violations"])
```

In JavaScript:

```
import { Client } from "tooljail";

const jail = new Client();
const result = await jail.run(["make", "test"], { key: "build-1" });
console.log(result.exit_code, result.violations);
```

*Client* takes the path of the service's socket, by default *$TOOLJAIL_SOCKET*.
Python's *AsyncClient* has the same methods, for asyncio. Each request has its own
connection, so a client can be shared and needs no closing.

# METHODS

They are those of *tooljail-protocol*(7): *run*, *get*, *wait*, *cancel*,
*answer*, *diff*, *commit*, *discard*, *undo*, *redo*, *put_file*, *get_file*, *describe*
and *stats*; and *request*, which sends any. JavaScript writes these names in
camel case. Results are plain data, as in *tooljail-result*(5). Under
*tooljail-flow*(1) there are also *ask*, *sleep*, *step* and *child*.

*run* takes the request's params as options. *stdin* is text or bytes.
*on_event* is called with each event, and may call the client, as to *answer* an
*ask*. *get_file* returns bytes, from *offset* and up to *length* if given, and *output_bytes* gives those of a stream or a
patch.

*run* also sends, as *caller_env*, your *PATH* and the variables that the policy
*default* inherits, without those that hold a credential. *request* sends only what
it is given.

# KEYS AND CANCELING

When the connection is lost, or the service is shutting down, a *run* with a *key* is sent again, and so joins its
call or collects the result; *get*, *wait* and *cancel* are too. That goes on until
the service has been away for *reconnect* seconds (in JavaScript, *reconnectMs*),
30 seconds by default. Events from that time are lost. Nothing else is repeated.

An exception from *on_event*, a canceled asyncio task and an aborted *signal* in
JavaScript each close the connection. That ends a call with no key. One with a key
runs on until *cancel*.

# ERRORS

A tool that fails, reaches a limit or is refused something is a result.

*ServiceError*
	The service did not take the request. *code* and *data* are JSON-RPC's, and
	the class has the constants *BUSY*, *KEY_REUSED*, *NOT_FOUND*, *NOT_PERMITTED*
	and *STORAGE_FAILED*.

*Disconnected*
	The service is away. The request may or may not have taken effect.

*TransferError*
	A file was not read or written. *result* is that of the call that tried.

# AGENT FRAMEWORKS

The JavaScript library has an adapter for the shell tool of the OpenAI Agents SDK
(tested with 0.20), and one for LangGraph's *deepagents* (1.16). Install the
framework yourself.

```
import { Agent, shellTool } from "@openai/agents";
import { JailShell } from "tooljail/openai-agents";

const tools = [shellTool({ shell: new JailShell() })];
const agent = new Agent({ name: "coder", tools });
```

Or, with a LangChain *model* of yours:

```
import { createDeepAgent } from "deepagents";
import { JailSandbox } from "tooljail/deepagents";

const backend = new JailSandbox({ policy: "readonly" });
const agent = createDeepAgent({ model, backend });
```

Both take *client*, *policy*, *workdir* and *labels*. Each command is *bash -c*
in a fresh jail, so only files last from one to the next. The calls have no key,
and end when the agent does. The model's timeout holds if it is shorter than the
policy's. *deepagents* can write and edit files only beneath the workdir.

After the output, the model reads lines that start with *[tooljail]*: an unusual
ending, the first five violations, three notices of each kind, and staged changes
that were not committed. They hold no id or time (a notice has *ID* and *DAY* in
their place), so a repeated run sends the same prompts. A tool can
print such lines too; the record is *tooljail log*.

# SEE ALSO

*tooljail*(1), *tooljail-protocol*(7), *tooljail-result*(5),
*tooljail-workers*(7)
