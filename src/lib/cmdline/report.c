/* Prints a result on stderr. */
#include "lib/cmdline/report.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/cmdline/cli.h"
#include "lib/result/describe.h"

void report_add_violation(struct buffer *lines, const struct violation *violation)
{
    AUTO_ARENA struct arena arena = {0};
    cli_add_line(lines, describe_violation(&arena, violation));
}

void report_take_violations(void *owner, struct buffer *lines)
{
    struct result *result = owner;
    pthread_mutex_lock(&result->violations.lock);
    while (result->shown < result->violations.count)
        report_add_violation(lines, &result->violations.items[result->shown++]);
    pthread_mutex_unlock(&result->violations.lock);
}

static void start_line(const struct result *result)
{
    if (result->line_start)
        fd_write_all(STDERR_FILENO, result->line_start, strlen(result->line_start));
}

void report_result(const struct result *result, bool quiet)
{
    AUTO_ARENA struct arena arena = {0};
    const char *failure = describe_failure(&arena, result);
    if (*result_error(result))
        start_line(result);
    if (*failure)
        cli_print("%s", failure);
    if (result->outcome == OUTCOME_INTERRUPTED)
        cli_print(
            "the call was interrupted, and may have had some of its effects; look at the workdir before "
            "you run it again");
    if (quiet)
        return;

    const struct violations *log = &result->violations;
    const char *changes = describe_changes(&arena, result);
    AUTO_BUFFER struct buffer lines = {0};
    if (result->shown < log->count || result->notices.count || *changes)
        start_line(result);
    for (size_t i = result->shown; i < log->count; i++)
        report_add_violation(&lines, &log->items[i]);
    fd_write_all(STDERR_FILENO, lines.data, lines.length);
    if (log->dropped)
        cli_print("%" PRIu64 " more refusals are not listed", log->dropped);
    for (size_t i = 0; i < result->notices.count; i++)
        cli_print("note: %s", result->notices.items[i].message);
    if (*changes)
        cli_print("%s", changes);
    if (result->outcome == OUTCOME_VIOLATION)
        cli_print("the call %s, as audit.on_violation says",
                  result_status(result) > 128 ? "was ended" : "fails");
}
