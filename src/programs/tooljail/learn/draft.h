/* Writes proposals as a commented policy, in printable ASCII. Pure. */
#pragma once

#include "programs/tooljail/learn/proposals.h"

struct draft {
    char *const *command;
    struct string_list extends; /* shipped names, or clean absolute paths */
    const char *directory;      /* where the draft will lie, or NULL if that is not known */
    const char *summary;        /* how the last round went, or NULL */
    const struct proposals *proposals;
};

/* What is open is a grant. All else is a comment. */
int draft_write(struct buffer *out, const struct draft *draft, struct error *err);
