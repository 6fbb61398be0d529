/* One side of an inspected connection: a socket, perhaps TLS on it, and a bounded buffer each way. */
#include "gateway/http/wire.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <unistd.h>

enum {
    RECORD_SIZE = 16384, /* of TLS */
    WINDOW = 4 * RECORD_SIZE
};

enum transfer {
    TRANSFER_WAITS = -1,
    TRANSFER_FAILED = -2
};

void wire_open(struct wire *out, struct event_base *base, int fd, event_callback_fn ready, void *owner)
{
    *out = (struct wire){.in = evbuffer_new(), .out = evbuffer_new(), .fd = fd};
    setsockopt(fd, SOL_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    event_assign(&out->readable, base, fd, EV_READ, ready, owner);
    event_assign(&out->writable, base, fd, EV_WRITE, ready, owner);
}

/* These two take what a call returned, and give a count of bytes, 0 for the end, or an enum transfer. */

static ssize_t settle_plain(ssize_t result, struct event *awaited)
{
    if (result >= 0 || errno != EAGAIN)
        return result >= 0 ? result : TRANSFER_FAILED;
    event_add(awaited, NULL);
    return TRANSFER_WAITS;
}

static ssize_t settle_tls(int result, struct wire *wire)
{
    int code = SSL_get_error(wire->tls, result);
    unsigned long error = ERR_peek_error();
    ERR_clear_error();
    if (code == SSL_ERROR_NONE || code == SSL_ERROR_ZERO_RETURN)
        return code == SSL_ERROR_NONE ? result : 0;
    if (code == SSL_ERROR_WANT_READ || code == SSL_ERROR_WANT_WRITE) {
        event_add(code == SSL_ERROR_WANT_READ ? &wire->readable : &wire->writable, NULL);
        return TRANSFER_WAITS;
    }
    if (code == SSL_ERROR_SSL && !wire->failure && !wire->ended && !wire->deaf)
        wire->failure = ERR_reason_error_string(error);
    return TRANSFER_FAILED;
}

bool wire_read(struct wire *wire)
{
    bool changed = false;
    while (wire->in && !wire->ended && evbuffer_get_length(wire->in) < WINDOW) {
        char bytes[RECORD_SIZE];
        ssize_t count = wire->tls ? settle_tls(SSL_read(wire->tls, bytes, sizeof bytes), wire)
                                  : settle_plain(recv(wire->fd, bytes, sizeof bytes, 0), &wire->readable);
        if (count == TRANSFER_WAITS)
            break;
        changed = true;
        wire->broken = count < 0 || evbuffer_add(wire->in, bytes, (size_t)count) < 0;
        wire->ended = wire->broken || count == 0;
    }
    return changed;
}

bool wire_write(struct wire *wire)
{
    bool changed = false;
    for (size_t length; wire->out && (length = evbuffer_get_length(wire->out));) {
        size_t size = length < RECORD_SIZE ? length : RECORD_SIZE;
        const void *bytes = evbuffer_pullup(wire->out, (ssize_t)size);
        ssize_t count = wire->deaf  ? TRANSFER_FAILED
                        : wire->tls ? settle_tls(SSL_write(wire->tls, bytes, (int)size), wire)
                                    : settle_plain(send(wire->fd, bytes, size, 0), &wire->writable);
        if (count == TRANSFER_WAITS)
            break;
        changed = true;
        wire->deaf = count <= 0;
        evbuffer_drain(wire->out, wire->deaf ? length : (size_t)count);
    }
    return changed;
}

bool wire_has_room(const struct wire *wire)
{
    return evbuffer_get_length(wire->out) < WINDOW;
}

void wire_finish(struct wire *wire)
{
    if (wire->deaf || evbuffer_get_length(wire->out))
        return;
    int result = wire->tls && !wire->broken ? SSL_shutdown(wire->tls) : 0;
    if (result < 0 && settle_tls(result, wire) == TRANSFER_WAITS)
        return;
    shutdown(wire->fd, SHUT_WR);
    wire->deaf = true;
}

void wire_close(struct wire *wire)
{
    if (!wire->in)
        return;
    event_del(&wire->readable);
    event_del(&wire->writable);
    SSL_free(wire->tls);
    close(wire->fd);
    evbuffer_free(wire->in);
    evbuffer_free(wire->out);
    *wire = (struct wire){0};
}
