/* tooljail-flow run: a new run. */
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/path.h"
#include "flow/conduct.h"
#include "wire/wire.h"

enum {
    STDIN_MAX = 8 << 20
};

struct settings {
    struct conduct conduct;
    struct founding founding;
    const char *input;
};

/* clang-format off */
static const struct option_row rows[] = {
    {"--id", 0, "ID", FIELD(OPTION_TEXT, founding.id), "name the run (default: at random)"},
    {"--workdir", 'C', "DIR", FIELD(OPTION_TEXT, founding.workdir), "where the program and its calls work (default: the current directory)"},
    {"--policies", 0, "DIR", FIELD(OPTION_TEXT, founding.policies), "the private service offers only these (default: the shipped ones)"},
    {"--label", 0, "NAME=VALUE", FIELD(OPTION_LIST, founding.labels), "label the run, for stats --by"},
    {"--stdin", 0, "FILE", FIELD(OPTION_TEXT, input), "the program's input at every start; - for ours (default: none)"},
    CONDUCT_ROWS,
};
/* clang-format on */

/* The program is trusted, and each resume runs it again outside any jail. */
static void warn_if_writable(char **command, const char *workdir, struct arena *arena)
{
    for (size_t i = 0; i < 2 && command[i]; i++) {
        char real[PATH_MAX];
        struct stat status;
        if (realpath(path_join(arena, workdir, command[i]), real) && path_within(real, workdir) &&
            stat(real, &status) == 0 && S_ISREG(status.st_mode))
            cli_say("warning: %s is in the workdir, where a tool could change what a resume runs", real);
    }
}

static int describe_program(json_t *first, const struct settings *settings, char **command, struct error *err)
{
    for (char **word = command; *word; word++)
        if (json_array_append_new(json_object_get(first, "argv"), json_string(*word)) < 0)
            return error_set(err, 0, "'%s' is not UTF-8, which the ledger needs", *word);
    AUTO_BUFFER struct buffer input = {0};
    if (!settings->input)
        return 0;
    if (conduct_read_file(&input, settings->input, STDIN_MAX, err) < 0)
        return error_context(err, "--stdin");
    return json_object_set_new(first, "stdin", wire_bytes(input.data, input.length));
}

static int found(struct session *session, struct settings *settings, char **command, struct error *err)
{
    struct founding *founding = &settings->founding;
    struct stat status;
    if (!*command)
        return error_set(err, 0, "no program given; as in: tooljail-flow run -- python3 agent.py");
    if (conduct_settle(founding, &settings->conduct, &session->arena, err) < 0)
        return -1;
    if (stat(path_join(&session->arena, founding->workdir, "."), &status) < 0)
        return error_set(err, errno, "--workdir: %s", founding->workdir);
    AUTO_JSON json_t *records = json_pack("[{ss s[] s{}}]", "kind", "run", "argv", "labels");
    json_t *first = json_array_get(records, 0);
    if (describe_program(first, settings, command, err) < 0 ||
        conduct_open(session, &settings->conduct, LEDGER_CREATE, err) < 0 ||
        conduct_describe(first, founding, session, err) < 0 || session_claim(session, founding->id, err) < 0)
        return -1;
    warn_if_writable(command, founding->workdir, &session->arena);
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
