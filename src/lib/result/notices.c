/* The notices of one call. */
#include "lib/result/notices.h"

#include <limits.h>
#include <string.h>

#include "lib/base/text.h"

/* The tool cannot invent a kind, so a flood of one cannot keep out another. */
enum {
    NOTICES_OF_A_KIND = 10,
    PATHS_OF_A_NOTICE = 20,
    BYTES_OF_PATHS = 8192,
    BYTES_OF_A_MESSAGE = 4096
};

static bool has_room(const struct notices *notices, const struct notice *notice)
{
    size_t of_its_kind = 0;
    for (size_t i = 0; i < notices->count; i++) {
        const struct notice *known = &notices->items[i];
        if (strcmp(known->kind, notice->kind) != 0)
            continue;
        if (strncmp(known->message, notice->message, BYTES_OF_A_MESSAGE) == 0)
            return false;
        of_its_kind++;
    }
    return of_its_kind < NOTICES_OF_A_KIND;
}

static struct notice bounded_copy(struct arena *arena, const struct notice *notice)
{
    struct notice copy = {.kind = notice->kind,
                          .message = arena_printf(arena, "%.*s", BYTES_OF_A_MESSAGE, notice->message)};
    size_t bytes = 0;
    for (size_t i = 0; i < notice->paths.count && i < PATHS_OF_A_NOTICE && bytes < BYTES_OF_PATHS; i++) {
        LIST_ADD(arena, &copy.paths, arena_printf(arena, "%.*s", PATH_MAX, notice->paths.items[i]));
        bytes += strlen(copy.paths.items[i]);
    }
    if (notice->id)
        copy.id = arena_copy(arena, notice->id);
    return copy;
}

void notices_add(struct notices *notices, const struct notice *notice)
{
    if (notices->forward)
        notices = notices->forward;
    pthread_mutex_lock(&notices->lock);
    if (has_room(notices, notice)) {
        struct notice copy = bounded_copy(&notices->arena, notice);
        LIST_ADD(&notices->arena, notices, copy);
        if (notices->added)
            notices->added(notices->owner, &copy);
    }
    pthread_mutex_unlock(&notices->lock);
}

void notices_printf(struct notices *notices, const char *kind, const char *path, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *message = memory_format(format, arguments);
    va_end(arguments);
    notices_add(notices, &(struct notice){.kind = kind, .message = message, .paths = {&path, path != NULL}});
}

void notices_add_all(struct notices *notices, const struct notices *more)
{
    for (size_t i = 0; i < more->count; i++)
        notices_add(notices, &more->items[i]);
}

void notices_free(struct notices *notices)
{
    arena_free(&notices->arena);
}

json_t *notice_to_json(const struct notice *notice)
{
    json_t *paths = json_array();
    for (size_t i = 0; i < notice->paths.count; i++)
        json_array_append_new(paths, text_json(notice->paths.items[i]));
    return json_pack("{ss so so ss*}", "kind", notice->kind, "paths", paths, "message",
                     text_json(notice->message), "id", notice->id);
}

json_t *notice_to_event(json_t *notice)
{
    if (json_object_set(notice, "change", json_object_get(notice, "id")) == 0)
        json_object_del(notice, "id");
    return notice;
}
