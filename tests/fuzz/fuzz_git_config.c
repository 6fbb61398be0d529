/*
 * git's configuration. The input is the host's text and, after a NUL, what a tool proposes. What is written
 * parses back the same, and an edit that is taken adds and drops nothing that it may not.
 */
#include "fuzz.h"

#include <string.h>

#include "sandbox/plan/git_edit.h"
#include "sandbox/plan/git_filter.h"

static void check_round_trip(struct arena *arena, const struct git_config *config)
{
    AUTO_BUFFER struct buffer text = {0};
    struct git_config again;
    for (size_t i = 0; i < config->count; i++)
        git_config_write(&text, &config->items[i]);
    CHECK(git_config_parse(&again, arena, buffer_text(&text)) && again.count == config->count);
    for (size_t i = 0; i < config->count; i++)
        CHECK(git_items_equal(&again.items[i], &config->items[i]));
}

static bool has(const struct git_config *config, const struct git_item *item)
{
    for (size_t i = 0; i < config->count; i++)
        if (git_items_equal(&config->items[i], item))
            return true;
    return false;
}

static bool has_value(const struct git_config *config, const char *value)
{
    for (size_t i = 0; i < config->count; i++)
        if (config->items[i].value && strcmp(config->items[i].value, value) == 0)
            return true;
    return false;
}

/* Written apart from the allowlist: some of what makes git run a program. */
static bool runs_a_program(const struct git_item *item)
{
    static const char *const keys[] = {
        "core.fsmonitor", "core.hooksPath",      "core.pager", "core.sshCommand",
        "include.path",   "includeIf.*.path",    "alias.*",    "filter.*.*",
        "credential.*",   "remote.*.uploadpack", "url.*.*"};
    for (size_t i = 0; i < COUNT(keys); i++)
        if (git_item_is(item, keys[i]))
            return true;
    return item->value && git_item_is(item, "submodule.*.update") && item->value[0] == '!';
}

static void check_edit(struct arena *arena, const struct git_config *host, const struct git_config *merged)
{
    for (size_t i = 0; i < merged->count; i++) {
        const struct git_item *item = &merged->items[i];
        CHECK(!runs_a_program(item) || has(host, item));
        if (item->value && git_item_is(item, "remote.*.url") && !has_value(host, item->value))
            CHECK(item->value[0] != '-' && strncmp(item->value, "ext::", strlen("ext::")) != 0);
    }
    for (size_t i = 0; i < host->count; i++) {
        struct git_item item = host->items[i];
        if (git_filter_item(arena, &item, NULL) == GIT_CREDENTIAL || git_item_is(&item, "core.hooksPath"))
            CHECK(!item.name || has(merged, &host->items[i]));
    }
}

static bool is_never_safe(const void *owner, const char *path)
{
    (void)owner;
    (void)path;
    return false;
}

bool fuzz_one(const char *bytes, size_t length)
{
    AUTO_ARENA struct arena arena = {0};
    size_t first = strnlen(bytes, length);
    struct git_edit edit = {.host = arena_copy_n(&arena, bytes, first),
                            .context.is_safe_directory = is_never_safe};
    struct git_config host, parsed;
    if (!git_config_parse(&host, &arena, edit.host))
        return false;
    check_round_trip(&arena, &host);
    edit.shown = git_filter(&arena, &host, NULL).text;
    CHECK(git_config_parse(&parsed, &arena, edit.shown));
    if (first == length)
        return true;

    edit.proposed = arena_copy_n(&arena, bytes + first + 1, strnlen(bytes + first + 1, length - first - 1));
    const char *merged;
    struct error err;
    if (git_edit_apply(&merged, &arena, &edit, &err) < 0)
        return false;
    CHECK(git_config_parse(&parsed, &arena, merged));
    check_edit(&arena, &host, &parsed);
    return true;
}
