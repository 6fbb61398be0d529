/* One call: a sandbox is created, runs one command, and is destroyed. */
#include "sandbox/supervisor/call.h"

#include <errno.h>

#include "lib/base/clock.h"
#include "sandbox/supervisor/approval.h"
#include "sandbox/supervisor/supervisor.h"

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
    if (!approval_obtain(request)) {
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
