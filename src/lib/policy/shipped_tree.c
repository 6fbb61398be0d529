/* Makes a tree of a document that is built into the binary. */
#include <string.h>

#include "lib/policy/shipped.h"

/* Moves *NEXT past the node and all that it holds. */
static const struct node *expand(struct arena *arena, const char *texts, const struct shipped_node **next)
{
    const struct shipped_node *flat = (*next)++;
    struct node *node = arena_alloc(arena, sizeof *node + flat->count * sizeof *node->items);
    *node = (struct node){flat->kind,  flat->line,   flat->column,       texts + flat->text,
                          flat->plain, flat->folded, (void *)(node + 1), flat->count};
    for (size_t i = 0; i < node->count; i++) {
        if (node->kind == NODE_MAP)
            node->items[i].key = expand(arena, texts, next);
        node->items[i].value = expand(arena, texts, next);
    }
    return node;
}

const struct node *shipped_root(struct arena *arena, const struct shipped_document *document)
{
    const struct shipped_node *next = document->nodes;
    return expand(arena, document->texts, &next);
}

static const struct shipped_node *skip(const struct shipped_node *next)
{
    for (size_t left = 1; left; left--, next++)
        left += (size_t)next->count * (next->kind == NODE_MAP ? 2 : 1);
    return next;
}

const struct node *shipped_member(struct arena *arena, const struct shipped_document *document,
                                  const char *key)
{
    const struct shipped_node *top = document->nodes, *name = top + 1;
    for (size_t i = 0; top->kind == NODE_MAP && i < top->count; i++, name = skip(name + 1)) {
        const struct shipped_node *value = name + 1;
        if (strcmp(document->texts + name->text, key) == 0)
            return expand(arena, document->texts, &value);
    }
    return NULL;
}
