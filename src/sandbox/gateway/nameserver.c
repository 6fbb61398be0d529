/* Carries the jail's DNS queries and their answers, over UDP and TCP. */
#include "sandbox/gateway/nameserver.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "sandbox/gateway/events.h"

enum {
    STREAM_LIMIT = 32,
    STREAM_IDLE_MS = 10000
};

/* Over TCP, each message follows its length. */
struct dns_stream {
    struct event readable;
    struct nameserver *nameserver;
    size_t length;
    uint8_t bytes[NS_INT16SZ + DNS_QUERY_LIMIT];
};

void nameserver_on_datagram(int fd, short events, void *nameserver)
{
    (void)events;
    uint8_t query[DNS_QUERY_LIMIT], answer[DNS_ANSWER_LIMIT];
    union socket_address peer;
    socklen_t peer_length = sizeof peer;
    ssize_t length = recvfrom(fd, query, sizeof query, 0, &peer.any, &peer_length);
    struct dns *dns = &((struct nameserver *)nameserver)->dns;
    size_t size = length > 0 ? dns_answer(dns, answer, query, (size_t)length) : 0;
    if (size)
        sendto(fd, answer, size, 0, &peer.any, peer_length);
}

static size_t wanted(const struct dns_stream *stream)
{
    return NS_INT16SZ + (stream->length < NS_INT16SZ ? 0 : ns_get16(stream->bytes));
}

/* Returns whether to go on. A client that leaves a socket buffer's worth of answers unread is dropped. */
static bool serve(struct dns_stream *stream, int fd)
{
    ssize_t got = recv(fd, stream->bytes + stream->length, wanted(stream) - stream->length, 0);
    if (got <= 0)
        return got < 0 && errno == EAGAIN;
    stream->length += (size_t)got;
    if (stream->length < wanted(stream))
        return wanted(stream) <= sizeof stream->bytes;

    uint8_t answer[NS_INT16SZ + DNS_ANSWER_LIMIT];
    size_t size = dns_answer(&stream->nameserver->dns, answer + NS_INT16SZ, stream->bytes + NS_INT16SZ,
                             stream->length - NS_INT16SZ);
    stream->length = 0;
    ns_put16((unsigned)size, answer);
    return size && send(fd, answer, NS_INT16SZ + size, 0) == (ssize_t)(NS_INT16SZ + size);
}

static void on_stream(int fd, short events, void *owner)
{
    struct dns_stream *stream = owner;
    if ((events & EV_READ) && serve(stream, fd))
        return;
    event_del(&stream->readable);
    close(fd);
    stream->nameserver->stream_count--;
    free(stream);
}

void nameserver_add_stream(struct nameserver *nameserver, int fd)
{
    if (nameserver->stream_count == STREAM_LIMIT) {
        close(fd);
        return;
    }
    struct dns_stream *stream = memory_alloc(sizeof *stream);
    stream->nameserver = nameserver;
    nameserver->stream_count++;
    event_assign(&stream->readable, nameserver->base, fd, EV_READ | EV_PERSIST, on_stream, stream);
    events_add_for(&stream->readable, STREAM_IDLE_MS);
}
