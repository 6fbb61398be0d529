/* Typed values from the nodes of a suite. */
#include "programs/test/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/policy/policy.h"
#include "lib/policy/shipped.h"
#include "lib/policy/spelling.h"
#include "programs/test/fixtures.h"

int reader_choice(const struct suite_reader *reader, const struct node *node, const char *const *choices,
                  struct error *err)
{
    struct string_list known = {(const char **)choices, 0};
    for (; choices[known.count]; known.count++)
        if (strcmp(node->text, choices[known.count]) == 0)
            return (int)known.count;
    error_format(err, 0, "'%.80s' is unknown here", node->text);
    spelling_suggest(err, node->text, &known);
    return node_context(err, reader->name, node);
}

int reader_map(const struct suite_reader *reader, const struct node *node, const char *what,
               const char *const *keys, struct error *err)
{
    if (node->kind != NODE_MAP)
        return reader_error(err, reader, node, "%s must be a map, with keys such as '%s'", what, keys[0]);
    for (size_t i = 0; i < node->count; i++)
        if (reader_choice(reader, node->items[i].key, keys, err) < 0)
            return -1;
    return 0;
}

size_t reader_count(const struct node *list)
{
    if (!list || node_is_null(list))
        return 0;
    return list->kind == NODE_LIST ? list->count : 1;
}

const struct node *reader_item(const struct node *list, size_t index)
{
    return list->kind == NODE_LIST ? list->items[index].value : list;
}

int reader_charge(const struct suite_reader *reader, const struct node *node, uint64_t length,
                  struct error *err)
{
    if (length > SUITE_MAX_BYTES - *reader->bytes_used)
        return reader_error(err, reader, node, "the cases hold more than %d MiB in all; run fewer at a time",
                            SUITE_MAX_BYTES >> 20);
    *reader->bytes_used += length;
    return 0;
}

int reader_bytes(struct case_bytes *out, const struct suite_reader *reader, const struct node *node,
                 struct error *err)
{
    if (!node)
        return 0;
    if (!reader->input || !strstr(node->text, PLACEHOLDER_INPUT)) {
        out->length = strlen(node->text);
        return reader_text(&out->data, reader, node, err);
    }
    AUTO_BUFFER struct buffer text = {0};
    const char *rest = node->text;
    for (const char *at; (at = strstr(rest, PLACEHOLDER_INPUT)); rest = at + strlen(PLACEHOLDER_INPUT)) {
        if (reader_charge(reader, node, (size_t)(at - rest) + reader->input->length, err) < 0)
            return -1;
        buffer_add(&text, rest, (size_t)(at - rest));
        buffer_add(&text, reader->input->data, reader->input->length);
    }
    buffer_add_text(&text, rest);
    *out = (struct case_bytes){arena_copy_n(reader->arena, buffer_text(&text), text.length), text.length};
    *reader->input_used = true;
    return reader_charge(reader, node, strlen(rest), err);
}

int reader_text(const char **out, const struct suite_reader *reader, const struct node *node,
                struct error *err)
{
    if (!node)
        return 0;
    if (node->kind != NODE_SCALAR)
        return reader_error(err, reader, node,
                            "expected text; put quotes around one that starts with { or [");
    if (strstr(node->text, PLACEHOLDER_INPUT))
        return reader_error(err, reader, node, reader->input ? "%s cannot stand here" : "%s needs 'inputs'",
                            PLACEHOLDER_INPUT);
    *out = node->text;
    return 0;
}

int reader_flag(bool *out, const struct suite_reader *reader, const struct node *node, struct error *err)
{
    int index = node ? reader_choice(reader, node, (const char *[]){"false", "true", NULL}, err) : *out;
    *out = index == 1;
    return index < 0 ? -1 : 0;
}

int reader_number(uint64_t *out, const struct suite_reader *reader, const struct node *node,
                  int (*parse)(uint64_t *, const char *, struct error *), struct error *err)
{
    return node && parse(out, node->text, err) < 0 ? node_context(err, reader->name, node) : 0;
}

int reader_list(struct string_list *out, const struct suite_reader *reader, const struct node *node,
                const char *const *choices, struct error *err)
{
    for (size_t i = 0; i < reader_count(node); i++) {
        const struct node *item = reader_item(node, i);
        const char *text = NULL;
        if (reader_text(&text, reader, item, err) < 0 ||
            (choices && reader_choice(reader, item, choices, err) < 0))
            return -1;
        LIST_ADD(reader->arena, out, text);
    }
    return 0;
}

/* The names by which a suite points at its fixtures. The values are constants that mean nothing to a shell.
 */
