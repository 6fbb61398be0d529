/*
 * Applies a tool's edit of a repository's configuration to the host's text. None of the tool's bytes are
 * copied: each added setting is checked and serialized again. Nothing here touches a file.
 */
#pragma once

#include "sandbox/plan/git_keys.h"

struct git_edit {
    const char *host;     /* with its credentials and comments */
    const char *shown;    /* what the jail was given */
    const char *proposed; /* the tool's edit of that */
    /* Its first three fields are not read. */
    struct git_keys_context context;
};

/* Sets *OUT, in ARENA, to the host's new text. Fails with the key and the reason if any change is refused. */
int git_edit_apply(const char **out, struct arena *arena, const struct git_edit *edit, struct error *err);
