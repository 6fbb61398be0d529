/* Logs a call's questions and their answers, as the events `ask` and `decision`. */
#include "sandbox/supervisor/decision.h"

#include <unistd.h>

#include "lib/base/text.h"

struct decision decision_of_prompt(enum prompt_answer answer)
{
    if (answer == PROMPT_TIMEOUT)
        return (struct decision){.by = "timeout"};
    if (answer == PROMPT_NO_TERMINAL)
        return (struct decision){.by = "nobody"};
    return (struct decision){answer == PROMPT_YES, "terminal", true, getuid()};
}

static json_t *describe(const struct events *events, const struct ask *ask)
{
    return json_pack("{so so so so}", "ask_id", json_sprintf("%s.%lu", events->id, ask->number), "op",
                     text_json(ask->op), "target", text_json(ask->target), "rule", text_json(ask->rule));
}

bool decision_log_ask(struct events *events, const struct ask *ask, uint64_t timeout_ms)
{
    json_t *fields = describe(events, ask);
    json_object_set_new(fields, "timeout_ms",
                        timeout_ms == UINT64_MAX ? json_null() : json_integer((json_int_t)timeout_ms));
    return events_write(events, "ask", fields);
}

bool decision_log(struct events *events, const struct ask *ask, struct decision decision)
{
    json_t *fields = describe(events, ask);
    json_object_set_new(fields, "allow", json_boolean(decision.allow));
    json_object_set_new(fields, "by", json_string(decision.by));
    json_object_set_new(fields, "uid", decision.by_user ? json_integer(decision.uid) : json_null());
    return events_write(events, "decision", fields);
}
