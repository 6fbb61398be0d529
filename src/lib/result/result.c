/* The result of one call, and its conversion to and from JSON. */
#include "lib/result/result.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/member.h"

const char *const outcome_names[OUTCOME_COUNT + 1] = {
    [OUTCOME_UNKNOWN] = "",
    [OUTCOME_EXITED] = "exited",
    [OUTCOME_SIGNALED] = "signaled",
    [OUTCOME_LIMIT] = "limit",
    [OUTCOME_VIOLATION] = "violation",
    [OUTCOME_CANCELED] = "canceled",
    [OUTCOME_INTERRUPTED] = "interrupted",
    [OUTCOME_NEEDS_APPROVAL] = "needs_approval",
    [OUTCOME_EXEC_FAILED] = "exec_failed",
    [OUTCOME_SETUP_FAILED] = "setup_failed",
};

/* A number that an int cannot hold must not wrap to 0, which means success. */
static int int_at(const json_t *object, const char *key, int otherwise)
{
    const json_t *value = json_object_get(object, key);
    json_int_t number = json_integer_value(value);
    return json_is_integer(value) && number == (int)number ? (int)number : otherwise;
}

/* A ULID: ten characters of time, so that ids sort by it, and sixteen random ones. */
void result_make_id(char id[RESULT_ID_SIZE])
{
    static const char digits[] = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";
    unsigned char random_bytes[16];
    arc4random_buf(random_bytes, sizeof random_bytes);
    uint64_t now = clock_unix_ms();
    for (size_t i = 0; i < 10; i++)
        id[i] = digits[now >> (45 - 5 * i) & 31];
    for (size_t i = 0; i < sizeof random_bytes; i++)
        id[10 + i] = digits[random_bytes[i] & 31];
    id[RESULT_ID_SIZE - 1] = '\0';
}

void result_init(struct result *result)
{
    *result = (struct result){
        .outcome = OUTCOME_SETUP_FAILED, .exit_code = -1, .violations.lock = PTHREAD_MUTEX_INITIALIZER};
    result_make_id(result->id);
}

void result_free(struct result *result)
{
    capture_free(&result->output[0]);
    capture_free(&result->output[1]);
    violations_free(&result->violations);
    notices_free(&result->notices);
    json_decref(result->changes);
}

json_t *result_policy_sha256(const struct result *result)
{
    char sha256[POLICY_SHA256_SIZE];
    if (result->policy_sha256 || !result->policy)
        return text_json(result->policy_sha256);
    policy_sha256(sha256, result->policy);
    return json_string(sha256);
}

int result_status(const struct result *result)
{
    if (result->source)
        return int_at(result->source, "exit_status", STATUS_REFUSED);
    switch (result->outcome) {
    case OUTCOME_EXEC_FAILED:
        return result->error.code == ENOENT || result->error.code == ENOTDIR ? 127 : 126;
    case OUTCOME_EXITED:
        return result->exit_code;
    case OUTCOME_SIGNALED:
        return 128 + result->signal;
    case OUTCOME_LIMIT:
        return strcmp(result->limit, "wall_time") == 0 ? 124 : 128 + SIGKILL;
    case OUTCOME_VIOLATION:
        return result->policy->audit.on_violation == ON_VIOLATION_KILL ? 128 + SIGKILL : 123;
    case OUTCOME_CANCELED:
        return 128 + SIGTERM;
    case OUTCOME_NEEDS_APPROVAL:
        return STATUS_NEEDS_APPROVAL;
    default:
        return STATUS_REFUSED;
    }
}

const char *result_outcome_name(const struct result *result)
{
    return result->source ? member_text(result->source, "outcome") : outcome_names[result->outcome];
}

static bool has_error(enum outcome outcome)
{
    return outcome == OUTCOME_SETUP_FAILED || outcome == OUTCOME_EXEC_FAILED;
}

const char *result_error(const struct result *result)
{
    if (result->source)
        return member_text(result->source, "error");
    return has_error(result->outcome) ? result->error.message : "";
}

json_t *result_usage_to_json(uint64_t wall_us, struct usage usage, struct traffic traffic)
{
    return json_pack("{sf sf sI sI sI}", "wall_ms", (double)wall_us / 1000, "cpu_ms",
                     (double)usage.cpu_us / 1000, "peak_memory_bytes", (json_int_t)usage.peak_memory_bytes,
                     "net_sent_bytes", (json_int_t)traffic.sent_bytes, "net_received_bytes",
                     (json_int_t)traffic.received_bytes);
}

json_t *result_enforcement_to_json(const struct enforcement *enforcement)
{
    return json_pack("{si ss? ss? ss* ss*}", "landlock_abi", enforcement->landlock_abi, "limits",
                     enforcement->limits, "audit", enforcement->audit, "reads", enforcement->reads, "proxy",
                     enforcement->proxy);
}

