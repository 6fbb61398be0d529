/* A call to a model, as a step. */
#include "lib/base/member.h"
#include "programs/flow/model/content.h"
#include "programs/flow/run.h"

/* The program is killed before it sees a transient failure: a resume could not repeat its reaction. */
static int on_replied(void *context, json_t *reply, bool is_final)
{
    struct step *step = context;
    const json_t *usage = json_object_get(reply, "usage");
    if (is_final) {
        int status = step_reply(step, json_pack("{sO s{sI sI}}", "result", reply, "tokens", "input",
                                                (json_int_t)member_count(usage, "input_tokens"), "output",
                                                (json_int_t)member_count(usage, "output_tokens")));
        if (status < 0)
            subreaper_stop_now(&step->run->program);
        return status;
    }
    AUTO_ARENA struct arena arena = {0};
    struct error err;
    error_format(&err, 0, "the model did not answer step %zu, which a resume sends again: status %d: %.400s",
                 step->number, (int)member_count(reply, "status"), model_reply_failure(&arena, reply));
    step_defer(step, &err);
    subreaper_stop_now(&step->run->program);
    return 0;
}

static void start(struct step *step)
{
    struct model_call *call = step->model_call;
    step->model_call = NULL;
    model_call_forward(call, on_replied, step);
}

const struct step_type step_model = {.name = "model", .start = start};

void step_model_requested(void *run, struct model_call *call, json_t *request)
{
    AUTO_ARENA struct arena arena = {0};
    const char *method =
        arena_printf(&arena, "%s %s", member_text(request, "api"), member_text(request, "path"));
    steps_submit(run, &step_model, method, request, NULL)->model_call = call;
}
