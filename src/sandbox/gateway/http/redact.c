/* Keeps credentials out of a recording. They are known by their names, and by the forms of their values. */
#include "sandbox/gateway/http/redact.h"

#include <fnmatch.h>
#include <openssl/sha.h>
#include <string.h>

#include "lib/base/text.h"
#include "sandbox/gateway/span.h"
#include "sandbox/plan/credentials.h"

#define MARKER "tooljail-redacted"
#define VALUE_ENDS "&;#<> \""
#define WORD_ENDS VALUE_ENDS "/?=,@"

enum {
    HASH_DIGITS = 8,
    MARKER_SIZE = sizeof MARKER + 1 + HASH_DIGITS,
    CODE_LENGTH = 16 /* a shorter `code` is a country's or an error's, and not OAuth's */
};

/* clang-format off */
/* In addition to the names that credentials_named knows. */
static const char *const web_names[] = {"*sess*id*", "*session", "*session[-_]*", "sid", "*[-_.]sid", "*[cx]srf*", "*ticket",
                                        "*assertion*", "*verifier", "saml*", "*hmac*", "*authentication*"};
static const char *const password_names[] = {"*pass*", "*pw*", "*otp*"};
/* These have names like credentials but hold none, and clients depend on them. */
static const char *const harmless_headers[] = {"access-control-*", "*-authenticate", "*ratelimit*", "*rate-limit*",
                                               "proxy-status", "*security-policy*"};
static const char *const schemes[] = {"basic *", "bearer *", "token *", "digest *", "negotiate *"};
/* clang-format on */

static bool matches_any(const char *text, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i], text, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

static bool names_credential(const char *name)
{
    return credentials_named(name) || matches_any(name, web_names, COUNT(web_names));
}

static bool names_password(const char *name)
{
    return matches_any(name, password_names, COUNT(password_names));
}

static bool is_marker(const char *text, size_t length)
{
    size_t bare = strlen(MARKER);
    if (length < bare || memcmp(text, MARKER, bare) != 0)
        return false;
    return length == bare || (length == MARKER_SIZE - 1 && text[bare] == '-' &&
                              strspn(text + bare + 1, "0123456789abcdef") >= HASH_DIGITS);
}

/* A marker stands for itself, since a replayed tool sends back what the recording gave it. */
static const char *hashed_marker(char out[MARKER_SIZE], const char *value, size_t length)
{
    AUTO_ARENA struct arena arena = {0};
    /* Clients differ on what they escape. */
    const char *plain = span_unescape(&arena, (struct span){value, length});
    unsigned char hash[SHA256_DIGEST_LENGTH] = {0};
    SHA256((const unsigned char *)plain, strlen(plain), hash);
    if (is_marker(value, length))
        snprintf(out, MARKER_SIZE, "%.*s", (int)length, value);
    else
        snprintf(out, MARKER_SIZE, MARKER "-%02x%02x%02x%02x", hash[0], hash[1], hash[2], hash[3]);
    return out;
}

enum url_part_kind {
    URL_WORD, /* a name, or a part of a path */
    URL_VALUE,
    URL_USER /* with a password, before a host */
};

/* A text is made of these, with one character after each. */
struct url_part {
    enum url_part_kind kind;
    const char *at;
    size_t length;
};

static struct url_part first_part(const char *text)
{
    return (struct url_part){URL_WORD, text, strcspn(text, WORD_ENDS)};
}

/* Its kind does not depend on what is in LAST, so that a text with markers has the parts of its original. */
static struct url_part next_part(struct url_part last)
{
    const char *at = last.at + last.length + 1;
    if (at[-1] == '=' || (at[-1] == '"' && last.kind == URL_VALUE && !last.length))
        return (struct url_part){URL_VALUE, at, strcspn(at, VALUE_ENDS)};
    const char *end = at[-1] == '/' && !last.length ? memrchr(at, '@', strcspn(at, VALUE_ENDS "/?")) : NULL;
    if (end)
        return (struct url_part){URL_USER, at, (size_t)(end - at)};
    return first_part(at);
}

/* VALUE may be a URL in turn, with a query of its own. */
static bool holds_credential(const char *value)
{
    const char *query = strpbrk(value, "?#");
    return credentials_within(value) || (query && credentials_within(query + 1));
}

