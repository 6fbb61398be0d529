/* Finds what has changed in a workdir that a commit, an undo or a redo would overwrite. */
#pragma once

#include "sandbox/staging/record.h"

/* One side of a swap, where it lies now: in the workdir, or in a slot. */
struct swap_tree {
    const struct swap *swap;
    int root;
    const char *top;
    bool was_moved; /* by our own rename, which sets the ctime */
    struct file_list files;
};

/* The fingerprints that SIDE should have, or NULL if the record has only the time `checked` for it. */
const struct fingerprint_list *conflicts_expected(const struct record *record, enum side side);
/* The path that FILE of TREE has in the workdir. */
const char *conflicts_path(struct arena *arena, const struct swap_tree *tree, const struct file *file);
/* Adds the workdir's paths at which TREE is not as EXPECTED. They live in the hasher's arena. */
void conflicts_in_tree(struct string_list *out, struct hasher *hasher, const struct record *record,
                       const struct fingerprint_list *expected, const struct swap_tree *tree);

/* Adds the paths, sorted, that conflict with applying the side TO. They live in the record's arena. */
int conflicts_find(struct string_list *out, struct record *record, int workdir, enum side to,
                   struct error *err);
/* The same. Adds to LEAVING what would be displaced, as it was before it was compared. */
int conflicts_find_leaving(struct string_list *out, struct file_list *leaving, struct record *record,
                           int workdir, enum side to, struct error *err);
