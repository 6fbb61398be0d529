/* Builds a tree from libyaml's events, within fixed limits. */
#include "lib/policy/document.h"

#include <errno.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <yaml.h>

#include "lib/base/text.h"

#define AUTO_INDEX __attribute__((cleanup(index_free)))
#define reader_error(reader, node, ...) node_error((reader)->err, (reader)->name, node, __VA_ARGS__)

enum {
    MAX_TAG_DIRECTIVES = 100
};

static const char quote_advice[] = "put quotes around a value that starts with *, !, &, %, @, :, [ or {";

/* What something counts towards the DOCUMENT_MAX_* limits. */
struct document_cost {
    size_t nodes, text, deepest;
};

/* An alias shares its anchor's nodes and is charged their cost, so "billion laughs" is never expanded. */
struct anchor {
    const char *name;
    const struct node *node;
    size_t nodes, text, levels;
};

struct document_reader {
    yaml_parser_t parser;
    yaml_event_t event; /* the latest */
    const char *name, *bytes;
    size_t length;
    struct arena *arena;
    struct error *err;
    void *anchors; /* for tsearch(3) */
    struct document_cost used;
};

static int read_node(struct document_reader *reader, size_t level, const struct node **out);

bool node_is_null(const struct node *node)
{
    static const char *const spellings[] = {"", "~", "null", "Null", "NULL"};
    return node->plain && string_list_has(STRING_LIST(spellings), node->text);
}

const struct node *node_get(const struct node *map, const char *key)
{
    for (size_t i = 0; map && map->kind == NODE_MAP && i < map->count; i++)
        if (strcmp(map->items[i].key->text, key) == 0)
            return map->items[i].value;
    return NULL;
}

void node_prepend_position(struct error *err, const char *name, const struct node *node)
{
    if (node->line)
        error_prepend(err, "%s:%zu:%zu", name, node->line, node->column);
    else
        error_prepend(err, "%s", name);
}

static void free_nothing(void *item)
{
    (void)item;
}

/* Frees a tsearch(3) tree, whose items belong to the arena. */
static void index_free(void **index)
{
    tdestroy(*index, free_nothing);
}

static int compare_anchors(const void *a, const void *b)
{
    return strcmp(((const struct anchor *)a)->name, ((const struct anchor *)b)->name);
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(((const struct node *)a)->text, ((const struct node *)b)->text);
}

static struct node node_at(yaml_mark_t mark)
{
    return (struct node){.line = mark.line + 1, .column = mark.column + 1, .text = ""};
}

/* For an encoding error libyaml gives only a byte offset, not a line and a column. */
static yaml_mark_t mark_of_bad_byte(const struct document_reader *reader)
{
    yaml_mark_t mark = {0};
    size_t step = reader->parser.encoding == YAML_UTF8_ENCODING ? 1 : 2;
    size_t first = reader->parser.encoding == YAML_UTF16BE_ENCODING;
    for (size_t i = first; i < reader->parser.problem_offset && i < reader->length; i += step) {
        if (reader->bytes[i] == '\n')
            mark = (yaml_mark_t){.line = mark.line + 1};
        else if (step == 2 || (reader->bytes[i] & 0xc0) != 0x80)
            mark.column++;
    }
    return mark;
}

static int syntax_error(const struct document_reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    const char *problem = parser->problem ? parser->problem : "out of memory";
    if (parser->error == YAML_READER_ERROR) {
        struct node at = node_at(mark_of_bad_byte(reader));
        return reader_error(reader, &at, "%s; save the file as UTF-8 text", problem);
    }
    struct node at = node_at(parser->problem_mark), start = node_at(parser->context_mark);
    if (!parser->context)
        return reader_error(reader, &at, "%s", problem);
    if (strstr(parser->context, "an alias") || strstr(parser->context, "a tag"))
        return reader_error(reader, &start, "this is not plain text in YAML; %s", quote_advice);
    if (strstr(problem, "expected node content"))
        return reader_error(reader, &at, "expected a value; %s", quote_advice);
    if (strstr(problem, "cannot start any token"))
        return reader_error(reader, &at, "%s; indent with spaces, not tabs, and %s", problem, quote_advice);
    return reader_error(reader, &at, "%s, %s that starts at %zu:%zu", problem, parser->context, start.line,
                        start.column);
}

