/* The files that decide what git runs, as they were at some moment, and whether a later one runs more. */
#pragma once

#include "sandbox/plan/plan.h"

struct trigger_file {
    const struct git_trigger *trigger;
    mode_t mode;       /* 0 if it is absent */
    const char *bytes; /* a link's target; or NULL if it is no regular file, or cannot be read */
    size_t size;
    struct timespec changed;
};

/* Zero it, and set `arena`. Its owner releases `indices`. */
struct trigger_files {
    struct arena *arena;
    LIST(struct trigger_file) list;
    size_t bytes;
    json_t *indices; /* in the list: by path, and by repository and name */
};

struct trigger_file trigger_file_read(const struct host *host, const struct git_trigger *trigger);
void trigger_files_add(struct trigger_files *files, struct trigger_file file);
/* What FILES had in the place of TRIGGER, also if its repository has moved; or NULL. */
const struct trigger_file *trigger_files_find(const struct trigger_files *files,
                                              const struct git_trigger *trigger);

struct trigger_verdict {
    bool is_planted;
    const char *what;         /* for people, as in "core.fsmonitor"; or NULL */
    struct trigger_file kept; /* what is to replace it */
};

/* Whether NOW has the host run something that BEFORE, which may be NULL, did not. */
struct trigger_verdict trigger_file_judge(const struct host *host, const struct plan *plan,
                                          const struct trigger_file *now, const struct trigger_file *before);
