/*
 * The tool's observed changes to names that the policy matches in any directory. It distinguishes the tool's
 * files from those that the host makes meanwhile. A tool can race it, so use it only to show the tool what it
 * could have made itself, or to word a message. Only `last_change` is certain.
 */
#pragma once

#include "sandbox/monitor/notify.h"

/* Set the first group of fields. Safe from any thread. */
struct touched {
    const struct classifier *files;
    /* Optional. Runs before the first change in the repository of each TOP, which may have links. */
    void (*enters_repository)(void *owner, const char *top);
    void *owner;

    pthread_mutex_t lock;
    time_t last_change;   /* of the calls that can change a file, or 0 */
    bool has_unread_call; /* one whose path could not be read */
    json_t *paths;        /* such names, and where directories were moved to; with the time in ms */
    json_t *tops;         /* as keys */
};

/* Only records, and takes no call. */
notify_client touched_handle;
/* Whether the tool changed the link-free PATH, or moved a directory to a place above it. */
bool touched_has(struct touched *touched, const char *path);
/* The same, but only if that was at or after MOMENT, less a margin. A later change is the host's. */
bool touched_at(struct touched *touched, const char *path, struct statx_timestamp moment);
/* Whether PATH, beneath ROOT, was born well after `last_change`. No race lets a tool make or open such a
 * file. */
bool touched_is_born_later(const struct touched *touched, int root, const char *path);
/* Whether the tool has changed a repository that a scan of the workdir does not reach. */
bool touched_has_deep_repository(struct touched *touched);
/*
 * For a session with processes left, once their changes are dealt with: forgets all but what they may still
 * be in the middle of. What the host then puts at such a path is not taken for the tool's.
 */
void touched_forget_finished(struct touched *touched);
/* It is then as new. */
void touched_free(struct touched *touched);
