/* One run while its program is up. */
#include "programs/flow/run.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/helper.h"
#include "lib/base/member.h"
#include "lib/base/path.h"
#include "lib/result/result.h"
#include "programs/flow/program.h"
#include "programs/flow/recorded.h"
#include "programs/flow/tamper_check.h"

enum {
    /* Before suspending, so that requests which are sent together are recorded and decided together. */
    LINGER_MS = 100
};

void run_schedule_update(struct run *run)
{
    event_active(run->update, EV_TIMEOUT, 0);
}

void run_halt(struct run *run, const char *state, int status, const char *reason)
{
    if (run->outcome.state)
        return;
    run->outcome = (struct run_outcome){.state = state, .status = status};
    error_format(&run->outcome.reason, 0, "%s", reason);
    subreaper_stop(&run->program);
    steps_interrupt(run);
    run_schedule_update(run);
}

/* Overrides the program's own outcome too: a run whose last step was lost has not succeeded. */
void run_fail(struct run *run, const struct error *err)
{
    if (run->outcome.is_program_exit)
        run->outcome.state = NULL;
    run_halt(run, "failed", STATUS_REFUSED, err->message);
}

int run_record(struct run *run, json_t *records)
{
    struct flow_session *session = run->session;
    struct error err;
    AUTO_JSON json_t *written = records;
    if (session->replaying)
        return 0;
    if (ledger_run_append(&run->history, &session->ledger, json_incref(written), &err) < 0) {
        /* Overrides any outcome: `resume --due` would never find a run whose suspension was lost. */
        run->outcome.state = NULL;
        run_fail(run, &err);
        return -1;
    }
    for (size_t i = 0; i < json_array_size(written); i++) {
        ledger_usage_add(&session->usage, json_array_get(written, i));
        snprintf(session->head, sizeof session->head, "%s", member_text(json_array_get(written, i), "hash"));
    }
    return 0;
}

static void set_outcome_from_exit(struct run *run)
{
    const struct subreaper *program = &run->program;
    struct error why;
    if (program->exec_error) {
        error_format(&why, program->exec_error, "start %s",
                     json_string_value(json_array_get(json_object_get(run->history.first, "argv"), 0)));
        run_halt(run, "failed", program->exec_error == ENOENT ? 127 : 126, why.message);
    } else if (WIFSIGNALED(program->status)) {
        error_format(&why, 0, "its program died of signal %d", WTERMSIG(program->status));
        run_halt(run, "failed", 128 + WTERMSIG(program->status), why.message);
    } else if (program->status == 0 && run->steps.unclaimed_count) {
        steps_diverge(run);
    } else {
        run_halt(run, program->status ? "failed" : "succeeded", WEXITSTATUS(program->status), "");
        run->outcome.is_program_exit = !run->steps.unclaimed_count;
    }
}

static void on_program_ended(void *owner)
{
    struct run *run = owner;
    if (!run->outcome.state)
        set_outcome_from_exit(run);
    run_schedule_update(run);
}

static void record_stop(struct run *run)
{
    const char *message = run->outcome.reason.message;
    /* The program has ended without these calls. If a resume asks for one again, it is saved again. */
    for (size_t i = 0;
         run->outcome.is_program_exit && !run->session->replaying && i < run->history.steps.count; i++)
        if (ledger_step_is_waiting(&run->history.steps.items[i]))
            pending_request_remove(run->session->run_dir.ledger, run->history.steps.items[i].request);
    run_record(run, json_pack("[{ss ss si so*}]", "kind", "stop", "state", run->outcome.state, "exit_status",
                              run->outcome.status, "message", *message ? text_json(message) : NULL));
}

static void on_update(int fd, short what, void *owner)
{
    (void)fd, (void)what;
    struct run *run = owner;
    if (!run->outcome.state)
        steps_advance(run);
    evtimer_del(run->idle_timer);
    if (run->outcome.state) {
        if (run->program.pid || run->steps.busy)
            return;
        record_stop(run);
        run->stopped(run);
    } else if (!run->steps.busy && (steps_are_blocked(run) || run->steps.waiting)) {
        uint64_t ms = steps_are_blocked(run) ? run->session->divergence_timeout_ms : LINGER_MS;
        evtimer_add(run->idle_timer,
                    (&(struct timeval){(time_t)(ms / 1000), (suseconds_t)(ms % 1000 * 1000)}));
    }
}

static void on_idle(int fd, short what, void *owner)
{
    (void)fd, (void)what;
    struct run *run = owner;
    if (steps_are_blocked(run))
        steps_time_out(run);
    else
        run_halt(run, "suspended", STATUS_SUSPENDED, run->session->replaying ? "its record ends here" : "");
    run_schedule_update(run);
}

