/* The MCP server: its loop, and the methods of both eras of the protocol. */
#include "programs/mcp/server.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/memory.h"
#include "programs/mcp/task.h"

#define META "io.modelcontextprotocol/"
#define BATCH_VERSION "2025-03-26" /* the only one that has them */

enum {
    TASK_LIMIT = 64,
    LINE_LIMIT = 16 << 20
};

struct server {
    struct backend *backend;
    struct client client;
    struct loop loop;
    struct watch input, signals;
    struct wire_reader reader;
    bool skipping;       /* the rest of a line that is too long */
    bool legacy_elicits; /* what `initialize` said */
    bool ended;
    struct task tasks[TASK_LIMIT];
};

static bool can_elicit(const json_t *capabilities)
{
    const json_t *modes = json_object_get(capabilities, "elicitation");
    return json_is_object(modes) && (json_object_get(modes, "form") || !json_object_get(modes, "url"));
}

static json_t *introduce(const struct server *server)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "These tools work in a jail, under a policy that the user chose. The workdir is %s.",
                  server->backend->workdir);
    return json_pack("{s{s{}} so}", "capabilities", "tools", "instructions", text_json(text.data));
}

static json_t *uncached(json_t *result)
{
    json_object_update_new(result, json_pack("{si ss}", "ttlMs", 0, "cacheScope", "private"));
    return result;
}

static void initialize(struct server *server, const struct client_request *request)
{
    static const char *const versions[] = {"2025-11-25", "2025-06-18", BATCH_VERSION, "2024-11-05"};
    const char *version = versions[0];
    for (size_t i = 0; i < COUNT(versions); i++)
        version = wire_text_is(request->params, "protocolVersion", versions[i]) ? versions[i] : version;
    server->client.version = version;
    server->legacy_elicits = can_elicit(json_object_get(request->params, "capabilities"));
    json_t *result = introduce(server);
    json_object_update_new(
        result, json_pack("{ss so}", "protocolVersion", version, "serverInfo", client_server_info()));
    client_reply(&server->client, request, result);
}

static void discover(struct server *server, const struct client_request *request)
{
    json_t *result = uncached(introduce(server));
    json_object_set_new(result, "supportedVersions", json_pack("[s]", MCP_MODERN_VERSION));
    client_reply(&server->client, request, result);
}

static void ping(struct server *server, const struct client_request *request)
{
    client_reply(&server->client, request, json_object());
}

static void list_tools(struct server *server, const struct client_request *request)
{
    json_t *result = json_pack("{so}", "tools", tools_list());
    client_reply(&server->client, request, request->modern ? uncached(result) : result);
}

static struct task *task_awaiting(struct server *server, const json_t *token, bool modern)
{
    for (struct task *task = server->tasks; task < server->tasks + TASK_LIMIT; task++)
        if (task->request.modern == modern && task_awaits(task, token))
            return task;
    return NULL;
}

/* A yes is for the very call that the user was shown. */
static void resume(struct server *server, const struct tool *tool, const struct client_request *request)
{
    const json_t *params = request->params;
    const json_t *reply = json_object_get(json_object_get(params, "inputResponses"), "allow");
    struct task *task = task_awaiting(server, json_object_get(params, "requestState"), true);
    if (!request->modern || !task || task->tool != tool ||
        !json_equal(json_object_get(params, "arguments"), json_object_get(task->request.params, "arguments")))
        client_refuse(&server->client, request, RPC_INVALID_PARAMS,
                      "this requestState is unknown, used, expired, or another call's; call again without it",
                      NULL);
    else if (reply || !request->can_elicit)
        task_answer(task, reply, request);
    else
        task_ask_again(task, request);
}

static int start(struct server *server, const struct tool *tool, const struct client_request *request,
                 struct error *err)
{
    if (tools_check_arguments(tool, json_object_get(request->params, "arguments"), err) < 0)
        return -1;
    for (struct task *task = server->tasks; task < server->tasks + TASK_LIMIT; task++) {
        if (task->tool)
            continue;
        int socket = backend_connect(server->backend, err);
        if (socket < 0)
            return -1;
        task_start(task, tool, request, socket);
        return 0;
    }
    return error_set(err, 0, "%d calls are in flight; try again when one has ended", TASK_LIMIT);
}

static void call_tool(struct server *server, const struct client_request *request)
{
    const struct tool *tool = tools_find(request->params);
    struct error err;
    if (!tool)
        client_refuse(&server->client, request, RPC_INVALID_PARAMS, "no such tool; see tools/list", NULL);
    else if (json_object_get(request->params, "requestState"))
        resume(server, tool, request);
    else if (start(server, tool, request, &err) < 0)
        client_reply(&server->client, request, tools_failure(err.message));
}

/* Reads the request's era and capabilities, or refuses it. */
static bool read_meta(struct server *server, struct client_request *request, const json_t *message)
{
    const json_t *meta = json_object_get(request->params, "_meta");
    const json_t *version = json_object_get(meta, META "protocolVersion");
    const json_t *capabilities = json_object_get(meta, META "clientCapabilities");
    request->modern = version || wire_text_is(message, "method", "server/discover");
    request->can_elicit = request->modern ? can_elicit(capabilities) : server->legacy_elicits;
    if (!version || wire_text_is(meta, META "protocolVersion", MCP_MODERN_VERSION))
        return true;
    client_refuse(&server->client, request, MCP_UNSUPPORTED_VERSION, "unsupported protocol version",
                  json_pack("{s[s] ss}", "supported", MCP_MODERN_VERSION, "requested",
                            wire_text(meta, META "protocolVersion")));
    return false;
}

