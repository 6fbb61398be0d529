/* Applies a tool's edit of a repository's configuration to the host's text. */
#include "sandbox/plan/git_edit.h"

#include <stdint.h>
#include <string.h>
#include <sys/param.h>

#include "sandbox/plan/git_filter.h"

#define UNMATCHED SIZE_MAX

enum {
    MAX_CELLS = 4 << 20, /* of the table that aligns two versions */
    MAX_CHANGES = 1000,
};

/* A version of the file. `seen` has each item as the jail sees it, which differs only for the host's. */
struct config_version {
    struct git_config config;
    const struct git_item *seen;
};

struct editor {
    struct arena *arena;
    struct git_keys_context context;
    struct config_version host, shown, proposed;
    /* For each item of `shown`, its index in the other version; and for each of `proposed`, in `shown`. */
    size_t *in_host, *in_proposed, *in_shown;
    /* For each item of `host`. */
    bool *withheld, *removed, *moved;

    struct buffer text;
    struct git_config expected;
    struct error *err;
};

static bool matches(const struct git_item *item, const struct config_version *version, size_t index)
{
    return git_items_equal(item, &version->config.items[index]) ||
           git_items_equal(item, &version->seen[index]);
}

static size_t *unmatched_indexes(struct arena *arena, size_t count)
{
    size_t *indexes = arena_alloc(arena, (count + 1) * sizeof *indexes);
    for (size_t i = 0; i < count; i++)
        indexes[i] = UNMATCHED;
    return indexes;
}

/* For each item of OLD, its index in NEW, by a longest common subsequence. NULL if they differ too widely. */
static size_t *align(struct arena *arena, const struct git_config *old, const struct config_version *new)
{
    size_t *indexes = unmatched_indexes(arena, old->count);
    size_t start = 0, old_end = old->count, new_end = new->config.count;
    for (; start < old_end && start < new_end && matches(&old->items[start], new, start); start++)
        indexes[start] = start;
    while (start < old_end && start < new_end && matches(&old->items[old_end - 1], new, new_end - 1))
        indexes[--old_end] = --new_end;

    size_t rows = old_end - start, columns = new_end - start, width = columns + 1;
    if ((rows + 1) * width > MAX_CELLS)
        return NULL;
    uint16_t *lengths = arena_alloc(arena, (rows + 1) * width * sizeof *lengths);
    for (size_t row = rows; row-- > 0;) {
        for (size_t column = columns; column-- > 0;) {
            uint16_t *cell = &lengths[row * width + column];
            *cell = MAX(cell[1], cell[width]);
            if (matches(&old->items[start + row], new, start + column))
                *cell = (uint16_t)(cell[width + 1] + 1);
        }
    }
    for (size_t row = 0, column = 0; row < rows && column < columns;) {
        const uint16_t *cell = &lengths[row * width + column];
        if (matches(&old->items[start + row], new, start + column))
            indexes[start + row++] = start + column++;
        else if (cell[width] >= cell[1])
            row++;
        else
            column++;
    }
    return indexes;
}

static int refuse(const struct editor *editor, const struct git_item *item, const char *verb,
                  const char *reason)
{
    return error_set(editor->err, 0, "a tool may not %s %.200s: %s", verb, git_item_key(editor->arena, item),
                     reason);
}

static int parse(struct config_version *out, struct editor *editor, const char *text, const char *whose)
{
    if (!git_config_parse(&out->config, editor->arena, text))
        return error_set(editor->err, 0, "%s text is not well formed", whose);
    out->seen = out->config.items;
    return 0;
}

static void filter_host(struct editor *editor)
{
    size_t count = editor->host.config.count;
    struct git_item *seen = arena_alloc(editor->arena, (count + 1) * sizeof *seen);
    editor->withheld = arena_alloc(editor->arena, count + 1);
    editor->removed = arena_alloc(editor->arena, count + 1);
    editor->moved = arena_alloc(editor->arena, count + 1);
    for (size_t i = 0; i < count; i++) {
        seen[i] = editor->host.config.items[i];
        enum git_filter_action action = git_filter_item(editor->arena, &seen[i], NULL);
        editor->withheld[i] = action == GIT_CREDENTIAL || action == GIT_TAINTED;
    }
    editor->host.seen = seen;
}

static int align_all(struct editor *editor)
{
    const struct git_config *shown = &editor->shown.config;
    editor->in_host = align(editor->arena, shown, &editor->host);
    editor->in_proposed = align(editor->arena, shown, &editor->proposed);
    editor->in_shown = unmatched_indexes(editor->arena, editor->proposed.config.count);
    size_t changes = shown->count + editor->proposed.config.count;
    for (size_t i = 0; editor->in_proposed && i < shown->count; i++) {
        if (editor->in_proposed[i] != UNMATCHED) {
            editor->in_shown[editor->in_proposed[i]] = i;
            changes -= 2;
        }
    }
    if (!editor->in_host || !editor->in_proposed || changes > MAX_CHANGES)
        return error_set(editor->err, 0, "too many settings change at once");
    return 0;
}

/* Whether the section that starts at the host's item HEADER has a setting that the jail has not seen. */
static bool withholds_in_section(const struct editor *editor, size_t header)
{
    const struct git_config *host = &editor->host.config;
    for (size_t i = header + 1; i < host->count && host->items[i].name; i++)
        if (editor->withheld[i])
            return true;
    return false;
}

