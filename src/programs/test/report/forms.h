/* The forms of a report, one file each. They only append text; report.c writes it. */
#pragma once

#include "lib/base/buffer.h"
#include "programs/test/report/tally.h"

/* What stdout can get. `start` and `add` may be NULL. ITEM is the tally's last case. */
struct form {
    void (*start)(struct buffer *out, const struct tally *tally);
    void (*add)(struct buffer *out, const struct tally *tally, const struct tally_case *item);
    void (*end)(struct buffer *out, const struct tally *tally);
};

extern const struct form form_person, form_tap, form_json;

void form_junit(struct buffer *out, const struct tally *tally);
/* Annotations, as GitHub's workflow commands. */
void form_github(struct buffer *out, const struct tally *tally);
