/* From violations to proposals. Pure: it sees the host's files only through `struct path_queries`. */
#pragma once

#include <sys/types.h>

#include "programs/tooljail/learn/denylist.h"

enum proposal_kind {
    PROPOSAL_READ,
    PROPOSAL_WRITE,
    PROPOSAL_HOST,  /* HOST:PORT */
    PROPOSAL_LOOKUP /* a name whose port is not known yet. It lasts one round, and is never drafted */
};

enum proposal_state {
    PROPOSAL_WANTED,
    PROPOSAL_OPEN,
    PROPOSAL_DECLINED,
    PROPOSAL_DROPPED /* a denied parent directory, a used lookup, or a guess that failed */
};

struct proposal {
    enum proposal_kind kind;
    enum proposal_state state;
    const char *target;
    const char *real; /* where a path leads, if links make that another; else NULL */
    bool directory;
    bool guess;        /* the tool only called stat on it */
    const char *cause; /* such as "read /srv/a by /usr/bin/cat". The tool chose it, as it did `target` */
};

struct path_info {
    const char *real; /* the path without links */
    mode_t type;      /* 0 if there is nothing */
    const char *denial;
};

struct path_queries {
    struct path_info (*stat_path)(void *owner, const char *path);
    /* Why what DIRECTORY holds must not be granted, or NULL. */
    const char *(*search)(void *owner, const char *directory, bool writes);
    void *owner;
};

/* Set the first three. The rest is allocated in the denylist's arena. */
struct proposals {
    const struct denylist *denylist;
    struct path_queries queries;
    bool command_is_on_path; /* it was named with no slash */
    struct proposal *items;
    size_t count;
    struct string_list notes; /* the latest round's violations that have no proposal, and why */
};

/*
 * Takes the `violations` of a round that ran with all that is open. Returns how many of them `tooljail run`
 * would report, which leaves out each "stat".
 */
size_t proposals_add_violations(struct proposals *proposals, const json_t *violations, bool failed);
/* For a command that still fails: turns into notes the guesses after which nothing else was learnt. */
void proposals_withdraw_guesses(struct proposals *proposals);
/* The next one to decide on, the widest first; or NULL. */
struct proposal *proposals_next(const struct proposals *proposals);
/* Whether another proposal, in STATE, grants all that PROPOSAL would. */
bool proposals_cover(const struct proposals *proposals, const struct proposal *proposal,
                     enum proposal_state state);
