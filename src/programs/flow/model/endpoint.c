/* The loopback endpoint for model calls: the side that faces the program. */
#include "programs/flow/model/endpoint.h"

#include <errno.h>
#include <event2/buffer.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "programs/flow/model/forward.h"
#include "programs/flow/model/preauth.h"
#include "programs/flow/model/request.h"
#include "programs/flow/model/stream.h"

/*
 * When the program hangs up, libevent keeps a request that is not yet answered, ignores what is sent on it,
 * and frees it with the reply's end. So only model_endpoint_close has to handle that case.
 */
struct model_call {
    struct model_endpoint *endpoint;
    struct evhttp_request *http;
    const struct upstream *upstream;
    json_t *request;
    struct arena arena;
    struct forward *forward;
    model_replied *replied;
    void *context;
    size_t streamed;
    TAILQ_ENTRY(model_call) link;
};

struct model_endpoint {
    struct arena arena;
    struct upstreams upstreams;
    struct transfers transfers;
    struct evhttp *server;
    struct preauth preauth;
    const char *origin;
    model_requested *requested;
    void *owner;
    TAILQ_HEAD(, model_call) calls;
    size_t call_count;
};

static void free_call(struct model_call *call)
{
    TAILQ_REMOVE(&call->endpoint->calls, call, link);
    call->endpoint->call_count--;
    forward_free(call->forward);
    json_decref(call->request);
    arena_free(&call->arena);
    free(call);
}

static void send_reply(struct evhttp_request *http, const json_t *reply)
{
    AUTO_BUFFER struct buffer body = {0};
    message_add_body(&body, reply);
    const char *type = member_text(reply, "content_type");
    struct evkeyvalq *headers = evhttp_request_get_output_headers(http);
    evhttp_add_header(headers, "Content-Type", *type ? type : "application/octet-stream");
    /* forward.c retries. An SDK's own retries would be extra steps, and a resume would not match them. */
    evhttp_add_header(headers, "X-Should-Retry", "false");
    evbuffer_add(evhttp_request_get_output_buffer(http), buffer_text(&body), body.length);
    evhttp_send_reply(http, (int)json_integer_value(json_object_get(reply, "status")), NULL, NULL);
}

static void send_error(struct evhttp_request *http, int status, const char *reason)
{
    AUTO_JSON json_t *reply = message_error_reply(status, reason);
    send_reply(http, reply);
}

void model_call_answer(struct model_call *call, const json_t *reply)
{
    send_reply(call->http, reply);
    free_call(call);
}

static void send_events(void *owner, const char *bytes, size_t length)
{
    struct model_call *call = owner;
    if (!call->streamed) {
        evhttp_add_header(evhttp_request_get_output_headers(call->http), "Content-Type", MODEL_STREAM_TYPE);
        evhttp_send_reply_start(call->http, 200, NULL);
    }
    struct evbuffer *chunk = evhttp_request_get_output_buffer(call->http);
    evbuffer_add(chunk, bytes, length);
    evhttp_send_reply_chunk(call->http, chunk);
    evbuffer_drain(chunk, evbuffer_get_length(chunk));
    call->streamed += length;
}

/* A stream's HTTP status is already sent, so an error that follows can only be its last event. */
static void end_stream(struct model_call *call, const json_t *reply)
{
    AUTO_BUFFER struct buffer bytes = {0};
    if (message_is_stream(member_text(reply, "content_type"))) {
        message_add_body(&bytes, reply);
        send_events(call, bytes.data + call->streamed, bytes.length - call->streamed);
    } else {
        stream_add_event(&bytes, stream_to_json(reply));
        send_events(call, bytes.data, bytes.length);
    }
    evhttp_send_reply_end(call->http);
}

static void finish_forward(void *owner, json_t *reply, bool is_final)
{
    struct model_call *call = owner;
    bool is_recorded = call->replied(call->context, reply, is_final) == 0;
    AUTO_JSON json_t *shown = is_recorded
                                  ? json_incref(reply)
                                  : message_error_reply(500, "the model's reply could not be recorded");
    if (call->streamed)
        end_stream(call, shown);
    else
        send_reply(call->http, shown);
    free_call(call);
}

void model_call_forward(struct model_call *call, model_replied *replied, void *context)
{
    struct evbuffer *input = evhttp_request_get_input_buffer(call->http);
    struct forward_config config = {
        .upstreams = &call->endpoint->upstreams,
        .upstream = call->upstream,
        .request = call->request,
        .body = (const char *)evbuffer_pullup(input, -1),
        .length = evbuffer_get_length(input),
        .streamed = send_events,
        .finished = finish_forward,
        .owner = call,
    };
    request_list_headers(&config.headers, &call->arena, call->http);
    call->replied = replied;
    call->context = context;
    call->forward = forward_start(&call->endpoint->transfers, &config);
}

