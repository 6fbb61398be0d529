/* Copies one stream between a client and a call. */
#include "sandbox/session/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include "lib/base/fd.h"

enum {
    CHUNK = 64 << 10,
    TERMINAL_HOLDS = 256 << 10 /* at most */
};

bool session_relay_is_flushed(const struct session_relay *relay)
{
    return relay->pending.length == 0;
}

static void update_watch(struct session_relay *relay)
{
    bool is_flushed = session_relay_is_flushed(relay);
    relay->watch.events = is_flushed ? POLLIN : POLLOUT;
    relay->watch.fd = is_flushed ? relay->source : relay->sink;
    if (is_flushed && relay->is_held)
        relay->watch.fd = -1;
}

static void drop_pending(struct session_relay *relay)
{
    buffer_free(&relay->pending);
    relay->sent = 0;
}

void session_relay_drop_sink(struct session_relay *relay)
{
    fd_close(&relay->sink);
    drop_pending(relay);
    update_watch(relay);
}

static void flush(struct session_relay *relay)
{
    if (session_relay_is_flushed(relay))
        return;
    ssize_t written =
        write(relay->sink, relay->pending.data + relay->sent, relay->pending.length - relay->sent);
    if (written < 0 && errno != EAGAIN && errno != EINTR) {
        /* The tool then gets SIGPIPE, as it would outside. */
        if (!relay->outlasts_sink)
            fd_close(&relay->source);
        session_relay_drop_sink(relay);
    } else if (written > 0 && (relay->sent += (size_t)written) == relay->pending.length) {
        drop_pending(relay);
    }
}

/* Within a line, the first press only hands that line over. */
static void press_eof(struct session_relay *relay)
{
    struct termios modes;
    if (tcgetattr(relay->sink, &modes) < 0)
        return;
    buffer_add(&relay->pending, &modes.c_cc[VEOF], 1);
    if (relay->is_mid_line && modes.c_lflag & ICANON)
        buffer_add(&relay->pending, &modes.c_cc[VEOF], 1);
}

/* Returns how much it has read. A terminal's end is EIO. */
static size_t take(struct session_relay *relay)
{
    char chunk[CHUNK];
    ssize_t length = TEMP_FAILURE_RETRY(read(relay->source, chunk, sizeof chunk));
    if (length <= 0) {
        if (length < 0 && errno == EAGAIN)
            return 0;
        fd_close(&relay->source);
        if (relay->ends_with_eof_key)
            press_eof(relay);
        return 0;
    }
    relay->is_mid_line = chunk[length - 1] != '\n' && chunk[length - 1] != '\r';
    if (relay->capture)
        capture_add(relay->capture, chunk, (size_t)length);
    if (relay->sink >= 0)
        buffer_add(&relay->pending, chunk, (size_t)length);
    return (size_t)length;
}

static void on_ready(void *owner)
{
    struct session_relay *relay = owner;
    if (session_relay_is_flushed(relay))
        take(relay);
    flush(relay);
    update_watch(relay);
}

void session_relay_init(struct session_relay *relay, struct loop *loop)
{
    *relay = (struct session_relay){
        .watch = {.fd = -1, .ready = on_ready, .owner = relay}, .source = -1, .sink = -1};
    loop_add(loop, &relay->watch);
}

void session_relay_open(struct session_relay *relay, int source, int sink)
{
    relay->source = source;
    relay->sink = sink;
    if (source >= 0)
        fcntl(source, F_SETFL, O_NONBLOCK);
    else if (relay->ends_with_eof_key)
        press_eof(relay);
    if (sink >= 0)
        fcntl(sink, F_SETFL, O_NONBLOCK);
    update_watch(relay);
}

/* The bound is what the source can hold, since a background process may keep filling it. */
void session_relay_drain(struct session_relay *relay)
{
    int size = relay->source < 0 ? 0 : fcntl(relay->source, F_GETPIPE_SZ);
    size_t bound = size < 0 ? TERMINAL_HOLDS : (size_t)size;
    for (size_t taken = 0, length = 1; taken < bound && length; taken += length)
        length = take(relay);
    relay->is_held = true;
    flush(relay);
    update_watch(relay);
}

void session_relay_resume(struct session_relay *relay, struct capture *capture)
{
    relay->capture = capture;
    relay->is_held = false;
    relay->outlasts_sink = true;
    update_watch(relay);
}

void session_relay_close(struct session_relay *relay)
{
    fd_close(&relay->source);
    session_relay_drop_sink(relay);
}
