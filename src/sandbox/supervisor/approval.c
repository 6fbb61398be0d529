/* `approval: ask`: gets the approval that a call needs before any part of it starts. */
#include "sandbox/supervisor/approval.h"

#include "lib/base/path.h"
#include "lib/base/text.h"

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

bool approval_obtain(const struct call_request *request)
{
    if (request->policy->approval == APPROVAL_NONE)
        return true;
    AUTO_BUFFER struct buffer command = {0};
    for (char *const *word = request->argv; *word; word++) {
        buffer_add_text(&command, command.length ? " " : "");
        text_add_shell_word(&command, *word);
    }
    struct ask ask = {.op = "run", .target = buffer_text(&command), .rule = "approval"};
    struct decision decision = decision_of_prompt(PROMPT_NO_TERMINAL);
    if (request->approval.allow)
        decision = request->approval;
    else if (request->may_prompt && prompt_is_possible())
        decision = prompt_for_approval(request, &ask);
    return decision_log(request->events, &ask, decision) && decision.allow;
}
