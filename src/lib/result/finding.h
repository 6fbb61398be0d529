/* One refusal or other observation, as input to the violation log. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

enum boundary {
    BOUNDARY_FILESYSTEM,
    BOUNDARY_NETWORK,
    BOUNDARY_SYSCALL,
    BOUNDARY_RESOURCE,
    BOUNDARY_COUNT
};

/* By enum boundary, and then NULL. */
extern const char *const boundary_names[BOUNDARY_COUNT + 1];

/* Only the first can be a violation. The others are evidence for notices. */
enum finding_kind {
    FINDING_REFUSAL,
    FINDING_LISTING,       /* a directory of the jail's own was listed */
    FINDING_STAT,          /* the tool called stat or access on a file that only the host has */
    FINDING_SCRIPT,        /* it opened a script in the workdir, or called stat on one */
    FINDING_FILTERED_COPY, /* it read a copy of settings that lacks a credential */
};

/* The texts are raw bytes, perhaps the jail's: they are escaped where they are printed. */
struct finding {
    enum boundary boundary;
    char op[32];
    char target[PATH_MAX];
    char rule[32];          /* the policy key that refused it, as in "network.allow" */
    char hint[PATH_MAX];    /* what would allow it */
    pid_t pid;              /* in the jail's PID namespace; 0 if unknown */
    char program[PATH_MAX]; /* "" if unknown */
    enum finding_kind kind;
    bool via_workdir;  /* a FINDING_STAT whose path led out of the workdir, by a link or a ".." */
    bool is_glance;    /* a FINDING_STAT that follows no link, as each step of a realpath(3) is */
    bool is_temporary; /* under `filesystem.temporary` */
};

/* Leaves `pid` and `program` unknown. */
void finding_set(struct finding *out, enum boundary boundary, const char *op, const char *target,
                 const char *rule, const char *hint);
/* The limit KEY, as in "memory", was reached. */
void finding_set_limit(struct finding *out, const char *key);
