/* The violation log of one call: deduplicated, bounded, in order of first occurrence. Thread-safe. */
#pragma once

#include <pthread.h>

#include "lib/policy/policy.h"
#include "lib/result/finding.h"

struct violation {
    size_t seq;
    uint64_t unix_ms, count;
    const char *boundary, *op, *target, *rule, *hint;
    const char *program; /* or NULL */
    pid_t pid;           /* of the first occurrence, or 0 */
    uint64_t hash;
    bool via_workdir, is_glance; /* only in a struct evidence */
};

/* Findings that are no violations, kept to explain a failure. Only their strings are set. */
struct evidence {
    struct violation *items;
    size_t count;
};

/* Set `policy` and, optionally, `added`. Read the rest once no other thread adds. */
struct violations {
    const struct audit_policy *policy;
    /* Called for each new entry, under the log's lock. */
    void (*added)(void *owner, const struct violation *violation);
    void *owner;

    struct violation *items;
    size_t count;
    uint64_t quiet, dropped;
    struct evidence quieted;         /* of those counted in `quiet`, the ones that are not `harmless` */
    struct evidence stats;           /* each FINDING_STAT that is not quiet */
    struct evidence scripts;         /* each FINDING_SCRIPT */
    struct evidence filtered_copies; /* each FINDING_FILTERED_COPY */

    pthread_mutex_t lock;
    struct arena arena;
    size_t bytes;
    LIST(struct violation_kind) kinds;
};

/* Returns whether it is a violation: a refusal that is not quiet. */
bool violations_add(struct violations *log, const struct finding *finding);
void violations_free(struct violations *log);

json_t *violation_to_json(const struct violation *violation);
/* Whether it is of the boundary "resource": a limit was reached. */
bool violation_is_limit(const struct violation *violation);
