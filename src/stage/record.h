/* What one staged call changed. It is written once, and is also the journal of a commit or an undo. */
#pragma once

#include <jansson.h>

#include "stage/files.h"

/* The workdir before the change, and after it. */
enum side {
    SIDE_OLD,
    SIDE_NEW
};

/* One name whose file, or whole directory, comes, goes or is replaced. Its slots have its index as a name. */
struct swap {
    const char *path;
    bool present[2]; /* by side */
    ino_t old_inode;
};

/* A directory that is there on both sides. */
struct kept_directory {
    const char *path;
    mode_t mode[2];
    struct timespec time[2]; /* of modification */
};

/* For people. A directory is listed, with a last slash, only if it is empty or its mode has changed. */
struct listed_change {
    const char *path;
    enum {
        CHANGE_ADDED,
        CHANGE_MODIFIED,
        CHANGE_DELETED
    } kind;
};

struct fingerprint {
    const char *path, *text;
};

struct record {
    struct arena arena;
    const char *workdir, *command;
    ino_t workdir_inode;
    struct timespec began;
    struct timespec
        checked; /* not stored here: changes up to this time are no conflict. See stage_note_checked */
    struct {
        struct swap *items;
        size_t count;
    } swaps;
    struct {
        struct kept_directory *items;
        size_t count;
    } directories;
    struct {
        struct listed_change *items;
        size_t count;
    } changes;
    struct {
        struct fingerprint *items;
        size_t count;
    } fingerprints;               /* of all on the new side of the swaps, sorted by path */
    struct string_list conflicts; /* those that could be seen only as the call ended */
};

/* Into, and out of, the directory of a stage. Writing is durable. */
int record_write(const struct record *record, int stage, struct error *err);
int record_read(struct record *out, int stage, struct error *err);

/* The result's `changes`. CONFLICTS may be NULL. */
json_t *record_to_changes(const struct record *record, const char *id, const char *state,
                          const struct string_list *conflicts);