/* NAME is the last word before PART. */
static void add_part(struct buffer *out, struct url_part part, struct url_part name)
{
    AUTO_ARENA struct arena arena = {0};
    const char *plain = span_unescape(&arena, (struct span){part.at, part.length});
    const char *key =
        part.kind == URL_VALUE ? span_unescape(&arena, (struct span){name.at, name.length}) : "";
    bool is_named = names_credential(key) || (strcasecmp(key, "code") == 0 && part.length >= CODE_LENGTH);
    char marker[MARKER_SIZE];
    if (!part.length || !(is_named || part.kind == URL_USER || holds_credential(plain)))
        buffer_add(out, part.at, part.length);
    else if (part.kind == URL_USER || names_password(key) || fnmatch("*://*@*", plain, 0) == 0)
        buffer_add_text(out, MARKER);
    else
        buffer_add_text(out, hashed_marker(marker, part.at, part.length));
}

const char *redact_url(struct arena *arena, const char *text)
{
    AUTO_BUFFER struct buffer out = {0};
    struct url_part name = first_part(text);
    for (struct url_part part = name;; part = next_part(part)) {
        add_part(&out, part, name);
        if (!part.at[part.length])
            return arena_copy(arena, buffer_text(&out));
        buffer_add(&out, part.at + part.length, 1);
        if (part.kind == URL_WORD)
            name = part;
    }
}

static bool part_matches(struct url_part recorded, struct url_part given)
{
    char marker[MARKER_SIZE];
    if (!is_marker(recorded.at, recorded.length))
        return recorded.length == given.length && memcmp(recorded.at, given.at, given.length) == 0;
    if (recorded.length == strlen(MARKER))
        return given.length > 0;
    return strncmp(hashed_marker(marker, given.at, given.length), recorded.at, recorded.length) == 0;
}

bool redact_url_matches(const char *recorded, const char *given)
{
    if (!strstr(recorded, MARKER))
        return strcmp(recorded, given) == 0;
    struct url_part kept = first_part(recorded), sent = first_part(given);
    while (kept.at[kept.length] == sent.at[sent.length] && part_matches(kept, sent)) {
        if (!kept.at[kept.length])
            return true;
        kept = next_part(kept);
        sent = next_part(sent);
    }
    return false;
}

static bool is_credential_header(const char *name, const char *value)
{
    return *value && (names_credential(name) || matches_any(value, schemes, COUNT(schemes)));
}

const char *redact_request_header(struct arena *arena, const char *name, const char *value)
{
    return is_credential_header(name, value) ? MARKER : redact_url(arena, value);
}

/* An empty value stays, since it clears the cookie. */
static const char *redact_set_cookie(struct arena *arena, const char *cookie)
{
    const char *end = strchrnul(cookie, ';'), *equals = memchr(cookie, '=', (size_t)(end - cookie));
    const char *value = equals ? equals + 1 : cookie;
    char marker[MARKER_SIZE];
    if (value == end)
        return cookie;
    return arena_printf(arena, "%.*s%s%s", (int)(value - cookie), cookie,
                        hashed_marker(marker, value, (size_t)(end - value)), end);
}

const char *redact_response_header(struct arena *arena, const char *name, const char *value)
{
    char marker[MARKER_SIZE];
    if (strcasecmp(name, "Set-Cookie") == 0 || strcasecmp(name, "Set-Cookie2") == 0)
        return redact_set_cookie(arena, value);
    if (matches_any(name, harmless_headers, COUNT(harmless_headers)))
        return value;
    if (!is_credential_header(name, value))
        return redact_url(arena, value);
    if (names_password(name) || matches_any(value, schemes, COUNT(schemes)))
        return MARKER;
    return arena_copy(arena, hashed_marker(marker, value, strlen(value)));
}

/* Returns whether VALUE, which is that of the member NAME, had any. jansson bounds the depth. */
static bool redact_json(json_t *value, const char *name)
{
    bool changed = false;
    if (json_is_string(value) && names_credential(name))
        return json_string_set(value, MARKER) == 0;
    for (size_t i = 0; i < json_array_size(value); i++)
        changed |= redact_json(json_array_get(value, i), name);
    for (void *member = json_object_iter(value); member; member = json_object_iter_next(value, member))
        changed |= redact_json(json_object_iter_value(member), json_object_iter_key(member));
    return changed;
}

void redact_request_body(struct buffer *out, const struct buffer *body, const char *type)
{
    AUTO_ARENA struct arena arena = {0};
    const char *text = buffer_text(body);
    AUTO_JSON json_t *json = json_loadb(text, body->length, JSON_ALLOW_NUL, NULL);
    if (json && redact_json(json, ""))
        text_add_exact_json_line(out, json);
    else if (!json && type && strcasestr(type, "x-www-form-urlencoded") && strlen(text) == body->length)
        buffer_add_text(out, redact_url(&arena, text));
    else
        buffer_add(out, text, body->length);
}
