/* Authenticates and validates an HTTP request as a model call. */
#include "programs/flow/model/request.h"

#include <event2/buffer.h>
#include <openssl/crypto.h>
#include <string.h>

#include "programs/flow/model/message.h"

/* No other header leaves this machine. Only those that change the answer are part of the request. */
static const struct {
    const char *name;
    bool recorded;
} passed_headers[] = {
    {"anthropic-beta", true},       {"anthropic-version", true}, {"openai-beta", true},
    {"openai-organization", false}, {"openai-project", false},   {"user-agent", false},
};

static const char *header(struct evhttp_request *http, const char *name)
{
    const char *value = evhttp_find_header(evhttp_request_get_input_headers(http), name);
    return value && !strpbrk(value, "\r\n") ? value : "";
}

/* Takes the same time wherever the first difference is. The token's length is no secret. */
static bool is_token(const char *offered, const char *token)
{
    return strlen(offered) == strlen(token) && CRYPTO_memcmp(offered, token, strlen(token)) == 0;
}

bool request_has_token(const char *head, size_t length, const char *token)
{
    AUTO_ARENA struct arena arena = {0};
    for (char *rest = arena_copy_n(&arena, head, length); rest;)
        if (is_token(strsep(&rest, ": \t\r\n"), token))
            return true;
    return false;
}

static bool is_authorized(struct evhttp_request *http, const char *token)
{
    static const char scheme[] = "Bearer ";
    const char *authorization = header(http, "authorization");
    return is_token(header(http, "x-api-key"), token) ||
           (strncasecmp(authorization, scheme, strlen(scheme)) == 0 &&
            is_token(authorization + strlen(scheme), token));
}

/* Whether PATH, appended to a base URL, stays beneath that URL, however the server decodes it. */
static bool stays_beneath(const char *path)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~/:%?&=,+[]";
    if (path[0] != '/' || path[strspn(path, allowed)])
        return false;
    size_t length;
    AUTO_ARENA struct arena arena = {0};
    AUTO_FREE char *decoded = evhttp_uridecode(arena_copy_n(&arena, path, strcspn(path, "?")), 0, &length);
    return decoded && strlen(decoded) == length && !strstr(decoded, "..") && !strstr(decoded, "//") &&
           !strpbrk(decoded, "\\%");
}

static json_t *sorted(const json_t *value)
{
    AUTO_FREE char *text = json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS);
    return text ? json_loads(text, JSON_ALLOW_NUL, NULL) : NULL;
}

static json_t *describe(struct evhttp_request *http, const char *api, const char *path, json_t *body)
{
    enum evhttp_cmd_type command = evhttp_request_get_command(http);
    const char *method = command == EVHTTP_REQ_POST ? "POST" : "DELETE";
    if (command == EVHTTP_REQ_GET)
        method = "GET";
    json_t *headers = json_object();
    for (size_t i = 0; i < COUNT(passed_headers); i++)
        if (passed_headers[i].recorded && *header(http, passed_headers[i].name))
            json_object_set_new(headers, passed_headers[i].name,
                                text_json(header(http, passed_headers[i].name)));
    AUTO_JSON json_t *request = json_pack("{s:s, s:s, s:s, s:o, s:O}", "api", api, "method", method, "path",
                                          path, "headers", headers, "body", body);
    return sorted(request);
}

static int reject(int status, struct error *err, const char *reason)
{
    error_format(err, 0, "%s", reason);
    return status;
}

int request_accept(json_t **out, const struct upstream **upstream, struct evhttp_request *http,
                   const struct upstreams *upstreams, const char *token, struct error *err)
{
    if (!is_authorized(http, token))
        return reject(401, err, REQUEST_WRONG_TOKEN);
    const char *target = evhttp_request_get_uri(http), *path = NULL;
    for (size_t i = 0; i < UPSTREAM_COUNT && !path; i++) {
        *upstream = &upstreams->items[i];
        const char *prefix = (*upstream)->api->prefix;
        path = strncmp(target, prefix, strlen(prefix)) == 0 ? target + strlen(prefix) : NULL;
    }
    if (!path || !stays_beneath(path))
        return reject(404, err, "the path is not a plain one beneath OPENAI_BASE_URL or ANTHROPIC_BASE_URL");

    struct evbuffer *input = evhttp_request_get_input_buffer(http);
    size_t length = evbuffer_get_length(input);
    json_error_t error;
    AUTO_JSON json_t *body =
        length ? message_parse((char *)evbuffer_pullup(input, -1), length, &error) : json_null();
    if (!body) {
        error_format(err, 0, "only JSON can be recorded, and this body is not: %s", error.text);
        return 400;
    }
    *out = describe(http, (*upstream)->api->name, path, body);
    return *out ? 0 : reject(400, err, "the body is nested too deeply");
}

void request_list_headers(struct string_list *out, struct arena *arena, struct evhttp_request *http)
{
    for (size_t i = 0; i < COUNT(passed_headers); i++) {
        const char *name = passed_headers[i].name, *value = header(http, name);
        if (*value)
            LIST_ADD(arena, out, arena_printf(arena, "%s: %s", name, value));
    }
}
