/*
 * What passes between a session's supervisor and its clients, on the session's Unix stream socket.
 *
 * A connection carries one request (request.h), and after that only struct session_control records. The
 * supervisor answers in JSON lines, each with a `type`. A request that it does not take gets
 * {"type": "error", "message"}, and "is_ending": true if it came as the session ended. Nothing was run then,
 * so it can be sent to the next session of that name.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/ioctl.h>

#include "sandbox/supervisor/decision.h"

/* Each with its answer. */
enum session_request_kind {
    /*
     * The events of tooljail-result(5), and then {"type": "result", "result", "alive"}, also for a call that
     * is refused. By then the call's own output, `bytes` of each stream, has been written to the client's
     * pipes. With `follows` the pipes and the connection stay open while the call is `alive`, and each
     * further event has "late": true. Closing the connection before the result cancels the call.
     */
    SESSION_RUN,
    /* {"type": "session", "session"}; see session_describe. */
    SESSION_DESCRIBE,
    /* {"type": "processes", "processes": [{"pid", "call", "state", "cpu_ms", "memory_bytes", "command"}]} */
    SESSION_PROCESSES,
    /*
     * {"type": "logs", "calls", "calls_dropped", "events"}: what came after each call's result, in the forms
     * that a result has, and the session's own events.
     */
    SESSION_LOGS,
    SESSION_PUBLISH, /* {"type": "published", "port", "host_port"} */
    SESSION_ALLOW,   /* {"type": "allowed", "rule"} */
    /*
     * {"type": "ended", "reason", "result"}, once every process is dead. The result has the session's id, and
     * its `notices`, `violations` and `changes` say what was left.
     */
    SESSION_STOP,
    SESSION_REQUEST_KINDS
};

struct session_control {
    enum session_control_kind {
        /* SIGTERM, or `number` if it is set, to all of the call's processes, and SIGKILL a second later. */
        SESSION_CANCEL,
        /* `number`, to the command's process group; after the result, to all that is left of the call. */
        SESSION_SIGNAL,
        SESSION_PAUSE, /* stops all of the call's processes, or with `number` 0 continues them */
        SESSION_RESIZE,
        SESSION_ANSWER,
    } kind;
    int number;
    struct winsize size;
    struct relayed_answer answer;
    bool from_terminal; /* the answer's */
};
