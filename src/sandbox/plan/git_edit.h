/*
 * Carries a tool's edit of a repository's configuration over to the host's text. None of the tool's bytes are
 * copied: what it has added is checked, and written anew. Nothing here touches a file.
 */
#pragma once

#include "sandbox/plan/git_keys.h"

struct git_edit {
    const char *host;     /* with its credentials and comments */
    const char *shown;    /* what the jail has had */
    const char *proposed; /* what the tool has made of that */
    /* Its first three fields are not read. */
    struct git_keys_context context;
};

/* Sets *OUT, in ARENA, to the host's new text. Fails with the key and the reason if any change is refused. */
int git_edit_apply(const char **out, struct arena *arena, const struct git_edit *edit, struct error *err);