static int advance(struct document_reader *reader)
{
    yaml_event_delete(&reader->event);
    return yaml_parser_parse(&reader->parser, &reader->event) ? 0 : syntax_error(reader);
}

static int charge(struct document_reader *reader, const struct node *at, struct document_cost cost)
{
    struct document_cost *used = &reader->used;
    used->nodes += cost.nodes;
    used->text += cost.text;
    used->deepest = cost.deepest > used->deepest ? cost.deepest : used->deepest;
    if (used->deepest > DOCUMENT_MAX_LEVELS)
        return reader_error(reader, at, "nested deeper than %d levels", DOCUMENT_MAX_LEVELS);
    if (used->nodes > DOCUMENT_MAX_NODES)
        return reader_error(reader, at, "more than %d nodes, with aliases expanded", DOCUMENT_MAX_NODES);
    if (used->text > DOCUMENT_MAX_TEXT)
        return reader_error(reader, at, "more than %d MiB of text, with aliases expanded",
                            DOCUMENT_MAX_TEXT >> 20);
    return 0;
}

static int read_alias(struct document_reader *reader, size_t level, const struct node **out)
{
    struct node at = node_at(reader->event.start_mark);
    struct anchor wanted = {.name = (const char *)reader->event.data.alias.anchor};
    struct anchor **found = tfind(&wanted, &reader->anchors, compare_anchors);
    if (!found)
        return reader_error(reader, &at, "no anchor '&%.80s' ends before this alias; %s", wanted.name,
                            quote_advice);
    *out = (*found)->node;
    return charge(reader, &at,
                  (struct document_cost){(*found)->nodes, (*found)->text, level + (*found)->levels});
}

static int remember_anchor(struct document_reader *reader, struct anchor anchor)
{
    struct anchor *kept = arena_alloc(reader->arena, sizeof *kept);
    *kept = anchor;
    struct anchor **slot = tsearch(kept, &reader->anchors, compare_anchors);
    if (!slot)
        return error_set(reader->err, ENOMEM, "%s", reader->name);
    **slot = anchor; /* YAML lets a later anchor take over a name */
    return 0;
}

static int read_scalar(struct document_reader *reader, size_t level, struct node *node)
{
    const yaml_event_t *event = &reader->event;
    size_t length = event->data.scalar.length;
    /* C would stop at the NUL, so the policy would differ from what a reviewer reads. */
    if (memchr(event->data.scalar.value, '\0', length))
        return reader_error(reader, node, "a string cannot hold a NUL character");
    node->text = arena_copy_n(reader->arena, (const char *)event->data.scalar.value, length);
    node->plain = event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE && !event->data.scalar.tag;
    node->folded = node->plain && event->end_mark.line > event->start_mark.line && strchr(node->text, ' ');
    return charge(reader, node, (struct document_cost){1, length, level});
}

static int read_list(struct document_reader *reader, size_t level, struct node *list)
{
    list->kind = NODE_LIST;
    if (charge(reader, list, (struct document_cost){1, 0, level + 1}) < 0)
        return -1;
    while (advance(reader) == 0) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return 0;
        struct node_item item = {0};
        if (read_node(reader, level + 1, &item.value) < 0)
            return -1;
        LIST_ADD(reader->arena, list, item);
    }
    return -1;
}

/* Sets *EARLIER to the equal key that KEYS holds; if there is none, adds KEY and sets it to NULL. */
static int insert_key(struct document_reader *reader, void **keys, const struct node *key,
                      const struct node **earlier)
{
    *earlier = NULL;
    const struct node **found = tfind(key, keys, compare_keys);
    if (found)
        *earlier = *found;
    else if (!tsearch(key, keys, compare_keys))
        return error_set(reader->err, ENOMEM, "%s", reader->name);
    return 0;
}

