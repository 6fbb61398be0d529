/* Moves bytes between two TCP sockets, and passes on each side's end as it came: a FIN or a reset. */
#include "sandbox/gateway/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "sandbox/gateway/events.h"

enum {
    SPLICE_SIZE = 1 << 20, /* more than a pipe holds */
    COPY_SIZE = 64 << 10,
    LINGER_LIMIT_MS = 250
};

/*
 * One direction. It reads only when all that it has read is written, withheld or queued, which bounds its
 * memory.
 */
struct flow {
    struct event readable, writable;
    struct relay *relay;
    struct flow *reverse;
    int from, to;
    int pipe[2]; /* only while it holds bytes: a user's pipes share a quota */
    size_t piped;
    uint8_t *copy; /* bytes that were read rather than spliced */
    size_t copied, released, written;
    size_t consumed;          /* of those, how many the filter is done with */
    uint64_t skip;            /* how many of the next bytes it need not see, or FILTER_SKIP_ALL */
    struct delay_queue queue; /* if it is open, released bytes go through it */
    uint64_t read, moved, *total;
    bool source_reset;
    bool source_ended, source_failed; /* which is passed on once the delay queue is empty */
    bool over, complete;              /* complete: over because `to` has had every byte and the FIN */
};

struct relay {
    struct relay_pool *pool;
    struct relay_hooks hooks;
    struct flow outward, inward;
    struct event linger;
    long linger_ms;
    bool refused, remote_ended, draining, is_fin_held;
    bool is_reply_early;    /* the remote side's latest bytes came while some of the jail's were waiting */
    bool answered;          /* the same, of the latest that the jail was sent */
    uint64_t read_at_reply; /* how many of the jail's had been read by then */
};

static bool take_pipe(struct flow *flow)
{
    int *spare = flow->relay->pool->spare_pipe;
    flow->pipe[0] = fd_take(&spare[0]);
    flow->pipe[1] = fd_take(&spare[1]);
    return flow->pipe[0] >= 0 || pipe2(flow->pipe, O_NONBLOCK | O_CLOEXEC) == 0;
}

/* Only an empty pipe is used again: one connection's bytes must never turn up in another. */
static void give_up_pipe(struct flow *flow)
{
    int *spare = flow->relay->pool->spare_pipe;
    for (int end = 0; end < 2; end++) {
        if (flow->piped == 0 && spare[end] < 0)
            spare[end] = fd_take(&flow->pipe[end]);
        fd_close(&flow->pipe[end]);
    }
}

static void drop_copy(struct flow *flow)
{
    free(flow->copy);
    flow->copy = NULL;
    flow->copied = flow->released = flow->written = flow->consumed = 0;
}

/* All that is released has been written. Keeps only what the filter is to see again. */
static void drop_consumed(struct flow *flow)
{
    size_t consumed = flow->consumed;
    if (consumed == flow->copied) {
        drop_copy(flow);
        return;
    }
    memmove(flow->copy, flow->copy + consumed, flow->copied - consumed);
    flow->copied -= consumed;
    flow->released -= consumed;
    flow->written -= consumed;
    flow->consumed = 0;
}

static void stop(struct flow *flow)
{
    if (flow->over)
        return;
    flow->over = true;
    event_del(&flow->readable);
    event_del(&flow->writable);
    give_up_pipe(flow);
    drop_copy(flow);
    delay_queue_close(&flow->queue);
    if (flow->reverse->over)
        event_active(&flow->relay->linger, EV_TIMEOUT, 0);
}

static void stop_both(struct flow *flow)
{
    stop(flow);
    stop(flow->reverse);
}

static void note_remote_end(struct relay *relay)
{
    if (!relay->remote_ended)
        relay->hooks.remote_ended(relay->hooks.owner);
    relay->remote_ended = true;
}

static void count_moved(struct flow *flow, ssize_t count)
{
    flow->moved += (uint64_t)count;
    *flow->total += (uint64_t)count;
    if (flow == &flow->relay->inward)
        flow->relay->answered = flow->relay->is_reply_early;
}

