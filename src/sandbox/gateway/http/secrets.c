/* Secrets in an exchange: the real value goes to its own hosts, and only the stand-in ever comes back. */
#include "sandbox/gateway/http/secrets.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/text.h"

bool secrets_have_host(const struct secrets *secrets, const char *host, uint16_t port)
{
    for (size_t i = 0; i < secrets->count; i++)
        if (http_is_secret_host(secrets->items[i].policy, host, port))
            return true;
    return false;
}

static char *base64_encode(struct arena *arena, const char *bytes, size_t length)
{
    AUTO_JSON json_t *encoded = text_base64(bytes, length);
    return arena_copy(arena, json_string_value(encoded));
}

/* The characters of base64 that TEXT alone decides, where it comes OFFSET bytes into a group of three. */
static const char *base64_core(struct arena *arena, const char *text, size_t offset)
{
    size_t length = offset + strlen(text);
    char *encoded = base64_encode(arena, arena_printf(arena, "%*s%s", (int)offset, "", text), length);
    encoded[length * 4 / 3] = '\0';
    return encoded + (offset * 4 + 2) / 3;
}

/* FROM as it is, and within any base64, which is how Basic authentication has it. */
static void add_forms(struct replacer *replacer, struct arena *arena, const char *from, const char *to,
                      const char *name)
{
    replacer_add(replacer, arena, (struct replacer_pair){from, to, strlen(from), name});
    for (size_t offset = 0; offset < 3; offset++) {
        const char *core = base64_core(arena, from, offset);
        replacer_add(replacer, arena,
                     (struct replacer_pair){core, base64_core(arena, to, offset), strlen(core), name});
    }
}

enum escaping {
    AS_IN_URL,
    AS_IN_JSON,
    AS_IN_JSON_WITH_SLASHES,
    ESCAPINGS
};

/* An escaped value is longer than its stand-in, which is then repeated to fill the place. */
static void mask_escaped(struct replacer *mask, struct arena *arena, const struct loaded_secret *secret,
                         enum escaping escaping)
{
    size_t length = strlen(secret->value), size = 0;
    char *from = arena_alloc(arena, 3 * length + 1), *to = arena_alloc(arena, 3 * length + 1);
    for (const char *at = secret->value; *at; at++) {
        if (escaping == AS_IN_URL && !isalnum((unsigned char)*at) && !strchr("-._~", *at)) {
            size += (size_t)snprintf(from + size, 4, "%%%02X", (unsigned char)*at);
            continue;
        }
        if (escaping != AS_IN_URL && strchr(escaping == AS_IN_JSON ? "\"\\" : "\"\\/", *at))
            from[size++] = '\\';
        from[size++] = *at;
    }
    for (size_t i = 0; i < size; i++)
        to[i] = secret->stand_in[i % length];
    if (size > length)
        replacer_add(mask, arena, (struct replacer_pair){from, to, size, secret->policy->name});
}

/* Escapings differ, but all leave these characters alone. A run must be too long to occur by chance. */
static void mask_runs(struct replacer *mask, struct arena *arena, const struct loaded_secret *secret)
{
    enum {
        SHORTEST_RUN = 12
    };
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._";
    size_t length = strlen(secret->value);
    for (size_t at = 0, run; at < length; at += run + 1) {
        run = strspn(secret->value + at, plain);
        if (run >= SHORTEST_RUN && run < length)
            replacer_add(
                mask, arena,
                (struct replacer_pair){secret->value + at, secret->stand_in + at, run, secret->policy->name});
    }
}

void secrets_prepare(struct secret_replacers *out, struct arena *arena, const struct secrets *secrets,
                     const char *host, uint16_t port, bool tls)
{
    *out = (struct secret_replacers){0};
    for (size_t i = 0; i < secrets->count; i++) {
        const struct loaded_secret *secret = &secrets->items[i];
        const char *name = secret->policy->name;
        bool own_host = http_is_secret_host(secret->policy, host, port);
        if (own_host && tls)
            replacer_add(
                &out->inject, arena,
                (struct replacer_pair){secret->stand_in, secret->value, strlen(secret->value), name});
        else
            add_forms(&out->detect, arena, secret->stand_in, secret->stand_in, name);
        /* Whatever this request carries: a host may echo what an earlier one did. */
        if (!own_host)
            continue;
        add_forms(&out->mask, arena, secret->value, secret->stand_in, name);
        mask_runs(&out->mask, arena, secret);
        for (enum escaping escaping = 0; escaping < ESCAPINGS; escaping++)
            mask_escaped(&out->mask, arena, secret, escaping);
    }
}

const char *secrets_find_misdirected(struct secret_replacers *replacers, struct arena *arena,
                                     const struct head *request)
{
    replacer_text(&replacers->detect, arena, request->target);
    for (size_t i = 0; i < request->headers.count; i++) {
        replacer_text(&replacers->detect, arena, request->headers.items[i].name);
        replacer_text(&replacers->detect, arena, request->headers.items[i].value);
    }
    return replacers->detect.found;
}

static const char *inject_into(struct secret_replacers *replacers, struct arena *arena, const char *value)
{
    static const char scheme[] = "Basic ";
    const size_t skipped = strlen(scheme);
    AUTO_BUFFER struct buffer plain = {0};
    if (strncasecmp(value, scheme, skipped) == 0 && text_decode_base64(&plain, value + skipped) &&
        plain.length) {
        const char *given = base64_encode(arena, plain.data, plain.length);
        replacer_bytes(&replacers->inject, plain.data, plain.length);
        const char *filled = base64_encode(arena, plain.data, plain.length);
        if (strcmp(given, filled) != 0) {
            replacer_add(&replacers->mask, arena, (struct replacer_pair){filled, given, strlen(filled), ""});
            return arena_printf(arena, "%s%s", scheme, filled);
        }
    }
    return replacer_text(&replacers->inject, arena, value);
}

void secrets_inject(struct secret_replacers *replacers, struct arena *arena, struct head *request)
{
    if (replacers->mask.count == 0)
        return;
    for (size_t i = 0; i < request->headers.count; i++)
        request->headers.items[i].value = inject_into(replacers, arena, request->headers.items[i].value);
    /* Compressed, or fetched in parts, an echo would not be found. A server is free to ignore all three. */
    head_set(request, arena, "Accept-Encoding", "identity");
    head_remove(request, "Sec-WebSocket-Extensions");
    head_remove(request, "Range");
}

bool secrets_mask(struct secret_replacers *replacers, struct arena *arena, struct head *response)
{
    if (replacers->mask.count == 0)
        return true;
    bool readable = true;
    response->reason = replacer_text(&replacers->mask, arena, response->reason);
    for (size_t i = 0; i < response->headers.count; i++) {
        struct variable *header = &response->headers.items[i];
        readable &=
            strcasecmp(header->name, "Content-Encoding") != 0 || !strcasecmp(header->value, "identity");
        header->name = replacer_text(&replacers->mask, arena, header->name);
        header->value = replacer_text(&replacers->mask, arena, header->value);
    }
    return readable;
}

const char *secrets_hint(struct arena *arena, const char *name)
{
    return arena_printf(
        arena, "it carries the stand-in of %s, which may go only to that secret's hosts, over TLS", name);
}
