/* tooljail-flow resume and replay: a run's program again, answered from the ledger. */
#include <errno.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/result/result.h"
#include "lib/rpc/wire.h"
#include "programs/flow/conduct.h"
#include "programs/flow/waits.h"

struct settings {
    struct conduct conduct;
    bool due;
};
#define OPTIONS_STRUCT struct settings

/* clang-format off */
static const struct option_row rows[] = {
    {"--due", 0, NULL, FIELD(OPTION_SWITCH, due), "in place of ID: every suspended run whose sleep is over"},
    CONDUCT_ROWS,
};
/* clang-format on */
static const struct option_row replay_rows[] = {CONDUCT_REPLAY_ROWS};

/* Looks only once it owns the run, since another owner may have finished it. */
static int resume(const struct settings *settings)
{
    AUTO_SESSION struct session session = SESSION_NONE;
    struct error err;
    const char *named = conduct_open_run(&session, &settings->conduct, LEDGER_WRITE, &err);
    if (!named)
        return cli_fail(&err);
    const char *id = waits_root(&session.arena, named);
    if (session_claim(&session, id, &err) < 0)
        return settings->due && err.code == EBUSY ? 0 : cli_fail(&err);
    AUTO_JSON json_t *last = ledger_last(&session.ledger, id, &err);
    if (!last)
        return cli_fail(&err);
    if (!wire_text_is(last, "state", "succeeded"))
        return conduct_run(&session, id);
    cli_say("run %s: succeeded already; tooljail-flow replay repeats it", id);
    return 0;
}

static int list_due(struct string_list *out, const struct conduct *conduct, struct arena *arena,
                    struct error *err)
{
    AUTO_LEDGER struct ledger ledger = {0};
    if (command_open_ledger(&ledger, conduct->ledger, LEDGER_READ, arena, err) < 0)
        return err->code == ENOENT && !conduct->ledger ? 0 : -1;
    AUTO_JSON json_t *stops = ledger_suspensions(&ledger, err);
    for (size_t i = 0; i < json_array_size(stops); i++) {
        const char *id = wire_text(json_array_get(stops, i), "run");
        AUTO_WAITS struct waits waits = {0};
        if (!strchr(id, '.') && waits_find(&waits, &ledger, id, err) < 0)
            return -1;
        if (waits.can_resume)
            LIST_ADD(arena, out, arena_copy(arena, id));
    }
    return stops ? 0 : -1;
}

/* Each in a process of its own, so that none waits for another. What becomes of a run is no failure of ours.
 */
static int resume_due(struct settings *settings, struct arena *arena)
{
    struct string_list due = {0};
    struct error err;
    if (settings->conduct.operands.count) {
        error_format(&err, 0, "--due takes no run's id");
        return cli_fail(&err);
    }
    if (list_due(&due, &settings->conduct, arena, &err) < 0)
        return cli_fail(&err);
    int result = 0;
    for (size_t i = 0; i < due.count && result == 0; i++) {
        pid_t pid = fork();
        if (pid == 0) {
            LIST_ADD(arena, &settings->conduct.operands, due.items[i]);
            return resume(settings);
        }
        if (pid < 0) {
            error_format(&err, errno, "resume %s", due.items[i]);
            result = cli_fail(&err);
        }
    }
    for (int status; wait(&status) > 0;)
        if (WIFEXITED(status) && WEXITSTATUS(status) == STATUS_REFUSED)
            result = STATUS_REFUSED;
    return result;
}

int flow_resume(char **argv)
{
    AUTO_ARENA struct arena arena = {0};
    struct settings settings = {0};
    struct error err;
    if (command_parse(&settings, rows, argv, &settings.conduct.operands, &arena, &err) < 0)
        return cli_fail(&err);
    if (settings.conduct.help)
        return command_help(
            "resume [OPTIONS] ID | --due",
            "Runs the program again, answers its finished steps from the ledger, and goes on.", rows);
    return settings.due ? resume_due(&settings, &arena) : resume(&settings);
}

int flow_replay(char **argv)
{
    AUTO_SESSION struct session session = SESSION_NONE;
    struct settings settings = {0};
    struct error err;
    if (command_parse(&settings, replay_rows, argv, &settings.conduct.operands, &session.arena, &err) < 0)
        return cli_fail(&err);
    if (settings.conduct.help)
        return command_help(
            "replay [OPTIONS] ID",
            "Runs the program against the ledger alone: no model, no tool, and no new record.", replay_rows);
    session.replaying = true;
    const char *id = conduct_open_run(&session, &settings.conduct, LEDGER_READ, &err);
    if (!id || session_claim(&session, waits_root(&session.arena, id), &err) < 0)
        return cli_fail(&err);
    return conduct_run(&session, id);
}
