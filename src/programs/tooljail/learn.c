/* tooljail learn: its options, its input, and the file that the draft goes to. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/process.h"
#include "lib/cmdline/cli.h"
#include "lib/cmdline/options.h"
#include "programs/tooljail/commands.h"
#include "programs/tooljail/learn_session.h"
#include "programs/tooljail/outputs.h"
#include "sandbox/supervisor/supervisor.h"

enum {
    DEFAULT_ROUNDS = 20,
    MAX_ROUNDS = 1000,
    MAX_INPUT_MIB = 64
};

struct learn_options {
    struct policy_request policy;
    const char *workdir, *cwd, *output, *rounds;
    bool yes, approve;
};
#define OPTIONS_STRUCT struct learn_options

/* clang-format off */
static const struct option_row rows[] = {
    {"--policy", 'p', "NAME|FILE", FIELD(OPTION_LIST, policy.names), "what the draft extends (default: default); repeat to combine"},
    {"--output", 'o', "FILE", FIELD(OPTION_TEXT, output), "write the draft to this new file, not to stdout"},
    {"--yes", 'y', NULL, FIELD(OPTION_SWITCH, yes), "open whatever is proposed, without asking"},
    {"--rounds", 0, "N", FIELD(OPTION_TEXT, rounds), "run the command at most N times (default: 20)"},
    {"--timeout", 0, "DURATION", OVERRIDE("limits.wall_time"), "end each round after this long"},
    {"--workdir", 'C', "DIR", FIELD(OPTION_TEXT, workdir), "the workdir, which is left unchanged (default: the current directory)"},
    {"--cwd", 0, "DIR", FIELD(OPTION_TEXT, cwd), "start each round there, beneath the workdir"},
    {"--approve", 0, NULL, FIELD(OPTION_SWITCH, approve), "say yes to a policy with approval: ask, in each round"},
    HELP_ROW,
};
/* clang-format on */

static const struct command_syntax syntax = {
    "tooljail", "learn [OPTIONS] -- COMMAND...",
    "Runs COMMAND in jails, round after round, and drafts a policy from what was refused.\n"
    "The workdir stays as it is, but a write grant or a host that you open is real, in each round.\n"
    "Exits with 0 if the last round passed with no violation, and with 1 if not.",
    rows};

struct learning {
    struct arena arena;
    struct learn_options settings;
    struct caller caller;
    struct policy base;
    struct learn_session session;
    const char *output_path; /* of the file that -o has made, or NULL */
    int output;
};

static int parse_rounds(unsigned *out, const char *text, struct error *err)
{
    char *end = NULL;
    long number = text ? strtol(text, &end, 10) : DEFAULT_ROUNDS;
    if ((end && *end) || number < 1 || number > MAX_ROUNDS)
        return error_set(err, 0, "--rounds: '%s' is not a number from 1 to %d", text, MAX_ROUNDS);
    *out = (unsigned)number;
    return 0;
}

/* The draft may lie anywhere, so it names a file by its whole path. */
static int add_extends(struct learning *learning, struct error *err)
{
    const struct string_list *names = &learning->settings.policy.names;
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i];
        if (policy_names_a_file(name)) {
            bool in_home = strncmp(name, "~/", 2) == 0;
            const char *base = in_home ? learning->caller.real_home : learning->caller.cwd;
            char *path = path_join(&learning->arena, base, in_home ? name + 2 : name);
            path_clean(path);
            struct stat status;
            if (path_within(path, "/dev/fd") || path_within(path, "/proc") || !strcmp(path, "/dev/stdin") ||
                (stat(path, &status) == 0 && S_ISFIFO(status.st_mode)))
                return error_set(err, 0, "a draft cannot extend %s, which will not last; save it in a file",
                                 name);
            name = path;
        }
        LIST_ADD(&learning->arena, &learning->session.draft.extends, name);
    }
    return 0;
}

/* Reads stdin into a memfd, so that every round gets the same input. A terminal is left for the prompts. */
static int buffer_stdin(int *out, struct error *err)
{
    AUTO_BUFFER struct buffer input = {0};
    if (!isatty(STDIN_FILENO) && buffer_read(&input, STDIN_FILENO, MAX_INPUT_MIB << 20) < 0) {
        if (errno == EFBIG)
            return error_set(err, 0, "stdin is over %d MiB; put it in the workdir, as a file", MAX_INPUT_MIB);
        error_format(err, errno, "read stdin");
        return error_advise(err, "for no input, add </dev/null");
    }
    *out = fd_from_bytes("input", input.data, input.length);
    return *out < 0 ? error_set(err, errno, "hold stdin in memory") : 0;
}

