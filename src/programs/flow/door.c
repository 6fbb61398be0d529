/* The program's connections, and the form of the answers. What each method does is in methods.c. */
#include "programs/flow/door.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/result/notices.h"
#include "lib/rpc/output.h"
#include "programs/flow/channel.h"
#include "programs/flow/methods.h"
#include "programs/flow/run.h"

struct visitor {
    LIST_ENTRY(visitor) link;
    struct run *run;
    struct channel channel;
    size_t tickets;
    bool silent; /* it has half-closed, and still wants its answers */
};

static void reconsider(struct visitor *visitor)
{
    if (visitor->tickets)
        return;
    if (!visitor->channel.stream) {
        LIST_REMOVE(visitor, link);
        free(visitor);
    } else if (visitor->silent) {
        channel_finish(&visitor->channel);
    }
}

/* Frees FIELDS. */
static void notify(const struct ticket *ticket, const json_t *result, const char *type, json_t *fields)
{
    char time[TIMESTAMP_SIZE];
    json_object_update_new(
        fields, json_pack("{ss ss sO?}", "id", wire_text(result, "id"), "type", type, "request", ticket->id));
    json_object_update_missing_new(fields, json_pack("{ss}", "time", clock_format(time, clock_unix_ms())));
    channel_send(&ticket->visitor->channel,
                 json_pack("{ss ss so}", "jsonrpc", "2.0", "method", "event", "params", fields));
}

static void tell_bytes(const struct ticket *ticket, const json_t *result, const char *name, uint64_t offset,
                       const char *bytes, size_t length)
{
    if (!length)
        return;
    json_t *fields = json_pack("{ss sI}", "stream", name, "offset", (json_int_t)offset);
    json_object_update_new(fields, wire_bytes(bytes, length));
    notify(ticket, result, "output", fields);
}

/* The head and the tail. `read_output` has what lies between. */
static void tell_output(const struct ticket *ticket, const json_t *result, const char *name)
{
    const json_t *stream = json_object_get(result, name);
    AUTO_BUFFER struct buffer kept = {0};
    wire_add_bytes(&kept, stream);
    size_t head = MIN(wire_count(stream, "head_bytes"), kept.length);
    tell_bytes(ticket, result, name, 0, buffer_text(&kept), head);
    tell_bytes(ticket, result, name, output_tail_offset(stream), buffer_text(&kept) + head,
               kept.length - head);
}

/* From the result, never live, so that a resumed program sees what the first one saw. */
static void tell_events(const struct ticket *ticket, json_t *result)
{
    const json_t *violations = json_object_get(result, "violations");
    for (size_t i = 0; i < OUTPUT_STREAMS; i++)
        tell_output(ticket, result, output_names[i]);
    for (size_t i = 0; i < json_array_size(violations); i++)
        notify(ticket, result, "violation", json_copy(json_array_get(violations, i)));
    const json_t *notices = json_object_get(result, "notices");
    for (size_t i = 0; i < json_array_size(notices); i++)
        notify(ticket, result, "notice", notice_to_event(json_copy(json_array_get(notices, i))));
    notify(ticket, result, "result", json_copy(result));
}

static void answer(const struct ticket *ticket, const json_t *reply)
{
    json_t *result = json_object_get(reply, "result");
    AUTO_JSON json_t *marked = NULL;
    if (result && ticket->is_repeat && !output_predates_keeping(result))
        marked = output_mark_replayed(result);
    if (marked)
        result = marked;
    if (result && ticket->wants_events)
        tell_events(ticket, result);
    json_t *value = !result                ? json_incref(json_object_get(reply, "error"))
                    : ticket->wants_status ? json_pack("{ss ss sO}", "state", "done", "id",
                                                       wire_text(result, "id"), "result", result)
                                           : json_incref(result);
    channel_send(&ticket->visitor->channel, json_pack("{ss sO so}", "jsonrpc", "2.0", "id", ticket->id,
                                                      result ? "result" : "error", value));
}

