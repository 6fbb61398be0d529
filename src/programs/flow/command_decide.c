/* tooljail-flow approve and reject: a person's decision, which continues the run. */
#include <pwd.h>
#include <string.h>
#include <unistd.h>

#include "lib/policy/quantity.h"
#include "lib/rpc/wire.h"
#include "programs/flow/conduct.h"
#include "programs/flow/waits.h"

struct settings {
    struct conduct conduct;
    const char *step, *by, *why, *answer;
};
#define OPTIONS_STRUCT struct settings

/* clang-format off */
static const struct option_row rows[] = {
    {"--step", 0, "N", FIELD(OPTION_TEXT, step), "which step, where several wait"},
    {"--by", 0, "WHO", FIELD(OPTION_TEXT, by), "who decides (default: your user name)"},
    {"--why", 0, "TEXT", FIELD(OPTION_TEXT, why), "the reason, for the ledger and the program"},
    {"--answer", 0, "TEXT", FIELD(OPTION_TEXT, answer), "the answer to an ask"},
    CONDUCT_ROWS,
};
/* clang-format on */

/* With no --step, a sleep is meant only where nothing else waits. */
static const json_t *choose(const json_t *open, const char *id, uint64_t step, struct error *err)
{
    const json_t *chosen = NULL;
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(open); i++) {
        const json_t *wait = json_array_get(open, i);
        if (step ? wire_count(wait, "step") == step && wire_text_is(wait, "run", id)
                 : json_array_size(open) == 1 || !wire_text_is(wait, "reason", "sleep")) {
            chosen = wait;
            count++;
        }
    }
    if (count == 1)
        return chosen;
    conduct_say_waits(open);
    if (!json_array_size(open))
        error_format(err, 0,
                     "the run '%s' waits for no decision; tooljail-flow show tells how far it is, and resume "
                     "continues it",
                     id);
    else
        error_format(err, 0, "name one of these by its run and --step");
    return NULL;
}

static int record(struct ledger *ledger, const json_t *wait, const struct settings *settings, bool allow,
                  struct error *err)
{
    const struct passwd *user = getpwuid(getuid());
    const char *by = settings->by ? settings->by : user ? user->pw_name : "unknown";
    if (settings->answer && !wire_text_is(wait, "reason", "ask"))
        return error_set(err, 0, "--answer is for an ask, and this waits for a yes or a no: %s",
                         wire_text(wait, "question"));
    if (!allow && wire_text_is(wait, "reason", "sleep"))
        return error_set(err, 0, "a sleep cannot be rejected; approve ends it early");
    AUTO_JSON json_t *records =
        json_pack("[{ss sO sb so sI so so*}]", "kind", "decision", "step", json_object_get(wait, "step"),
                  "allow", allow, "by", text_json(by), "uid", (json_int_t)getuid(), "why",
                  text_json(settings->why), "answer", settings->answer ? text_json(settings->answer) : NULL);
    return ledger_append(ledger, wire_text(wait, "run"), records, err);
}

/* A run's program lives only while the run has an owner, so it can never get this far itself. */
static const char *decide(struct session *session, const struct settings *settings, bool allow,
                          struct error *err)
{
    AUTO_WAITS struct waits waits = {0};
    uint64_t step = 0;
    if (settings->step && (quantity_parse_count(&step, settings->step, err) < 0 || !step)) {
        error_format(err, 0, "--step takes a step's number, from 1");
        return NULL;
    }
    const char *id = conduct_open_run(session, &settings->conduct, LEDGER_WRITE, err);
    const char *root = id ? waits_root(&session->arena, id) : NULL;
    if (!id || session_claim(session, root, err) < 0 || waits_find(&waits, &session->ledger, id, err) < 0)
        return NULL;
    AUTO_JSON json_t *last = ledger_last(&session->ledger, root, err);
    if (wire_text_is(last, "state", "succeeded"))
        json_array_clear(waits.open);
    const json_t *wait = last ? choose(waits.open, id, step, err) : NULL;
    return wait && record(&session->ledger, wait, settings, allow, err) == 0 ? root : NULL;
}

int flow_decide(char **argv)
{
    AUTO_SESSION struct session session = SESSION_NONE;
    struct settings settings = {0};
    struct error err;
    bool allow = strcmp(argv[0], "approve") == 0;
    if (command_parse(&settings, rows, argv, &settings.conduct.operands, &session.arena, &err) < 0)
        return cli_fail(&err);
    if (settings.conduct.help)
        return command_help(allow ? "approve [OPTIONS] ID" : "reject [OPTIONS] ID",
                            allow ? "Says yes to what a run waits for, and continues it."
                                  : "Says no to what a run waits for, and continues it.",
                            rows);
    const char *root = decide(&session, &settings, allow, &err);
    return root ? conduct_run(&session, root) : cli_fail(&err);
}
