/* Takes the credentials out of git's configuration. */
#pragma once

#include "sandbox/plan/git_config.h"

enum git_filter_action {
    GIT_KEPT,
    GIT_STRIPPED,   /* of a URL's user part, or replaced by a command that prints why it is gone */
    GIT_CREDENTIAL, /* left out */
    GIT_TAINTED,    /* left out too: an ordinary setting, with a credential in its value */
};

/* Filters ITEM in place for a jail. DROP, which may be NULL, has more keys, as fnmatch(3) patterns. */
enum git_filter_action git_filter_item(struct arena *arena, struct git_item *item,
                                       const struct string_list *drop);

struct git_filtered {
    const char *text; /* with no comments */
    bool lost_credential;
    struct string_list tainted; /* keys */
};

struct git_filtered git_filter(struct arena *arena, const struct git_config *config,
                               const struct string_list *drop);
/* Whether git would send the credential in ITEM to a host that the setting does not name. */
bool git_filter_is_unscoped(struct arena *arena, const struct git_item *item);
