/* The request of a recording's entry: its URL as a client would send it, and the bodies that match. */
#include "sandbox/gateway/http/har_reader.h"

#include <ctype.h>
#include <openssl/sha.h>

/* How a program may have put a form's fields on the wire. HAR does not say whether `params` are decoded. */
static const struct form_style {
    const char *unescaped; /* beside letters and digits; NULL for all */
    const char *space;
} form_styles[] = {
    {NULL, " "}, {"*-._", "+"} /* browsers */, {"-._~", "+"}, {"-._~", "%20"}, {"-._~!*'()", "%20"}};

static void add_field_text(struct buffer *out, const char *text, const struct form_style *style)
{
    for (; *text; text++) {
        if (*text == ' ')
            buffer_add_text(out, style->space);
        else if (!style->unescaped || isalnum((unsigned char)*text) || strchr(style->unescaped, *text))
            buffer_add(out, text, 1);
        else
            buffer_printf(out, "%%%02X", (unsigned char)*text);
    }
}

static void add_form(struct buffer *out, const json_t *fields, const struct form_style *style)
{
    for (size_t i = 0; i < json_array_size(fields); i++) {
        buffer_add_text(out, i ? "&" : "");
        add_field_text(out, har_text(json_array_get(fields, i), "name"), style);
        buffer_add_text(out, "=");
        add_field_text(out, har_text(json_array_get(fields, i), "value"), style);
    }
}

static void add_hash(struct replay_entry *entry, struct arena *arena, const char *bytes, size_t length)
{
    unsigned char digest[SHA256_DIGEST_LENGTH] = {0};
    char *text = arena_alloc(arena, HAR_HASH_SIZE);
    SHA256((const unsigned char *)bytes, length, digest);
    har_format_hash(text, digest);
    LIST_ADD(arena, &entry->hashes, text);
}

/* Where the recording has not kept the body, as with a file in a form, any matches. */
static void read_hashes(struct replay_entry *entry, struct har_reader *reader, const json_t *request)
{
    const json_t *data = json_object_get(request, "postData"), *fields = json_object_get(data, "params");
    if (*har_text(request, "_sha256")) {
        LIST_ADD(reader->arena, &entry->hashes, arena_copy(reader->arena, har_text(request, "_sha256")));
        return;
    }
    struct har_body body = har_read_body(reader, data);
    bool is_form = json_array_size(fields) && strcasestr(har_text(data, "mimeType"), "x-www-form-urlencoded");
    bool is_empty = body.bytes && !json_array_size(fields) && har_number(request, "bodySize") <= 0;
    entry->error = body.error;
    if (body.length || is_empty)
        add_hash(entry, reader->arena, body.bytes, body.length);
    for (size_t i = 0; is_form && !body.length && i < COUNT(form_styles); i++) {
        AUTO_BUFFER struct buffer form = {0};
        add_form(&form, fields, &form_styles[i]);
        add_hash(entry, reader->arena, form.data, form.length);
    }
}

/* The scheme, host and port of URL, which has "://". Returns what follows them. */
static const char *add_origin(struct buffer *out, const char *url)
{
    const char *host = strstr(url, "://") + strlen("://"), *end = host + strcspn(host, "/? ");
    const char *user_end = memrchr(host, '@', (size_t)(end - host));
    buffer_add(out, url, (size_t)(host - url));
    if (user_end)
        host = user_end + 1;
    buffer_add(out, host, (size_t)(end - host));
    for (char *at = out->data; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    const char *usual = strncmp(out->data, "https:", strlen("https:")) == 0 ? ":443" : ":80";
    if (strcmp(strrchr(out->data, ':'), usual) == 0)
        out->length -= strlen(usual);
    return end;
}

const char *har_normal_url(struct arena *arena, const char *url)
{
    AUTO_BUFFER struct buffer out = {0};
    const char *rest = strstr(url, "://") ? add_origin(&out, url) : url;
    if (*rest != '/')
        buffer_add_text(&out, "/");
    /* Some clients escape these, and some do not. */
    for (; *rest; rest++) {
        if (!isgraph((unsigned char)*rest) || strchr("\"'<>[]^`{|}", *rest))
            buffer_printf(&out, "%%%02X", (unsigned char)*rest);
        else
            buffer_add(&out, rest, 1);
    }
    return arena_copy(arena, buffer_text(&out));
}

bool har_read_request(struct replay_entry *out, struct har_reader *reader, const json_t *request)
{
    const char *method = har_text(request, "method"), *given = har_text(request, "url");
    if (!*method || !*given)
        return false;
    AUTO_BUFFER struct buffer url = {0};
    buffer_add(&url, given, strcspn(given, "#"));
    /* API clients keep the query apart from the URL. */
    const json_t *query = json_object_get(request, "queryString");
    if (json_array_size(query) && !strchr(given, '?')) {
        buffer_add_text(&url, "?");
        add_form(&url, query, &(struct form_style){"-._~", "%20"});
    }
    out->method = arena_copy(reader->arena, method);
    out->has_sent_url = reader->is_own;
    out->url =
        reader->is_own ? arena_copy(reader->arena, given) : har_normal_url(reader->arena, buffer_text(&url));
    read_hashes(out, reader, request);
    return true;
}
