/* Finds the values of a session's secrets in what a later call brings, by their hashes. */
#include "sandbox/supervisor/secret_traces.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/clock.h"
#include "sandbox/gateway/protocol.h"

enum {
    ROLLING_BASE = 16777619
};

static void digest_of(uint8_t out[SHA256_DIGEST_LENGTH], const char *bytes, size_t length)
{
    SHA2_CTX context;
    SHA256Init(&context);
    SHA256Update(&context, (const uint8_t *)bytes, length);
    SHA256Final(out, &context);
}

struct secret_trace secret_trace_of(const struct secret *secret, const char *value, size_t length)
{
    struct secret_trace trace = {.secret = secret, .length = length};
    for (size_t i = 0; i < length; i++)
        trace.rolling = trace.rolling * ROLLING_BASE + (uint8_t)value[i];
    digest_of(trace.digest, value, length);
    clock_gettime(CLOCK_REALTIME, &trace.taken);
    return trace;
}

const char *secret_stand_in(struct arena *arena, const char *name, size_t length)
{
    char digest[SHA256_DIGEST_STRING_LENGTH], *text = arena_alloc(arena, length + 1);
    SHA256Data((const uint8_t *)name, strlen(name), digest);
    for (size_t i = 0; i < length; i++)
        text[i] = digest[i % (sizeof digest - 1)];
    text[0] = 't';
    text[1] = 'j';
    return text;
}

/* The first place in TEXT that has the value, or NULL. */
static const char *find(const struct secret_trace *trace, const char *text)
{
    uint32_t rolling = 0, weight = 1;
    uint8_t digest[SHA256_DIGEST_LENGTH];
    for (size_t end = 1; text[end - 1]; end++) {
        rolling = rolling * ROLLING_BASE + (uint8_t)text[end - 1];
        if (end <= trace->length)
            weight *= ROLLING_BASE;
        else
            rolling -= weight * (uint8_t)text[end - 1 - trace->length];
        if (end < trace->length || rolling != trace->rolling)
            continue;
        digest_of(digest, text + end - trace->length, trace->length);
        if (memcmp(digest, trace->digest, sizeof digest) == 0)
            return text + end - trace->length;
    }
    return NULL;
}

int secret_traces_check(const struct secret_traces *traces, const struct string_list *argv,
                        const struct string_list *variables, struct error *err)
{
    for (size_t each = 0; each < traces->count; each++) {
        const struct secret_trace *trace = &traces->items[each];
        for (size_t i = 0; i < argv->count; i++)
            if (find(trace, argv->items[i]))
                return error_set(
                    err, 0,
                    "secrets.%s: its value is in the command; quote the $, so that the jail expands it",
                    trace->secret->name);
        for (size_t i = 0; i < variables->count; i++)
            if (find(trace, variables->items[i]))
                return error_set(err, 0,
                                 "secrets.%s: its value is also given to a variable; take it out of --env",
                                 trace->secret->name);
    }
    return 0;
}

static const char *value_of(const struct string_list *variables, const char *name)
{
    size_t length = strlen(name);
    for (size_t i = 0; i < variables->count; i++)
        if (strncmp(variables->items[i], name, length) == 0 && variables->items[i][length] == '=')
            return variables->items[i] + length + 1;
    return "";
}

static bool has_changed(const struct secret_trace *trace, const struct string_list *variables)
{
    struct stat status;
    if (trace->secret->from_file)
        return stat(trace->secret->from_file, &status) == 0 && S_ISREG(status.st_mode) &&
               clock_later(status.st_ctim, trace->taken);
    const char *now = value_of(variables, trace->secret->from_env);
    return *now && !find(trace, now);
}

void secret_traces_report_changes(const struct secret_traces *traces, const struct string_list *variables,
                                  struct notices *notices)
{
    for (size_t i = 0; i < traces->count; i++)
        if (has_changed(&traces->items[i], variables))
            notices_printf(notices, "not_visible", NULL,
                           "secrets.%s has changed, but the session sends the value that it started with; "
                           "for the new one, stop the session",
                           traces->items[i].secret->name);
}

static int compare_lengths(const void *a, const void *b)
{
    size_t first = ((const struct secret_trace *)a)->length,
           second = ((const struct secret_trace *)b)->length;
    return (first < second) - (first > second);
}

void secret_traces_overwrite(const struct secret_traces *traces, const struct string_list *variables)
{
    AUTO_ARENA struct arena arena = {0};
    struct secret_traces all = {0};
    for (size_t i = 0; i < traces->count; i++) {
        const struct secret *secret = traces->items[i].secret;
        const char *now = secret->from_env ? value_of(variables, secret->from_env) : "";
        LIST_ADD(&arena, &all, traces->items[i]);
        if (strlen(now) >= SECRET_MINIMUM)
            LIST_ADD(&arena, &all, secret_trace_of(secret, now, strlen(now)));
    }
    /* The longest first, as one may hold another. */
    if (all.count)
        qsort(all.items, all.count, sizeof *all.items, compare_lengths);
    for (size_t each = 0; each < all.count; each++) {
        const struct secret_trace *trace = &all.items[each];
        const char *stand_in = secret_stand_in(&arena, trace->secret->name, trace->length);
        for (size_t i = 0; i < variables->count; i++)
            for (const char *at = variables->items[i]; (at = find(trace, at)); at += trace->length)
                memcpy((char *)at, stand_in, trace->length);
    }
}
