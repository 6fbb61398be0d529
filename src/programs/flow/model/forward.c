/* Forwards one model call to its server. */
#include "programs/flow/model/forward.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "programs/flow/model/content.h"
#include "programs/flow/model/endpoint.h"
#include "programs/flow/model/stream.h"

enum {
    CONNECT_TIMEOUT_S = 30,
    IDLE_TIMEOUT_S = 900, /* a model may think for many minutes before its first byte */
    BACK_OFF_FIRST_MS = 500,
    WAIT_MAX_MS = 60000,
};

/* What one attempt has received. */
struct forward_attempt {
    CURL *transfer;
    char error[CURL_ERROR_SIZE];
    struct buffer raw;
    size_t taken; /* of `raw`, redacted and in `body` */
    struct buffer body;
    size_t streamed; /* of `body` */
    enum stream_state state;
    bool too_large;
};

struct forward {
    struct forward_config config;
    struct transfers *transfers;
    struct curl_slist *headers;
    struct event *timer;
    int retries;
    struct forward_attempt attempt;
};

static int status_of(const struct forward_attempt *attempt)
{
    long status = 0;
    curl_easy_getinfo(attempt->transfer, CURLINFO_RESPONSE_CODE, &status);
    return (int)status;
}

static const char *header_of(const struct forward_attempt *attempt, const char *name)
{
    struct curl_header *header;
    CURLHcode code = curl_easy_header(attempt->transfer, name, 0, CURLH_HEADER, -1, &header);
    return code == CURLHE_OK ? header->value : "";
}

/* Events are passed on early only in a known dialect, where the last one can be recognized and delayed. */
static bool streams(const struct forward *forward)
{
    return status_of(&forward->attempt) == 200 &&
           message_is_stream(header_of(&forward->attempt, "content-type")) &&
           message_dialect(forward->config.request) != DIALECT_OTHER;
}

static void take_event(struct forward *forward, size_t end)
{
    struct forward_attempt *attempt = &forward->attempt;
    const char *event = attempt->raw.data + attempt->taken;
    AUTO_JSON json_t *data = stream_event_data(event, end - attempt->taken);
    attempt->state = stream_advance(attempt->state, data);
    upstreams_add_redacted(&attempt->body, forward->config.upstreams, event, end - attempt->taken,
                           attempt->state == STREAM_FAILED);
    attempt->taken = end;
}

/* An SDK returns as soon as it sees the last event, so that one is delayed until the reply is recorded. */
static void pass_events_on(struct forward *forward, size_t new_offset)
{
    struct forward_attempt *attempt = &forward->attempt;
    size_t at = new_offset > attempt->taken + 2 ? new_offset - 2 : attempt->taken;
    for (size_t length; (length = stream_event_length(attempt->raw.data + at, attempt->raw.length - at));) {
        at += length;
        take_event(forward, at);
        if (attempt->state != STREAM_OPEN)
            continue;
        forward->config.streamed(forward->config.owner, attempt->body.data + attempt->streamed,
                                 attempt->body.length - attempt->streamed);
        attempt->streamed = attempt->body.length;
    }
}

static size_t receive(char *bytes, size_t size, size_t count, void *argument)
{
    struct forward *forward = argument;
    struct forward_attempt *attempt = &forward->attempt;
    size_t length = size * count, new_offset = attempt->raw.length;
    attempt->too_large = new_offset + length > MODEL_REPLY_MAX;
    if (attempt->too_large)
        return 0;
    buffer_add(&attempt->raw, bytes, length);
    if (streams(forward))
        pass_events_on(forward, new_offset);
    return length;
}

/* The program must not inherit a connection. */
static int close_on_exec(void *argument, curl_socket_t fd, curlsocktype purpose)
{
    (void)argument, (void)purpose;
    return fcntl(fd, F_SETFD, FD_CLOEXEC) < 0 ? CURL_SOCKOPT_ERROR : CURL_SOCKOPT_OK;
}