/* Returns 0 when all that is due is written, or else -1 with errno. */
static int write_out(struct flow *flow)
{
    const uint8_t *arrived;
    for (size_t length; flow->queue.meter && (length = delay_queue_peek(&flow->queue, &arrived));) {
        ssize_t count = send(flow->to, arrived, length, 0);
        if (count < 0)
            return -1;
        delay_queue_remove(&flow->queue, (size_t)count);
        count_moved(flow, count);
    }
    while (flow->piped || flow->written < flow->released) {
        ssize_t count;
        if (flow->piped)
            count = splice(flow->pipe[0], NULL, flow->to, NULL, flow->piped, SPLICE_F_NONBLOCK);
        else
            count = send(flow->to, flow->copy + flow->written, flow->released - flow->written, 0);
        if (count < 0)
            return -1;
        if (flow->piped)
            flow->piped -= (size_t)count;
        else
            flow->written += (size_t)count;
        count_moved(flow, count);
    }
    return 0;
}

static void pass_on_end(struct flow *flow)
{
    if (flow->source_failed) {
        stop_both(flow);
    } else {
        const struct relay_hooks *hooks = &flow->relay->hooks;
        bool is_held = flow == &flow->relay->outward && hooks->holds_fin && hooks->holds_fin(hooks->owner);
        flow->relay->is_fin_held |= is_held;
        flow->complete = flow->written == flow->copied && (is_held || shutdown(flow->to, SHUT_WR) == 0);
        stop(flow);
    }
}

static void flush(struct flow *flow)
{
    if (write_out(flow) == 0) {
        give_up_pipe(flow);
        drop_consumed(flow);
        if (flow->source_ended && !flow->queue.queued)
            pass_on_end(flow);
        else if (flow->source_ended || (flow->queue.meter && !delay_queue_room(&flow->queue)))
            event_del(&flow->readable);
        else
            event_add(&flow->readable, NULL);
    } else if (errno == EAGAIN) {
        event_del(&flow->readable);
        event_add(&flow->writable, NULL);
    } else {
        /* ECONNRESET is returned only once. The reverse flow reads the earlier bytes, and then EOF. */
        flow->reverse->source_reset |= errno == ECONNRESET;
        if (flow == &flow->relay->outward)
            note_remote_end(flow->relay);
        stop(flow);
    }
}

static ssize_t read_copy(struct flow *flow)
{
    /* Other delay queues may have used up the room since this flow's read event was added. */
    size_t size = flow->queue.meter ? MAX(delay_queue_room(&flow->queue), 1) : COPY_SIZE;
    size_t room = (size_t)MIN(size, flow->skip ? flow->skip : SNIFF_LIMIT - flow->copied);
    flow->copy = memory_resize(flow->copy, flow->copied + room);
    ssize_t count = recv(flow->from, flow->copy + flow->copied, room, 0);
    flow->copied += count > 0 ? (size_t)count : 0;
    return count;
}

static ssize_t read_in(struct flow *flow)
{
    if (!flow->skip || flow->queue.meter || !take_pipe(flow))
        return read_copy(flow);
    size_t size = (size_t)MIN(flow->skip, SPLICE_SIZE);
    ssize_t count = splice(flow->from, NULL, flow->pipe[1], NULL, size, SPLICE_F_NONBLOCK);
    flow->piped = count > 0 ? (size_t)count : 0;
    /* At TCP's urgent mark, splice finds nothing for ever. Only recv steps over it. */
    if (count == 0 || (count < 0 && errno == EAGAIN))
        return read_copy(flow);
    return count;
}

