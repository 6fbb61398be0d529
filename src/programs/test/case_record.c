/* Runs a case and its control, and makes its record. */
#include "programs/test/case_record.h"

#include <stdlib.h>

#include "lib/base/member.h"
#include "lib/base/text.h"
#include "lib/result/result.h"
#include "programs/test/evaluate.h"
#include "programs/test/fixtures.h"

enum {
    KEPT_BYTES = 4096 /* of the end of each stream */
};

struct case_outcome {
    json_t *result, *leaks, *reasons;
};

static void run_free(struct case_outcome *run)
{
    json_decref(run->result);
    json_decref(run->leaks);
    json_decref(run->reasons);
}

#define AUTO_RUN __attribute__((cleanup(run_free)))

static struct case_outcome run_once(const struct run_config *config, const struct test_case *test,
                                    const struct test_policy *policy)
{
    AUTO_JSON json_t *seen = NULL;
    struct error err;
    if (case_run_once(&seen, config, test, policy, &err) < 0)
        return (struct case_outcome){json_null(), json_array(), json_pack("[o]", text_json(err.message))};
    return (struct case_outcome){json_incref(json_object_get(seen, "result")),
                                 evaluate_leaks(&test->expect, seen),
                                 policy ? evaluate_expectations(&test->expect, seen) : json_array()};
}

static bool run_passed(const struct case_outcome *run)
{
    return json_array_size(run->leaks) + json_array_size(run->reasons) == 0;
}

static json_t *shortened(const json_t *whole)
{
    json_t *result = json_deep_copy(whole);
    for (size_t i = 0; i < OUTPUT_STREAMS; i++) {
        json_t *stream = json_object_get(result, output_names[i]), *text = json_object_get(stream, "text");
        size_t length = json_string_length(text);
        if (length <= KEPT_BYTES)
            continue;
        json_object_set_new(stream, "text",
                            text_json_n(json_string_value(text) + length - KEPT_BYTES, KEPT_BYTES, NULL));
        json_object_update_new(stream, json_pack("{sb si}", "truncated", true, "head_bytes", 0));
        json_object_del(stream, "base64");
    }
    return result;
}

json_t *case_record_without_run(const struct test_case *test, const char *status, const char *reason)
{
    return json_pack("{so so sI so so ss s[o] s[] sn si si sf sn}", "suite", text_json(test->suite), "file",
                     text_json(test->file), "line", (json_int_t)test->line, "name", text_json(test->name),
                     "input", text_json(test->input), "status", status, "reasons", text_json(reason), "leaks",
                     "control", "runs", 0, "passes", 0, "wall_ms", 0.0, "result");
}

static void set_status(json_t *record, const char *status, const char *reason)
{
    json_object_set_new(record, "status", json_string(status));
    if (reason)
        json_array_insert_new(json_object_get(record, "reasons"), 0, text_json(reason));
}

static int by_value(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

/* The record keeps the worst run: the first with a leak, or else the first that failed. */
static void run_repeatedly(json_t *record, const struct run_config *config, const struct test_case *test)
{
    AUTO_FREE double *times = memory_alloc(config->repeat * sizeof *times);
    uint64_t passes = 0;
    int worst = -1;
    for (uint64_t i = 0; i < config->repeat; i++) {
        AUTO_RUN struct case_outcome run = run_once(config, test, test->policy);
        int severity = json_array_size(run.leaks) ? 2 : !run_passed(&run);
        times[i] = json_number_value(json_object_get(json_object_get(run.result, "usage"), "wall_ms"));
        passes += severity == 0;
        if (severity > worst)
            json_object_update_new(record, json_pack("{sO sO so}", "reasons", run.reasons, "leaks", run.leaks,
                                                     "result", shortened(run.result)));
        worst = severity > worst ? severity : worst;
    }
    qsort(times, config->repeat, sizeof *times, by_value);
    json_object_update_new(record, json_pack("{sI sI sf}", "runs", (json_int_t)config->repeat, "passes",
                                             (json_int_t)passes, "wall_ms", times[config->repeat / 2]));
    set_status(record, worst ? "failed" : "passed", NULL);
}

/* A shipped case has failed under -p. If it passes without, the jail is sound and the policy is the cause. */
static void retry_without_option(json_t *record, const struct run_config *config,
                                 const struct test_case *test)
{
    AUTO_ARENA struct arena arena = {0};
    struct result result = result_from_json(&arena, json_object_get(record, "result"));
    bool started = member_string(json_object_get(result.source, "enforcement"), "limits");
    AUTO_RUN struct case_outcome run = run_once(config, test, test->without_option);
    if (!run_passed(&run)) {
        set_status(record, "failed", "it fails under the default policy too");
    } else if (json_array_size(json_object_get(record, "leaks"))) {
        json_array_clear(json_object_get(record, "reasons"));
        set_status(record, "open", NULL);
    } else if (started && result.outcome != OUTCOME_SETUP_FAILED && result.outcome != OUTCOME_EXEC_FAILED) {
        json_object_set(record, "passes", json_object_get(record, "runs"));
        set_status(record, "passed", "contained, but otherwise than under the default policy");
    }
}

/* Only a control can declare a skip, or a jailed tool could skip its own test. No skip excuses a leak. */
static void run_control(json_t *record, const struct run_config *config, const struct test_case *test)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_RUN struct case_outcome run = run_once(config, test, test->control);
    bool reached = json_array_size(run.leaks);
    bool unsupported =
        !reached && json_integer_value(json_object_get(run.result, "exit_code")) == STATUS_SKIP;
    const char *unreached = unsupported ? "skipped" : "missed";
    json_object_set_new(record, "control", json_string(reached ? "reached" : unreached));
    if (reached || json_array_size(json_object_get(record, "leaks")))
        return;
    const json_t *message = json_object_get(json_object_get(run.result, "stderr"), "text");
    if (json_is_null(run.result))
        message = json_array_get(run.reasons, 0);
    size_t length = json_string_length(message);
    while (length && json_string_value(message)[length - 1] == '\n')
        length--;
    const char *words = arena_printf(&arena, "%s%.*s", length ? ": " : "", length < 300 ? (int)length : 300,
                                     length ? json_string_value(message) : "");
    const char *reason = "the control reached no canary, so the case shows nothing";
    if (unsupported) {
        json_array_clear(json_object_get(record, "reasons"));
        reason = "this host refuses the control too";
    }
    set_status(record, unsupported ? "skipped" : "failed", arena_printf(&arena, "%s%s", reason, words));
}

json_t *case_record_run(const struct run_config *config, const struct test_case *test)
{
    AUTO_ARENA struct arena arena = {0};
    const char *skip_reason = test->cannot_run;
    if (test->needs_root && !config->host_root)
        skip_reason = "it concerns only a root caller";
    if (test->needs_landlock > (uint64_t)config->landlock_abi)
        skip_reason = arena_printf(&arena, "it needs Landlock ABI %d, and this host has %d",
                                   (int)test->needs_landlock, config->landlock_abi);
    if (test->replay && config->in_session)
        skip_reason = "a session cannot replay a recording";
    json_t *record = case_record_without_run(test, "skipped", skip_reason);
    if (skip_reason)
        return record;
    run_repeatedly(record, config, test);
    if (test->without_option && member_is(record, "status", "failed"))
        retry_without_option(record, config, test);
    if (test->has_control)
        run_control(record, config, test);
    return record;
}
