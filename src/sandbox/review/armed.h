/* The files that decide what git runs, as they were at some moment, and whether a later one runs more. */
#pragma once

#include "sandbox/plan/plan.h"

struct armed_file {
    const struct git_trigger *trigger;
    mode_t mode;       /* 0 if it is absent */
    const char *bytes; /* a link's target; or NULL if it is no regular file, or cannot be read */
    size_t size;
    struct timespec changed;
};

/* Zero it, and set `arena`. */
struct armed_files {
    struct arena *arena;
    struct {
        struct armed_file *items;
        size_t count;
    } list;
    size_t bytes;
    json_t *places; /* in the list: by path, and by repository and name */
};

struct armed_file armed_read(const struct host *host, const struct git_trigger *trigger);
void armed_add(struct armed_files *files, struct armed_file file);
/* What FILES had in the place of TRIGGER, also if its repository has moved; or NULL. */
const struct armed_file *armed_find(const struct armed_files *files, const struct git_trigger *trigger);
void armed_free(struct armed_files *files);

/* verdict.c */

struct armed_verdict {
    bool is_planted;
    const char *what;       /* for people, as in "core.fsmonitor"; or NULL */
    struct armed_file kept; /* what is to stand in its place */
};

/* Whether NOW has the host run something that BEFORE, which may be NULL, did not. */
struct armed_verdict armed_judge(const struct host *host, const struct plan *plan,
                                 const struct armed_file *now, const struct armed_file *before);
