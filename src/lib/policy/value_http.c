/* The items of `network.http`, `network.mocks` and `secrets`, in the form that the schema needs. */
#include "lib/policy/values.h"

#include <string.h>

#include "lib/policy/http.h"
#include "lib/policy/quantity.h"
#include "lib/policy/spelling.h"

/* A closed list, since a misspelled method in a rule that denies would deny nothing. */
static const char *const methods[] = {"GET",     "HEAD",  "POST",     "PUT",       "PATCH",  "DELETE",
                                      "OPTIONS", "TRACE", "PROPFIND", "PROPPATCH", "MKCOL",  "COPY",
                                      "MOVE",    "LOCK",  "UNLOCK",   "REPORT",    "SEARCH", "PURGE"};
static const char *const actions[] = {"allow", "ask", "deny", NULL};

static int parse_method(void *value, const char *text, const struct source *source, struct error *err)
{
    (void)source;
    for (size_t i = 0; i < COUNT(methods); i++) {
        if (strcasecmp(text, methods[i]) == 0) {
            *(const char **)value = methods[i];
            return 0;
        }
    }
    error_format(err, 0, "unknown method '%.80s'", text);
    spelling_suggest(err, text, STRING_LIST(methods));
    return -1;
}

static int parse_text(void *value, const char *text, const struct source *source, struct error *err)
{
    (void)err;
    *(const char **)value = arena_copy(source->arena, text);
    return 0;
}

static int parse_mock_path(void *value, const char *text, const struct source *source, struct error *err)
{
    if (text[0] != '/' && text[0] != '*')
        return error_set(err, 0, "'%.200s' would match no request; a path starts with / or *", text);
    return parse_text(value, text, source, err);
}

static int parse_rule_path(void *value, const char *text, const struct source *source, struct error *err)
{
    const char *error = strchr(text, '?') ? "a query, which rules do not see" : http_target_error(text);
    if (error)
        return error_set(err, 0, "'%.200s' would match no request: it has %s", text, error);
    return parse_mock_path(value, text, source, err);
}

static int parse_switch(void *value, const char *text, const struct source *source, struct error *err)
{
    (void)source;
    *(bool *)value = strcasecmp(text, "true") == 0;
    if (!*(bool *)value && strcasecmp(text, "false") != 0)
        return error_set(err, 0, "'%.80s' is neither true nor false", text);
    return 0;
}

static json_t *format_switch(const void *value)
{
    return *(const bool *)value ? json_true() : NULL;
}

static int parse_status(void *value, const char *text, const struct source *source, struct error *err)
{
    (void)source;
    uint64_t *status = value;
    if (quantity_parse_count(status, text, err) < 0 || *status < 200 || *status > 599)
        return error_set(err, 0, "'%.80s' is not a status from 200 to 599", text);
    return 0;
}

static json_t *format_status(const void *value)
{
    const uint64_t *status = value;
    return *status ? json_integer((json_int_t)*status) : NULL;
}

static int parse_header(void *pair, const char *name, const char *text, const struct source *source,
                        struct error *err)
{
    if (!http_is_token(name))
        return error_set(err, 0, "'%.80s' is not a header's name", name);
    if (!http_is_header_value(text))
        return error_set(err, 0, "the value of %.80s holds a line break or another control character", name);
    if (strcasecmp(name, "Content-Length") == 0 || strcasecmp(name, "Transfer-Encoding") == 0)
        return error_set(err, 0, "%s follows from the body; leave it out", name);
    *(struct variable *)pair =
        (struct variable){arena_copy(source->arena, name), arena_copy(source->arena, text)};
    return 0;
}

/* A secret's name, and where its value comes from, are both names of variables. */
static int parse_secret_name(void *value, const char *name, const char *text, const struct source *source,
                             struct error *err)
{
    struct variable variable;
    if (type_variable.parse_pair(&variable, name, text, source, err) < 0)
        return -1;
    *(const char **)value = variable.name;
    return 0;
}

static int parse_variable_name(void *value, const char *text, const struct source *source, struct error *err)
{
    return parse_secret_name(value, text, "", source, err);
}

static int check_host(const struct network_rule *host, struct error *err)
{
    return host->kind == NETWORK_NAME && !host->name ? error_set(err, 0, "'host' is missing") : 0;
}

static int finish_rule(void *value, struct error *err)
{
    const struct http_rule *rule = value;
    if (rule->upgrade && rule->action == HTTP_ACTION_DENY)
        return error_set(err, 0, "'upgrade' allows something, so it cannot go with 'action: deny'");
    return check_host(&rule->host, err);
}

static bool has_content(const struct mock_reply *reply)
{
    return reply->status || reply->headers.count || reply->body || reply->file;
}

