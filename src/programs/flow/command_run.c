/* tooljail-flow run: a new run. */
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "lib/base/path.h"
#include "programs/flow/conduct.h"
#include "programs/flow/exposure.h"
#include "programs/flow/program.h"
#include "programs/flow/program_input.h"

enum {
    STDIN_MAX = 8 << 20
};

struct settings {
    struct conduct conduct;
    struct founding founding;
    const char *input;
};
#define OPTIONS_STRUCT struct settings

/* clang-format off */
static const struct option_row rows[] = {
    {"--id", 0, "ID", FIELD(OPTION_TEXT, founding.id), "name the run (default: at random)"},
    {"--workdir", 'C', "DIR", FIELD(OPTION_TEXT, founding.workdir), "where the program and its calls work (default: the current directory)"},
    {"--policies", 0, "DIR", FIELD(OPTION_TEXT, founding.policies), "the private service offers only these (default: the shipped ones but fetch)"},
    {"--label", 0, "NAME=VALUE", FIELD(OPTION_LIST, founding.labels), "label the run, for stats --by"},
    {"--stdin", 0, "FILE", FIELD(OPTION_TEXT, input), "the program's input at every start; - for ours (default: none)"},
    CONDUCT_ROWS,
};
/* clang-format on */

static int describe_program(json_t *first, const char *workdir, char **command, struct error *err)
{
    json_t *argv = json_object_get(first, "argv");
    for (char **word = command; *word; word++)
        if (json_array_append_new(argv, json_string(*word)) < 0)
            return error_set(err, 0, "'%s' is not UTF-8, which the ledger needs", *word);
    /* Listed once: later on, a tool could have made files that change what the words seem to name. */
    json_object_set_new(first, "program_files", program_list_files(argv, workdir));
    return 0;
}

static int found(struct session *session, struct settings *settings, char **command, struct error *err)
{
    struct founding *founding = &settings->founding;
    struct stat status;
    if (!*command)
        return error_set(err, 0, "no program given; as in: tooljail-flow run -- python3 agent.py");
    if (conduct_settle(founding, &settings->conduct, &session->arena, err) < 0)
        return -1;
    if (stat(path_join(&session->arena, founding->workdir, "."), &status) < 0) {
        error_format(err, errno, "--workdir: %s", founding->workdir);
        return error_advise(err, "make the directory, or name one that exists");
    }
    AUTO_JSON json_t *records = json_pack("[{ss s[] s{}}]", "kind", "run", "argv", "labels");
    json_t *first = json_array_get(records, 0);
    AUTO_BUFFER struct buffer input = {0};
    if (settings->input && conduct_read_file(&input, settings->input, STDIN_MAX, err) < 0)
        return error_context(err, "--stdin");
    /* Each start checks the program too, but by then the run has taken its id. */
    if (describe_program(first, founding->workdir, command, err) < 0 ||
        conduct_open(session, &settings->conduct, LEDGER_CREATE, err) < 0 ||
        conduct_describe(first, founding, session, err) < 0 || exposure_check_program(first, NULL, err) < 0 ||
        session_claim(session, founding->id, err) < 0 ||
        program_input_record(first, &session->key, input.data, input.length, err) < 0)
        return -1;
    json_object_set(first, "budgets", session->budgets);
    return ledger_append(&session->ledger, founding->id, records, err);
}

int flow_run(char **argv)
{
    AUTO_SESSION struct session session = SESSION_NONE;
    struct settings settings = {0};
    struct error err;
    char **command;
    if (options_parse(&settings, rows, argv, &command, &session.arena, &err) < 0) {
        command_advise(&err, argv[0]);
        return cli_fail(&err);
    }
    if (settings.conduct.help)
        return command_help("run [OPTIONS] -- PROGRAM...",
                            "Runs PROGRAM, and records its tool calls, model calls and questions.", rows);
    bool is_named = settings.founding.id;
    if (found(&session, &settings, command, &err) < 0)
        return cli_fail(&err);
    if (!is_named)
        cli_say("run %s: started", settings.founding.id);
    return conduct_run(&session, settings.founding.id);
}
