/* The servers behind the endpoint and their keys. */
#include "programs/flow/model/upstream.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/text.h"

/* Local servers take any word as a key, such as "ollama" or "x". Redacting that would garble replies. */
enum {
    SECRET_MIN = 16,
    SECRET_MIN_IN_ERROR = 4,
    RETRIES_DEFAULT = 5,
    RETRIES_MAX = 20,
};

static const struct model_api apis[UPSTREAM_COUNT] = {
    {"openai",
     "/openai/v1",
     {"OPENAI_BASE_URL", "OPENAI_API_BASE"},
     "https://api.openai.com/v1",
     "OPENAI_API_KEY",
     "Authorization: Bearer",
     NULL},
    {"anthropic",
     "/anthropic",
     {"ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"},
     "https://api.anthropic.com",
     "ANTHROPIC_API_KEY",
     "x-api-key:",
     "ANTHROPIC_AUTH_TOKEN"},
};

static const char *const secret_variables[] = {
    "OPENAI_API_KEY",          "OPENAI_KEY",           "OPENAI_ADMIN_KEY",
    "OPENAI_ADMIN_API_KEY",    "CODEX_API_KEY",        "ANTHROPIC_API_KEY",
    "ANTHROPIC_KEY",           "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_ADMIN_KEY",
    "ANTHROPIC_ADMIN_API_KEY", "CLAUDE_API_KEY",       "CLAUDE_CODE_OAUTH_TOKEN",
};

static bool is_named(const char *entry, const char *name)
{
    return strncmp(entry, name, strlen(name)) == 0 && entry[strlen(name)] == '=';
}

/* Without the white space that a pasted value or an .env file with CRLF leaves. NULL if unset or empty. */
static char *lookup(struct arena *arena, const char *name)
{
    static const char space[] = " \t\r\n";
    const char *value = getenv(name);
    if (!value)
        return NULL;
    value += strspn(value, space);
    size_t length = strlen(value);
    while (length && strchr(space, value[length - 1]))
        length--;
    return length ? arena_copy_n(arena, value, length) : NULL;
}

static bool is_base_url(const char *url)
{
    CURLU *parsed = curl_url();
    bool valid = curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK;
    curl_url_cleanup(parsed);
    return valid && !strpbrk(url, "?#") &&
           (strncasecmp(url, "http://", 7) == 0 || strncasecmp(url, "https://", 8) == 0);
}

static int read_upstream(struct upstream *out, const struct model_api *api, struct arena *arena,
                         struct error *err)
{
    char *url = NULL;
    for (const char *const *name = api->url_variables; *name && !url; name++)
        if ((url = lookup(arena, *name)) && !is_base_url(url))
            return error_set(err, 0, "%s is not an http or https URL without a query; correct or unset it",
                             *name);
    for (size_t length = url ? strlen(url) : 0; length && url[length - 1] == '/';)
        url[--length] = '\0';

    const char *variable = api->key_variable, *header = api->key_header;
    const char *key = lookup(arena, variable);
    if (!key && api->bearer_variable) {
        variable = api->bearer_variable;
        header = "Authorization: Bearer";
        key = lookup(arena, variable);
    }
    if (key && strpbrk(key, "\r\n"))
        return error_set(err, 0, "%s holds a line break; set it to the key alone", variable);
    *out = (struct upstream){api, url ? url : api->default_url,
                             key ? arena_printf(arena, "%s %s", header, key) : NULL, !url && !key};
    return 0;
}

int upstreams_read(struct upstreams *out, struct arena *arena, struct error *err)
{
    *out = (struct upstreams){.ca_bundle = lookup(arena, "SSL_CERT_FILE")};
    for (size_t i = 0; i < COUNT(apis); i++)
        if (read_upstream(&out->items[i], &apis[i], arena, err) < 0)
            return -1;
    for (size_t i = 0; i < COUNT(secret_variables); i++) {
        const char *secret = lookup(arena, secret_variables[i]);
        if (secret)
            LIST_ADD(arena, &out->secrets, secret);
    }
    char *text = lookup(arena, "TOOLJAIL_MODEL_RETRIES"), *end = "";
    long retries = text ? strtol(text, &end, 10) : RETRIES_DEFAULT;
    if (*end || retries < 0 || retries > RETRIES_MAX)
        return error_set(err, 0, "TOOLJAIL_MODEL_RETRIES must be a number from 0 to %d", RETRIES_MAX);
    out->retries = (int)retries;
    return 0;
}

