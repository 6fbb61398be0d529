/* Matches the names that count in any directory of the workdir. */
#include "sandbox/plan/name_lists.h"

#include <string.h>

#include "lib/base/backup.h"
#include "lib/base/buffer.h"
#include "lib/base/glob.h"

static struct name_patterns compile(struct arena *arena, const struct entry_list *entries)
{
    struct name_patterns patterns = {0};
    for (size_t i = 0; i < entries->count; i++) {
        const char *text = entries->items[i].text, *end = strchr(text, '\0'), *tail = end;
        while (tail > text && !strchr("*?]\\", tail[-1]))
            tail--;
        struct name_pattern pattern = {.entry = &entries->items[i],
                                       .tail = tail,
                                       .head_length = strcspn(text, "*?[\\"),
                                       .tail_length = (size_t)(end - tail)};
        if (pattern.head_length)
            pattern.first = text[0];
        if (pattern.tail_length)
            pattern.last = end[-1];
        LIST_ADD(arena, &patterns, pattern);
    }
    return patterns;
}

void name_lists_compile(struct name_lists *out, struct arena *arena, const struct workdir_policy *policy)
{
    *out = (struct name_lists){.reviewed = compile(arena, &policy->review_beneath),
                               .files = compile(arena, &policy->secrets.files),
                               .settings = compile(arena, &policy->secrets.settings),
                               .keys = compile(arena, &policy->secrets.keys),
                               .except = compile(arena, &policy->secrets.except)};
}

const char *name_lists_describe(struct arena *arena, const struct name_lists *names)
{
    const struct name_patterns lists[] = {names->reviewed, names->files, names->settings, names->keys,
                                          names->except};
    AUTO_BUFFER struct buffer text = {0};
    for (size_t i = 0; i < COUNT(lists); i++)
        for (size_t j = 0; j < lists[i].count; j++)
            buffer_printf(&text, "%zu/%s/", i, lists[i].items[j].entry->text);
    return arena_copy(arena, buffer_text(&text));
}

static const struct entry *match(const struct name_patterns *patterns, const char *name)
{
    size_t length = strlen(name);
    for (size_t i = 0; i < patterns->count && length; i++) {
        const struct name_pattern *pattern = &patterns->items[i];
        if ((pattern->first && pattern->first != name[0]) ||
            (pattern->last && pattern->last != name[length - 1]) || length < pattern->tail_length)
            continue;
        if (strncmp(name, pattern->entry->text, pattern->head_length) == 0 &&
            strcmp(name + length - pattern->tail_length, pattern->tail) == 0 &&
            glob_match_name(pattern->entry->text, name))
            return pattern->entry;
    }
    return NULL;
}

bool name_lists_except(const struct name_lists *names, const char *name)
{
    return match(&names->except, name) != NULL;
}

/* `except` does not apply to keys: a private key is a secret under any name, even example.org.key. */
static enum secret_kind kind_of(const struct name_lists *names, const char *name)
{
    if (match(&names->files, name) && !name_lists_except(names, name))
        return SECRET_ALWAYS;
    if (match(&names->settings, name) && !name_lists_except(names, name))
        return SECRET_IF_CREDENTIAL;
    return match(&names->keys, name) ? SECRET_IF_KEY : SECRET_NONE;
}

enum secret_kind name_lists_secret(const struct name_lists *names, const char *name)
{
    char original[PATH_MAX];
    enum secret_kind kind = SECRET_NONE;
    if (backup_original(original, name))
        kind = kind_of(names, original);
    return kind ? kind : kind_of(names, name);
}

const struct entry *name_lists_reviewed(const struct name_lists *names, const char *name)
{
    return match(&names->reviewed, name);
}

bool name_lists_have(const struct name_lists *names, const char *name)
{
    return name_lists_secret(names, name) || name_lists_reviewed(names, name);
}

bool name_lists_have_secrets(const struct name_lists *names)
{
    return names->files.count || names->settings.count || names->keys.count;
}
