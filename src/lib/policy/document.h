/* One YAML or JSON document as a tree, with aliases and merge keys resolved. It knows no schema. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "lib/base/buffer.h"
#include "lib/base/memory.h"

/* All but the first count an alias at its expanded size, each time that it is used. */
enum {
    DOCUMENT_MAX_BYTES = 1 << 20,
    DOCUMENT_MAX_LEVELS = 32,
    DOCUMENT_MAX_NODES = 100000,
    DOCUMENT_MAX_TEXT = 4 << 20
};

enum node_kind {
    NODE_SCALAR,
    NODE_LIST,
    NODE_MAP
};

/* An item of a list, or a pair of a map. */
struct node_item {
    const struct node *key; /* in a map: a scalar that no other key equals. In a list: NULL */
    const struct node *value;
};

struct node {
    enum node_kind kind;
    size_t line, column; /* from 1; 0 in a node that is not from a file */
    const char *text;    /* a scalar as it was written, never made a number or a boolean; else "" */
    bool plain;          /* a scalar with no quotes */
    bool folded;         /* a plain scalar that ran over several lines, which YAML joins with spaces */
    struct node_item *items;
    size_t count;
};

/* An empty document is a null scalar. NAME begins each error. The tree lives in ARENA. */
int document_parse(const struct node **out, struct arena *arena, const char *name, const char *bytes,
                   size_t length, struct error *err);
/* The same for the contents of FD. */
int document_read(const struct node **out, struct arena *arena, const char *name, int fd, struct error *err);
/* Appends VALUE as YAML, in printable ASCII. */
int document_write(struct buffer *out, json_t *value, struct error *err);

/* Whether NODE is nothing at all, `null` or `~`, with no quotes. */
bool node_is_null(const struct node *node);
/* The value at KEY, or NULL if there is none, or MAP is NULL or no map. */
const struct node *node_get(const struct node *map, const char *key);
/* Puts "NAME:LINE:COLUMN: " before the message, or "NAME: " for a node that no file gave. */
void node_prepend_position(struct error *err, const char *name, const struct node *node);

/* As error_context and error_set, with the position of NODE in the document NAME. */
#define node_context(err, name, node) (node_prepend_position(err, name, node), error_failure())
#define node_error(err, name, node, ...) (error_format(err, 0, __VA_ARGS__), node_context(err, name, node))
