/*
 * Where in the jail's private space the tool has moved the user's files. rename(2) cannot cross mounts, so
 * mv copies them and removes the original; but it tries the rename first, and that is watched.
 */
#pragma once

#include "sandbox/monitor/notify.h"

/* A zeroed list is empty. Only the observer's thread adds. */
struct moves {
    struct arena arena;
    struct string_list targets;
    bool overflowed; /* then any path may be one */
};

/* Only records renames, and takes no call. */
notify_client moves_handle;
/* Whether the clean PATH is, or lies beneath, something that was moved. */
bool moves_contain(const struct moves *moves, const char *path);
/* Whether something was moved to DIRECTORY, or beneath it. */
bool moves_lead_into(const struct moves *moves, const char *directory);
