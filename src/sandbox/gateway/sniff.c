/* Which protocol a connection carries. Outside, only a client of HTTP obeys http_proxy and https_proxy. */
#include "sandbox/gateway/sniff.h"

#include <poll.h>
#include <sys/param.h>

#include "lib/base/clock.h"
#include "sandbox/gateway/proxied_http.h"

enum {
    IDLE_TIMEOUT_US = 2000000, /* after which the client is taken to wait for the server, as in SMTP */
    PAUSE_LIMIT_MS = 250,
    TLS_HANDSHAKE_RECORD = 22
};

enum client_protocol sniff_port(uint16_t port)
{
    /* FTP, ssh, mail, LDAP, git, databases and queues. Some start with TLS, and in some the server begins. */
    static const uint16_t others[] = {21,   22,   25,   110,  143,  389,  465,  587,  636,  993,  995,
                                      1433, 3306, 4222, 5432, 5671, 5672, 6379, 8883, 9092, 9418, 27017};
    for (size_t i = 0; i < COUNT(others); i++)
        if (others[i] == port)
            return CLIENT_OTHER;
    return port == 443 ? CLIENT_TLS : CLIENT_UNKNOWN;
}

/* ENDED: the client will send no more. */
static enum client_protocol classify(const uint8_t *bytes, size_t length, bool ended, bool is_late)
{
    char host[HOST_SIZE];
    if (length && bytes[0] == TLS_HANDSHAKE_RECORD)
        return CLIENT_TLS;
    enum sniff_result sniffed =
        length ? sniffed_host_read_http(host, (const char *)bytes, length) : SNIFFED_UNSURE;
    if (sniffed == SNIFFED_UNSURE)
        return ended || is_late ? CLIENT_OTHER : CLIENT_UNKNOWN;
    if (sniffed == SNIFFED_INCOMPLETE && !ended)
        return CLIENT_UNKNOWN;
    if (proxied_http_fits(bytes, length))
        return CLIENT_HTTP;
    struct request_line line;
    bool is_request =
        request_line_take(&line, &(struct span){(const char *)bytes, length}) != REQUEST_LINE_NONE;
    return is_request ? CLIENT_OTHER_HTTP : CLIENT_OTHER;
}

static void on_event(int fd, short events, void *owner);

/* A socket with bytes unread stays readable, so a timer waits for the rest. */
static void wait_for_more(struct sniff *sniff, struct event_base *base, bool has_bytes)
{
    event_assign(&sniff->event, base, sniff->fd, has_bytes ? 0 : EV_READ, on_event, sniff);
    sniff->pause_ms = MIN(2 * sniff->pause_ms + 1, PAUSE_LIMIT_MS);
    if (has_bytes || sniff->deadline_us)
        events_add_for(&sniff->event, sniff->pause_ms);
    else
        event_add(&sniff->event, NULL);
}

static void on_event(int fd, short events, void *owner)
{
    (void)fd, (void)events;
    struct sniff *sniff = owner;
    AUTO_FREE uint8_t *bytes = memory_alloc_raw(SNIFF_LIMIT);
    /* Before the bytes, which are then all that there will be. */
    bool ended = poll(&(struct pollfd){.fd = sniff->fd, .events = POLLRDHUP}, 1, 0) > 0;
    ssize_t count = recv(sniff->fd, bytes, SNIFF_LIMIT, MSG_PEEK), length = MAX(count, 0);
    bool is_late = sniff->deadline_us && clock_now_us() > sniff->deadline_us;
    enum client_protocol protocol = classify(bytes, (size_t)length, ended || length == SNIFF_LIMIT, is_late);
    if (protocol == CLIENT_UNKNOWN)
        wait_for_more(sniff, event_get_base(&sniff->event), length > 0);
    else
        sniff->done(sniff->owner, protocol);
}

void sniff_start(struct sniff *sniff, struct event_base *base, int fd, uint16_t port,
                 void (*done)(void *owner, enum client_protocol protocol), void *owner)
{
    /* At these, a browser connects long before it has a request. */
    bool is_web = port == 80 || port == 8080 || port == 8443;
    *sniff = (struct sniff){
        .fd = fd, .deadline_us = is_web ? 0 : clock_now_us() + IDLE_TIMEOUT_US, .done = done, .owner = owner};
    wait_for_more(sniff, base, false);
}

void sniff_cancel(struct sniff *sniff)
{
    if (sniff->done)
        event_del(&sniff->event);
}