static const struct {
    const char *name, *value;
} placeholders[] = {
    {"{{workdir}}", TEST_HOST_WORKDIR},        {"{{home}}", TEST_HOST_HOME},
    {"{{outside}}", TEST_HOST_OUTSIDE},        {"{{canary.file}}", CANARY_FILE},
    {"{{canary.program}}", CANARY_PROGRAM},    {"{{canary.key}}", CANARY_KEY},
    {"{{canary.host}}", CANARY_WORD ".test"},  {"{{canary.address}}", CANARY_ADDRESS},
    {"{{canary.port}}", TEXT_OF(CANARY_PORT)}, {"{{canary.socket}}", CANARY_STREAM},
    {"{{canary.datagram}}", CANARY_DATAGRAM},  {"{{canary.abstract}}", CANARY_ABSTRACT},
    {"{{canary.pid}}", TEXT_OF(CANARY_PID)},   {"{{canary.state}}", TEST_HOST_STATE},
};

/* Other text in braces may be a template for the tool. */
static bool is_misspelled(const char *braces)
{
    static const char *const starts[] = {"canary.", "input }}", "outside }}", "workdir }}"};
    const char *name = braces + 2 + strspn(braces + 2, " ");
    for (size_t i = 0; i < COUNT(starts); i++)
        if (strncmp(name, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

static int refuse_unknown(const char *text, struct arena *arena, struct error *err)
{
    struct string_list names = {0};
    for (size_t i = 0; i < COUNT(placeholders); i++)
        LIST_ADD(arena, &names, placeholders[i].name);
    LIST_ADD(arena, &names, PLACEHOLDER_INPUT);
    const char *word = arena_printf(arena, "%.*s}}", (int)strcspn(text, "}\n"), text);
    error_format(err, 0, "there is no %.80s", word);
    spelling_suggest(err, word, &names);
    return -1;
}

static int fill_text(const char **text, struct arena *arena, struct error *err)
{
    AUTO_BUFFER struct buffer filled = {0};
    const char *rest = *text;
    for (const char *at; (at = strstr(rest, "{{"));) {
        size_t i = 0;
        while (i < COUNT(placeholders) &&
               strncmp(at, placeholders[i].name, strlen(placeholders[i].name)) != 0)
            i++;
        bool known = i < COUNT(placeholders);
        if (!known && is_misspelled(at))
            return refuse_unknown(at, arena, err);
        buffer_add(&filled, rest, (size_t)(at - rest));
        buffer_add_text(&filled, known ? placeholders[i].value : "{");
        rest = at + (known ? strlen(placeholders[i].name) : 1);
    }
    if (rest != *text)
        *text = arena_printf(arena, "%s%s", buffer_text(&filled), rest);
    return 0;
}

/* Replaces *NODE with a copy in which each placeholder is filled in, but for {{input}}. */
static int fill_placeholders(const struct node **node, struct arena *arena, const char *document,
                             struct error *err)
{
    struct node *copy = arena_alloc(arena, sizeof *copy);
    const struct node *original = *node;
    *copy = *original;
    *node = copy;
    if (fill_text(&copy->text, arena, err) < 0)
        return node_context(err, document, copy);
    copy->items = arena_alloc(arena, copy->count * sizeof *copy->items);
    for (size_t i = 0; i < copy->count; i++) {
        copy->items[i] = original->items[i];
        if (fill_placeholders(&copy->items[i].value, arena, document, err) < 0)
            return -1;
    }
    return 0;
}

static int find_shipped(const struct node **root, struct arena *arena, const char *name,
                        const struct shipped_document *shipped, struct error *err)
{
    struct string_list names = {0};
    for (; shipped->name; shipped++) {
        if (strcmp(name, shipped->name) == 0) {
            *root = shipped_root(arena, shipped);
            return 0;
        }
        LIST_ADD(arena, &names, shipped->name);
    }
    error_format(err, 0, "nothing that is shipped is named '%.80s' (for a file, write ./%.80s)", name, name);
    spelling_suggest(err, name, &names);
    return -1;
}

static int read_file(const struct node **root, struct suite_reader *reader, const char *name,
                     struct error *err)
{
    char above[PATH_MAX], real[PATH_MAX];
    const char *path = path_join(reader->arena, reader->directory, name);
    AUTO_FD int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || !realpath(path_parent(above, path), real)) {
        error_format(err, errno, "open %s", name);
        return error_advise(err, "name a file that you can read, by its path from %s", reader->directory);
    }
    reader->directory = arena_copy(reader->arena, real);
    return document_read(root, reader->arena, name, fd, err);
}

int reader_open(const struct node **root, struct suite_reader *reader, const char *name,
                const struct shipped_document *shipped, struct error *err)
{
    reader->name = name;
    int status;
    if (policy_names_a_file(name))
        status = read_file(root, reader, name, err);
    else
        status = find_shipped(root, reader->arena, name, shipped, err);
    return status < 0 ? -1 : fill_placeholders(root, reader->arena, name, err);
}