json_t *result_to_json(const struct result *result, bool output)
{
    const struct violations *log = &result->violations;
    json_t *violations = json_array();
    for (size_t i = 0; i < log->count; i++)
        json_array_append_new(violations, violation_to_json(&log->items[i]));
    json_t *notices = json_array();
    for (size_t i = 0; i < result->notices.count; i++)
        json_array_append_new(notices, notice_to_json(&result->notices.items[i]));

    json_t *json = json_pack("{si ss}", "version", 1, "id", result->id);
    json_object_set_new(json, "policy", text_json(result->policy_name));
    json_object_set_new(json, "policy_sha256", result_policy_sha256(result));
    json_object_set_new(json, "outcome", json_string(result_outcome_name(result)));
    json_object_set_new(json, "exit_code",
                        result->exit_code < 0 ? json_null() : json_integer(result->exit_code));
    json_object_set_new(json, "signal", result->signal ? json_integer(result->signal) : json_null());
    json_object_set_new(json, "limit", text_json(result->outcome == OUTCOME_LIMIT ? result->limit : NULL));
    json_object_set_new(json, "error", text_json(has_error(result->outcome) ? result_error(result) : NULL));
    json_object_set_new(json, "exit_status", json_integer(result_status(result)));
    for (size_t i = 0; i < OUTPUT_STREAMS; i++)
        json_object_set_new(json, output_names[i], capture_to_json(&result->output[i], output));
    json_object_set_new(json, "usage", result_usage_to_json(result->wall_us, result->usage, result->traffic));
    json_object_set_new(json, "violations", violations);
    json_object_set_new(json, "violations_quiet", json_integer((json_int_t)log->quiet));
    json_object_set_new(json, "violations_dropped", json_integer((json_int_t)log->dropped));
    json_object_set_new(json, "notices", notices);
    json_object_set_new(json, "changes", result->changes ? json_incref(result->changes) : json_null());
    json_object_set_new(json, "enforcement", result_enforcement_to_json(&result->enforcement));
    if (result->session_name)
        json_object_set_new(json, "session",
                            json_pack("{ss ss}", "name", result->session_name, "id", result->session_id));
    return json;
}

json_t *result_json_bare(const char *id, const char *policy, enum outcome outcome, const char *error)
{
    struct result empty = {.policy_name = policy, .outcome = outcome, .exit_code = -1};
    json_t *json = result_to_json(&empty, true);
    json_object_update_new(json, json_pack("{ss so}", "id", id, "error", text_json(error)));
    return json;
}

void result_json_fail(json_t *json, const char *error)
{
    json_object_update_new(json, json_pack("{ss so si}", "outcome", outcome_names[OUTCOME_SETUP_FAILED],
                                           "error", text_json(error), "exit_status", STATUS_REFUSED));
}

enum outcome outcome_from_json(const json_t *json)
{
    for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        if (member_is(json, "outcome", outcome_names[outcome]))
            return outcome;
    return OUTCOME_UNKNOWN;
}

struct violation violation_from_json(const json_t *json)
{
    return (struct violation){.boundary = member_text(json, "boundary"),
                              .op = member_text(json, "op"),
                              .target = member_text(json, "target"),
                              .rule = member_text(json, "rule"),
                              .hint = member_text(json, "hint"),
                              .program = member_string(json, "program"),
                              .count = member_count(json, "count")};
}

struct result_changes result_changes_from_json(struct arena *arena, const json_t *json)
{
    struct result_changes changes = {.id = member_text(json, "id"),
                                     .state = member_text(json, "state"),
                                     .omitted = member_count(json, "files_omitted")};
    size_t index;
    json_t *file;
    json_array_foreach (json_object_get(json, "files"), index, file)
        LIST_ADD(arena, &changes.files,
                 (struct result_file){member_text(file, "kind"), member_text(file, "path")});
    return changes;
}

struct result result_from_json(struct arena *arena, const json_t *json)
{
    struct result result = {.source = json ? json : json_null(),
                            .policy_name = member_text(json, "policy"),
                            .outcome = outcome_from_json(json),
                            .exit_code = int_at(json, "exit_code", -1),
                            .signal = int_at(json, "signal", 0),
                            .limit = member_text(json, "limit"),
                            .violations.dropped = member_count(json, "violations_dropped"),
                            .changes = json_object_get(json, "changes"),
                            .enforcement.audit =
                                member_string(json_object_get(json, "enforcement"), "audit")};
    snprintf(result.id, sizeof result.id, "%s", member_text(json, "id"));
    size_t index;
    json_t *item;
    json_array_foreach (json_object_get(json, "violations"), index, item)
        LIST_ADD(arena, &result.violations, violation_from_json(item));
    json_array_foreach (json_object_get(json, "notices"), index, item)
        LIST_ADD(arena, &result.notices,
                 (struct notice){.kind = member_text(item, "kind"), .message = member_text(item, "message")});
    return result;
}
