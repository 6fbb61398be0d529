/*
 * Emulates git's rename of config.lock onto a protected configuration, which the mount refuses. The
 * supervisor reads the new text once and does the writing itself, so the tool gains nothing by a race.
 */
#pragma once

#include "sandbox/monitor/classify.h"

/* A file that is staged, or that has no mask because it was absent, as config.worktree can be. */
struct git_written {
    const char *path;
    char *text;
    mode_t mode;
};

/* Set the first two fields. */
struct git_writer {
    const struct classifier *files;
    int scratch; /* JAIL_SCRATCH */

    struct arena arena;
    LIST(struct git_written) written;
};

/* Moves the text of PATH.lock into PATH, one of the plan's `git.configs`. On failure nothing has changed. */
int git_writer_commit(struct git_writer *writer, const char *path, struct error *err);
/* `git init` flips PATH's S_IXUSR to probe core.fileMode. If MODE is just that, sets it and returns true. */
bool git_writer_probe_mode(const struct git_writer *writer, const char *path, mode_t mode);

/* Once the jail is dead. */

/* The files that were absent, and hold just what was written here. */
struct string_list git_writer_made(const struct git_writer *writer, struct arena *arena);
/* Puts the staged files into the directory LAYER, and lists them in OUT. */
int git_writer_stage(struct git_writer *writer, int layer, struct string_list *out, struct error *err);
/* It is then as new. */
void git_writer_free(struct git_writer *writer);
