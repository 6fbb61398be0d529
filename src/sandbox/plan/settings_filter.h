/* Takes the credentials out of a settings file's text. Comments go too: old tokens are kept in them. */
#pragma once

#include "lib/policy/policy.h"

struct filtered_settings {
    const char *text;           /* NULL if the file could not be understood */
    struct variable_list pairs; /* the keys and values that are left, without quotes */
    bool lost_credential;
};

/* For each format but git's. All that is returned is in ARENA. */
struct filtered_settings settings_filter(struct arena *arena, const struct settings_file *row,
                                         const char *text);