static void handle(struct evhttp_request *http, void *argument)
{
    struct model_endpoint *endpoint = argument;
    struct model_call accepted = {.endpoint = endpoint, .http = http};
    struct error err;
    int status = request_accept(&accepted.request, &accepted.upstream, http, &endpoint->upstreams,
                                endpoint->preauth.token, &err);
    if (status) {
        send_error(http, status, err.message);
        return;
    }
    struct model_call *call = memory_alloc(sizeof *call);
    *call = accepted;
    TAILQ_INSERT_TAIL(&endpoint->calls, call, link);
    if (++endpoint->call_count > MODEL_CALLS_MAX) {
        /* SDKs raise a 400 at once, and do not retry it. */
        send_error(http, 400, "too many model calls are in progress; make fewer at once");
        free_call(call);
    } else {
        endpoint->requested(endpoint->owner, call, call->request);
    }
}

static int listen_on_loopback(struct model_endpoint *endpoint, struct event_base *base, struct error *err)
{
    endpoint->server = evhttp_new(base);
    struct evhttp_bound_socket *bound =
        endpoint->server ? evhttp_bind_socket_with_handle(endpoint->server, "127.0.0.1", 0) : NULL;
    struct sockaddr_in address = {0};
    /* Connections inherit TCP_NODELAY, without which a small event waits for the previous one's ACK. */
    if (!bound ||
        getsockname(evhttp_bound_socket_get_fd(bound), (struct sockaddr *)&address,
                    &(socklen_t){sizeof address}) < 0 ||
        setsockopt(evhttp_bound_socket_get_fd(bound), IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) < 0)
        return error_set(err, errno, "listen on 127.0.0.1 for model calls");
    endpoint->origin = arena_printf(&endpoint->arena, "http://127.0.0.1:%d", ntohs(address.sin_port));
    evhttp_set_allowed_methods(endpoint->server, EVHTTP_REQ_GET | EVHTTP_REQ_POST | EVHTTP_REQ_DELETE);
    evhttp_set_max_headers_size(endpoint->server, PREAUTH_HEAD_MAX);
    evhttp_set_max_body_size(endpoint->server, MODEL_REQUEST_MAX);
    /* Otherwise a client that is still sending a body past that gets a reset, and never sees the 413. */
    evhttp_set_flags(endpoint->server, EVHTTP_SERVER_LINGERING_CLOSE);
    evhttp_set_bevcb(endpoint->server, preauth_make_stream, &endpoint->preauth);
    evhttp_set_gencb(endpoint->server, handle, endpoint);
    return 0;
}

static int start(struct model_endpoint *endpoint, struct event_base *base, struct error *err)
{
    if (transfers_open(&endpoint->transfers, base) < 0)
        return error_set(err, 0, "libcurl could not start");
    if (upstreams_read(&endpoint->upstreams, &endpoint->arena, err) < 0)
        return -1;
    unsigned long long bits[3];
    arc4random_buf(bits, sizeof bits);
    endpoint->preauth.token =
        arena_printf(&endpoint->arena, "tooljail-flow-%016llx%016llx%016llx", bits[0], bits[1], bits[2]);
    return listen_on_loopback(endpoint, base, err);
}

int model_endpoint_open(struct model_endpoint **out, struct event_base *base, model_requested *requested,
                        void *owner, struct error *err)
{
    struct model_endpoint *endpoint = memory_alloc(sizeof *endpoint);
    endpoint->requested = requested;
    endpoint->owner = owner;
    TAILQ_INIT(&endpoint->calls);
    if (start(endpoint, base, err) < 0) {
        model_endpoint_close(endpoint);
        return -1;
    }
    *out = endpoint;
    return 0;
}

void model_endpoint_close(struct model_endpoint *endpoint)
{
    if (!endpoint)
        return;
    for (struct model_call *call = TAILQ_FIRST(&endpoint->calls), *next; call; call = next) {
        next = TAILQ_NEXT(call, link);
        if (!evhttp_request_get_connection(call->http))
            evhttp_request_free(call->http);
        free_call(call);
    }
    preauth_close(&endpoint->preauth);
    if (endpoint->server)
        evhttp_free(endpoint->server);
    transfers_close(&endpoint->transfers);
    arena_free(&endpoint->arena);
    free(endpoint);
}

char **model_endpoint_environment(const struct model_endpoint *endpoint, struct arena *arena)
{
    return upstreams_environment(&endpoint->upstreams, arena, endpoint->origin, endpoint->preauth.token);
}
