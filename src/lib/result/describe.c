/* The parts of a result in words. */
#include "lib/result/describe.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

const char *describe_outcome(struct arena *arena, const struct result *result)
{
    static const char *const sentences[OUTCOME_COUNT] = {
        [OUTCOME_UNKNOWN] = "",
        [OUTCOME_VIOLATION] = "Failed, because the policy refused something that it did.",
        [OUTCOME_CANCELED] = "Canceled.",
        [OUTCOME_INTERRUPTED] =
            "Interrupted. It may have had some of its effects: check before running it again.",
        [OUTCOME_NEEDS_APPROVAL] = "Not run: it needs the user's approval, and did not get it.",
        [OUTCOME_EXEC_FAILED] = "Could not start:",
        [OUTCOME_SETUP_FAILED] = "The jail failed:",
    };
    const char *text = sentences[result->outcome];
    if (result->outcome == OUTCOME_EXITED) {
        text = arena_printf(arena, "Exited with status %d.", result->exit_code);
    } else if (result->outcome == OUTCOME_SIGNALED) {
        text = arena_printf(arena, "Ended by signal %d.", result->signal);
    } else if (result->outcome == OUTCOME_LIMIT) {
        text = arena_printf(arena, "Stopped at the limit on %s%s.", result->limit,
                            result->exit_code >= 0 || result->signal ? "" : ", before it had started");
        if (strcmp(result->limit, "wall_time") != 0)
            text = arena_printf(arena, "%s Do less in one command, or ask the user to raise limits.%s.", text,
                                result->limit);
    }
    return *result_error(result) ? arena_printf(arena, "%s %s", text, result_error(result)) : text;
}

const char *describe_outcome_briefly(struct arena *arena, const struct result *result)
{
    if (result->outcome == OUTCOME_EXITED)
        return arena_printf(arena, "exit %d", result->exit_code);
    if (result->outcome == OUTCOME_SIGNALED)
        return arena_printf(arena, "signal %d", result->signal);
    if (result->outcome == OUTCOME_LIMIT)
        return arena_printf(arena, "limit: %s", result->limit);
    return result_outcome_name(result);
}

/* Parses MESSAGE, which is "PROGRAM: CAUSE", because a result's JSON has no errno. */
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

const char *describe_failure(struct arena *arena, const struct result *result)
{
    const char *error = result_error(result);
    /* Where the policy is the cause, the violation has the fix. */
    if (result->outcome == OUTCOME_EXEC_FAILED && !result->violations.count)
        return arena_printf(arena, "%s%s", error, exec_advice(error));
    if (result->outcome == OUTCOME_NEEDS_APPROVAL && !*error)
        return arena_printf(
            arena, "the policy '%s' needs a yes, so nothing ran; give one at a terminal, or with --approve",
            result->policy_name);
    return error;
}

const char *describe_action(const struct violation *violation)
{
    return strcmp(violation->boundary, boundary_names[BOUNDARY_SYSCALL]) == 0 ? "syscall" : violation->op;
}

const char *describe_violation(struct arena *arena, const struct violation *violation)
{
    const char *by = violation->program ? arena_printf(arena, " by %s", violation->program) : "";
    if (violation_is_limit(violation))
        return arena_printf(arena, "reached the limit on %s%s: %s", violation->op, by, violation->hint);
    const char *times =
        violation->count > 1 ? arena_printf(arena, ", %" PRIu64 " times", violation->count) : "";
    return arena_printf(arena, "refused %s %s%s%s: %s", describe_action(violation), violation->target, by,
                        times, violation->hint);
}

const char *describe_violation_briefly(struct arena *arena, const struct violation *violation)
{
    return arena_printf(arena, "%s %s %s", violation->boundary, violation->op, violation->target);
}

const char *describe_changes(struct arena *arena, const struct result *result)
{
    struct result_changes changes = result_changes_from_json(arena, result->changes);
    uint64_t count = changes.files.count + changes.omitted;
    if (!count || !*changes.state || strcmp(changes.state, "committed") == 0)
        return "";
    const char *subject =
        arena_printf(arena, "the changes to %" PRIu64 " file%s", count, count == 1 ? "" : "s");
    if (strcmp(changes.state, "discarded") == 0)
        return arena_printf(arena, "%s were discarded", subject);
    return arena_printf(arena, "%s are pending; tooljail diff, commit and discard take %s", subject,
                        result->id);
}