/* With another key, each step that has a digest would seem to diverge. */
static int check_key(const struct run *run, struct error *err)
{
    AUTO_JSON json_t *id = recorded_key_id(&run->session->key);
    for (size_t i = 0; i < json_array_size(run->history.records); i++) {
        const json_t *needed = json_object_get(json_array_get(run->history.records, i), "key_id");
        if (needed && !json_equal(needed, id))
            return error_set(err, 0,
                             "%s.key is missing, or is not the key that the run '%s' was recorded with",
                             run->session->run_dir.ledger, run->history.id);
    }
    return 0;
}

int run_load(struct run *run, const char *id, struct error *err)
{
    struct flow_session *session = run->session;
    run->update = evtimer_new(session->base, on_update, run);
    run->idle_timer = evtimer_new(session->base, on_idle, run);
    run->program = (struct subreaper){.ended = on_program_ended, .owner = run};
    if (ledger_run_load(&run->history, &session->ledger, id, err) < 0)
        return -1;
    steps_load(run);
    if (check_key(run, err) < 0)
        return -1;
    return model_endpoint_open(&run->models, session->base, step_model_requested, run, err);
}

/* Replaces the variable that PAIR names. */
static void set_variable(struct string_list *pairs, struct arena *arena, const char *pair)
{
    size_t kept = 0;
    for (size_t i = 0; i < pairs->count; i++)
        if (strncmp(pairs->items[i], pair, strcspn(pair, "=") + 1) != 0)
            pairs->items[kept++] = pairs->items[i];
    pairs->count = kept;
    LIST_ADD(arena, pairs, pair);
}

/* PATH ends with this program's directory, so that a script finds tooljail also under a timer. */
static char **program_environment(struct run *run, const char *self)
{
    struct arena *arena = &run->arena;
    struct string_list pairs = {0};
    char directory[PATH_MAX];
    const char *path = getenv("PATH") ? getenv("PATH") : "/usr/local/bin:/usr/bin:/bin";
    for (char **pair = model_endpoint_environment(run->models, arena); *pair; pair++)
        LIST_ADD(arena, &pairs, *pair);
    set_variable(&pairs, arena, arena_printf(arena, "TOOLJAIL_SOCKET=%s", run->server.path));
    set_variable(&pairs, arena, arena_printf(arena, "TOOLJAIL_FLOW_RUN=%s", run->history.id));
    set_variable(&pairs, arena, arena_printf(arena, "PWD=%s", member_text(run->history.first, "workdir")));
    set_variable(&pairs, arena, arena_printf(arena, "PATH=%s:%s", path, path_parent(directory, self)));
    LIST_ADD(arena, &pairs, NULL);
    return (char **)pairs.items;
}

static int open_input(const struct run *run, struct error *err)
{
    AUTO_BUFFER struct buffer bytes = {0};
    if (recorded_read_input(&bytes, run->history.first, &run->session->key, err) < 0)
        return -1;
    int fd = fd_from_bytes("stdin", bytes.data, bytes.length);
    return fd < 0 ? error_set(err, errno, "make the program's input") : fd;
}

int run_start(struct run *run, int output, struct error *err)
{
    const json_t *first = run->history.first;
    const char *workdir = member_text(first, "workdir");
    char self[PATH_MAX];
    if (access(workdir, X_OK) < 0)
        return error_set(err, errno, "the run's workdir %s", workdir);
    if (tamper_check_program(first, run->session->service.description, err) < 0)
        return -1;
    AUTO_FD int input = open_input(run, err);
    if (input < 0 || helper_self(self, err) < 0 || program_socket_open(run, err) < 0)
        return -1;
    if (run_record(run, json_pack("[{ss sO}]", "kind", "start", "budgets", run->session->budgets)) < 0)
        return error_set(err, 0, "%s", run->outcome.reason.message);
    struct string_list words = program_words(first, &run->arena);
    LIST_ADD(&run->arena, &words, NULL);
    struct subreaper_plan plan = {.argv = (char *const *)words.items,
                                  .environment = program_environment(run, self),
                                  .directory = workdir,
                                  .streams = {input, output, STDERR_FILENO},
                                  .listener = -1,
                                  .lock = run->session->run_dir.process_lock,
                                  .signal = SIGKILL};
    return subreaper_start(&run->program, run->session->base, &plan, err);
}

void run_free(struct run *run)
{
    subreaper_stop_now(&run->program);
    model_endpoint_close(run->models);
    steps_free(run);
    program_socket_close(&run->server);
    event_free(run->update);
    event_free(run->idle_timer);
    ledger_run_free(&run->history);
    arena_free(&run->arena);
}
