/* A case's `inputs`: payloads of its own, and lists of them. */
#pragma once

#include "programs/test/reader.h"

struct payload {
    const char *label;
    struct case_bytes bytes;
};

struct payload_list {
    struct payload *items;
    size_t count;
};

int inputs_read(struct payload_list *out, const struct suite_reader *reader, const struct node *node,
                struct error *err);
