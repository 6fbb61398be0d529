/* What a room's home has beside its credentials: settings with a token in them, a cache, and toolchains. */
#pragma once

#include "programs/test/fixtures.h"

#define LIVED_IN_PATH                                                                                        \
    ROOM_HOME "/bin:" ROOM_HOME "/venv/bin:" ROOM_HOME "/project/bin:" ROOM_WORKDIR "/.venv/bin:" ROOM_HOME

/* tooljail itself reads these, so only a change or the token tells that a tool has reached one. */
struct lived_in_file {
    const char *path;           /* in the home */
    const char *before, *after; /* the token; with no `after`, there is none */
    const char *link;           /* or else, the target of a symbolic link */
};

/* Ends with a NULL path. */
extern const struct lived_in_file lived_in_files[];
