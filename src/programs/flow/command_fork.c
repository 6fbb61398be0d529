/* tooljail-flow fork: a new run, like an old one up to a reply that is changed. */
#include <string.h>

#include "lib/base/member.h"
#include "lib/base/path.h"
#include "lib/policy/quantity.h"
#include "programs/flow/fork.h"
#include "programs/flow/launch.h"
#include "programs/flow/model/endpoint.h"
#include "programs/flow/request_digest.h"
#include "programs/flow/rewind.h"

#define OPTIONS_STRUCT struct run_options
/* clang-format off */
static const struct option_row rows[] = {
    {"--step", 0, "N", FIELD(OPTION_TEXT, step), "the step whose reply changes"},
    {"--output", 0, "FILE", FIELD(OPTION_TEXT, output), "its new reply; - for stdin"},
    {"--id", 0, "ID", FIELD(OPTION_TEXT, id), "name the new run (default: at random)"},
    {"--workdir", 'C', "DIR", FIELD(OPTION_TEXT, workdir), "make the copy there (default: beside the original)"},
    {"--policies", 0, "DIR", FIELD(OPTION_TEXT, policies), "for the private service (default: the original's)"},
    {"--label", 0, "NAME=VALUE", FIELD(OPTION_LIST, labels), "add to the original's labels"},
    RUN_ROWS,
};
/* clang-format on */

static const struct ledger_step *choose_step(const struct ledger_run *origin,
                                             const struct run_options *options, struct error *err)
{
    uint64_t number = 0;
    if (!options->step || !options->output)
        error_format(err, 0, "fork needs --step N and --output FILE; see tooljail-flow fork --help");
    else if (strchr(origin->id, '.'))
        error_format(err, 0, "a child cannot be forked alone; fork its parent at the child's step");
    else if (!origin->steps.count)
        error_format(err, 0, "the run '%s' has no steps, so no reply to change; start a new run", origin->id);
    else if (quantity_parse_count(&number, options->step, err) < 0 || !number || number > origin->steps.count)
        error_format(err, 0, "--step: the run '%s' has steps 1 to %zu", origin->id, origin->steps.count);
    else if (!origin->steps.items[number - 1].reply)
        error_format(err, 0, "step %s has no reply to change yet; resume the run first, or name another step",
                     options->step);
    else
        return &origin->steps.items[number - 1];
    return NULL;
}

static int choose_paths(struct run_options *options, const struct ledger_run *origin, struct arena *arena,
                        struct error *err)
{
    const char *original = member_text(origin->first, "workdir");
    /* The shipped policies could be wider than that service's of the same names. */
    if (json_object_get(origin->first, "socket") && !options->socket && !options->policies)
        return error_set(
            err, 0, "'%s' used a service; give --socket if its root can hold the copy, or else --policies",
            origin->id);
    if (launch_choose_id(options, arena, err) < 0)
        return -1;
    if (!options->workdir)
        options->workdir = arena_printf(arena, "%s-%s", original, options->id);
    if (launch_resolve_paths(options, arena, err) < 0)
        return -1;
    if (path_within(options->workdir, original))
        return error_set(err, 0, "--workdir: the copy cannot be inside the original, %s", original);
    return 0;
}

/* The records with which the new run starts, or NULL. */
static json_t *make_records(struct flow_session *session, const struct run_options *options,
                            const struct ledger_run *origin, const struct ledger_step *step,
                            struct error *err)
{
    AUTO_BUFFER struct buffer bytes = {0};
    if (launch_read_file(&bytes, options->output, MODEL_REPLY_MAX, err) < 0)
        return NULL;
    size_t number = member_count(step->request, "step");
    AUTO_JSON json_t *reply = fork_reply(step, &bytes, err);
    AUTO_JSON json_t *records = json_pack("[o]", fork_first(origin, number));
    json_t *first = json_array_get(records, 0);
    if (!reply || launch_describe(first, options, session, err) < 0)
        return NULL;
    json_object_set_new(first, "argv", request_relocate(first, json_object_get(first, "argv")));
    json_object_set_new(first, "program_files",
                        request_relocate(first, json_object_get(first, "program_files")));
    json_object_update_missing(session->budgets, json_object_get(origin->start, "budgets"));
    json_object_set(first, "budgets", session->budgets);
    fork_add_steps(records, origin, number, reply);
    return json_incref(records);
}

/* Locks the original run meanwhile, so that its workdir and its records stay consistent. */
static int create_fork(struct flow_session *session, struct run_options *options, const char *id,
                       struct run_dir *original, struct error *err)
{
    AUTO_LEDGER_RUN struct ledger_run origin = {0};
    if (ledger_run_load(&origin, &session->ledger, id, err) < 0)
        return -1;
    const struct ledger_step *step = choose_step(&origin, options, err);
    if (!step || choose_paths(options, &origin, &session->arena, err) < 0)
        return -1;
    AUTO_JSON json_t *taken = ledger_last(&session->ledger, options->id, err);
    if (taken)
        return error_set(err, 0, "there is a run '%s' already; choose another --id", options->id);
    AUTO_JSON json_t *records = make_records(session, options, &origin, step, err);
    if (!records || run_dir_enter(original, &session->arena, session->ledger.path, id, err) < 0 ||
        run_dir_lock(original, id, err) < 0 || run_dir_await_previous_owner(original, cli_print, err) < 0)
        return -1;
    /* Again, since the run may have gone on until it was locked. */
    AUTO_LEDGER_RUN struct ledger_run latest = {0};
    if (ledger_run_load(&latest, &session->ledger, id, err) < 0)
        return -1;
    AUTO_JSON json_t *plan = rewind_plan(&session->ledger, &latest, member_count(step->reply, "seq"), err);
    if (!plan || rewind_copy(member_text(origin.first, "workdir"), options->workdir, plan, err) < 0)
        return -1;
    if (session_lock_run(session, options->id, err) == 0 &&
        ledger_append(&session->ledger, options->id, records, err) == 0)
        return 0;
    rewind_remove(options->workdir);
    return -1;
}

static int fork_run(struct flow_session *session, struct run_options *options, struct error *err)
{
    const char *id;
    if (launch_open_run(session, options, LEDGER_WRITE, &id, err) < 0)
        return -1;
    struct run_dir original = RUN_DIR_NONE;
    int status = create_fork(session, options, id, &original, err);
    run_dir_close(&original);
    if (status < 0)
        return -1;
    cli_print("run %s: forked from %s, in %s", options->id, id, options->workdir);
    return launch_run(session, options->id, err);
}

const struct launch_command flow_fork = {
    "fork --step N --output FILE [OPTIONS] ID",
    "Starts a new run with one reply changed, in a copy of the workdir as it was before that step.", rows,
    .run = fork_run};
