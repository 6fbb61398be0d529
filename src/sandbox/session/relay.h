/* Copies one stream between a client and a call, on the loop. A slow reader slows the writer, as a pipe
 * would. */
#pragma once

#include "lib/base/loop.h"
#include "lib/result/capture.h"

struct session_relay {
    struct watch watch;
    int source, sink;        /* owned and non-blocking; either may be -1 */
    struct capture *capture; /* or NULL */
    bool outlasts_sink;      /* if the sink's reader leaves, it goes on without; else the source is closed */
    bool ends_with_eof_key;  /* the sink is a terminal, which has no end but that key */
    bool is_held;            /* it reads no more for now */
    bool is_mid_line;
    struct buffer pending;
    size_t sent;
};

/* With neither end yet. It must not move. */
void session_relay_init(struct session_relay *relay, struct loop *loop);
/* Takes both descriptors. */
void session_relay_open(struct session_relay *relay, int source, int sink);
/* Reads what the source holds now, whether or not the sink has room, and then holds. */
void session_relay_drain(struct session_relay *relay);
bool session_relay_is_flushed(const struct session_relay *relay);
/* Closes the sink, and drops what it has not taken. */
void session_relay_drop_sink(struct session_relay *relay);
/* Goes on after a drain, into CAPTURE. */
void session_relay_resume(struct session_relay *relay, struct capture *capture);
void session_relay_close(struct session_relay *relay);
