/* One socket of an inspected connection, with optional TLS and a bounded buffer each way. */
#include "sandbox/gateway/http/http_socket.h"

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

void http_socket_open(struct http_socket *out, struct event_base *base, int fd, event_callback_fn ready,
                      void *owner)
{
    *out = (struct http_socket){.in = evbuffer_new(), .out = evbuffer_new(), .fd = fd};
    setsockopt(fd, SOL_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    event_assign(&out->readable, base, fd, EV_READ, ready, owner);
    event_assign(&out->writable, base, fd, EV_WRITE, ready, owner);
}

/* RESULT is from OpenSSL. Returns a count of bytes, 0 for the end, or an enum transfer; as does the next. */
static ssize_t tls_result(int result, struct http_socket *socket)
{
    int code = SSL_get_error(socket->tls, result);
    unsigned long error = ERR_peek_error();
    ERR_clear_error();
    if (code == SSL_ERROR_NONE || code == SSL_ERROR_ZERO_RETURN)
        return code == SSL_ERROR_NONE ? result : 0;
    if (code == SSL_ERROR_WANT_READ || code == SSL_ERROR_WANT_WRITE) {
        event_add(code == SSL_ERROR_WANT_READ ? &socket->readable : &socket->writable, NULL);
        return TRANSFER_WAITS;
    }
    if (code == SSL_ERROR_SSL && !socket->failure && !socket->ended && !socket->drops_output)
        socket->failure = ERR_reason_error_string(error);
    return TRANSFER_FAILED;
}

static ssize_t plain_result(ssize_t result, struct event *awaited)
{
    if (result >= 0 || errno != EAGAIN)
        return result >= 0 ? result : TRANSFER_FAILED;
    event_add(awaited, NULL);
    return TRANSFER_WAITS;
}

bool http_socket_read(struct http_socket *socket)
{
    bool changed = false;
    while (socket->in && !socket->ended && evbuffer_get_length(socket->in) < WINDOW) {
        char bytes[RECORD_SIZE];
        ssize_t count;
        if (socket->tls)
            count = tls_result(SSL_read(socket->tls, bytes, sizeof bytes), socket);
        else
            count = plain_result(recv(socket->fd, bytes, sizeof bytes, 0), &socket->readable);
        if (count == TRANSFER_WAITS)
            break;
        changed = true;
        socket->truncated = count == 0 && socket->tls && BIO_eof(SSL_get_rbio(socket->tls));
        bool is_reset =
            count == 0 && (!socket->tls || socket->truncated) && socket->was_reset && *socket->was_reset;
        socket->broken = count < 0 || is_reset || evbuffer_add(socket->in, bytes, (size_t)count) < 0;
        socket->ended = socket->broken || count == 0;
    }
    return changed;
}

bool http_socket_write(struct http_socket *socket)
{
    bool changed = false;
    for (size_t length; socket->out && (length = evbuffer_get_length(socket->out));) {
        size_t size = socket->retried ? socket->retried : MIN(length, RECORD_SIZE);
        const void *bytes = evbuffer_pullup(socket->out, (ssize_t)size);
        ssize_t count = TRANSFER_FAILED;
        if (!socket->drops_output && socket->tls)
            count = tls_result(SSL_write(socket->tls, bytes, (int)size), socket);
        else if (!socket->drops_output)
            count = plain_result(send(socket->fd, bytes, size, 0), &socket->writable);
        socket->retried = count == TRANSFER_WAITS ? size : 0;
        if (count == TRANSFER_WAITS)
            break;
        changed = true;
        socket->unwritable |= count <= 0 && !socket->drops_output;
        socket->drops_output = count <= 0;
        evbuffer_drain(socket->out, socket->drops_output ? length : (size_t)count);
    }
    return changed;
}

bool http_socket_has_room(const struct http_socket *socket)
{
    return evbuffer_get_length(socket->out) < WINDOW;
}

void http_socket_finish(struct http_socket *socket)
{
    if (socket->drops_output || socket->resets || evbuffer_get_length(socket->out))
        return;
    int result = 0;
    if (socket->tls && !socket->broken && !socket->omits_close_notify)
        result = SSL_shutdown(socket->tls);
    if (result < 0 && tls_result(result, socket) == TRANSFER_WAITS)
        return;
    shutdown(socket->fd, SHUT_WR);
    socket->drops_output = true;
}

void http_socket_close(struct http_socket *socket)
{
    if (!socket->in)
        return;
    event_del(&socket->readable);
    event_del(&socket->writable);
    SSL_free(socket->tls);
    if (socket->resets)
        tcp_reset(socket->fd);
    else
        close(socket->fd);
    evbuffer_free(socket->in);
    evbuffer_free(socket->out);
    *socket = (struct http_socket){0};
}
