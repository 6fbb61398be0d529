/* A step's request and reply, as labeled blocks of text, not yet escaped for a terminal or a page. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "lib/base/memory.h"

/* How an outcome is colored. */
enum tone {
    TONE_PLAIN,
    TONE_GOOD,
    TONE_BAD,
    TONE_WAITING
};

struct text_block {
    enum block_style {
        STYLE_PROSE,
        STYLE_CODE,
        STYLE_DIFF,
        STYLE_ALERT,
        STYLE_NOTE,  /* our own remark on the other blocks */
        STYLE_DETAIL /* folded or left out by default */
    } style;
    const char *label, *text;
};

struct text_blocks {
    struct text_block *items;
    size_t count;
};

/* An empty TEXT is left out. */
void blocks_add(struct text_blocks *out, struct arena *arena, enum block_style style, const char *label,
                const char *text);
bool blocks_equal(const struct text_block *a, const struct text_block *b);

/* These take the ledger's records. They leave out the ids and times that differ between any two runs. */
const char *blocks_whole_title(struct arena *arena, const json_t *request);
/* Its first line, cut short. */
const char *blocks_title(struct arena *arena, const json_t *request);
void blocks_of_request(struct text_blocks *out, struct arena *arena, const json_t *request);
void blocks_of_reply(struct text_blocks *out, struct arena *arena, const json_t *request,
                     const json_t *reply);
void blocks_of_wait(struct text_blocks *out, struct arena *arena, const json_t *wait);
/* How the step ended, in a few words. */
const char *blocks_outcome(enum tone *tone, struct arena *arena, const json_t *request, const json_t *reply);
