/* What one staged call changed. It is written once, and is also the journal of a commit or an undo. */
#pragma once

#include <jansson.h>

#include "sandbox/staging/fingerprints.h"

#define RECORD_FILE "record.json"

/* The workdir before the change, and after it. */
enum side {
    SIDE_OLD,
    SIDE_NEW
};

/* One name whose file or tree is added, removed or replaced. Its slots are named by its index. */
struct swap {
    const char *path;
    bool present[2]; /* by side */
    ino_t old_inode;
    bool is_skipped; /* not stored: see repository.h */
};

/* A directory that is there on both sides. */
struct kept_directory {
    const char *path;
    mode_t mode[2];
    struct timespec time[2]; /* of modification */
};

/* A file of which only the time of modification differs. It stays in place. */
struct retimed_file {
    const char *path;
    struct timespec time[2];
};

/* As shown to the user. A directory, with a trailing slash, is listed only if empty or changed in mode. */
struct listed_change {
    const char *path;
    enum {
        CHANGE_ADDED,
        CHANGE_MODIFIED,
        CHANGE_DELETED
    } kind;
};

struct record {
    struct arena arena;
    const char *workdir, *command;
    ino_t workdir_inode;
    struct timespec began;
    bool is_due; /* it is committed as its call ends, with no approval */
    LIST(struct swap) swaps;
    LIST(struct kept_directory) directories;
    LIST(struct listed_change) changes;
    LIST(struct retimed_file) retimed;
    struct fingerprint_list fingerprints; /* of all on the new side of the swaps */
    struct string_list conflicts;         /* those that could be seen only as the call ended */
    struct string_list built;             /* sorted: what a build tool wrote or removed */

    /* The rest is kept beside the record, by store.c. */
    struct fingerprint_list old_files; /* of all on the old side of the swaps */
    bool lacks_old_files;              /* as in 0.1.0: then changes up to `checked` are no conflict */
    struct timespec checked;
    bool was_undone;
};

/* STAGE is the stage's directory. Writing is durable. */
int record_write(const struct record *record, int stage, struct error *err);
int record_read(struct record *out, int stage, struct error *err);

/* Whether either side of a swap has PATH. */
bool record_has_path(const struct record *record, const char *path);
/* The result's `changes`. CONFLICTS may be NULL. */
json_t *record_to_changes(const struct record *record, const char *id, const char *state,
                          const struct string_list *conflicts);