/* Blocks the signals that end `learn`, so that what has been learnt is still written. */
static void block_signals(struct learn_round *round)
{
    sigset_t taken, blocked = SIGNAL_SET(SIGHUP, SIGINT, SIGTERM);
    supervisor_signals(&taken);
    sigandset(&round->stop_signals, &taken, &blocked);
    blocked = round->stop_signals;
    sigaddset(&blocked, SIGCHLD);
    sigprocmask(SIG_BLOCK, &blocked, &round->mask);
}

/* Made before the first round, since only a file that exists can be mounted out of the tool's reach. */
static int open_output(struct learning *learning, struct error *err)
{
    struct learn_session *session = &learning->session;
    struct arena *arena = &learning->arena;
    const char *given = learning->settings.output;
    char path[PATH_MAX];
    struct stat status;
    if (!given || strcmp(given, "-") == 0) {
        if (realpath("/proc/self/fd/1", path) && stat(path, &status) == 0 && S_ISREG(status.st_mode))
            LIST_ADD(arena, &session->round.call.own_files, arena_copy(arena, path));
        return 0;
    }
    const char *named = path_join(arena, learning->caller.cwd, given);
    if (lstat(named, &status) == 0)
        return error_set(err, 0, "%s exists, and is never overwritten; remove it, or name another file",
                         given);
    learning->output = host_open_file(&session->scan.host, named, O_WRONLY | O_CREAT | O_EXCL, err);
    if (learning->output < 0) {
        outputs_advise(err);
        return error_context(err, "--output");
    }
    learning->output_path = host_locate(&session->scan.host, named).path;
    session->draft.directory = arena_copy(arena, path_parent(path, learning->output_path));
    LIST_ADD(arena, &session->round.call.own_files, learning->output_path);
    return 0;
}

static int prepare(struct learning *learning, char **command, struct error *err)
{
    struct learn_options *settings = &learning->settings;
    struct learn_session *session = &learning->session;
    if (!command[0])
        return error_set(err, 0, "no command given; as in: tooljail learn -o policy.yaml -- make");
    if (parse_rounds(&session->max_rounds, settings->rounds, err) < 0 ||
        caller_identify(&learning->caller, &learning->arena, err) < 0 || add_extends(learning, err) < 0)
        return -1;
    settings->policy.home = learning->caller.real_home;
    settings->policy.cwd = learning->caller.cwd;
    if (policy_load(&learning->base, &settings->policy, err) < 0 ||
        host_scan_open(&session->scan, &learning->arena, &learning->caller, settings->workdir,
                       &learning->base, err) < 0 ||
        buffer_stdin(&session->round.input, err) < 0)
        return -1;

    session->yes = settings->yes;
    session->proposals = (struct proposals){.denylist = &session->scan.denylist,
                                            .queries = session->scan.queries,
                                            .command_is_on_path = !strchr(command[0], '/')};
    session->draft.command = command;
    session->draft.proposals = &session->proposals;
    session->round.draft = &session->draft;
    session->round.overrides = settings->policy.overrides;
    session->round.call = (struct call_request){.caller = &learning->caller,
                                                .argv = command,
                                                .workdir = settings->workdir,
                                                .cwd = settings->cwd,
                                                .pass_through = true,
                                                .may_prompt = true,
                                                .approval = {settings->approve, "flag", true, getuid()}};
    block_signals(&session->round);
    return open_output(learning, err);
}

static int learn(struct learning *learning)
{
    int status = learn_session_run(&learning->session);
    if (!learning->session.draft.summary) {
        if (learning->output_path)
            unlink(learning->output_path);
        return status;
    }
    AUTO_BUFFER struct buffer text = {0};
    struct error err;
    if (draft_write(&text, &learning->session.draft, &err) < 0)
        return cli_fail(&err);
    if (fd_write_all(learning->output_path ? learning->output : STDOUT_FILENO, text.data, text.length) < 0) {
        error_format(&err, errno, "write the draft, which is above");
        fd_write_all(STDERR_FILENO, text.data, text.length);
        return cli_fail(&err);
    }
    if (learning->output_path)
        cli_print("the draft is in %s", learning->settings.output);
    return status;
}

int command_learn(char **argv)
{
    struct learning learning = {.output = -1, .session = {.scan.host.root = -1, .round.input = -1}};
    struct error err;
    char **command;
    int parsed = options_parse(&learning.settings, &syntax, argv, &command, &learning.arena, &err);
    int status = 0;
    if (parsed == 0 && prepare(&learning, command, &err) == 0)
        status = learn(&learning);
    else if (parsed != OPTIONS_HELP_PRINTED)
        status = cli_fail(&err);
    fd_close(&learning.output);
    fd_close(&learning.session.round.input);
    fd_close(&learning.session.scan.host.root);
    policy_free(&learning.base);
    arena_free(&learning.arena);
    return status;
}
