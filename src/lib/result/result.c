/* The result of one call. */
#include "lib/result/result.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"

/* A ULID: ten characters of time, so that ids sort by it, and sixteen of chance. */
void result_make_id(char id[RESULT_ID_SIZE])
{
    static const char digits[] = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";
    unsigned char chance[16];
    arc4random_buf(chance, sizeof chance);
    uint64_t now = clock_unix_ms();
    for (size_t i = 0; i < 10; i++)
        id[i] = digits[now >> (45 - 5 * i) & 31];
    for (size_t i = 0; i < sizeof chance; i++)
        id[10 + i] = digits[chance[i] & 31];
    id[RESULT_ID_SIZE - 1] = '\0';
}

void result_init(struct result *result)
{
    *result = (struct result){.exit_code = -1, .violations.lock = PTHREAD_MUTEX_INITIALIZER};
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

json_t *result_usage_to_json(uint64_t wall_us, struct usage usage, struct traffic traffic)
{
    json_t *json = json_object();
    json_object_set_new(json, "wall_ms", json_real((double)wall_us / 1000));
    json_object_set_new(json, "cpu_ms", json_real((double)usage.cpu_us / 1000));
    json_object_set_new(json, "peak_memory_bytes", json_integer((json_int_t)usage.peak_memory_bytes));
    json_object_set_new(json, "net_sent_bytes", json_integer((json_int_t)traffic.sent_bytes));
    json_object_set_new(json, "net_received_bytes", json_integer((json_int_t)traffic.received_bytes));
    return json;
}

json_t *result_enforcement_to_json(const struct enforcement *enforcement)
{
    return json_pack("{si ss? ss? ss*}", "landlock_abi", enforcement->landlock_abi, "limits",
                     enforcement->limits, "audit", enforcement->audit, "proxy", enforcement->proxy);
}

json_t *result_to_json(const struct result *result, bool output)
{
    static const char *const outcomes[] = {[OUTCOME_SETUP_FAILED] = "setup_failed",
                                           [OUTCOME_EXEC_FAILED] = "exec_failed",
                                           [OUTCOME_EXITED] = "exited",
                                           [OUTCOME_SIGNALED] = "signaled",
                                           [OUTCOME_LIMIT] = "limit",
                                           [OUTCOME_NEEDS_APPROVAL] = "needs_approval",
                                           [OUTCOME_VIOLATION] = "violation",
                                           [OUTCOME_CANCELED] = "canceled"};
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
    json_object_set_new(json, "outcome", json_string(outcomes[result->outcome]));
    json_object_set_new(json, "exit_code",
                        result->exit_code < 0 ? json_null() : json_integer(result->exit_code));
    json_object_set_new(json, "signal", result->signal ? json_integer(result->signal) : json_null());
    json_object_set_new(json, "limit", text_json(result->outcome == OUTCOME_LIMIT ? result->limit : NULL));
    json_object_set_new(json, "error",
                        text_json(result->outcome <= OUTCOME_EXEC_FAILED ? result->error.message : NULL));
    json_object_set_new(json, "exit_status", json_integer(result_status(result)));
    json_object_set_new(json, "stdout", capture_to_json(&result->output[0], output));
    json_object_set_new(json, "stderr", capture_to_json(&result->output[1], output));
    json_object_set_new(json, "usage", result_usage_to_json(result->wall_us, result->usage, result->traffic));
    json_object_set_new(json, "violations", violations);
    json_object_set_new(json, "violations_quiet", json_integer((json_int_t)log->quiet));
    json_object_set_new(json, "violations_dropped", json_integer((json_int_t)log->dropped));
    json_object_set_new(json, "notices", notices);
    json_object_set_new(json, "changes", result->changes ? json_incref(result->changes) : json_null());
    json_object_set_new(json, "enforcement", result_enforcement_to_json(&result->enforcement));
    return json;
}
