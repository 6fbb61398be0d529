/* One side of an inspected connection: a socket, perhaps TLS on it, and a bounded buffer each way. */
#include "sandbox/gateway/http/side.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/param.h>
#include <unistd.h>

#include "sandbox/gateway/tcp.h"

enum {
    RECORD_SIZE = 16384, /* of TLS */
    WINDOW = 4 * RECORD_SIZE
};

enum transfer {
    TRANSFER_WAITS = -1,
    TRANSFER_FAILED = -2
};

void side_open(struct side *out, struct event_base *base, int fd, event_callback_fn ready, void *owner)
{
    *out = (struct side){.in = evbuffer_new(), .out = evbuffer_new(), .fd = fd};
    setsockopt(fd, SOL_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    event_assign(&out->readable, base, fd, EV_READ, ready, owner);
    event_assign(&out->writable, base, fd, EV_WRITE, ready, owner);
}

/* RESULT is from OpenSSL. Returns a count of bytes, 0 for the end, or an enum transfer; as does the next. */
static ssize_t settle_tls(int result, struct side *side)
{
    int code = SSL_get_error(side->tls, result);
    unsigned long error = ERR_peek_error();
    ERR_clear_error();
    if (code == SSL_ERROR_NONE || code == SSL_ERROR_ZERO_RETURN)
        return code == SSL_ERROR_NONE ? result : 0;
    if (code == SSL_ERROR_WANT_READ || code == SSL_ERROR_WANT_WRITE) {
        event_add(code == SSL_ERROR_WANT_READ ? &side->readable : &side->writable, NULL);
        return TRANSFER_WAITS;
    }
    if (code == SSL_ERROR_SSL && !side->failure && !side->ended && !side->deaf)
        side->failure = ERR_reason_error_string(error);
    return TRANSFER_FAILED;
}

static ssize_t plain_result(ssize_t result, struct event *awaited)
{
    if (result >= 0 || errno != EAGAIN)
        return result >= 0 ? result : TRANSFER_FAILED;
    event_add(awaited, NULL);
    return TRANSFER_WAITS;
}

bool side_read(struct side *side)
{
    bool changed = false;
    while (side->in && !side->ended && evbuffer_get_length(side->in) < WINDOW) {
        char bytes[RECORD_SIZE];
        ssize_t count;
        if (side->tls)
            count = settle_tls(SSL_read(side->tls, bytes, sizeof bytes), side);
        else
            count = plain_result(recv(side->fd, bytes, sizeof bytes, 0), &side->readable);
        if (count == TRANSFER_WAITS)
            break;
        changed = true;
        side->unannounced = count == 0 && side->tls && BIO_eof(SSL_get_rbio(side->tls));
        bool is_reset =
            count == 0 && (!side->tls || side->unannounced) && side->was_reset && *side->was_reset;
        side->broken = count < 0 || is_reset || evbuffer_add(side->in, bytes, (size_t)count) < 0;
        side->ended = side->broken || count == 0;
    }
    return changed;
}

bool side_write(struct side *side)
{
    bool changed = false;
    for (size_t length; side->out && (length = evbuffer_get_length(side->out));) {
        size_t size = side->retried ? side->retried : MIN(length, RECORD_SIZE);
        const void *bytes = evbuffer_pullup(side->out, (ssize_t)size);
        ssize_t count = TRANSFER_FAILED;
        if (!side->deaf && side->tls)
            count = settle_tls(SSL_write(side->tls, bytes, (int)size), side);
        else if (!side->deaf)
            count = plain_result(send(side->fd, bytes, size, 0), &side->writable);
        side->retried = count == TRANSFER_WAITS ? size : 0;
        if (count == TRANSFER_WAITS)
            break;
        changed = true;
        side->unwritable |= count <= 0 && !side->deaf;
        side->deaf = count <= 0;
        evbuffer_drain(side->out, side->deaf ? length : (size_t)count);
    }
    return changed;
}

bool side_has_room(const struct side *side)
{
    return evbuffer_get_length(side->out) < WINDOW;
}

void side_finish(struct side *side)
{
    if (side->deaf || side->resets || evbuffer_get_length(side->out))
        return;
    int result = 0;
    if (side->tls && !side->broken && !side->curt)
        result = SSL_shutdown(side->tls);
    if (result < 0 && settle_tls(result, side) == TRANSFER_WAITS)
        return;
    shutdown(side->fd, SHUT_WR);
    side->deaf = true;
}

void side_close(struct side *side)
{
    if (!side->in)
        return;
    event_del(&side->readable);
    event_del(&side->writable);
    SSL_free(side->tls);
    if (side->resets)
        tcp_reset(side->fd);
    else
        close(side->fd);
    evbuffer_free(side->in);
    evbuffer_free(side->out);
    *side = (struct side){0};
}
