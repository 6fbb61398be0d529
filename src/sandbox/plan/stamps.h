/*
 * What a session's plan was made from: the directories in which a name was looked up, and the files and
 * directories that were read. While each has the same inode and ctime, a new plan would be the same.
 */
#pragma once

#include <jansson.h>
#include <sys/stat.h>

#include "lib/base/memory.h"

struct stamp {
    const char *path;
    dev_t device;
    ino_t inode;
    struct timespec changed;
};

/* A zeroed one is empty. */
struct stamps {
    json_t *wanted; /* as keys, until stamps_take */
    LIST(struct stamp) list;
    bool is_unsure; /* a change could have gone unseen */
};

/* These two take a clean PATH, which may be absent, and do nothing if STAMPS is NULL. */
void stamps_want(struct stamps *stamps, const char *path);
/* Only what the name PATH leads to matters, and not its contents. */
void stamps_want_name(struct stamps *stamps, const char *path);
/* Once all has been read. BEGAN, by CLOCK_REALTIME_COARSE, is before the first read. */
void stamps_take(struct stamps *stamps, struct arena *arena, struct timespec began);
/* Whether nothing has changed since. */
bool stamps_hold(const struct stamps *stamps);
