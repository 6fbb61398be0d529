/* tooljail-flow approve and reject: a person's decision, which continues the run. */
#include <pwd.h>
#include <unistd.h>

#include "lib/base/member.h"
#include "lib/policy/quantity.h"
#include "programs/flow/launch.h"

#define OPTIONS_STRUCT struct run_options
/* clang-format off */
static const struct option_row rows[] = {
    {"--step", 0, "N", FIELD(OPTION_TEXT, step), "which step, where several wait"},
    {"--by", 0, "WHO", FIELD(OPTION_TEXT, by), "who decides (default: your user name)"},
    {"--why", 0, "TEXT", FIELD(OPTION_TEXT, why), "the reason, for the ledger and the program"},
    {"--answer", 0, "TEXT", FIELD(OPTION_TEXT, answer), "the answer to an ask"},
    RUN_ROWS,
};
/* clang-format on */

/* With no --step, a sleep is meant only where nothing else waits. */
static const json_t *choose(const json_t *open, const char *id, uint64_t step, struct error *err)
{
    const json_t *chosen = NULL;
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(open); i++) {
        const json_t *wait = json_array_get(open, i);
        if (step ? member_count(wait, "step") == step && member_is(wait, "run", id)
                 : json_array_size(open) == 1 || !member_is(wait, "reason", "sleep")) {
            chosen = wait;
            count++;
        }
    }
    if (count == 1)
        return chosen;
    launch_print_waits(open);
    if (!json_array_size(open))
        error_format(err, 0,
                     "the run '%s' waits for no decision; tooljail-flow show tells how far it is, and resume "
                     "continues it",
                     id);
    else
        error_format(err, 0, "name one of these by its run and --step");
    return NULL;
}

static int record(struct ledger *ledger, const json_t *wait, const struct run_options *options, bool allow,
                  struct error *err)
{
    const struct passwd *user = getpwuid(getuid());
    const char *user_name = user ? user->pw_name : "unknown", *by = options->by ? options->by : user_name;
    if (options->answer && !member_is(wait, "reason", "ask"))
        return error_set(err, 0, "--answer is for an ask, and this waits for a yes or a no: %s",
                         member_text(wait, "question"));
    if (!allow && member_is(wait, "reason", "sleep"))
        return error_set(err, 0, "a sleep cannot be rejected; approve ends it early");
    AUTO_JSON json_t *records =
        json_pack("[{ss sO sb so sI so so*}]", "kind", "decision", "step", json_object_get(wait, "step"),
                  "allow", allow, "by", text_json(by), "uid", (json_int_t)getuid(), "why",
                  text_json(options->why), "answer", options->answer ? text_json(options->answer) : NULL);
    return ledger_append(ledger, member_text(wait, "run"), records, err);
}

/* A run's program cannot decide its own waits: while it lives the run has an owner, so session_lock_run
 * fails.
 */
static int decide(struct flow_session *session, const struct run_options *options, bool allow,
                  struct error *err)
{
    AUTO_WAITS struct waits waits = {0};
    uint64_t step = 0;
    const char *id;
    if (options->step && (quantity_parse_count(&step, options->step, err) < 0 || !step))
        return error_set(err, 0, "--step takes a step's number, from 1");
    if (launch_open_run(session, options, LEDGER_WRITE, &id, err) < 0)
        return -1;
    const char *root = ledger_run_root(&session->arena, id);
    if (session_lock_run(session, root, err) < 0 || waits_find(&waits, &session->ledger, id, err) < 0)
        return -1;
    AUTO_JSON json_t *last = ledger_last(&session->ledger, root, err);
    if (member_is(last, "state", "succeeded"))
        json_array_clear(waits.open);
    const json_t *wait = last ? choose(waits.open, id, step, err) : NULL;
    if (!wait || record(&session->ledger, wait, options, allow, err) < 0)
        return -1;
    return launch_run(session, root, err);
}

static int approve(struct flow_session *session, struct run_options *options, struct error *err)
{
    return decide(session, options, true, err);
}

static int reject(struct flow_session *session, struct run_options *options, struct error *err)
{
    return decide(session, options, false, err);
}

const struct launch_command flow_approve = {
    "approve [OPTIONS] ID", "Says yes to what a run waits for, and continues it.", rows, .run = approve};
const struct launch_command flow_reject = {
    "reject [OPTIONS] ID", "Says no to what a run waits for, and continues it.", rows, .run = reject};
