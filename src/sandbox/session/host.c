/* Keeps a session's jail in step with the host, and with each call's caller. */
#include <string.h>

#include "sandbox/session/session.h"
#include "sandbox/supervisor/explain.h"

static void define(struct string_list *environment, struct arena *arena, const char *variable)
{
    size_t length = strcspn(variable, "=") + 1;
    for (size_t i = 0; i < environment->count; i++) {
        if (strncmp(environment->items[i], variable, length) == 0) {
            environment->items[i] = variable;
            return;
        }
    }
    LIST_ADD(arena, environment, variable);
}

int session_host_before_call(struct session_call *call, struct string_list *environment, struct error *err)
{
    struct session *session = call->session;
    const struct plan *plan = &session->sandbox.plan;
    for (const char **variable = plan->environment.items; *variable; variable++)
        LIST_ADD(&call->arena, environment, *variable);
    define(environment, &call->arena,
           arena_printf(&call->arena, "PWD=%s", call->request.cwd ? call->request.cwd : plan->workdir));
    for (size_t i = 0; i < call->request.env.count; i++)
        define(environment, &call->arena, call->request.env.items[i]);
    LIST_ADD(&call->arena, environment, NULL);
    if (!session->calls_started)
        notices_add_all(&call->result.notices, &plan->notices);
    return session->whole.mask_watch.thread.started ? 0 : mask_watch_start(&session->whole.mask_watch, err);
}

int session_host_after_call(struct session_call *call, struct error *err)
{
    (void)call;
    (void)err;
    return 0;
}

void session_host_explain(struct session_call *call)
{
    explain_result(&call->result, &call->session->sandbox.plan, (char *const *)call->request.argv.items);
}

void session_host_idle(struct session *session)
{
    (void)session;
}
