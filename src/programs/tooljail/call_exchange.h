/* One call through the service, from request to result: output, questions, signals and reconnection. */
#pragma once

#include "lib/rpc/client.h"
#include "lib/rpc/output.h"
#include "lib/rpc/socket.h"
#include "programs/tooljail/call_feed.h"
#include "sandbox/supervisor/display.h"

struct call_exchange {
    /* Set these. */
    const char *path;
    json_t *request; /* the params of `run` */
    struct call_input input;
    struct call_feed feed;
    uint64_t reconnect_ms; /* how long to wait for the service, if `has_reconnect` */
    bool has_reconnect;
    bool pass_through;     /* copy the tool's output to our own */
    bool shows_violations; /* on stderr, as they come */
    int log;               /* or -1 */

    /* Read these afterwards. */
    json_t *result;         /* NULL on failure, and if the call was canceled before it could have one */
    int signal;             /* the one that canceled the call, or 0. SIGPIPE: nobody reads the output */
    bool is_cut;            /* some of the output was not printed */
    size_t shown;           /* how many violations were printed, and are still there to read */
    bool takes_other_stdin; /* the key's first request differs only in `open_stdin` and its input */
    struct display display;

    struct rpc_inbox inbox;
    struct error write_error; /* why the output or the log could not be written */
    struct error missing;     /* why part of the output could not be had, if it has a message */
    uint64_t printed[OUTPUT_STREAMS];
    struct buffer unshown; /* the lines of the violations that wait for a gap in the output */
    size_t received;       /* violations: those, and the ones shown */
    uint64_t due_us;       /* none is shown before, so that a short call lists them last */
    bool is_joined;        /* stdout goes where stderr does */
    bool mid_line;         /* the output on stderr lacks its newline */
    int socket, signals;
    char id[32];    /* of the call, once it has started */
    bool following; /* this connection saw it start, and so gets each violation */
    bool was_connected, was_disconnected, has_reported_waiting;
    bool abandoned; /* wait for nothing more */
};

/* It can fail with a result too, if the output or the log is incomplete. */
int call_exchange_run(struct call_exchange *exchange, struct error *err);