void door_answer(struct ticket **tickets, const json_t *reply)
{
    for (struct ticket *ticket; (ticket = *tickets); free(ticket)) {
        *tickets = ticket->next;
        if (reply && ticket->id)
            answer(ticket, reply);
        json_decref(ticket->id);
        ticket->visitor->tickets--;
        reconsider(ticket->visitor);
    }
}

/* A halting run takes nothing more: its program is being ended, and will ask again. */
static void on_message(void *owner, json_t *message, const char *problem)
{
    struct visitor *visitor = owner;
    if (visitor->run->verdict.state)
        return;
    bool is_request = wire_text_is(message, "jsonrpc", "2.0") && *wire_text(message, "method");
    json_t *id = json_object_get(message, "id");
    struct ticket *ticket = memory_alloc(sizeof *ticket);
    *ticket = (struct ticket){.visitor = visitor, .id = json_incref(id || is_request ? id : json_null())};
    visitor->tickets++;
    struct error err;
    if (!message)
        (void)rpc_error(&err, RPC_PARSE_ERROR, "not JSON: %s", problem);
    else if (!is_request)
        (void)rpc_error(&err, RPC_INVALID_REQUEST,
                        "a request is one object, with \"jsonrpc\": \"2.0\" and a method");
    else if (methods_take(visitor->run, ticket, message, &err) == 0)
        return;
    AUTO_JSON json_t *refusal =
        json_pack("{s{si so}}", "error", "code", err.code, "message", text_json(err.message));
    door_answer(&ticket, refusal);
}

static void on_ended(void *owner, bool broken)
{
    struct visitor *visitor = owner;
    visitor->silent = true;
    if (broken)
        channel_close(&visitor->channel);
    reconsider(visitor);
}

static void on_arrival(struct evconnlistener *listener, int fd, struct sockaddr *address, int length,
                       void *owner)
{
    (void)listener, (void)address, (void)length;
    struct run *run = owner;
    struct visitor *visitor = memory_alloc(sizeof *visitor);
    visitor->run = run;
    visitor->channel = (struct channel){
        .line_max = CHANNEL_REQUEST_MAX, .received = on_message, .ended = on_ended, .owner = visitor};
    LIST_INSERT_HEAD(&run->door.visitors, visitor, link);
    channel_open(&visitor->channel, run->session->base, fd);
}

static void on_trouble(struct evconnlistener *listener, void *run)
{
    struct error err;
    error_format(&err, EVUTIL_SOCKET_ERROR(), "take a connection from the program");
    error_append(&err, "raise ulimit -n, or have it open fewer at once");
    evconnlistener_disable(listener);
    run_fail(run, &err);
}

int door_open(struct run *run, struct error *err)
{
    struct door *door = &run->door;
    struct session *session = run->session;
    door->keys = json_object();
    door->name = session->replaying ? arena_printf(&run->arena, "replay-%d" WIRE_FLOW_SUFFIX, getpid())
                                    : arena_printf(&run->arena, "socket%s" WIRE_FLOW_SUFFIX,
                                                   strchrnul(run->history.id, '.'));
    door->path = place_socket_path(&session->place, &run->arena, door->name, err);
    unlink(door->name);
    int fd = door->path ? wire_listen(door->name, 0600, err) : -1;
    if (fd < 0)
        return -1;
    door->listener = evconnlistener_new(session->base, on_arrival, run,
                                        LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd);
    evconnlistener_set_error_cb(door->listener, on_trouble);
    return 0;
}

void door_close(struct door *door)
{
    for (struct visitor *visitor = LIST_FIRST(&door->visitors), *next; visitor; visitor = next) {
        next = LIST_NEXT(visitor, link);
        channel_close(&visitor->channel);
        free(visitor);
    }
    if (door->listener) {
        evconnlistener_free(door->listener);
        unlink(door->name);
    }
    json_decref(door->keys);
}
