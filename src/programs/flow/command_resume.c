/* tooljail-flow resume and replay: a run's program again, answered from the ledger. */
#include <errno.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/member.h"
#include "lib/result/result.h"
#include "programs/flow/launch.h"

#define OPTIONS_STRUCT struct run_options
/* clang-format off */
static const struct option_row rows[] = {
    {"--due", 0, NULL, FIELD(OPTION_SWITCH, due), "in place of ID: every suspended run whose sleep is over"},
    RUN_ROWS,
};
/* clang-format on */
static const struct option_row replay_rows[] = {REPLAY_ROWS};

/* Reads the run's state only once it holds the lock, since another owner may have finished the run. */
static int resume_one(struct flow_session *session, const struct run_options *options, struct error *err)
{
    const char *id;
    if (launch_open_run(session, options, LEDGER_WRITE, &id, err) < 0)
        return -1;
    id = ledger_run_root(&session->arena, id);
    if (session_lock_run(session, id, err) < 0)
        return options->due && err->code == EBUSY ? 0 : -1;
    AUTO_JSON json_t *last = ledger_last(&session->ledger, id, err);
    if (!last)
        return -1;
    if (!member_is(last, "state", "succeeded"))
        return launch_run(session, id, err);
    cli_print("run %s: succeeded already; tooljail-flow replay repeats it", id);
    return 0;
}

static int list_due(struct string_list *out, const struct run_options *options, struct arena *arena,
                    struct error *err)
{
    AUTO_LEDGER struct ledger ledger = {0};
    if (command_open_ledger(&ledger, options->ledger, LEDGER_READ, arena, err) < 0)
        return err->code == ENOENT && !options->ledger ? 0 : -1;
    AUTO_JSON json_t *stops = ledger_suspensions(&ledger, err);
    for (size_t i = 0; i < json_array_size(stops); i++) {
        const char *id = member_text(json_array_get(stops, i), "run");
        AUTO_WAITS struct waits waits = {0};
        if (!strchr(id, '.') && waits_find(&waits, &ledger, id, err) < 0)
            return -1;
        if (waits.can_resume)
            LIST_ADD(arena, out, arena_copy(arena, id));
    }
    return stops ? 0 : -1;
}

/* With --due each run gets a process, which survives ours. A run's own exit status is not passed on. */
static int resume(struct flow_session *session, struct run_options *options, struct error *err)
{
    struct string_list due = {0};
    if (!options->due)
        return resume_one(session, options, err);
    if (options->operands.count)
        return error_set(err, 0, "--due takes no run's id");
    if (list_due(&due, options, &session->arena, err) < 0)
        return -1;
    int result = 0;
    for (size_t i = 0; i < due.count && result == 0; i++) {
        pid_t pid = fork();
        if (pid == 0) {
            LIST_ADD(&session->arena, &options->operands, due.items[i]);
            return resume_one(session, options, err);
        }
        if (pid < 0) {
            error_format(err, errno, "resume %s", due.items[i]);
            result = cli_fail(err);
        }
    }
    for (int status; wait(&status) > 0;)
        if (WIFEXITED(status) && WEXITSTATUS(status) == STATUS_REFUSED)
            result = STATUS_REFUSED;
    return result;
}

static int replay(struct flow_session *session, struct run_options *options, struct error *err)
{
    const char *id;
    session->replaying = true;
    if (launch_open_run(session, options, LEDGER_READ, &id, err) < 0 ||
        session_lock_run(session, ledger_run_root(&session->arena, id), err) < 0)
        return -1;
    return launch_run(session, id, err);
}

const struct launch_command flow_resume = {
    "resume [OPTIONS] ID | --due",
    "Runs the program again, answers its finished steps from the ledger, and goes on.", rows, .run = resume};
const struct launch_command flow_replay = {
    "replay [OPTIONS] ID", "Runs the program against the ledger alone: no model, no tool, and no new record.",
    replay_rows, .run = replay};