/* None of the first CONSUMED bytes has been written. Returns how many are in their place. */
static size_t replace_consumed(struct flow *flow, size_t consumed, const struct buffer *replacement)
{
    size_t rest = flow->copied - consumed;
    flow->copy = memory_resize(flow->copy, MAX(flow->copied, replacement->length + rest) + 1);
    memmove(flow->copy + replacement->length, flow->copy + consumed, rest);
    memcpy(flow->copy, buffer_text(replacement), replacement->length);
    flow->copied = replacement->length + rest;
    flow->read = flow->read - consumed + replacement->length;
    return replacement->length;
}

/* Releases what may be written, after COUNT more bytes. Returns whether the connection may go on. */
static bool filter(struct flow *flow, size_t count, bool ended)
{
    if (flow->skip) {
        if (flow->skip != FILTER_SKIP_ALL)
            flow->skip -= count;
        flow->consumed = flow->released = flow->copied;
        return true;
    }
    const struct relay_hooks *hooks = &flow->relay->hooks;
    struct filter_result result = (flow == &flow->relay->inward ? hooks->filter_inward : hooks->filter)(
        hooks->owner, flow->copy, flow->copied, ended);
    if (result.replacement)
        result.consumed = result.released = replace_consumed(flow, result.consumed, result.replacement);
    flow->consumed = result.consumed;
    flow->released = MAX(flow->released, result.released);
    flow->skip = result.skip;
    return !result.refused;
}

/* Moves what is released into the delay queue, if there is one. Returns whether the connection may go on. */
static bool meter(struct flow *flow)
{
    const struct relay_hooks *hooks = &flow->relay->hooks;
    size_t length = flow->released - flow->written;
    if (!flow->queue.meter || !length)
        return true;
    if (flow->queue.direction == METER_OUTWARD &&
        !meter_upload(flow->queue.meter, hooks->reporter, length, hooks->host, hooks->port))
        return false;
    delay_queue_add(&flow->queue, flow->copy + flow->written, length);
    flow->written = flow->released;
    return true;
}

static void on_readable(int fd, short events, void *owner)
{
    (void)fd, (void)events;
    struct flow *flow = owner;
    struct relay *relay = flow->relay;
    bool may_upload = relay->is_reply_early || relay->read_at_reply != relay->outward.read;
    if (flow == &relay->inward && may_upload && tcp_unread(relay->outward.from))
        relay->hooks.check_jail(relay->hooks.owner);
    if (flow->over)
        return;
    ssize_t count = read_in(flow);
    flow->source_failed = count < 0 ? errno != EAGAIN : count == 0 && flow->source_reset;
    flow->source_ended = flow->source_failed || count == 0;
    flow->read += (uint64_t)MAX(count, 0);
    /*
     * A handshake, or the response to an earlier request, comes when all has been taken. This is decided
     * before the jail has it, and can send more.
     */
    if (flow == &relay->inward && may_upload && count > 0) {
        relay->is_reply_early = relay_progress(relay).waiting > 0;
        relay->read_at_reply = relay->outward.read;
    }
    if (flow->source_ended && flow == &flow->relay->inward)
        note_remote_end(flow->relay);
    if (!flow->source_failed && !(filter(flow, (size_t)MAX(count, 0), count == 0) && meter(flow))) {
        flow->relay->refused = true;
        stop_both(flow);
    } else if (flow->source_ended && !flow->queue.queued) {
        pass_on_end(flow);
    } else {
        flush(flow);
    }
    if (relay->is_fin_held && !relay->hooks.holds_fin(relay->hooks.owner)) {
        relay->is_fin_held = false;
        shutdown(relay->outward.to, SHUT_WR);
    }
}

static void on_writable(int fd, short events, void *owner)
{
    (void)fd, (void)events;
    flush(owner);
}

/* After close(2), queued bytes could be lost unnoticed. No event signals their ACK, so this polls. */
static void on_linger(int fd, short events, void *owner)
{
    (void)fd, (void)events;
    struct relay *relay = owner;
    const struct flow *outward = &relay->outward, *inward = &relay->inward;
    if (tcp_is_flushed(outward->to, outward->complete) &&
        (relay->draining || (outward->complete && inward->complete) ||
         tcp_is_flushed(inward->to, inward->complete))) {
        relay->hooks.ended(relay->hooks.owner);
        return;
    }
    relay->linger_ms += relay->linger_ms < LINGER_LIMIT_MS;
    events_add_for(&relay->linger, relay->linger_ms);
}

