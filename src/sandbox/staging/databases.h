/*
 * SQLite databases with a write-ahead log that a staged tool has only read. Locks do not cross the overlay,
 * so SQLite believes that it is the last user: it rebuilds NAME-shm, and on closing copies NAME-wal into NAME
 * and removes both. Every transaction goes to the log first, so if that was not written there was none.
 */
#pragma once

#include "sandbox/staging/files.h"

struct database {
    const char *path;
    int log; /* the layer's NAME-wal, which this keeps after its removal */
    struct stat log_status, status;
    bool is_closed;
};

/* A zeroed list is empty. Paths are beneath the layer. */
struct databases {
    struct arena arena;
    struct database *items;
    size_t count;
};

/* PATH without SUFFIX, or NULL if it lacks that. */
const char *databases_strip_suffix(struct arena *arena, const char *path, const char *suffix);
/*
 * Blocks the host's checkpoints of PATH, as a reader would, until the returned descriptor is closed. -1 if
 * WORKDIR has no such database, or a checkpoint takes too long.
 */
int databases_pause_checkpoints(int workdir, const char *path);
/* The tool has not written PATH or its log, and is about to open NAME-shm. */
void databases_note_opened(struct databases *databases, int layer, const char *path);
/* The tool is about to remove the log of PATH. */
void databases_note_closed(struct databases *databases, int layer, const char *path);
/* Call once the tool is dead. */
bool databases_was_only_read(const struct database *database, int layer);
void databases_free(struct databases *databases);
