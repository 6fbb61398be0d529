/* The result of one call. See tooljail-result(5). */
#pragma once

#include "lib/result/capture.h"
#include "lib/result/notices.h"
#include "lib/result/status.h"
#include "lib/result/violations.h"
#include "sandbox/limits/limiter.h"
#include "sandbox/supervisor/egress.h"

enum outcome {
    OUTCOME_SETUP_FAILED,
    OUTCOME_EXEC_FAILED,
    OUTCOME_EXITED,
    OUTCOME_SIGNALED,
    OUTCOME_LIMIT,
    OUTCOME_VIOLATION,
    OUTCOME_CANCELED,
    OUTCOME_NEEDS_APPROVAL,
};

enum {
    RESULT_ID_SIZE = 27
};

/* What was in force, which may be less than was asked for. */
struct enforcement {
    int landlock_abi;
    const char *limits, *audit; /* NULL until the tool has started */
    const char *proxy;          /* where the call has its proxy from, or NULL */
};

struct result {
    char id[RESULT_ID_SIZE];
    const char *policy_name;     /* or NULL */
    const struct policy *policy; /* NULL unless it loaded */
    const char *policy_sha256;   /* if that is known already; or NULL */
    enum outcome outcome;
    int exit_code;           /* or -1 */
    int signal;              /* or 0 */
    const char *limit;       /* for OUTCOME_LIMIT */
    struct error error;      /* for the two failures */
    bool interrupted_by_key; /* the caller's terminal sent SIGINT */
    struct capture output[2];
    uint64_t wall_us;
    struct usage usage;
    struct traffic traffic;
    struct violations violations;
    size_t shown;           /* how many of those were printed while the call ran */
    const char *line_start; /* what stderr needs ahead of our next line: a literal, or NULL */
    struct notices notices;
    json_t *changes; /* or NULL */
    bool commit_due;
    struct enforcement enforcement;
};

void result_make_id(char id[RESULT_ID_SIZE]);
/* A new id, and the outcome OUTCOME_SETUP_FAILED. */
void result_init(struct result *result);
void result_free(struct result *result);

json_t *result_policy_sha256(const struct result *result);
/* tooljail's exit status. */
int result_status(const struct result *result);
/* Without OUTPUT, the streams have their sizes but no text. */
json_t *result_to_json(const struct result *result, bool output);
json_t *result_usage_to_json(uint64_t wall_us, struct usage usage, struct traffic traffic);
json_t *result_enforcement_to_json(const struct enforcement *enforcement);