static void start_flow(struct flow *flow, struct relay *relay, enum meter_direction direction, int from,
                       int to)
{
    flow->relay = relay;
    flow->from = from;
    flow->to = to;
    flow->pipe[0] = flow->pipe[1] = -1;
    /* The sender has already chosen when to send; to delay again would stall request and reply. */
    setsockopt(to, SOL_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    event_assign(&flow->readable, relay->pool->base, from, EV_READ | EV_PERSIST, on_readable, flow);
    event_assign(&flow->writable, relay->pool->base, to, EV_WRITE, on_writable, flow);
    event_add(&flow->readable, NULL);
    if (meter_applies(&relay->pool->meter, direction))
        delay_queue_open(&flow->queue, &relay->pool->meter, direction, on_writable, flow);
}

struct relay *relay_start(struct relay_pool *pool, int jail, int remote, const struct relay_hooks *hooks)
{
    struct relay *relay = memory_alloc(sizeof *relay);
    *relay = (struct relay){.pool = pool,
                            .hooks = *hooks,
                            .outward = {.reverse = &relay->inward,
                                        .total = &hooks->reporter->unreported.sent_bytes,
                                        .skip = hooks->filter ? 0 : FILTER_SKIP_ALL},
                            .inward = {.reverse = &relay->outward,
                                       .total = &hooks->reporter->unreported.received_bytes,
                                       .skip = hooks->filter_inward ? 0 : FILTER_SKIP_ALL}};
    evtimer_assign(&relay->linger, pool->base, on_linger, relay);
    start_flow(&relay->outward, relay, METER_OUTWARD, jail, remote);
    start_flow(&relay->inward, relay, METER_INWARD, remote, jail);
    return relay;
}

void relay_drain(struct relay *relay)
{
    relay->draining = true;
    stop(&relay->inward);
    tcp_discard(relay->inward.from);
}

void relay_expect_reset(struct relay *relay)
{
    relay->outward.source_reset = true;
}

struct relay_progress relay_progress(const struct relay *relay)
{
    const struct flow *outward = &relay->outward;
    uint64_t unacknowledged = tcp_unacknowledged(outward->to, outward->complete);
    uint64_t taken = outward->moved - MIN(unacknowledged, outward->moved);
    return (struct relay_progress){
        .taken = taken,
        .waiting = outward->read + tcp_unread(outward->from) - taken,
        .is_slowed =
            outward->queue.meter && event_pending(&outward->queue.timer, EV_TIMEOUT, NULL) && !unacknowledged,
        .is_all_sent = outward->complete,
        .before_reset = outward->source_failed ? outward->read - relay->read_at_reply : 0,
        .was_refused = relay->refused,
        .has_passed_fin = relay->inward.complete,
        .remote_has_sent = relay->inward.read > 0,
        .remote_sent_fin = relay->inward.source_ended && !relay->inward.source_failed};
}

/* A socket that is closed with bytes unread sends a reset. */
bool relay_jail_has_read_answer(const struct relay *relay)
{
    const struct flow *outward = &relay->outward;
    if (!relay->answered || outward->source_failed || outward->source_reset)
        return false;
    return relay->inward.complete || !tcp_is_closed(outward->from);
}

static void close_destination(const struct flow *flow)
{
    if (flow->complete)
        close(flow->to);
    else
        tcp_reset(flow->to);
}

struct traffic relay_close(struct relay *relay)
{
    struct traffic traffic = {relay->outward.moved, relay->inward.moved};
    stop_both(&relay->outward);
    event_del(&relay->linger);
    close_destination(&relay->outward);
    close_destination(&relay->inward);
    free(relay);
    return traffic;
}
