/* A case's `inputs`. */
#include "programs/test/inputs.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/path.h"
#include "lib/policy/quantity.h"
#include "lib/policy/shipped.h"

extern const struct shipped_document shipped_payloads[];

enum {
    LABEL_LENGTH = 60
};

static int read_hex(struct case_bytes *out, const struct suite_reader *reader, const struct node *node,
                    struct error *err)
{
    const char *text = "";
    if (reader_text(&text, reader, node, err) < 0)
        return -1;
    char *bytes = arena_alloc(reader->arena, strlen(text) / 2 + 1);
    *out = (struct case_bytes){bytes, 0};
    for (const char *at = text; *(at += strspn(at, " \n")); at += 2) {
        char pair[] = {at[0], at[1], '\0'};
        if (strspn(pair, "0123456789abcdefABCDEF") != 2)
            return reader_error(err, reader, node, "hex takes pairs of hexadecimal digits");
        bytes[out->length++] = (char)strtoul(pair, NULL, 16);
    }
    return 0;
}

static int read_payload(struct case_bytes *out, const struct suite_reader *outer, const struct node *node,
                        struct error *err)
{
    struct suite_reader reader = *outer;
    reader.input = NULL;
    if (node->kind != NODE_MAP)
        return reader_bytes(out, &reader, node, err);
    const struct node *text = node_get(node, "text"), *hex = node_get(node, "hex");
    struct case_bytes once = {"", 0};
    uint64_t repeat = 1;
    if (reader_map(&reader, node, "a payload",
                   (const char *[]){"text", "hex", "repeat", "name", "list", NULL}, err) < 0)
        return -1;
    if (!text == !hex || node_get(node, "list"))
        return reader_error(err, &reader, node, "a payload has either 'text' or 'hex'; 'list' stands alone");
    if ((hex && read_hex(&once, &reader, hex, err) < 0) || reader_bytes(&once, &reader, text, err) < 0 ||
        reader_number(&repeat, &reader, node_get(node, "repeat"), quantity_parse_count, err) < 0 ||
        reader_charge(&reader, node, once.length * repeat, err) < 0)
        return -1;
    char *bytes = arena_alloc(reader.arena, once.length * repeat + 1);
    *out = (struct case_bytes){bytes, once.length * repeat};
    for (size_t at = 0; at < out->length; at += once.length)
        memcpy(bytes + at, once.data, once.length);
    return 0;
}

static int read_list(struct payload_list *out, const struct suite_reader *outer, const struct node *name,
                     struct error *err)
{
    struct suite_reader reader = *outer;
    const struct node *list;
    if (name->kind != NODE_SCALAR)
        return reader_error(err, outer, name,
                            "'list' takes one name; for more, write [{list: a}, {list: b}]");
    if (reader_open(&list, &reader, name->text, shipped_payloads, err) < 0)
        return node_context(err, outer->name, name);
    if (list->kind != NODE_MAP || list->count == 0)
        return reader_error(err, &reader, list, "a list of payloads is a map from a name to each");
    for (size_t i = 0; i < list->count; i++) {
        struct payload payload = {
            .label = arena_printf(reader.arena, "%s: %s", path_name(name->text), list->items[i].key->text)};
        if (read_payload(&payload.bytes, &reader, list->items[i].value, err) < 0)
            return -1;
        LIST_ADD(reader.arena, out, payload);
    }
    return 0;
}

static bool names_a_list(const struct node *node)
{
    for (const struct shipped_document *list = shipped_payloads; node->plain && list->name; list++)
        if (strcmp(node->text, list->name) == 0)
            return true;
    return false;
}

int inputs_read(struct payload_list *out, const struct suite_reader *reader, const struct node *node,
                struct error *err)
{
    if (reader_count(node) == 0)
        return reader_error(err, reader, node, "inputs: there are none, so the case would never run");
    for (size_t i = 0; i < reader_count(node); i++) {
        const struct node *item = reader_item(node, i), *list = node_get(item, "list");
        if (list && item->count == 1) {
            if (read_list(out, reader, list, err) < 0)
                return -1;
            continue;
        }
        if (names_a_list(item))
            return reader_error(
                err, reader, item,
                "for the shipped payloads, write {list: %s}; for that word, put quotes around it",
                item->text);
        bool is_short = item->kind == NODE_SCALAR && strlen(item->text) <= LABEL_LENGTH;
        struct payload payload = {.label = is_short ? item->text
                                                    : arena_printf(reader->arena, "number %zu", i + 1)};
        if (read_payload(&payload.bytes, reader, item, err) < 0 ||
            reader_text(&payload.label, reader, node_get(item, "name"), err) < 0)
            return -1;
        LIST_ADD(reader->arena, out, payload);
    }
    return 0;
}
