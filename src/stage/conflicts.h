/* Finds what has changed in a workdir that a commit or an undo would overwrite. */
#pragma once

#include "stage/record.h"

/* Adds the paths, sorted, that stand in the way of putting the side TO in place. They live in the record. */
int conflicts_find(struct string_list *out, struct record *record, int workdir, enum side to,
                   struct error *err);
