/* A child run, as a step of its parent. Both live in one process, under one owner, service and budget. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/member.h"
#include "lib/rpc/codes.h"
#include "programs/flow/program.h"
#include "programs/flow/recorded.h"
#include "programs/flow/run.h"
#include "programs/flow/tamper_check.h"

enum {
    OUTPUT_MAX = 8 << 20,
    DEPTH_MAX = 8 /* each level lengthens the name of a socket */
};

struct child_step {
    struct run run;
    struct step *step;
    int output;
};

static void destroy(struct child_step *child)
{
    run_free(&child->run);
    fd_close(&child->output);
    free(child);
}

static json_t *error_reply(const char *message)
{
    return json_pack("{s{si so}}", "error", "code", RPC_NOT_PERMITTED, "message", text_json(message));
}

static json_t *reply_of(const struct child_step *child)
{
    AUTO_BUFFER struct buffer output = {0};
    struct error err;
    if (lseek(child->output, 0, SEEK_SET) < 0 || buffer_read(&output, child->output, OUTPUT_MAX) < 0) {
        error_format(&err, errno, "read the output of %s, of 8 MiB at most", child->run.history.id);
        error_append(&err, "have it write more than that to a file");
        return error_reply(err.message);
    }
    return json_pack("{s{ss si so}}", "result", "run", child->run.history.id, "exit_status",
                     child->run.outcome.status, "stdout", member_pack_bytes(output.data, output.length));
}

/* Only its program's exit is a reply. Any other stop also stops the parent, and a resume continues both. */
static void on_stopped(struct run *run)
{
    struct child_step *child = run->owner;
    struct step *step = child->step;
    struct run_outcome outcome = run->outcome;
    if (outcome.is_program_exit) {
        step_reply(step, reply_of(child));
    } else if (strcmp(outcome.state, "suspended") == 0) {
        step_wait(step, json_pack("{ss so}", "reason", "child", "question",
                                  json_sprintf("the run %s waits", run->history.id)));
    } else {
        step_defer(step, NULL);
        error_prepend(&outcome.reason, "its child %s", run->history.id);
        run_halt(step->run, outcome.state, outcome.status, outcome.reason.message);
    }
    destroy(child);
}

static json_t *describe_child(const struct step *step)
{
    const json_t *parent = step->run->history.first;
    json_t *argv = json_object_get(step->full_request, "argv");
    json_t *labels = json_object_get(step_records(step)->request, "labels");
    return json_pack("{ss sO so sO so s{ss sI} sO*}", "kind", "run", "argv", argv, "program_files",
                     program_list_files(argv, member_text(parent, "workdir")), "workdir",
                     json_object_get(parent, "workdir"), "labels",
                     labels ? json_incref(labels) : json_object(), "parent", "run", step->run->history.id,
                     "step", (json_int_t)step->number, "earlier_workdirs",
                     json_object_get(parent, "earlier_workdirs"));
}

static int record_if_new(const struct step *step, const char *id, struct error *err)
{
    struct flow_session *session = step->run->session;
    AUTO_LEDGER_RUN struct ledger_run child = {0};
    if (ledger_run_find(&child, &session->ledger, id, err) < 0)
        return -1;
    if (child.first)
        return 0;
    AUTO_JSON json_t *first = describe_child(step);
    const char *input = member_text(step->full_request, "stdin");
    if (tamper_check_program(first, session->service.description, err) < 0 ||
        recorded_set_input(first, &session->key, input, strlen(input), err) < 0)
        return -1;
    return ledger_run_append(&child, &session->ledger, json_pack("[O]", first), err);
}

static void start(struct step *step)
{
    const char *id = ledger_step_child(step_records(step), &step->run->arena);
    size_t depth = 0;
    for (const char *at = id; *at; at++)
        depth += *at == '.';
    if (depth > DEPTH_MAX) {
        step_reply(step, error_reply("child runs go 8 deep at most"));
        return;
    }
    struct error err;
    if (record_if_new(step, id, &err) < 0) {
        if (err.code == TAMPER_CHECK_REFUSED)
            step_reply(step, error_reply(err.message));
        else
            step_defer(step, &err);
        return;
    }
    struct child_step *child = step->work = memory_alloc(sizeof *child);
    *child =
        (struct child_step){.run = {.session = step->run->session, .stopped = on_stopped, .owner = child},
                            .step = step,
                            .output = -1};
    int status = run_load(&child->run, id, &err);
    if (status == 0 && (child->output = memfd_create("stdout", MFD_CLOEXEC)) < 0)
        status = error_set(&err, errno, "make a file for the output of %s", id);
    if (status < 0 || run_start(&child->run, child->output, &err) < 0) {
        destroy(child);
        step_defer(step, &err);
    }
}

static void interrupt(struct step *step)
{
    struct child_step *child = step->work;
    run_halt(&child->run, "canceled", step->run->outcome.status, "its parent has stopped");
}

const struct step_type step_child = {.name = "child", .start = start, .interrupt = interrupt};