/* The value of `<<` is a map or a list of maps. The first to give a key wins, and MAP's own come first. */
static int inherit_pairs(struct document_reader *reader, struct node *map, void **keys,
                         const struct node *from)
{
    for (size_t i = 0; i < (from->kind == NODE_LIST ? from->count : 1); i++) {
        const struct node *other = from->kind == NODE_LIST ? from->items[i].value : from, *earlier;
        if (other->kind != NODE_MAP)
            return reader_error(reader, other, "'<<' takes a map or a list of maps");
        for (size_t j = 0; j < other->count; j++) {
            if (insert_key(reader, keys, other->items[j].key, &earlier) < 0)
                return -1;
            if (!earlier)
                LIST_ADD(reader->arena, map, other->items[j]);
        }
    }
    return 0;
}

static int read_pair(struct document_reader *reader, size_t level, void **keys, struct node_item *pair)
{
    struct node at = node_at(reader->event.start_mark);
    const struct node *earlier;
    if (read_node(reader, level, &pair->key) < 0)
        return -1;
    if (pair->key->kind != NODE_SCALAR)
        return reader_error(reader, &at, "a key must be a string; %s", quote_advice);
    if (insert_key(reader, keys, pair->key, &earlier) < 0)
        return -1;
    if (earlier)
        return reader_error(reader, &at, "repeated key '%.80s', first given at %zu:%zu", earlier->text,
                            earlier->line, earlier->column);
    if (advance(reader) < 0)
        return -1;
    return read_node(reader, level, &pair->value);
}

static int read_map(struct document_reader *reader, size_t level, struct node *map)
{
    AUTO_INDEX void *keys = NULL;
    const struct node *inherited = NULL;
    map->kind = NODE_MAP;
    if (charge(reader, map, (struct document_cost){1, 0, level + 1}) < 0)
        return -1;
    while (advance(reader) == 0) {
        if (reader->event.type == YAML_MAPPING_END_EVENT)
            return inherited ? inherit_pairs(reader, map, &keys, inherited) : 0;
        struct node_item pair;
        if (read_pair(reader, level + 1, &keys, &pair) < 0)
            return -1;
        if (pair.key->plain && strcmp(pair.key->text, "<<") == 0)
            inherited = pair.value;
        else
            LIST_ADD(reader->arena, map, pair);
    }
    return -1;
}

/* Reads the node that the latest event starts. LEVEL lists and maps are open around it. */
static int read_node(struct document_reader *reader, size_t level, const struct node **out)
{
    const yaml_event_t *event = &reader->event;
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reader, level, out);

    struct node *node = arena_alloc(reader->arena, sizeof *node);
    *node = node_at(event->start_mark);
    *out = node;
    /* The three kinds of event begin alike, so either member of the union gives the anchor and the tag. */
    const char *name = (const char *)event->data.scalar.anchor, *tag = (const char *)event->data.scalar.tag;
    if (tag && (event->type != YAML_SCALAR_EVENT || strcmp(tag, YAML_STR_TAG) != 0))
        return reader_error(reader, node, "the tag '%.80s' is not supported; %s", tag, quote_advice);
    name = name ? arena_copy(reader->arena, name) : NULL;

    struct document_cost before = reader->used, *used = &reader->used;
    used->deepest = level;
    int status;
    if (event->type == YAML_SCALAR_EVENT)
        status = read_scalar(reader, level, node);
    else if (event->type == YAML_SEQUENCE_START_EVENT)
        status = read_list(reader, level, node);
    else
        status = read_map(reader, level, node);
    struct anchor anchor = {name, node, used->nodes - before.nodes, used->text - before.text,
                            used->deepest - level};
    used->deepest = before.deepest > used->deepest ? before.deepest : used->deepest;
    return status == 0 && name ? remember_anchor(reader, anchor) : status;
}

/* A stray `---` makes an empty document, which is harmless. One with content is refused, not ignored. */
static int read_stream(struct document_reader *reader, const struct node **out)
{
    static const struct node nothing = {.line = 1, .column = 1, .text = "", .plain = true};
    *out = &nothing;
    while (advance(reader) == 0) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return 0;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        struct node start = node_at(reader->event.start_mark);
        const struct node *root;
        if (advance(reader) < 0 || read_node(reader, 0, &root) < 0)
            return -1;
        if (node_is_null(root))
            continue;
        if (*out != &nothing)
            return reader_error(reader, &start, "a second document; a file holds only one");
        *out = root;
    }
    return -1;
}

