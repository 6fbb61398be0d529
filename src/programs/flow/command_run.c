/* tooljail-flow run: a new run. */
#include <errno.h>
#include <sys/stat.h>

#include "lib/base/path.h"
#include "programs/flow/launch.h"
#include "programs/flow/program.h"
#include "programs/flow/recorded.h"
#include "programs/flow/tamper_check.h"

enum {
    STDIN_MAX = 8 << 20
};

#define OPTIONS_STRUCT struct run_options
/* clang-format off */
static const struct option_row rows[] = {
    {"--id", 0, "ID", FIELD(OPTION_TEXT, id), "name the run (default: at random)"},
    {"--workdir", 'C', "DIR", FIELD(OPTION_TEXT, workdir), "where the program and its calls work (default: the current directory)"},
    {"--policies", 0, "DIR", FIELD(OPTION_TEXT, policies), "the private service offers only these (default: the shipped ones but fetch)"},
    {"--label", 0, "NAME=VALUE", FIELD(OPTION_LIST, labels), "label the run, for stats --by"},
    {"--stdin", 0, "FILE", FIELD(OPTION_TEXT, input), "the program's input at every start; - for ours (default: none)"},
    RUN_ROWS,
};
/* clang-format on */

static int describe_program(json_t *first, const struct run_options *options, struct error *err)
{
    json_t *argv = json_object_get(first, "argv");
    for (size_t i = 0; i < options->operands.count; i++)
        if (json_array_append_new(argv, json_string(options->operands.items[i])) < 0)
            return error_set(err, 0, "'%s' is not UTF-8, which the ledger needs", options->operands.items[i]);
    /* Listed only once: later, a tool could have created files that change what the arguments name. */
    json_object_set_new(first, "program_files", program_list_files(argv, options->workdir));
    return 0;
}

static int create_run(struct flow_session *session, struct run_options *options, struct error *err)
{
    struct stat status;
    if (!options->operands.count)
        return error_set(err, 0, "no program given; as in: tooljail-flow run -- python3 agent.py");
    if (launch_resolve_paths(options, &session->arena, err) < 0)
        return -1;
    if (stat(path_join(&session->arena, options->workdir, "."), &status) < 0) {
        error_format(err, errno, "--workdir: %s", options->workdir);
        return error_advise(err, "make the directory, or name one that exists");
    }
    AUTO_JSON json_t *records = json_pack("[{ss s[] s{}}]", "kind", "run", "argv", "labels");
    json_t *first = json_array_get(records, 0);
    AUTO_BUFFER struct buffer input = {0};
    if (options->input && launch_read_file(&input, options->input, STDIN_MAX, err) < 0)
        return error_context(err, "--stdin");
    /* Each start checks the program too, but by then the run has taken its id. */
    if (describe_program(first, options, err) < 0 || launch_open(session, options, LEDGER_CREATE, err) < 0 ||
        launch_describe(first, options, session, err) < 0 || tamper_check_program(first, NULL, err) < 0 ||
        session_lock_run(session, options->id, err) < 0 ||
        recorded_set_input(first, &session->key, input.data, input.length, err) < 0)
        return -1;
    json_object_set(first, "budgets", session->budgets);
    return ledger_append(&session->ledger, options->id, records, err);
}

static int start_run(struct flow_session *session, struct run_options *options, struct error *err)
{
    bool is_named = options->id;
    if (create_run(session, options, err) < 0)
        return -1;
    if (!is_named)
        cli_print("run %s: started", options->id);
    return launch_run(session, options->id, err);
}

const struct launch_command flow_run = {
    "run [OPTIONS] -- PROGRAM...", "Runs PROGRAM, and records its tool calls, model calls and questions.",
    rows, start_run, .takes_program = true};
