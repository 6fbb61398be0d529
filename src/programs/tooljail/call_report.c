/* Reads a result from the service back into as much of a struct result as cli/report.h looks at. */
#include "programs/tooljail/call_report.h"

#include "lib/cmdline/cli.h"
#include "lib/cmdline/report.h"
#include "lib/rpc/wire.h"

struct violation call_report_read_violation(const json_t *entry)
{
    struct violation violation = {.op = wire_text(entry, "op"),
                                  .target = wire_text(entry, "target"),
                                  .hint = wire_text(entry, "hint"),
                                  .program = json_string_value(json_object_get(entry, "program")),
                                  .count = wire_count(entry, "count")};
    for (enum boundary boundary = 0; boundary < BOUNDARY_COUNT; boundary++)
        if (wire_text_is(entry, "boundary", boundary_name(boundary)))
            violation.boundary = boundary;
    return violation;
}

static enum outcome read_outcome(const json_t *document)
{
    if (wire_text_is(document, "outcome", "exec_failed"))
        return OUTCOME_EXEC_FAILED;
    if (*wire_text(document, "error"))
        return OUTCOME_SETUP_FAILED;
    if (wire_text_is(document, "outcome", "needs_approval"))
        return OUTCOME_NEEDS_APPROVAL;
    return wire_text_is(document, "outcome", "violation") ? OUTCOME_VIOLATION : OUTCOME_EXITED;
}

void call_report(const json_t *document, bool quiet, size_t shown, const char *line_start)
{
    AUTO_ARENA struct arena arena = {0};
    bool killed = wire_count(document, "exit_status") > 128;
    struct policy policy = {.audit.on_violation = killed ? ON_VIOLATION_KILL : ON_VIOLATION_FAIL};
    struct result result = {.policy = &policy,
                            .policy_name = wire_text(document, "policy"),
                            .shown = shown,
                            .line_start = line_start,
                            .outcome = read_outcome(document),
                            .changes = json_object_get(document, "changes"),
                            .violations.dropped = wire_count(document, "violations_dropped")};
    snprintf(result.id, sizeof result.id, "%s", wire_text(document, "id"));
    error_format(&result.error, 0, "%s", wire_text(document, "error"));
    const json_t *entries = json_object_get(document, "violations");
    for (size_t i = 0; i < json_array_size(entries); i++)
        LIST_ADD(&arena, &result.violations, call_report_read_violation(json_array_get(entries, i)));
    entries = json_object_get(document, "notices");
    for (size_t i = 0; i < json_array_size(entries); i++)
        LIST_ADD(&arena, &result.notices,
                 (struct notice){.message = wire_text(json_array_get(entries, i), "message")});

    report_failure(&result);
    if (wire_text_is(document, "outcome", "interrupted"))
        cli_say("the call was interrupted, and may have had some of its effects; look at the workdir before "
                "you run it again");
    if (!quiet)
        report_violations(&result);
}