static size_t occurrences(const char *bytes, size_t length, const char *word, size_t word_length)
{
    size_t count = 0;
    for (const char *at = bytes; (at = memmem(at, length - (size_t)(at - bytes), word, word_length)); at++)
        count++;
    return count;
}

/* libyaml compares each %TAG with all earlier ones before it emits any event: 1 MiB takes seconds. */
static bool has_many_tag_directives(const char *bytes, size_t length)
{
    static const char utf8[] = "%TAG", utf16[] = "%\0T\0A\0G";
    return occurrences(bytes, length, utf8, sizeof utf8 - 1) > MAX_TAG_DIRECTIVES ||
           occurrences(bytes, length, utf16, sizeof utf16 - 1) > MAX_TAG_DIRECTIVES;
}

/* The one escape of JSON that libyaml refuses: a character past U+FFFF, written as a pair of \uXXXX. */
enum {
    HALF_LENGTH = 6,   /* \uD83D */
    JOINED_LENGTH = 10 /* \U0001F600 */
};

static bool is_json(const char *bytes, size_t length)
{
    AUTO_JSON json_t *parsed = text_parse_json_file(bytes, length, JSON_DECODE_INT_AS_REAL, NULL);
    return parsed != NULL;
}

static unsigned code_unit(const char *escape)
{
    char digits[5] = {escape[2], escape[3], escape[4], escape[5]};
    return (unsigned)strtoul(digits, NULL, 16);
}

/*
 * Returns LENGTH bytes: BYTES, or if they are JSON with such pairs, a copy that has YAML's \UXXXXXXXX.
 * In valid JSON each backslash starts a whole escape within a string, and a high half has its low half.
 */
static const char *join_surrogates(struct arena *arena, const char *bytes, size_t length)
{
    if (!memmem(bytes, length, "\\u", 2) || !is_json(bytes, length))
        return bytes;
    char *copy = arena_alloc(arena, length + 1), *out = copy;
    size_t saved = 0;
    for (const char *in = bytes; in < bytes + length;) {
        if (in[0] == '\\' && in[1] == 'u' && code_unit(in) >> 10 == 0xd800 >> 10) {
            unsigned high = code_unit(in) & 0x3ff, low = code_unit(in + HALF_LENGTH) & 0x3ff;
            out += snprintf(out, JOINED_LENGTH + 1, "\\U%08X", 0x10000 + (high << 10 | low));
            in += HALF_LENGTH + HALF_LENGTH;
            saved += HALF_LENGTH + HALF_LENGTH - JOINED_LENGTH;
        } else if (in[0] == '\\') {
            out = mempcpy(out, in, 2);
            in += 2;
        } else if ((*out++ = *in++) == '"') {
            /* Pad after the string, so that later columns in error messages match the file. */
            out = (char *)memset(out, ' ', saved) + saved;
            saved = 0;
        }
    }
    return copy;
}

static int too_large(const char *name, struct error *err)
{
    return error_set(err, 0, "%s: larger than %d MiB", name, DOCUMENT_MAX_BYTES >> 20);
}

int document_parse(const struct node **out, struct arena *arena, const char *name, const char *bytes,
                   size_t length, struct error *err)
{
    if (length > DOCUMENT_MAX_BYTES)
        return too_large(name, err);
    if (has_many_tag_directives(bytes, length))
        return error_set(err, 0, "%s: more than %d %%TAG directives", name, MAX_TAG_DIRECTIVES);

    struct document_reader reader = {.name = name, .length = length, .arena = arena, .err = err};
    reader.bytes = join_surrogates(arena, bytes, length);
    if (!yaml_parser_initialize(&reader.parser))
        return error_set(err, ENOMEM, "%s", name);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)reader.bytes, length);
    int status = read_stream(&reader, out);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    index_free(&reader.anchors);
    return status;
}

int document_read(const struct node **out, struct arena *arena, const char *name, int fd, struct error *err)
{
    AUTO_BUFFER struct buffer content = {0};
    if (buffer_read(&content, fd, DOCUMENT_MAX_BYTES) < 0) {
        if (errno == EFBIG)
            return too_large(name, err);
        return error_set(err, errno, "read %s", name);
    }
    return document_parse(out, arena, name, buffer_text(&content), content.length, err);
}
