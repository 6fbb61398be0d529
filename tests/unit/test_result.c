/* Reading a result back from its JSON, and its parts in words. */
#include "unit.h"

#include <errno.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/result/describe.h"

static void add_violation(struct result *result, enum boundary boundary, const char *op, const char *target)
{
    struct finding finding;
    finding_set(&finding, boundary, op, target, "rule", "hint");
    strcpy(finding.program, "/bin/tool");
    assert_true(violations_add(&result->violations, &finding));
}

static void assert_same_words(const struct result *made, const struct result *read)
{
    AUTO_ARENA struct arena arena = {0};
    assert_string_equal(describe_outcome(&arena, read), describe_outcome(&arena, made));
    assert_string_equal(describe_outcome_briefly(&arena, read), describe_outcome_briefly(&arena, made));
    assert_string_equal(describe_failure(&arena, read), describe_failure(&arena, made));
    assert_string_equal(describe_changes(&arena, read), describe_changes(&arena, made));
    assert_int_equal(read->violations.count, made->violations.count);
    for (size_t i = 0; i < made->violations.count; i++) {
        assert_string_equal(describe_violation(&arena, &read->violations.items[i]),
                            describe_violation(&arena, &made->violations.items[i]));
        assert_string_equal(read->violations.items[i].rule, made->violations.items[i].rule);
    }
}

TEST(every_outcome_survives_a_round_trip)
{
    static const struct policy policy = {.audit.on_violation = ON_VIOLATION_KILL};
    for (enum outcome outcome = OUTCOME_EXITED; outcome < OUTCOME_COUNT; outcome++) {
        AUTO_ARENA struct arena arena = {0};
        struct result made;
        result_init(&made);
        made.outcome = outcome;
        made.policy = &policy;
        made.policy_name = "strict";
        made.policy_sha256 = "00";
        made.exit_code = outcome == OUTCOME_EXITED ? 3 : -1;
        made.signal = outcome == OUTCOME_SIGNALED ? 11 : 0;
        made.limit = "memory";
        made.enforcement.audit = "full";
        made.violations.policy = &policy.audit;
        made.violations.dropped = 4;
        made.changes = json_pack("{ss ss s[{ss ss}] si}", "id", made.id, "state", "pending", "files", "path",
                                 "a", "kind", "added", "files_omitted", 2);
        error_format(&made.error, ENOENT, "tool");
        add_violation(&made, BOUNDARY_FILESYSTEM, "read", "/x");
        add_violation(&made, BOUNDARY_FILESYSTEM, "read", "/x");
        add_violation(&made, BOUNDARY_SYSCALL, "call", "mount");
        notices_printf(&made.notices, "files_left", "/tmp/y", "kept");

        AUTO_JSON json_t *json = result_to_json(&made, true);
        struct result read = result_from_json(&arena, json);
        assert_int_equal(read.outcome, outcome);
        assert_string_equal(read.id, made.id);
        assert_int_equal(read.exit_code, made.exit_code);
        assert_int_equal(read.signal, made.signal);
        assert_int_equal(result_status(&read), result_status(&made));
        assert_int_equal(read.violations.dropped, 4);
        assert_string_equal(read.enforcement.audit, "full");
        assert_int_equal(read.notices.count, 1);
        assert_string_equal(read.notices.items[0].kind, "files_left");
        assert_string_equal(read.notices.items[0].message, "kept");
        assert_same_words(&made, &read);
        assert_string_equal(describe_violation(&arena, &read.violations.items[0]),
                            "refused read /x by /bin/tool, 2 times: hint");
        assert_string_equal(describe_violation(&arena, &read.violations.items[1]),
                            "refused syscall mount by /bin/tool: hint");
        assert_non_null(strstr(describe_changes(&arena, &read), "the changes to 3 files are pending"));
        result_free(&made);
    }
}

TEST(a_damaged_result_reads_as_empty_and_never_as_a_success)
{
    static const char *const texts[] = {
        "not JSON",
        "null",
        "[1]",
        "{}",
        ("{\"outcome\": 1, \"exit_status\": \"0\", \"error\": [], \"violations\": {}, \"notices\": 7, "
         "\"changes\": 1}"),
        "{\"exit_code\": 4294967296, \"exit_status\": 4294967296, \"enforcement\": []}",
    };
    for (size_t i = 0; i < COUNT(texts); i++) {
        AUTO_ARENA struct arena arena = {0};
        AUTO_JSON json_t *json = json_loads(texts[i], JSON_DECODE_ANY, NULL);
        struct result read = result_from_json(&arena, json);
        assert_int_equal(read.outcome, OUTCOME_UNKNOWN);
        assert_int_equal(read.exit_code, -1);
        assert_int_equal(result_status(&read), STATUS_REFUSED);
        assert_int_equal(read.violations.count + read.notices.count, 0);
        assert_null(read.enforcement.audit);
        assert_string_equal(describe_outcome(&arena, &read), "");
        assert_string_equal(describe_failure(&arena, &read), "");
        assert_string_equal(describe_changes(&arena, &read), "");
    }
}

TEST(unknown_names_are_kept_and_damaged_entries_are_empty)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_JSON json_t *json =
        json_pack("{ss ss s[{ss ss ss} i] s[n]}", "id", "an id that is longer than any real one", "outcome",
                  "paused", "violations", "boundary", "device", "op", "open", "target", "gpu", 1, "notices");
    struct result read = result_from_json(&arena, json);
    assert_int_equal(strlen(read.id), RESULT_ID_SIZE - 1);
    assert_int_equal(read.outcome, OUTCOME_UNKNOWN);
    assert_string_equal(describe_outcome_briefly(&arena, &read), "paused");
    assert_string_equal(describe_violation_briefly(&arena, &read.violations.items[0]), "device open gpu");
    assert_string_equal(describe_violation(&arena, &read.violations.items[1]), "refused  : ");
    assert_string_equal(read.notices.items[0].message, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_outcome_survives_a_round_trip),
        cmocka_unit_test(a_damaged_result_reads_as_empty_and_never_as_a_success),
        cmocka_unit_test(unknown_names_are_kept_and_damaged_entries_are_empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
