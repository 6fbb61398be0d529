/* Tells a person, on stderr, what a result holds. */
#include "lib/cmdline/report.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/text.h"
#include "lib/cmdline/cli.h"

/* From the message, "PROGRAM: CAUSE", since a result from the service has no more. */
static const char *exec_advice(const char *message)
{
    const char *cause = strrchr(message, ':');
    if (cause && strstr(cause, strerror(EACCES)))
        return "; make it executable, or put its interpreter before it";
    if (!cause || !strstr(cause, strerror(ENOENT)))
        return "";
    size_t length = (size_t)(cause - message);
    if (memchr(message, ' ', length))
        return "; give each argument as a word of its own, or use sh -c";
    if (memchr(message, '=', length))
        return "; set a variable with --env";
    return "; check its name, and the interpreter that a script's first line names";
}

static void start_line(const struct result *result)
{
    if (result->line_start)
        fd_write_all(STDERR_FILENO, result->line_start, strlen(result->line_start));
}

void report_failure(const struct result *result)
{
    /* Where the policy is the cause, the violation has the fix. */
    bool advises = result->outcome == OUTCOME_EXEC_FAILED && !result->violations.count;
    if (result->outcome == OUTCOME_SETUP_FAILED || result->outcome == OUTCOME_EXEC_FAILED) {
        start_line(result);
        cli_say("%s%s", result->error.message, advises ? exec_advice(result->error.message) : "");
    }
    if (result->outcome == OUTCOME_NEEDS_APPROVAL)
        cli_say("the policy '%s' needs a yes, so nothing ran; give one at a terminal, or with --approve",
                result->policy_name);
}

void report_add_violation(struct buffer *lines, const struct violation *violation)
{
    AUTO_BUFFER struct buffer line = {0};
    if (violation->boundary == BOUNDARY_RESOURCE)
        buffer_printf(&line, "reached the limit on %s", violation->op);
    else
        buffer_printf(&line, "refused %s %s",
                      violation->boundary == BOUNDARY_SYSCALL ? "syscall" : violation->op, violation->target);
    if (violation->program)
        buffer_printf(&line, " by %s", violation->program);
    if (violation->count > 1 && violation->boundary != BOUNDARY_RESOURCE)
        buffer_printf(&line, ", %" PRIu64 " times", violation->count);
    buffer_printf(&line, ": %s", violation->hint);
    buffer_add_text(lines, "tooljail: ");
    text_add_printable(lines, line.data);
    buffer_add_text(lines, "\n");
}

void report_take_violations(void *owner, struct buffer *lines)
{
    struct result *result = owner;
    pthread_mutex_lock(&result->violations.lock);
    while (result->shown < result->violations.count)
        report_add_violation(lines, &result->violations.items[result->shown++]);
    pthread_mutex_unlock(&result->violations.lock);
}

/* A commit needs no word: the files are where the tool put them. */
static size_t count_unapplied(const struct result *result)
{
    const char *state = json_string_value(json_object_get(result->changes, "state"));
    if (!state || strcmp(state, "committed") == 0)
        return 0;
    return json_array_size(json_object_get(result->changes, "files")) +
           (size_t)json_integer_value(json_object_get(result->changes, "files_omitted"));
}

static void report_changes(const struct result *result)
{
    size_t count = count_unapplied(result);
    const char *plural = count == 1 ? "" : "s";
    if (!count)
        return;
    if (strcmp(json_string_value(json_object_get(result->changes, "state")), "discarded") == 0)
        cli_say("the changes to %zu file%s were discarded", count, plural);
    else
        cli_say("the changes to %zu file%s are pending; tooljail diff, commit and discard take %s", count,
                plural, result->id);
}

void report_violations(const struct result *result)
{
    const struct violations *log = &result->violations;
    AUTO_BUFFER struct buffer lines = {0};
    if (result->shown < log->count || result->notices.count || count_unapplied(result))
        start_line(result);
    for (size_t i = result->shown; i < log->count; i++)
        report_add_violation(&lines, &log->items[i]);
    fd_write_all(STDERR_FILENO, lines.data, lines.length);
    if (log->dropped)
        cli_say("%" PRIu64 " more refusals are not listed", log->dropped);
    for (size_t i = 0; i < result->notices.count; i++)
        cli_say("note: %s", result->notices.items[i].message);
    report_changes(result);
    if (result->outcome == OUTCOME_VIOLATION)
        cli_say("the call %s, as audit.on_violation says",
                result->policy->audit.on_violation == ON_VIOLATION_KILL ? "was ended" : "fails");
}
