/* Digests requests, to match them with recorded ones, and describes how two differ. */
#include "programs/flow/request_digest.h"

#include <ctype.h>
#include <sha2.h>
#include <string.h>

enum {
    EXCERPT_BYTES = 200,
    CONTEXT_BYTES = 40
};

static const char *dump(struct arena *arena, const json_t *value)
{
    AUTO_FREE char *text = json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY);
    return arena_copy(arena, text ? text : "nothing");
}

/* PATH with JSON's escapes, and without the quotes. */
static const char *escaped(struct arena *arena, const json_t *path)
{
    const char *quoted = dump(arena, path);
    return arena_copy_n(arena, quoted + 1, strlen(quoted) - 2);
}

static bool is_in_name(char c)
{
    return isalnum((unsigned char)c) || c == '-' || c == '_' || (unsigned char)c > 127;
}

/* Whether SLASH, in the JSON at TEXT, starts a path: not so in src/app or ~/app, but in -I/app and \n/app. */
static bool starts_path(const char *text, const char *slash)
{
    if (!is_in_name(slash[-1]))
        return !strchr(".~*})", slash[-1]);
    return slash - text > 2 && (slash[-2] == '\\' || (slash[-2] == '-' && strchr(" \"", slash[-3])));
}

/* The length of the longest of PATHS that TEXT starts with, where its last name ends there too; or 0. */
static size_t match(const char *text, const struct string_list *paths)
{
    size_t longest = 0;
    for (size_t i = 0; i < paths->count; i++) {
        size_t length = strlen(paths->items[i]);
        if (length > longest && strncmp(text, paths->items[i], length) == 0 &&
            !is_in_name(text[length + (text[length] == '.')]))
            longest = length;
    }
    return longest;
}

static void add_replacing(struct buffer *out, const json_t *first, const json_t *value,
                          const char *replacement)
{
    AUTO_ARENA struct arena arena = {0};
    const json_t *earlier = json_object_get(first, "earlier_workdirs");
    struct string_list paths = {0};
    LIST_ADD(&arena, &paths, escaped(&arena, json_object_get(first, "workdir")));
    for (size_t i = 0; i < json_array_size(earlier); i++)
        LIST_ADD(&arena, &paths, escaped(&arena, json_array_get(earlier, i)));
    const char *whole = dump(&arena, value), *text = whole;
    for (const char *slash; (slash = strchr(text, '/'));) {
        size_t length = starts_path(whole, slash) ? match(slash, &paths) : 0;
        buffer_add(out, text, (size_t)(slash - text));
        buffer_add_text(out, length ? replacement : "/");
        text = slash + (length ? length : 1);
    }
    buffer_add_text(out, text);
}

/* A newline stands for the workdir. Compact JSON has none, so no other text can be mistaken for it. */
void request_add_canonical(struct buffer *out, const json_t *first, const json_t *value)
{
    add_replacing(out, first, value, "\n");
}

void request_digest(char out[LEDGER_HASH_SIZE], const json_t *first, const char *method,
                    const json_t *request)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%s\n", method);
    /* A run may be resumed from another shell, with another PATH. */
    AUTO_JSON json_t *compared = json_copy((json_t *)request);
    if (strcmp(method, "run") == 0)
        json_object_del(compared, "caller_env");
    request_add_canonical(&text, first, compared);
    SHA256Data((const uint8_t *)text.data, text.length, out);
}

json_t *request_relocate(const json_t *first, json_t *value)
{
    if (!value || !json_object_get(first, "earlier_workdirs"))
        return json_incref(value);
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer text = {0};
    add_replacing(&text, first, value, escaped(&arena, json_object_get(first, "workdir")));
    return json_loadb(text.data, text.length, JSON_ALLOW_NUL, NULL);
}

static void add_from(struct buffer *out, const char *text, size_t start)
{
    buffer_printf(out, "%s%.*s%s", start ? "..." : "", EXCERPT_BYTES, text + start,
                  strlen(text + start) > EXCERPT_BYTES ? "..." : "");
}

void request_add_excerpt(struct buffer *out, const json_t *value)
{
    AUTO_ARENA struct arena arena = {0};
    add_from(out, dump(&arena, value), 0);
}

/* The name of a member of ONE that OTHER lacks or has otherwise, or NULL. */
static const char *differing_name(json_t *one, const json_t *other)
{
    for (void *at = json_object_iter(one); at; at = json_object_iter_next(one, at))
        if (!json_equal(json_object_iter_value(at), json_object_get(other, json_object_iter_key(at))))
            return json_object_iter_key(at);
    return NULL;
}

/* Moves both into their first part that differs, and adds its name. False if they have no parts. */
static bool descend(struct buffer *path, json_t **before, json_t **now)
{
    if (json_is_array(*before) && json_is_array(*now)) {
        size_t index = 0;
        while (json_equal(json_array_get(*before, index), json_array_get(*now, index)))
            index++;
        buffer_printf(path, "[%zu]", index);
        *before = json_array_get(*before, index);
        *now = json_array_get(*now, index);
        return true;
    }
    if (!json_is_object(*before) || !json_is_object(*now) || json_equal(*before, *now))
        return false;
    const char *name = differing_name(*before, *now);
    if (!name)
        name = differing_name(*now, *before);
    buffer_printf(path, ".%.40s", name);
    *before = json_object_get(*before, name);
    *now = json_object_get(*now, name);
    return true;
}

void request_add_difference(struct buffer *out, json_t *before, json_t *now)
{
    AUTO_ARENA struct arena arena = {0};
    buffer_add_text(out, "request");
    while (descend(out, &before, &now))
        continue;
    const char *was = dump(&arena, before), *is = dump(&arena, now);
    size_t same = 0;
    while (was[same] && was[same] == is[same])
        same++;
    size_t start = same > EXCERPT_BYTES / 2 ? same - CONTEXT_BYTES : 0;
    buffer_add_text(out, " was ");
    add_from(out, was, start);
    buffer_add_text(out, " and is now ");
    add_from(out, is, start);
}