static void end_attempt(struct forward *forward)
{
    if (forward->attempt.transfer) {
        curl_multi_remove_handle(forward->transfers->multi, forward->attempt.transfer);
        curl_easy_cleanup(forward->attempt.transfer);
    }
    buffer_free(&forward->attempt.raw);
    buffer_free(&forward->attempt.body);
    forward->attempt = (struct forward_attempt){0};
}

static void finish(struct forward *forward, json_t *reply, bool is_final)
{
    forward->config.finished(forward->config.owner, reply, is_final);
    json_decref(reply);
}

/* libcurl follows no redirect unless told to. */
static bool start_transfer(struct forward *forward)
{
    const struct forward_config *config = &forward->config;
    CURL *transfer = forward->attempt.transfer = curl_easy_init();
    AUTO_BUFFER struct buffer url = {0};
    buffer_printf(&url, "%s%s", config->upstream->url, member_text(config->request, "path"));
    if (member_is(config->request, "method", "POST")) {
        curl_easy_setopt(transfer, CURLOPT_POSTFIELDSIZE, (long)config->length);
        curl_easy_setopt(transfer, CURLOPT_POSTFIELDS, config->length ? config->body : "");
    }
    curl_easy_setopt(transfer, CURLOPT_CUSTOMREQUEST, member_text(config->request, "method"));
    curl_easy_setopt(transfer, CURLOPT_URL, url.data);
    curl_easy_setopt(transfer, CURLOPT_HTTPHEADER, forward->headers);
    curl_easy_setopt(transfer, CURLOPT_ACCEPT_ENCODING, "");
    curl_easy_setopt(transfer, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(transfer, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(transfer, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
    curl_easy_setopt(transfer, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(transfer, CURLOPT_LOW_SPEED_TIME, (long)IDLE_TIMEOUT_S);
    curl_easy_setopt(transfer, CURLOPT_SOCKOPTFUNCTION, close_on_exec);
    curl_easy_setopt(transfer, CURLOPT_ERRORBUFFER, forward->attempt.error);
    curl_easy_setopt(transfer, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(transfer, CURLOPT_WRITEDATA, forward);
    curl_easy_setopt(transfer, CURLOPT_PRIVATE, forward);
    if (config->upstreams->ca_bundle)
        curl_easy_setopt(transfer, CURLOPT_CAINFO, config->upstreams->ca_bundle);
    return curl_multi_add_handle(forward->transfers->multi, transfer) == CURLM_OK;
}

static void start_attempt(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct forward *forward = argument;
    const struct model_api *api = forward->config.upstream->api;
    if (forward->config.upstream->needs_key) {
        AUTO_BUFFER struct buffer reason = {0};
        buffer_printf(&reason, "there is no key; set %s or %s for tooljail-flow", api->key_variable,
                      api->url_variables[0]);
        finish(forward, message_error_reply(401, reason.data), false);
    } else if (!forward->headers || !start_transfer(forward)) {
        finish(forward, message_error_reply(500, "libcurl could not start the call"), false);
    }
}

/* The server's Retry-After, or else an exponential back-off, with jitter to separate parallel calls. */
static double wait_ms(const struct forward *forward)
{
    const struct forward_attempt *attempt = &forward->attempt;
    const char *precise = header_of(attempt, "retry-after-ms"), *after = header_of(attempt, "retry-after");
    curl_off_t seconds = 0;
    if (isdigit((unsigned char)*precise))
        return strtod(precise, NULL);
    /* libcurl gives 0 also for what it cannot read. */
    if (curl_easy_getinfo(attempt->transfer, CURLINFO_RETRY_AFTER, &seconds) == CURLE_OK &&
        (seconds > 0 || strcmp(after, "0") == 0))
        return (double)seconds * 1000;
    uint32_t ms = (uint32_t)BACK_OFF_FIRST_MS << forward->retries;
    ms = ms < WAIT_MAX_MS ? ms : WAIT_MAX_MS;
    return ms - arc4random_uniform(ms / 4);
}

/* Returns whether another attempt follows. None can once the program has seen a part of this one. */
static bool retry(struct forward *forward)
{
    double wait = wait_ms(forward);
    if (forward->retries >= forward->config.upstreams->retries || forward->attempt.streamed ||
        forward->attempt.too_large || !(wait >= 0 && wait <= WAIT_MAX_MS) ||
        strcmp(header_of(&forward->attempt, "x-should-retry"), "false") == 0)
        return false;
    long ms = (long)wait;
    if (evtimer_add(forward->timer, (&(struct timeval){ms / 1000, ms % 1000 * 1000})) < 0)
        return false;
    forward->retries++;
    end_attempt(forward);
    return true;
}

/* Where a body ends with its connection, only its contents tell that it was cut short. */
static bool is_cut_short(const struct forward *forward)
{
    const struct forward_attempt *attempt = &forward->attempt;
    if (streams(forward))
        return attempt->state == STREAM_OPEN;
    if (status_of(attempt) != 200 || !strcasestr(header_of(attempt, "content-type"), MODEL_JSON_TYPE))
        return false;
    /* jansson's position stops short of a character that is cut in two. */
    const char *bytes = buffer_text(&attempt->raw);
    size_t length = attempt->raw.length - text_unfinished(bytes, attempt->raw.length);
    json_error_t error;
    AUTO_JSON json_t *body = message_parse(bytes, length, &error);
    return !body && (size_t)error.position + 1 >= length;
}

/* Why the attempt brought no reply that can be passed on; NULL if it did. */
static const char *failure_reason(const struct forward *forward, CURLcode result)
{
    const struct forward_attempt *attempt = &forward->attempt;
    if (attempt->too_large)
        return "the reply is larger than can be recorded; ask for less than 64 MiB";
    if (result != CURLE_OK)
        return *attempt->error ? attempt->error : curl_easy_strerror(result);
    if (status_of(attempt) / 100 == 3)
        return "it redirects, and the key is sent nowhere else; correct the base URL";
    return is_cut_short(forward) ? "the reply broke off" : NULL;
}

static bool is_busy(int status)
{
    return status == 408 || status == 409 || status == 429 || status >= 500;
}

/* Whether a person can fix it without changing the request: a bad key, an unpaid bill, a wrong base URL. */
static bool is_setup_error(int status, const char *body)
{
    return (status >= 401 && status <= 407) || (status == 400 && strstr(body, "credit balance"));
}

static void finish_with_failure(struct forward *forward, const char *error)
{
    AUTO_BUFFER struct buffer reason = {0};
    buffer_printf(&reason, "the %s server gave no answer: ", forward->config.upstream->api->name);
    upstreams_add_redacted(&reason, forward->config.upstreams, error, strlen(error), true);
    finish(forward, message_error_reply(502, reason.data), false);
}

static void handle_response(struct forward *forward, CURLcode result)
{
    struct forward_attempt *attempt = &forward->attempt;
    int status = status_of(attempt);
    if (streams(forward) && attempt->taken < attempt->raw.length)
        take_event(forward, attempt->raw.length);
    const char *error = failure_reason(forward, result);
    bool busy = is_busy(status) || attempt->state == STREAM_FAILED;
    if ((error || busy) && status / 100 != 3 && retry(forward))
        return;
    if (error) {
        finish_with_failure(forward, error);
        return;
    }

    AUTO_BUFFER struct buffer type = {0};
    const char *claimed = header_of(attempt, "content-type");
    upstreams_add_redacted(&type, forward->config.upstreams, claimed, strlen(claimed), false);
    upstreams_add_redacted(&attempt->body, forward->config.upstreams,
                           buffer_text(&attempt->raw) + attempt->taken, attempt->raw.length - attempt->taken,
                           status >= 400);
    json_t *reply = message_reply(status, buffer_text(&type), attempt->body.data, attempt->body.length);
    model_reply_count(reply, forward->config.request);
    finish(forward, reply, !busy && !is_setup_error(status, buffer_text(&attempt->body)));
}

/* NULL if any line could not be added. */
static struct curl_slist *make_headers(const struct forward_config *config)
{
    struct curl_slist *list = curl_slist_append(NULL, "Content-Type: " MODEL_JSON_TYPE);
    bool whole = list && curl_slist_append(list, "Expect:");
    for (size_t i = 0; whole && i < config->headers.count; i++)
        whole = curl_slist_append(list, config->headers.items[i]);
    if (whole && (!config->upstream->credential || curl_slist_append(list, config->upstream->credential)))
        return list;
    curl_slist_free_all(list);
    return NULL;
}

struct forward *forward_start(struct transfers *transfers, const struct forward_config *config)
{
    /* The event lies in the same block, so that there is no way to fail. */
    struct forward *forward = memory_alloc(sizeof *forward + event_get_struct_event_size());
    *forward = (struct forward){.config = *config,
                                .transfers = transfers,
                                .headers = make_headers(config),
                                .timer = (struct event *)(forward + 1)};
    evtimer_assign(forward->timer, transfers->base, start_attempt, forward);
    event_active(forward->timer, EV_TIMEOUT, 0);
    return forward;
}

void forward_free(struct forward *forward)
{
    if (!forward)
        return;
    end_attempt(forward);
    event_del(forward->timer);
    curl_slist_free_all(forward->headers);
    free(forward);
}

static void drive(evutil_socket_t fd, short what, void *argument)
{
    struct transfers *transfers = argument;
    int count, ready = (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0);
    curl_multi_socket_action(transfers->multi, what & EV_TIMEOUT ? CURL_SOCKET_TIMEOUT : fd, ready, &count);
    for (const CURLMsg *message; (message = curl_multi_info_read(transfers->multi, &count));) {
        void *forward;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &forward);
        handle_response(forward, message->data.result);
    }
}

static int watch_socket(CURL *transfer, curl_socket_t fd, int wanted, void *argument, void *previous)
{
    (void)transfer;
    struct transfers *transfers = argument;
    if (previous)
        event_free(previous);
    if (wanted == CURL_POLL_REMOVE)
        return 0;
    int what = EV_PERSIST | (wanted & CURL_POLL_IN ? EV_READ : 0) | (wanted & CURL_POLL_OUT ? EV_WRITE : 0);
    struct event *watch = event_new(transfers->base, fd, (short)what, drive, transfers);
    curl_multi_assign(transfers->multi, fd, watch);
    return watch ? event_add(watch, NULL) : -1;
}

static int set_timer(CURLM *multi, long ms, void *argument)
{
    (void)multi;
    struct transfers *transfers = argument;
    if (ms < 0)
        return evtimer_del(transfers->timer);
    return evtimer_add(transfers->timer, (&(struct timeval){ms / 1000, ms % 1000 * 1000}));
}

int transfers_open(struct transfers *transfers, struct event_base *base)
{
    *transfers = (struct transfers){base, NULL, evtimer_new(base, drive, transfers)};
    if (!transfers->timer || curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK ||
        !(transfers->multi = curl_multi_init()))
        return -1;
    curl_multi_setopt(transfers->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(transfers->multi, CURLMOPT_SOCKETDATA, transfers);
    curl_multi_setopt(transfers->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(transfers->multi, CURLMOPT_TIMERDATA, transfers);
    return 0;
}

void transfers_close(struct transfers *transfers)
{
    if (transfers->multi) {
        curl_multi_cleanup(transfers->multi);
        curl_global_cleanup();
    }
    if (transfers->timer)
        event_free(transfers->timer);
}
