/* Reads a recording, tooljail's or another program's, and answers requests from it. */
#include "gateway/http/har.h"

#include <errno.h>
#include <openssl/sha.h>
#include <string.h>

#include "base/text.h"
#include "gateway/http/redact.h"
#include "policy/http.h"

void har_format_hash(char out[HAR_HASH_SIZE], const unsigned char *digest)
{
    for (size_t i = 0; i < SHA256_DIGEST_LENGTH; i++)
        snprintf(out + 2 * i, 3, "%02x", digest[i]);
}

static int read_headers(struct head *head, struct arena *arena, const json_t *headers, struct error *err)
{
    for (size_t i = 0; i < json_array_size(headers); i++) {
        const char *name = json_string_value(json_object_get(json_array_get(headers, i), "name"));
        const char *value = json_string_value(json_object_get(json_array_get(headers, i), "value"));
        /* Browsers list HTTP/2's :status among them. */
        if (name && name[0] == ':')
            continue;
        if (!name || !value || !http_is_token(name) || !http_is_header_value(value))
            return error_set(err, 0, "header %zu of its response is malformed", i + 1);
        LIST_ADD(arena, &head->headers, (struct variable){arena_copy(arena, name), arena_copy(arena, value)});
    }
    head->chunked = head_get(head, "Transfer-Encoding") != NULL;
    return 0;
}

static int read_reply(struct reply *reply, struct arena *arena, json_t *response, struct error *err)
{
    const char *reason = "", *text = "", *encoding = NULL;
    int status, compressed = false, cut = false;
    json_t *headers = NULL;
    json_error_t fault;
    if (json_unpack_ex(response, &fault, 0, "{si s?s s?o s{s?s% s?s s?b} s?b}", "status", &status,
                       "statusText", &reason, "headers", &headers, "content", "text", &text, &reply->length,
                       "encoding", &encoding, "_compressed", &compressed, "_cut", &cut) < 0)
        return error_set(err, 0, "its response: %s", fault.text);
    if (status < 0 || status > 999 || !http_is_header_value(reason))
        return error_set(err, 0, "its status is malformed");
    reply->head = (struct head){.status = (unsigned)status, .reason = arena_copy(arena, reason)};
    reply->cut = cut;
    AUTO_BUFFER struct buffer decoded = {0};
    if (encoding && (strcmp(encoding, "base64") != 0 || !text_decode_base64(&decoded, text)))
        return error_set(err, 0, "its content has an encoding, but is not base64");
    reply->length = encoding ? decoded.length : reply->length;
    reply->body = arena_copy_n(arena, encoding ? buffer_text(&decoded) : text, reply->length);
    if (read_headers(&reply->head, arena, headers, err) < 0)
        return -1;
    if (!compressed)
        head_remove(&reply->head, "Content-Encoding");
    return 0;
}

static int add_entry(struct replay *replay, json_t *given, struct error *err)
{
    struct arena *arena = &replay->arena;
    const char *method, *url, *sha256 = NULL, *text = NULL;
    size_t length = 0;
    json_t *response;
    json_error_t fault;
    if (json_unpack_ex(given, &fault, 0, "{s{ss ss s?s s?{s?s%}} so}", "request", "method", &method, "url",
                       &url, "_sha256", &sha256, "postData", "text", &text, &length, "response",
                       &response) < 0)
        return error_set(err, 0, "%s", fault.text);
    char computed[HAR_HASH_SIZE];
    if (!sha256 && text) {
        unsigned char digest[SHA256_DIGEST_LENGTH] = {0};
        SHA256((const unsigned char *)text, length, digest);
        har_format_hash(computed, digest);
        sha256 = computed;
    }
    struct replay_entry entry = {.method = arena_copy(arena, method),
                                 .url = arena_copy(arena, url),
                                 .sha256 = sha256 ? arena_copy(arena, sha256) : NULL};
    if (read_reply(&entry.reply, arena, response, err) < 0)
        return -1;
    /* Browsers list failed requests with the status 0, and upgrades with 101. */
    if (entry.reply.head.status >= 200)
        LIST_ADD(arena, replay, entry);
    return 0;
}

int replay_load(struct replay *out, int fd, struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    if (buffer_read(&text, fd, HAR_LIMIT) < 0)
        return error_set(err, errno, "read it, up to %d MiB", HAR_LIMIT >> 20);
    json_error_t fault;
    AUTO_JSON json_t *document =
        text_parse_json_file(buffer_text(&text), text.length, JSON_ALLOW_NUL, &fault);
    buffer_free(&text);
    if (!document)
        return error_set(err, 0, "it is not JSON: line %d: %s", fault.line, fault.text);
    const json_t *entries = json_object_get(json_object_get(document, "log"), "entries");
    if (!json_is_array(entries))
        return error_set(err, 0, "it is not HAR: it has no list log.entries; make one with --record");
    for (size_t i = 0; i < json_array_size(entries); i++)
        if (add_entry(out, json_array_get(entries, i), err) < 0)
            return error_context(err, "entry %zu", i + 1);
    return 0;
}

const struct reply *replay_find(struct replay *replay, const char *method, const char *url,
                                const char *sha256, const char **why)
{
    bool other_body = false, used_up = false;
    for (size_t i = 0; i < replay->count; i++) {
        struct replay_entry *entry = &replay->items[i];
        if (strcmp(entry->method, method) != 0 || !redact_url_matches(entry->url, url))
            continue;
        if (entry->sha256 && strcmp(entry->sha256, sha256) != 0) {
            other_body = true;
        } else if (entry->used) {
            used_up = true;
        } else {
            entry->used = true;
            return &entry->reply;
        }
    }
    *why = used_up      ? "the recording has this request, but not this many times"
           : other_body ? "the recording has this URL only with another body"
                        : "the recording has no request with this method, URL and query";
    return NULL;
}
