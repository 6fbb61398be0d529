tooljail-workers(7)

# NAME

tooljail-workers - run jailed calls for Temporal, Conductor and Agentspan

# DESCRIPTION

Each host runs *tooljail serve* and a worker, which takes tasks from the engine
and sends them to the service. The workers are in *tools/workers*, stand on each
engine's own SDK, and need Node 20. Run them from the source tree, after
*npm install --ignore-scripts* in their directory. Each takes *--help*, and
*--socket* _PATH_ for the service, by default *$TOOLJAIL_SOCKET*.

The Temporal worker is tested against Temporal's development server. The
Conductor worker is tested only against a stand-in for the server's task API,
never against Conductor or Agentspan themselves.

Whoever can schedule a task is a client of the service. It can pick any of the
service's policies, and under *--allow-approve* it can approve. The engine keeps
each task's input, with its *env* and *stdin*, in a history of its own.

# TASKS

A task's input is the params of *run* in *tooljail-protocol*(7), and its output
is the result. Every result completes the task, so look at *outcome* and
*exit_status*. A task fails only if the service did not take the request, and
is retried only if the service was away, busy or failing. A result is kept under
1 MiB of JSON, by cutting the middle of its streams and the end of its list of
files; the service has the whole.

Each attempt at a task has the same key, so a retry joins the call or collects
its result. An input's own *key* takes its place. *A key is known to one host
only*: send a call with effects to one host, as below, or its retry can run it
again elsewhere.

A worker sends heartbeats while it waits, and cancels the call within seconds of
the task's being canceled. When a worker stops or dies, its calls run on.

# TEMPORAL

```
tools/workers/temporal/worker.js --socket ~/tooljail.socket
```

*TEMPORAL_ADDRESS*, *TEMPORAL_NAMESPACE* and *TEMPORAL_API_KEY* name the server.
*--queue* renames the shared task queue, and *--host* gives another _HOST_ than
the host's name. The activities are:

*runAnywhere*(request), on the task queue *tooljail*
	For a call that is safe to run twice. Any host takes it, and another if
	that one dies.

*pickHost*(), on the task queue *tooljail*
	Returns the name of one host's own queue, *tooljail@*_HOST_.

*run*(request), on a host's own queue
	For a call with effects. If the host is away, it waits for it.

The key is *temporal:*_RUN_ID_*:*_ACTIVITY_ID_. Give each activity a
*heartbeatTimeout*, or a dead worker goes unnoticed until *startToCloseTimeout*.

*example/agent.js* hosts an agent as a workflow. Its model reads the project on
any host. Each change waits for a signal, with no process held, and then all calls
stay on one host. The services need *--allow-approve*, and the agent needs
*OPENAI_BASE_URL*, *OPENAI_MODEL* and *OPENAI_API_KEY*. The query gives the *id*
that the signal answers.

```
tools/workers/temporal/example/agent.js &
temporal workflow start -w fix --type agent -t agent -i '"Fix the build."'
temporal workflow query -w fix --name pending
temporal workflow signal -w fix --name approval -i '{"id": "2", "allow": true}'
temporal workflow result -w fix
```

# CONDUCTOR

```
export CONDUCTOR_SERVER_URL=http://127.0.0.1:8080/api
tools/workers/conductor/worker.js --socket ~/tooljail.socket --domain host-1
```

This serves the task *tooljail_run*, which you define on the server. *--policy*
and *--workdir* are for the tasks that name none. Keep a workflow on one host by
giving each host a *--domain*, and naming it in *taskToDomain*.

The key is _WORKFLOW_ID_*:*_REFERENCE_NAME_*:*_ITERATION_, or its SHA-256 if
that is too long; so an operator's rerun of a task needs a new *key*. A
*responseTimeoutSeconds* under 2 gets no heartbeats. Input that the server has
moved to external storage is refused.

# AGENTSPAN

```
tools/workers/conductor/worker.js --policy untrusted --code analyst \\
    --tool 'count_words=jq -r .text | wc -w'
```

*--tool* _NAME_*=*_COMMAND_ serves a tool: the shell command gets the model's
arguments on stdin, as JSON. *--code* _AGENT_ serves _AGENT_*\_execute_code*, for
Python (the default), JavaScript and bash. A model cannot choose the policy, the
workdir or the key, and cannot approve. The output is *status* (*success* or
*error*), *stdout* and *stderr*, which ends with the lines that
*tooljail-clients*(7) describes under *AGENT FRAMEWORKS*.

# SEE ALSO

*tooljail*(1), *tooljail-clients*(7), *tooljail-protocol*(7)