static int take_removals(struct editor *editor)
{
    for (size_t i = 0; i < editor->shown.config.count; i++) {
        const struct git_item *item = &editor->shown.config.items[i];
        size_t index = editor->in_host[i];
        if (editor->in_proposed[i] != UNMATCHED)
            continue;
        const char *reason = git_keys_refuse_removal(&editor->context, item);
        if (!item->name && index != UNMATCHED && withholds_in_section(editor, index))
            reason = "it holds a credential that the jail's copy lacks";
        if (reason)
            return refuse(editor, item, "change or remove", reason);
        if (index != UNMATCHED)
            editor->removed[index] = true;
    }
    return 0;
}

static void end_line(struct buffer *text)
{
    if (text->length && text->data[text->length - 1] != '\n')
        buffer_add_text(text, "\n");
}

/* Records that ITEM comes next. Writes its header if the last one written is another section's. */
static void expect(struct editor *editor, const struct git_item *item)
{
    const struct git_item *last = &(struct git_item){.section = ""};
    if (editor->expected.count)
        last = &editor->expected.items[editor->expected.count - 1];
    if (item->name && !git_items_share_section(last, item)) {
        struct git_item header = {.section = item->section, .subsection = item->subsection};
        end_line(&editor->text);
        git_config_write(&editor->text, &header);
        LIST_ADD(editor->arena, &editor->expected, header);
    }
    LIST_ADD(editor->arena, &editor->expected, *item);
}

/* The removed setting that ITEM renames, or NULL. Only a rename gives a URL its credentials back. */
static const struct git_item *take_moved(struct editor *editor, const struct git_item *item)
{
    if (!item->name || git_keys_refuse_move(item))
        return NULL;
    for (size_t i = 0; i < editor->host.config.count; i++) {
        struct git_item renamed = *item;
        renamed.subsection = editor->host.config.items[i].subsection;
        if (editor->removed[i] && !editor->moved[i] && matches(&renamed, &editor->host, i)) {
            editor->moved[i] = true;
            return &editor->host.config.items[i];
        }
    }
    return NULL;
}

static int write_addition(struct editor *editor, struct git_item item)
{
    const struct git_item *moved = take_moved(editor, &item);
    if (moved) {
        item.value = moved->value;
    } else {
        const char *reason = git_keys_refuse_addition(&editor->context, &item);
        if (reason)
            return refuse(editor, &item, "set", reason);
    }
    expect(editor, &item);
    end_line(&editor->text);
    git_config_write(&editor->text, &item);
    return 0;
}

/* Copies the host's items from *NEXT up to END. For a removed item, only the comments above it. */
static void write_host_items(struct editor *editor, size_t *next, size_t end)
{
    for (; *next < end; ++*next) {
        const struct git_item *item = &editor->host.config.items[*next];
        const char *stop = item->end;
        if (editor->removed[*next]) {
            for (stop = item->start; stop > item->lead && (stop[-1] == ' ' || stop[-1] == '\t');)
                stop--;
        } else {
            expect(editor, item);
        }
        buffer_add(&editor->text, item->lead, (size_t)(stop - item->lead));
    }
}

/* The host's index of the first item of `proposed`, from FROM on, that the host has; else its count. */
static size_t next_in_host(const struct editor *editor, size_t from)
{
    for (size_t i = from; i < editor->proposed.config.count; i++)
        if (editor->in_shown[i] != UNMATCHED && editor->in_host[editor->in_shown[i]] != UNMATCHED)
            return editor->in_host[editor->in_shown[i]];
    return editor->host.config.count;
}

static int write_all(struct editor *editor)
{
    const char *tail = editor->host.config.tail;
    size_t next = 0;
    for (size_t i = 0; i < editor->proposed.config.count; i++) {
        if (editor->in_shown[i] != UNMATCHED)
            continue;
        write_host_items(editor, &next, next_in_host(editor, i));
        /* git adds a section after the last comment, and a setting before it. */
        if (next == editor->host.config.count && !editor->proposed.config.items[i].name) {
            buffer_add_text(&editor->text, tail);
            tail = "";
        }
        if (write_addition(editor, editor->proposed.config.items[i]) < 0)
            return -1;
    }
    write_host_items(editor, &next, editor->host.config.count);
    buffer_add_text(&editor->text, tail);
    return 0;
}

/* Parses the result again: a host's line, such as one that ends in a backslash, can alter the next. */
static int check_text(const struct editor *editor, const char *text)
{
    struct git_config actual;
    if (strlen(text) > GIT_CONFIG_MAX_BYTES)
        return error_set(editor->err, 0, "it would be larger than 1 MiB");
    bool same = git_config_parse(&actual, editor->arena, text) && actual.count == editor->expected.count;
    for (size_t i = 0; same && i < actual.count; i++)
        same = git_items_equal(&actual.items[i], &editor->expected.items[i]);
    if (!same)
        return error_set(editor->err, 0, "the change does not fit into the host's text");
    return 0;
}

int git_edit_apply(const char **out, struct arena *arena, const struct git_edit *edit, struct error *err)
{
    struct editor editor = {.arena = arena, .context = edit->context, .err = err};
    editor.context.arena = arena;
    editor.context.before = &editor.host.config;
    editor.context.after = &editor.proposed.config;
    if (parse(&editor.host, &editor, edit->host, "the host's") < 0 ||
        parse(&editor.shown, &editor, edit->shown, "the old") < 0 ||
        parse(&editor.proposed, &editor, edit->proposed, "the new") < 0)
        return -1;
    filter_host(&editor);
    if (align_all(&editor) < 0 || take_removals(&editor) < 0)
        return -1;
    int status = write_all(&editor);
    *out = arena_copy(arena, buffer_text(&editor.text));
    buffer_free(&editor.text);
    if (status < 0)
        return -1;
    return check_text(&editor, *out);
}