static bool is_withheld(const struct upstreams *upstreams, const char *entry)
{
    for (size_t i = 0; i < COUNT(apis); i++)
        for (const char *const *name = apis[i].url_variables; *name; name++)
            if (is_named(entry, *name))
                return true;
    for (size_t i = 0; i < COUNT(secret_variables); i++)
        if (is_named(entry, secret_variables[i]))
            return true;
    for (size_t i = 0; i < upstreams->secrets.count; i++)
        if (strlen(upstreams->secrets.items[i]) >= SECRET_MIN && strstr(entry, upstreams->secrets.items[i]))
            return true;
    return is_named(entry, "NO_PROXY") || is_named(entry, "no_proxy");
}

/* Clients read NO_PROXY or no_proxy, so each gets the loopback address, and neither loses a host. */
static char *no_proxy(struct arena *arena, const char *name, const char *other)
{
    const char *hosts = lookup(arena, name);
    hosts = hosts ? hosts : lookup(arena, other);
    if (hosts && strcmp(hosts, "*") == 0)
        return arena_printf(arena, "%s=*", name);
    return arena_printf(arena, "%s=%s%s127.0.0.1", name, hosts ? hosts : "", hosts ? "," : "");
}

char **upstreams_environment(const struct upstreams *upstreams, struct arena *arena, const char *origin,
                             const char *token)
{
    LIST(char *) list = {0};
    for (char **entry = environ; *entry; entry++)
        if (!is_withheld(upstreams, *entry))
            LIST_ADD(arena, &list, arena_copy(arena, *entry));
    for (size_t i = 0; i < COUNT(apis); i++) {
        LIST_ADD(arena, &list,
                 arena_printf(arena, "%s=%s%s", apis[i].url_variables[0], origin, apis[i].prefix));
        LIST_ADD(arena, &list, arena_printf(arena, "%s=%s", apis[i].key_variable, token));
    }
    LIST_ADD(arena, &list, no_proxy(arena, "NO_PROXY", "no_proxy"));
    LIST_ADD(arena, &list, no_proxy(arena, "no_proxy", "NO_PROXY"));
    /* The Agents SDK sends its traces straight to OpenAI, which would refuse the token. */
    if (!lookup(arena, "OPENAI_AGENTS_DISABLE_TRACING"))
        LIST_ADD(arena, &list, arena_copy(arena, "OPENAI_AGENTS_DISABLE_TRACING=1"));
    LIST_ADD(arena, &list, NULL);
    return list.items;
}

/* Returns whether TEXT held SECRET. */
static bool redact(struct buffer *text, const char *secret)
{
    struct buffer redacted = {0};
    const char *at = buffer_text(text), *end = at + text->length, *found;
    for (; (found = memmem(at, (size_t)(end - at), secret, strlen(secret))); at = found + strlen(secret)) {
        buffer_add(&redacted, at, (size_t)(found - at));
        buffer_add_text(&redacted, "[key]");
    }
    if (!redacted.length)
        return false;
    buffer_add(&redacted, at, (size_t)(end - at));
    buffer_free(text);
    *text = redacted;
    return true;
}

/* Appends BYTES with JSON's needless escapes, such as \/ and \u002B, undone for the characters of keys. */
static void add_unescaped(struct buffer *out, const char *bytes, size_t length)
{
    for (const char *at = bytes, *end = bytes + length; at < end;) {
        const char *escape = memchr(at, '\\', (size_t)(end - at));
        buffer_add(out, at, (size_t)((escape ? escape : end) - at));
        if (!escape)
            return;
        size_t left = (size_t)(end - escape), used = left >= 6 && escape[1] == 'u' ? 6 : MIN(left, 2);
        char quoted[8] = "\"";
        *(char *)mempcpy(quoted + 1, escape, used) = '"';
        AUTO_JSON json_t *decoded = json_loadb(quoted, used + 2, JSON_DECODE_ANY, NULL);
        const char *plain = json_string_length(decoded) == 1 ? json_string_value(decoded) : "";
        if (*plain > ' ' && *plain != '"' && *plain != '\\')
            buffer_add(out, plain, 1);
        else
            buffer_add(out, escape, used);
        at = escape + used;
    }
}

void upstreams_add_redacted(struct buffer *out, const struct upstreams *upstreams, const char *bytes,
                            size_t length, bool is_error)
{
    AUTO_BUFFER struct buffer plain = {0};
    bool found = false;
    add_unescaped(&plain, bytes, length);
    for (size_t i = 0; i < upstreams->secrets.count; i++)
        if (strlen(upstreams->secrets.items[i]) >= (is_error ? SECRET_MIN_IN_ERROR : SECRET_MIN))
            found |= redact(&plain, upstreams->secrets.items[i]);
    buffer_add(out, found ? plain.data : bytes, found ? plain.length : length);
}
