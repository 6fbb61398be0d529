/* The program's connections, and the form of the answers. What each method does is in methods.c. */
#include "programs/flow/program_socket.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/result/notices.h"
#include "lib/rpc/output.h"
#include "lib/rpc/socket.h"
#include "programs/flow/channel.h"
#include "programs/flow/run.h"

struct program_connection {
    LIST_ENTRY(program_connection) link;
    struct run *run;
    struct channel channel;
    struct rpc_connection rpc;
    bool half_closed; /* it sends no more, but still wants its answers */
};

struct run *program_socket_run_of(const struct rpc_request *request)
{
    return ((struct program_connection *)request->connection->owner)->run;
}

static void close_if_idle(void *owner)
{
    struct program_connection *connection = owner;
    if (connection->rpc.held)
        return;
    if (!connection->channel.stream) {
        LIST_REMOVE(connection, link);
        free(connection);
    } else if (connection->half_closed) {
        channel_finish(&connection->channel);
    }
}

/* Frees FIELDS. */
static void notify(const struct step_waiter *waiter, const json_t *result, const char *type, json_t *fields)
{
    char time[TIMESTAMP_SIZE];
    json_object_update_new(fields, json_pack("{ss ss}", "id", member_text(result, "id"), "type", type));
    json_object_update_missing_new(fields, json_pack("{ss}", "time", clock_format(time, clock_unix_ms())));
    rpc_send_event(&waiter->request, fields);
}

/* The head and the tail. `read_output` has what lies between. */
static void send_output(const struct step_waiter *waiter, const json_t *result, size_t index)
{
    const json_t *stream = json_object_get(result, output_names[index]);
    AUTO_BUFFER struct buffer kept = {0};
    member_add_bytes(&kept, stream);
    size_t head = MIN(member_count(stream, "head_bytes"), kept.length);
    if (head)
        notify(waiter, result, "output", output_event(index, 0, kept.data, head));
    if (head < kept.length)
        notify(waiter, result, "output",
               output_event(index, output_tail_offset(stream), kept.data + head, kept.length - head));
}

/* From the result, never live, so that a resumed program sees what the first one saw. */
static void send_events(const struct step_waiter *waiter, json_t *result)
{
    const json_t *violations = json_object_get(result, "violations");
    for (size_t i = 0; i < OUTPUT_STREAMS; i++)
        send_output(waiter, result, i);
    for (size_t i = 0; i < json_array_size(violations); i++)
        notify(waiter, result, "violation", json_copy(json_array_get(violations, i)));
    const json_t *notices = json_object_get(result, "notices");
    for (size_t i = 0; i < json_array_size(notices); i++)
        notify(waiter, result, "notice", notice_to_event(json_copy(json_array_get(notices, i))));
    notify(waiter, result, "result", json_copy(result));
}

static void answer(const struct step_waiter *waiter, const json_t *reply)
{
    json_t *result = json_object_get(reply, "result");
    AUTO_JSON json_t *marked = NULL;
    if (result && waiter->is_repeat && !output_predates_keeping(result))
        marked = output_mark_replayed(result);
    if (marked)
        result = marked;
    if (result && waiter->wants_events)
        send_events(waiter, result);
    if (result)
        rpc_answer(&waiter->request, output_answer(result, waiter->wants_status));
    else
        rpc_respond(&waiter->request, "error", json_incref(json_object_get(reply, "error")));
}

void program_socket_answer(struct step_waiter **waiters, const json_t *reply)
{
    for (struct step_waiter *waiter; (waiter = *waiters); free(waiter)) {
        *waiters = waiter->next;
        if (reply && waiter->request.id)
            answer(waiter, reply);
        rpc_release(&waiter->request);
    }
}

static void send_message(void *connection, const json_t *message)
{
    channel_send(&((struct program_connection *)connection)->channel, message);
}

/* Not PARAM_TEXTS, which refuses a NUL and many labels: a resume must take what its run once took. */
static bool admit(const struct rpc_request *request, const struct rpc_method *method)
{
    (void)method;
    json_t *labels = json_object_get(request->params, "labels");
    bool valid = !labels || json_is_null(labels) || json_is_object(labels);
    for (void *at = json_object_iter(labels); at; at = json_object_iter_next(labels, at))
        valid &= json_is_string(json_object_iter_value(at));
    if (!valid)
        rpc_refuse(request, RPC_INVALID_PARAMS, NULL, "labels: expected an object of strings");
    return valid;
}

static const struct rpc_protocol protocol = {.methods = flow_methods,
                                             .hint = "see tooljail-flow(1)",
                                             .send = send_message,
                                             .admit = admit,
                                             .idle = close_if_idle};

/* A halting run ignores requests: its program is being ended, and sends them again when it is resumed. */
static void on_line(void *owner, const char *line, size_t length)
{
    struct program_connection *connection = owner;
    if (!connection->run->outcome.state)
        rpc_receive(&connection->rpc, line, length);
}

static void on_ended(void *owner, bool broken)
{
    struct program_connection *connection = owner;
    connection->half_closed = true;
    if (broken)
        channel_close(&connection->channel);
    close_if_idle(connection);
}

static void on_accept(struct evconnlistener *listener, int fd, struct sockaddr *address, int length,
                      void *owner)
{
    (void)listener, (void)address, (void)length;
    struct run *run = owner;
    struct program_connection *connection = memory_alloc(sizeof *connection);
    connection->run = run;
    connection->rpc = (struct rpc_connection){.protocol = &protocol, .owner = connection};
    connection->channel.lines =
        (struct rpc_lines){.max = RPC_LINE_MAX, .received = on_line, .owner = connection};
    connection->channel.ended = on_ended;
    LIST_INSERT_HEAD(&run->server.connections, connection, link);
    channel_open(&connection->channel, run->session->base, fd);
}

static void on_accept_error(struct evconnlistener *listener, void *run)
{
    struct error err;
    error_format(&err, EVUTIL_SOCKET_ERROR(), "take a connection from the program");
    error_append(&err, "raise ulimit -n, or have it open fewer at once");
    evconnlistener_disable(listener);
    run_fail(run, &err);
}

int program_socket_open(struct run *run, struct error *err)
{
    struct program_socket *server = &run->server;
    struct flow_session *session = run->session;
    server->keys = json_object();
    if (session->replaying)
        server->name = arena_printf(&run->arena, "replay-%d" RPC_FLOW_SUFFIX, getpid());
    else
        server->name = arena_printf(&run->arena, "socket%s" RPC_FLOW_SUFFIX, strchrnul(run->history.id, '.'));
    server->path = run_dir_socket_path(&session->run_dir, &run->arena, server->name, err);
    unlink(server->name);
    int fd;
    if (!server->path || (fd = rpc_listen(server->name, 0600, err)) < 0)
        return -1;
    server->listener = evconnlistener_new(session->base, on_accept, run,
                                          LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd);
    evconnlistener_set_error_cb(server->listener, on_accept_error);
    return 0;
}

void program_socket_close(struct program_socket *server)
{
    for (struct program_connection *connection = LIST_FIRST(&server->connections), *next; connection;
         connection = next) {
        next = LIST_NEXT(connection, link);
        channel_close(&connection->channel);
        free(connection);
    }
    if (server->listener) {
        evconnlistener_free(server->listener);
        unlink(server->name);
    }
    json_decref(server->keys);
}
