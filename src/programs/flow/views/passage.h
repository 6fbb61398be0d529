/* What a step asked for and got, as labeled texts. None is safe yet for a terminal or a page. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "lib/base/memory.h"

enum tone {
    TONE_PLAIN,
    TONE_GOOD,
    TONE_BAD,
    TONE_WAITING
};

struct passage {
    enum passage_style {
        STYLE_PROSE,
        STYLE_CODE,
        STYLE_DIFF,
        STYLE_ALERT,
        STYLE_NOTE,  /* ours, about the others */
        STYLE_DETAIL /* worth reading only on a closer look */
    } style;
    const char *label, *text;
};

struct passages {
    struct passage *items;
    size_t count;
};

/* An empty TEXT is left out. */
void passages_add(struct passages *out, struct arena *arena, enum passage_style style, const char *label,
                  const char *text);
bool passage_equals(const struct passage *a, const struct passage *b);

/* These take the ledger's records. They leave out the ids and times that differ between any two runs. */
const char *passage_whole_title(struct arena *arena, const json_t *request);
/* Its first line, cut short. */
const char *passage_title(struct arena *arena, const json_t *request);
void passages_of_request(struct passages *out, struct arena *arena, const json_t *request);
void passages_of_reply(struct passages *out, struct arena *arena, const json_t *request, const json_t *reply);
void passages_of_wait(struct passages *out, struct arena *arena, const json_t *wait);
/* How the step ended, in a few words. */
const char *passage_outcome(enum tone *tone, struct arena *arena, const json_t *request, const json_t *reply);