static int finish_reply(void *value, struct error *err)
{
    const struct mock_reply *reply = value;
    if (reply->body && reply->file)
        return error_set(err, 0, "give 'body' or 'file', not both");
    if (reply->drop && has_content(reply))
        return error_set(err, 0, "'drop' sends no reply, so it takes no status, headers, body or file");
    if ((reply->status == 204 || reply->status == 304) && (reply->body || reply->file))
        return error_set(err, 0, "a reply with the status %d has no body", (int)reply->status);
    return 0;
}

static int finish_mock(void *value, struct error *err)
{
    struct mock *mock = value;
    if (mock->replies.count && (has_content(&mock->only) || mock->only.drop || mock->only.delay_ms))
        return error_set(err, 0, "with 'replies', put the status, the body and the like in each reply");
    if (check_host(&mock->host, err) < 0)
        return -1;
    return finish_reply(&mock->only, err);
}

static int finish_secret(void *value, struct error *err)
{
    const struct secret *secret = value;
    if (!secret->from_env == !secret->from_file)
        return error_set(err, 0, "%s needs either 'from_env' or 'from_file'", secret->name);
    if (secret->hosts.count == 0)
        return error_set(err, 0, "%s needs 'hosts', the only ones that will get it", secret->name);
    for (size_t i = 0; i < secret->hosts.count; i++)
        if (secret->hosts.items[i].kind == NETWORK_ANY)
            return error_set(err, 0, "with * in 'hosts', the tool could send %s to a host of its own",
                             secret->name);
    return 0;
}

#define TEXT_TYPE(parser)                                                                                    \
    {                                                                                                        \
        .size = sizeof(const char *), .parse = (parser), .format = value_format_string                       \
    }
static const struct type type_method = TEXT_TYPE(parse_method);
static const struct type type_text = TEXT_TYPE(parse_text);
static const struct type type_rule_path = TEXT_TYPE(parse_rule_path);
static const struct type type_mock_path = TEXT_TYPE(parse_mock_path);
static const struct type type_variable_name = TEXT_TYPE(parse_variable_name);
const struct type type_switch = {.parse = parse_switch, .format = format_switch};
static const struct type type_status = {.parse = parse_status, .format = format_status};
static const struct type type_action = {.kind = TYPE_CHOICE, .choices = actions};
static const struct type type_header = {.kind = TYPE_PAIR,
                                        .size = sizeof(struct variable),
                                        .parse_pair = parse_header,
                                        .format = value_format_variable};
static const struct type type_headers = {.kind = TYPE_MAP, .item = &type_header, .sparse = true};

static const struct field rule_fields[] = {
    {"host", &type_network_rule, offsetof(struct http_rule, host)},
    {"methods", SOME_OF(type_method), offsetof(struct http_rule, methods)},
    {"paths", SOME_OF(type_rule_path), offsetof(struct http_rule, paths)},
    {"action", &type_action, offsetof(struct http_rule, action)},
    {"upgrade", &type_switch, offsetof(struct http_rule, upgrade)},
    {0},
};

/* clang-format off */
#define REPLY_FIELDS(start) \
    {"status", &type_status, (start) + offsetof(struct mock_reply, status)}, \
    {"headers", &type_headers, (start) + offsetof(struct mock_reply, headers)}, \
    {"body", &type_text, (start) + offsetof(struct mock_reply, body)}, \
    {"file", &type_optional_path, (start) + offsetof(struct mock_reply, file)}, \
    {"delay", &type_delay, (start) + offsetof(struct mock_reply, delay_ms)}, \
    {"drop", &type_switch, (start) + offsetof(struct mock_reply, drop)}
/* clang-format on */

static const struct field reply_fields[] = {REPLY_FIELDS(0), {0}};
static const struct type type_reply = {
    .kind = TYPE_SECTION, .size = sizeof(struct mock_reply), .fields = reply_fields, .finish = finish_reply};

static const struct field mock_fields[] = {
    {"host", &type_network_rule, offsetof(struct mock, host)},
    {"method", &type_method, offsetof(struct mock, method)},
    {"path", &type_mock_path, offsetof(struct mock, path)},
    REPLY_FIELDS(offsetof(struct mock, only)),
    {"replies", SOME_OF(type_reply), offsetof(struct mock, replies)},
    {0},
};

static const struct field secret_fields[] = {
    {"from_env", &type_variable_name, offsetof(struct secret, from_env)},
    {"from_file", &type_optional_path, offsetof(struct secret, from_file)},
    {"hosts", SOME_OF(type_network_rule), offsetof(struct secret, hosts)},
    {0},
};

const struct type type_http_rule = {
    .kind = TYPE_SECTION, .size = sizeof(struct http_rule), .fields = rule_fields, .finish = finish_rule};
const struct type type_mock = {
    .kind = TYPE_SECTION, .size = sizeof(struct mock), .fields = mock_fields, .finish = finish_mock};
const struct type type_secret = {.kind = TYPE_SECTION,
                                 .size = sizeof(struct secret),
                                 .fields = secret_fields,
                                 .parse_pair = parse_secret_name,
                                 .finish = finish_secret};
