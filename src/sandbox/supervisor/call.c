/* One call: once it is approved, a sandbox is created, runs one command, and is destroyed. */
#include "sandbox/supervisor/call.h"

#include <errno.h>

#include "lib/base/clock.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "sandbox/supervisor/supervisor.h"

const char *call_command_line(struct arena *arena, char *const *argv)
{
    AUTO_BUFFER struct buffer line = {0};
    for (; *argv; argv++) {
        buffer_add_text(&line, line.length ? " " : "");
        text_add_shell_word(&line, *argv);
    }
    return arena_copy(arena, buffer_text(&line));
}

static struct decision prompt_for_approval(const struct call_request *request, const struct ask *ask)
{
    AUTO_ARENA struct arena arena = {0};
    const struct policy *policy = request->policy;
    const char *cwd = request->caller->cwd;
    const char *question =
        arena_printf(&arena, "under the policy '%s', in %s, run %s ?", policy->name,
                     request->workdir ? path_join(&arena, cwd, request->workdir) : cwd, ask->target);
    if (!decision_log_ask(request->events, ask, policy->ask_timeout_ms))
        return decision_of_prompt(PROMPT_NO_TERMINAL);
    return decision_of_prompt(prompt_ask(question, false, policy->ask_timeout_ms));
}

/* `approval: ask`: whether the call may start. */
static bool obtain_approval(const struct call_request *request)
{
    if (request->policy->approval == APPROVAL_NONE)
        return true;
    AUTO_ARENA struct arena arena = {0};
    struct ask ask = {.op = "run", .target = call_command_line(&arena, request->argv), .rule = "approval"};
    struct decision decision = decision_of_prompt(PROMPT_NO_TERMINAL);
    if (request->approval.allow)
        decision = request->approval;
    else if (request->may_prompt && prompt_is_possible())
        decision = prompt_for_approval(request, &ask);
    return decision_log(request->events, &ask, decision) && decision.allow;
}

/* The wall time counts from the call's start, and these two signals cancel it. */
static struct interruption interruption_of(uint64_t started_us, uint64_t wall_ms)
{
    struct interruption interruption = {0};
    if (wall_ms < UINT64_MAX / 2000)
        interruption.deadline_us = started_us + wall_ms * 1000;
    sigset_t canceling;
    sigemptyset(&canceling);
    sigaddset(&canceling, SIGTERM);
    sigaddset(&canceling, SIGHUP);
    supervisor_signals(&interruption.signals);
    sigandset(&interruption.signals, &interruption.signals, &canceling);
    return interruption;
}

void call_run(struct result *result, const struct call_request *request)
{
    if (!obtain_approval(request)) {
        result->outcome = OUTCOME_NEEDS_APPROVAL;
        return;
    }
    struct sandbox_command command = {.argv = request->argv,
                                      .pass_through = request->pass_through,
                                      .capture = request->capture,
                                      .join_stderr = request->join_stderr,
                                      .message_source = request->message_source,
                                      .started_us = clock_now_us()};
    command.interruption = interruption_of(command.started_us, request->policy->limits.wall_ms);
    result->violations.policy = &request->policy->audit;
    result->output[0].limit = result->output[1].limit = request->policy->limits.output;
    struct sandbox sandbox;
    if (sandbox_create(&sandbox, request, &command.interruption, result) == 0)
        sandbox_exec(&sandbox, &command, result);
    else if (result->error.code == ECANCELED)
        result->wall_us = clock_now_us() - command.started_us;
    sandbox_destroy(&sandbox);
}
