/* tooljail-flow fork: a new run, like an old one up to a reply that is changed. */
#include <string.h>

#include "lib/base/path.h"
#include "lib/policy/quantity.h"
#include "lib/rpc/wire.h"
#include "programs/flow/conduct.h"
#include "programs/flow/fork.h"
#include "programs/flow/likeness.h"
#include "programs/flow/model/endpoint.h"
#include "programs/flow/rewind.h"

struct settings {
    struct conduct conduct;
    struct founding founding;
    const char *step, *output;
};
#define OPTIONS_STRUCT struct settings

/* clang-format off */
static const struct option_row rows[] = {
    {"--step", 0, "N", FIELD(OPTION_TEXT, step), "the step whose reply changes"},
    {"--output", 0, "FILE", FIELD(OPTION_TEXT, output), "its new reply; - for stdin"},
    {"--id", 0, "ID", FIELD(OPTION_TEXT, founding.id), "name the new run (default: at random)"},
    {"--workdir", 'C', "DIR", FIELD(OPTION_TEXT, founding.workdir), "make the copy there (default: beside the original)"},
    {"--policies", 0, "DIR", FIELD(OPTION_TEXT, founding.policies), "for the private service (default: the original's)"},
    {"--label", 0, "NAME=VALUE", FIELD(OPTION_LIST, founding.labels), "add to the original's labels"},
    CONDUCT_ROWS,
};
/* clang-format on */

static const struct ledger_step *choose_step(const struct ledger_run *origin, const struct settings *settings,
                                             struct error *err)
{
    uint64_t number = 0;
    if (!settings->step || !settings->output)
        error_format(err, 0, "fork needs --step N and --output FILE; see tooljail-flow fork --help");
    else if (strchr(origin->id, '.'))
        error_format(err, 0, "a child cannot be forked alone; fork its parent at the child's step");
    else if (!origin->steps.count)
        error_format(err, 0, "the run '%s' has no steps, so no reply to change; start a new run", origin->id);
    else if (quantity_parse_count(&number, settings->step, err) < 0 || !number ||
             number > origin->steps.count)
        error_format(err, 0, "--step: the run '%s' has steps 1 to %zu", origin->id, origin->steps.count);
    else if (!origin->steps.items[number - 1].reply)
        error_format(err, 0, "step %s has no reply to change yet; resume the run first, or name another step",
                     settings->step);
    else
        return &origin->steps.items[number - 1];
    return NULL;
}

static int choose_places(struct settings *settings, const struct ledger_run *origin, struct arena *arena,
                         struct error *err)
{
    struct founding *founding = &settings->founding;
    const char *original = wire_text(origin->first, "workdir");
    /* The shipped policies could be wider than that service's of the same names. */
    if (json_object_get(origin->first, "socket") && !settings->conduct.socket && !founding->policies)
        return error_set(
            err, 0, "'%s' used a service; give --socket if its root can hold the copy, or else --policies",
            origin->id);
    if (conduct_settle_id(founding, arena, err) < 0)
        return -1;
    if (!founding->workdir)
        founding->workdir = arena_printf(arena, "%s-%s", original, founding->id);
    if (conduct_settle(founding, &settings->conduct, arena, err) < 0)
        return -1;
    if (path_within(founding->workdir, original))
        return error_set(err, 0, "--workdir: the copy cannot be inside the original, %s", original);
    return 0;
}

/* Returns them, or NULL. */
static json_t *make_records(struct session *session, const struct settings *settings,
                            const struct ledger_run *origin, const struct ledger_step *step,
                            struct error *err)
{
    AUTO_BUFFER struct buffer bytes = {0};
    if (conduct_read_file(&bytes, settings->output, MODEL_REPLY_MAX, err) < 0)
        return NULL;
    size_t number = wire_count(step->request, "step");
    AUTO_JSON json_t *reply = fork_reply(step, &bytes, err);
    AUTO_JSON json_t *records = json_pack("[o]", fork_first(origin, number));
    json_t *first = json_array_get(records, 0);
    if (!reply || conduct_describe(first, &settings->founding, session, err) < 0)
        return NULL;
    json_object_set_new(first, "argv", likeness_relocate(first, json_object_get(first, "argv")));
    json_object_set_new(first, "program_files",
                        likeness_relocate(first, json_object_get(first, "program_files")));
    json_object_update_missing(session->budgets, json_object_get(origin->start, "budgets"));
    json_object_set(first, "budgets", session->budgets);
    fork_add_steps(records, origin, number, reply);
    return json_incref(records);
}

/* It owns the original meanwhile, so that its workdir and its records stay in step. */
static int branch(struct session *session, struct settings *settings, const char *id, struct place *original,
                  struct error *err)
{
    const struct founding *founding = &settings->founding;
    AUTO_LEDGER_RUN struct ledger_run origin = {0};
    if (ledger_run_load(&origin, &session->ledger, id, err) < 0)
        return -1;
    const struct ledger_step *step = choose_step(&origin, settings, err);
    if (!step || choose_places(settings, &origin, &session->arena, err) < 0)
        return -1;
    AUTO_JSON json_t *taken = ledger_last(&session->ledger, founding->id, err);
    if (taken)
        return error_set(err, 0, "there is a run '%s' already; choose another --id", founding->id);
    AUTO_JSON json_t *records = make_records(session, settings, &origin, step, err);
    if (!records || place_enter(original, &session->arena, session->ledger.path, id, err) < 0 ||
        place_own(original, id, err) < 0 || place_await_vacancy(original, cli_say, err) < 0)
        return -1;
    AUTO_LEDGER_RUN struct ledger_run settled = {0};
    AUTO_JSON json_t *plan =
        ledger_run_load(&settled, &session->ledger, id, err) < 0
            ? NULL
            : rewind_plan(&session->ledger, &settled, wire_count(step->reply, "seq"), err);
    if (!plan || rewind_copy(wire_text(origin.first, "workdir"), founding->workdir, plan, err) < 0)
        return -1;
    if (session_claim(session, founding->id, err) == 0 &&
        ledger_append(&session->ledger, founding->id, records, err) == 0)
        return 0;
    rewind_remove(founding->workdir);
    return -1;
}

int flow_fork(char **argv)
{
    AUTO_SESSION struct session session = SESSION_NONE;
    struct settings settings = {0};
    struct error err;
    if (command_parse(&settings, rows, argv, &settings.conduct.operands, &session.arena, &err) < 0)
        return cli_fail(&err);
    if (settings.conduct.help)
        return command_help(
            "fork --step N --output FILE [OPTIONS] ID",
            "Starts a new run with one reply changed, in a copy of the workdir as it was before that step.",
            rows);
    const char *id = conduct_open_run(&session, &settings.conduct, LEDGER_WRITE, &err);
    struct place original = PLACE_NONE;
    int status = id ? branch(&session, &settings, id, &original, &err) : -1;
    place_close(&original);
    if (status < 0)
        return cli_fail(&err);
    cli_say("run %s: forked from %s, in %s", settings.founding.id, id, settings.founding.workdir);
    return conduct_run(&session, settings.founding.id);
}