static void take_request(struct server *server, struct client_request *request, const json_t *message)
{
    static const struct {
        const char *name;
        void (*answer)(struct server *server, const struct client_request *request);
    } methods[] = {{"initialize", initialize},
                   {"server/discover", discover},
                   {"ping", ping},
                   {"tools/list", list_tools},
                   {"tools/call", call_tool}};
    if (!read_meta(server, request, message))
        return;
    for (size_t i = 0; i < COUNT(methods); i++) {
        if (wire_text_is(message, "method", methods[i].name)) {
            methods[i].answer(server, request);
            return;
        }
    }
    client_refuse(&server->client, request, RPC_UNKNOWN_METHOD, "no such method; this server has only tools",
                  NULL);
}

static void take_notification(struct server *server, const json_t *message)
{
    const json_t *id = json_object_get(json_object_get(message, "params"), "requestId");
    for (struct task *task = server->tasks; task < server->tasks + TASK_LIMIT; task++)
        if (wire_text_is(message, "method", "notifications/cancelled") && json_equal(task->request.id, id))
            task_end(task);
}

static void take_response(struct server *server, const json_t *message)
{
    struct task *task = task_awaiting(server, json_object_get(message, "id"), false);
    if (task)
        task_answer(task, json_object_get(message, "result"), NULL);
}

/* BATCH, unless it is NULL, has counted MESSAGE as open. */
static void take_message(struct server *server, const json_t *message, struct batch *batch)
{
    json_t *id = json_object_get(message, "id");
    const json_t *method = json_object_get(message, "method");
    struct client_request request = {.id = json_is_string(id) || json_is_integer(id) ? id : NULL,
                                     .params = json_object_get(message, "params"),
                                     .batch = batch};
    if (!json_is_string(method) &&
        (json_object_get(message, "result") || json_object_get(message, "error"))) {
        take_response(server, message);
        client_settle(&server->client, batch);
    } else if (!json_is_string(method) || id != request.id) {
        client_refuse(&server->client, &request, RPC_INVALID_REQUEST,
                      "expected one request, with a method and an id", NULL);
    } else if (id) {
        take_request(server, &request, message);
    } else {
        take_notification(server, message);
        client_settle(&server->client, batch);
    }
}

static void take_batch(struct server *server, const json_t *messages)
{
    struct batch *batch = memory_alloc(sizeof *batch);
    *batch = (struct batch){json_array(), json_array_size(messages) + 1};
    for (size_t i = 0; i < json_array_size(messages); i++)
        take_message(server, json_array_get(messages, i), batch);
    client_settle(&server->client, batch);
}

static void refuse_line(struct server *server, int code, const char *why)
{
    client_refuse(&server->client, &(struct client_request){0}, code, why, NULL);
}

static void take_line(struct server *server, const char *line, size_t length)
{
    json_error_t problem;
    AUTO_JSON json_t *message = wire_parse(line, length, &problem);
    const char *version = server->client.version;
    if (!message)
        refuse_line(server, RPC_PARSE_ERROR, problem.text);
    else if (!json_array_size(message) || !version || strcmp(version, BATCH_VERSION) != 0)
        take_message(server, message, NULL);
    else if (json_array_size(message) > TASK_LIMIT)
        refuse_line(server, RPC_INVALID_REQUEST, "a batch has over 64 messages; send them in several");
    else
        take_batch(server, message);
}

static void on_input(void *owner)
{
    struct server *server = owner;
    struct wire_reader *reader = &server->reader;
    ssize_t received = wire_read(reader, STDIN_FILENO);
    if (received == 0 || (received < 0 && errno != EAGAIN)) {
        server->ended = true;
        buffer_add_text(&reader->bytes, "\n"); /* which the last line may lack */
    }
    size_t length;
    for (const char *line; (line = wire_next_line(reader, &length)); server->skipping = false)
        if (!server->skipping && !wire_is_blank(line, length))
            take_line(server, line, length);
    if (reader->bytes.length - reader->taken <= LINE_LIMIT)
        return;
    if (!server->skipping)
        refuse_line(server, RPC_INVALID_REQUEST, "a message is over 16 MiB; write a large file in parts");
    server->skipping = true;
    reader->taken = reader->bytes.length;
}

static void on_signal(void *owner)
{
    ((struct server *)owner)->ended = true;
}

int server_run(struct backend *backend, struct error *err)
{
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigaddset(&ending, SIGHUP);
    sigaddset(&ending, SIGINT);
    AUTO_FD int signals = signalfd(-1, &ending, SFD_CLOEXEC);
    if (signals < 0)
        return error_set(err, errno, "signalfd");
    sigprocmask(SIG_BLOCK, &ending, NULL);

    struct server server = {
        .backend = backend,
        .client.fd = STDOUT_FILENO,
        .input = {.fd = STDIN_FILENO, .events = POLLIN, .ready = on_input, .owner = &server},
        .signals = {.fd = signals, .events = POLLIN, .ready = on_signal, .owner = &server}};
    /* The loop calls the last first. Input comes after the tasks, so that a new one meets no stale readiness.
     */
    loop_add(&server.loop, &server.input);
    loop_add(&server.loop, &server.signals);
    for (size_t i = 0; i < TASK_LIMIT; i++)
        task_init(&server.tasks[i], &server.loop, &server.client, backend);
    int status = 0;
    while (status == 0 && !server.ended && !server.client.error)
        status = loop_turn(&server.loop, err);
    for (size_t i = 0; i < TASK_LIMIT; i++)
        task_end(&server.tasks[i]);
    buffer_free(&server.reader.bytes);
    if (server.client.error && server.client.error != EPIPE)
        return error_set(err, server.client.error, "write to the client");
    return status;
}
