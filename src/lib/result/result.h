/* The result of one call. See tooljail-result(5). */
#pragma once

#include "lib/result/capture.h"
#include "lib/result/notices.h"
#include "lib/result/status.h"
#include "lib/result/usage.h"
#include "lib/result/violations.h"

enum outcome {
    OUTCOME_UNKNOWN, /* read from JSON that has none, or one of a later release */
    OUTCOME_EXITED,
    OUTCOME_SIGNALED,
    OUTCOME_LIMIT,
    OUTCOME_VIOLATION,
    OUTCOME_CANCELED,
    OUTCOME_INTERRUPTED,
    OUTCOME_NEEDS_APPROVAL,
    OUTCOME_EXEC_FAILED,
    OUTCOME_SETUP_FAILED,
    OUTCOME_COUNT
};

/* By enum outcome, and then NULL. */
extern const char *const outcome_names[OUTCOME_COUNT + 1];

enum {
    RESULT_ID_SIZE = 27
};

/* What was in force, which may be less than was asked for. */
struct enforcement {
    int landlock_abi;
    const char *limits, *audit; /* NULL until the tool has started */
    const char *reads;          /* "tripwire" or "trap"; NULL unless they are logged */
    const char *proxy;          /* where the proxy setting came from, or NULL */
};

struct result {
    char id[RESULT_ID_SIZE];
    const char *policy_name;               /* or NULL */
    const struct policy *policy;           /* NULL unless it loaded */
    const char *policy_sha256;             /* if that is known already; or NULL */
    const char *session_name, *session_id; /* NULL unless the call ran in a session */
    enum outcome outcome;
    int exit_code;           /* or -1 */
    int signal;              /* or 0 */
    const char *limit;       /* for OUTCOME_LIMIT */
    struct error error;      /* for the two failures */
    bool interrupted_by_key; /* the caller's terminal sent SIGINT */
    struct capture output[OUTPUT_STREAMS];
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
    const json_t *source; /* what result_from_json read it from, or NULL */
};

struct result_file {
    const char *kind, *path;
};

/* A result's `changes`. */
struct result_changes {
    const char *id, *state;
    LIST(struct result_file) files;
    uint64_t omitted; /* further files, which are not listed */
};

void result_make_id(char id[RESULT_ID_SIZE]);
/* A new id, and the outcome OUTCOME_SETUP_FAILED. */
void result_init(struct result *result);
void result_free(struct result *result);

json_t *result_policy_sha256(const struct result *result);
/* tooljail's exit status. */
int result_status(const struct result *result);
/* As in the JSON, even for OUTCOME_UNKNOWN. */
const char *result_outcome_name(const struct result *result);
/* The error's message, or "". */
const char *result_error(const struct result *result);
/* Without OUTPUT, the streams have their sizes but no text. */
json_t *result_to_json(const struct result *result, bool output);
json_t *result_usage_to_json(uint64_t wall_us, struct usage usage, struct traffic traffic);
json_t *result_enforcement_to_json(const struct enforcement *enforcement);
/* The result of a call whose supervisor reports none. POLICY and ERROR may be NULL. */
json_t *result_json_bare(const char *id, const char *policy, enum outcome outcome, const char *error);
/* Turns the result JSON into a failure of tooljail's own. */
void result_json_fail(json_t *json, const char *error);

/*
 * These read any JSON, or NULL, since a store may be old or damaged. A member that is missing or has the
 * wrong type reads as "" or 0, or as its field's value for "none". What they return points into JSON and
 * ARENA, and is not to be freed. A result gets what describe.h needs, and `enforcement.audit`; its output
 * stays in JSON.
 */
struct result result_from_json(struct arena *arena, const json_t *json);
struct result_changes result_changes_from_json(struct arena *arena, const json_t *json);
enum outcome outcome_from_json(const json_t *json);
struct violation violation_from_json(const json_t *json);
