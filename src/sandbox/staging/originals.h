/*
 * The host's files as a staged tool found them, recorded at its first watched system call on each. The layer
 * alone does not show whether a file is new or has lost its original, nor which side made it differ. A tool
 * can race this, but only to lose its own change or to have it refused.
 */
#pragma once

#include "sandbox/monitor/observer.h"
#include "sandbox/staging/databases.h"

struct original {
    const char *path; /* beneath the workdir */
    bool is_new;      /* the tool made it, and has seen no file of the host's there */
    bool existed;     /* on the host; the next six are set only then */
    bool had_writer;
    ino_t inode;
    struct timespec changed;
    struct stat copy;     /* as the layer has it until the tool changes it */
    const char *contents; /* the fingerprint of that, or NULL */
    const char *index;    /* its fingerprint, if it is git's index */
    unsigned opens;       /* for writing */
    bool is_altered;      /* by a call other than such an open */
    bool is_built;        /* the last call came from a build tool, or from what that started */
};

/* Only the observer's thread adds. */
struct originals {
    int workdir, layer;
    bool workdir_is_tmpfs, layer_is_tmpfs; /* there a write to a mapping may set no timestamp */
    bool sees_calls;                       /* set by the supervisor: whether it can read the tool's calls */
    struct arena arena;
    struct original *items;
    size_t count;
    json_t *index_by_path; /* in `items`, by path */
    size_t bytes;
    struct databases databases;
    bool has_build_tool;
    pid_t last_thread;
    bool last_thread_builds;
};

/* The descriptors stay the caller's to close. */
void originals_begin(struct originals *out, int workdir, int layer);
/* Call before a watched system call continues. */
void originals_note(struct originals *originals, const struct classifier *files,
                    const struct trapped_call *trapped);
/* Never NULL: what was not noted is all zeros. */
const struct original *originals_find(const struct originals *originals, const char *path);
/* Whether STATUS is of the recorded workdir file, and, unless that is a directory, unchanged. */
bool originals_is_same_file(const struct original *original, const struct stat *status);
/* Whether the layer's file is, by its STATUS, a copy that the tool has opened and not written. */
bool originals_is_unwritten(const struct original *original, const struct stat *status);
void originals_free(struct originals *originals);
