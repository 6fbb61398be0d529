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

*tools/package* makes a wheel and an npm tarball of them.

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

They are those of *tooljail-protocol*(7), and *request*, which sends any:

[[ Calls
:< *run*, *get*, *wait*, *cancel*, *answer*
|  Running calls
:  *write_stdin*, *read_output*, *signal*, *resize*
|  Sessions
:  *session_open*, *session_close*, *session_list*, *publish*
|  Files
:  *put_file*, *get_file*, *list_files*
|  Staged work
:  *diff*, *commit*, *discard*, *undo*, *redo*
|  The service
:  *describe*, *stats*
|  Under *tooljail-flow*(1)
:  *ask*, *sleep*, *step*, *child*

Their options are the request's params. JavaScript writes the names of both in camel
case. Results are plain data, as in *tooljail-result*(5); *session_list* and
*list_files* return the list itself.

*stdin* is text or bytes. *on_event* is called with each event, and may call the
client, as to *answer* an *ask*. *output_bytes* gives the bytes of a stream, of a patch
or of what *read_output* returns.

*get_file* returns bytes, from *offset* and up to *length* if given. It, *put_file*
and *write_stdin* move any size, in parts. A *put_file* of more than 11 MiB that fails may
leave the first parts written, and under a policy that holds changes back it needs a session.

*run* and *session_open* also send, as *caller_env*, your *PATH* and the variables that the policy
*default* inherits, without those that hold a credential. *request* sends only what
it is given.

# SESSIONS

A server that one call starts, the host uses, and the session's end stops:

```
import { Client } from "tooljail";

const jail = new Client();
const { name: session } = await jail.sessionOpen();
await jail.putFile("/tmp/site/index.html", "hello", { session });
const server = ["python3", "-um", "http.server", "-d", "/tmp/site", "8000"];
const { id } = await jail.run(server, { session, background: true });
await jail.readOutput({ id }, { waitMs: 60_000 }); // "Serving HTTP on ..."
const { host, host_port } = await jail.publish(session, 8000);
console.log(await (await fetch(`http://${host}:${host_port}`)).text());
await jail.sessionClose(session);
```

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
	A file was not read, written or listed. *result* is that of the call that tried,
	and its *file_error* names the cause, as in *ENOENT*.

# ADAPTERS

*tooljail-javascript*(7) and *tooljail-python*(7) describe the adapters for agent
frameworks. They take *client*, *policy*, *workdir* and *labels*. The model has no say in these.

## The private service

An adapter with no *client* and no *$TOOLJAIL_SOCKET* starts a *tooljail serve* of its
own, with the *tooljail* on *PATH*. The workdir is its root: by default the current
directory, unless that is your home or above it. *policy* may then be any shipped name,
or a file. Nobody is there to approve anything, so a question's answer is no.

The service ends when the adapter is closed or the program ends, even by SIGKILL, and
it never keeps the program from exiting. Its state stays, in the lowest free one of
_$XDG_STATE_HOME/tooljail/adapters/js-0_, _js-1_, ..., or _python-0_, _python-1_, ...
That has the record, the files that were left and the changes that are held: give it as *--state* to
*tooljail log*, *changes*, *diff* and *commit*.

## What the model is told

After the output, the model reads lines that start with *[tooljail]*: an unusual
ending, the first five violations, three notices of each kind, and staged changes
that were not committed. In a session it also learns, with its next command, what a
background process was refused, and that the session had ended and is a new one.

The lines hold no id or time (a notice has *ID* and *DAY* in
their place), so a repeated run sends the same prompts. A tool can
print such lines too; the record is *tooljail log*.

# SEE ALSO

*tooljail*(1), *tooljail-javascript*(7), *tooljail-python*(7),
*tooljail-protocol*(7), *tooljail-result*(5),
*tooljail-workers*(7)
