/* What the commands that start a run's program share. */
#include "programs/flow/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/member.h"
#include "lib/base/path.h"
#include "lib/policy/quantity.h"
#include "programs/flow/run.h"
#include "sandbox/plan/host.h"

enum {
    ID_MAX = 64
};

int launch_main(const struct launch_command *command, char **argv)
{
    AUTO_SESSION struct flow_session session = {
        .run_dir = RUN_DIR_NONE, .service.handle = -1, .print = cli_print};
    struct run_options options = {0};
    struct error err;
    const struct command_syntax syntax = {"tooljail-flow", command->usage, command->about, command->rows};
    int parsed = command_parse(&options, &syntax, argv, !command->takes_program, &options.operands,
                               &session.arena, &err);
    if (parsed != 0)
        return parsed < 0 ? cli_fail(&err) : 0;
    int status = command->run(&session, &options, &err);
    return status < 0 ? cli_fail(&err) : status;
}

static int read_budgets(json_t *budgets, const struct run_options *options, struct error *err)
{
    const char *given[][2] = {{"steps", options->max_steps},
                              {"tokens", options->max_tokens},
                              {"violations", options->max_violations}};
    for (size_t i = 0; i < COUNT(given); i++) {
        uint64_t count;
        if (!given[i][1])
            continue;
        if (quantity_parse_count(&count, given[i][1], err) < 0)
            return error_context(err, "--max-%s", given[i][0]);
        json_object_set_new(budgets, given[i][0], json_integer((json_int_t)count));
    }
    return 0;
}

int launch_open(struct flow_session *session, const struct run_options *options, enum ledger_access access,
                struct error *err)
{
    struct caller caller;
    session->budgets = json_object();
    if (read_budgets(session->budgets, options, err) < 0 ||
        caller_identify(&caller, &session->arena, err) < 0)
        return -1;
    if (quantity_parse_duration(&session->divergence_timeout_ms,
                                options->divergence_timeout ? options->divergence_timeout : "5s", err) < 0)
        return error_context(err, "--patience");
    if (quantity_parse_duration(&session->longest_sleep_ms,
                                options->longest_sleep ? options->longest_sleep : "1m", err) < 0)
        return error_context(err, "--longest-sleep");
    if (options->socket)
        session->service.socket = path_join(&session->arena, caller.cwd, options->socket);
    return command_open_ledger(&session->ledger, options->ledger, access, &session->arena, err);
}

int launch_open_run(struct flow_session *session, const struct run_options *options,
                    enum ledger_access access, const char **id, struct error *err)
{
    if (options->operands.count != 1)
        return error_set(err, 0, "name one run; see tooljail-flow list");
    *id = options->operands.items[0];
    if (launch_open(session, options, access, err) < 0)
        return -1;
    AUTO_JSON json_t *last = ledger_last(&session->ledger, *id, err);
    return last ? 0 : -1;
}

void launch_print_waits(const json_t *open)
{
    for (size_t i = 0; i < json_array_size(open); i++) {
        const json_t *wait = json_array_get(open, i);
        cli_print("%s, step %" PRIu64 ", waits (%s): %s", member_text(wait, "run"),
                  member_count(wait, "step"), member_text(wait, "reason"), member_text(wait, "question"));
    }
}

int launch_run(struct flow_session *session, const char *id, struct error *err)
{
    if (session_run(session, id, err) < 0) {
        if (!session->replaying)
            error_append(err, "once that is put right, tooljail-flow resume %s continues the run", id);
        return -1;
    }
    const struct run_outcome *outcome = &session->outcome;
    const char *reason = outcome->reason.message;
    AUTO_WAITS struct waits waits = {0};
    if (!session->replaying && strcmp(outcome->state, "suspended") == 0) {
        if (waits_find(&waits, &session->ledger, id, err) < 0)
            return -1;
        launch_print_waits(waits.open);
        reason = "approve, reject or resume --due continues it";
    }
    cli_print("%s %s: %s%s%s", session->replaying ? "replay of" : "run", id, outcome->state,
              *reason ? ": " : "", reason);
    if (!session->replaying && !outcome->is_program_exit && *outcome->reason.message &&
        outcome->status != STATUS_OVER_BUDGET)
        cli_print("%stooljail-flow resume %s continues the run",
                  strcmp(outcome->state, "canceled") ? "once that is put right, " : "", id);
    if (*session->head)
        cli_print("ledger head %s", session->head);
    return outcome->status;
}

/* The id becomes a directory's name, and a dot in it would mark a child run. */
int launch_choose_id(struct run_options *options, struct arena *arena, struct error *err)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
    if (!options->id)
        options->id = arena_printf(arena, "%08x%04x", arc4random(), arc4random_uniform(1 << 16));
    const char *id = options->id;
    if (id[strspn(id, allowed)] || id[0] == '-' || strlen(id) > ID_MAX)
        return error_set(err, 0, "--id takes up to %d letters, digits, '_' and '-', and starts with no '-'",
                         ID_MAX);
    return 0;
}

int launch_resolve_paths(struct run_options *options, struct arena *arena, struct error *err)
{
    struct caller caller;
    struct host host;
    const char *given = command_ledger_path(options->ledger, arena, err);
    if (options->socket && options->policies)
        return error_set(err, 0, "--policies is for a private service; the one at --socket has its own");
    if (!given || launch_choose_id(options, arena, err) < 0 || caller_identify(&caller, arena, err) < 0 ||
        host_open(&host, arena, &caller, options->workdir, NULL, err) < 0)
        return -1;
    struct host_path ledger = host_locate(&host, given);
    int status = host_check_links(&host, &ledger, true, err);
    fd_close(&host.root);
    options->workdir = host.writable.items[0];
    if (path_within(ledger.path, options->workdir))
        return error_set(
            err, 0,
            "the ledger %s is in the workdir %s, where tools write; name another --ledger or --workdir",
            ledger.path, options->workdir);
    if (options->policies) {
        options->policies = path_join(arena, caller.cwd, options->policies);
        if (access(options->policies, X_OK) < 0)
            return error_set(err, errno, "--policies: %s", options->policies);
    }
    return status;
}

int launch_describe(json_t *first, const struct run_options *options, struct flow_session *session,
                    struct error *err)
{
    json_t *labels = json_object_get(first, "labels");
    for (size_t i = 0; i < options->labels.count; i++) {
        const char *pair = options->labels.items[i], *equals = strchr(pair, '=');
        if (!equals || equals == pair ||
            json_object_setn_new(labels, pair, (size_t)(equals - pair), json_string(equals + 1)) < 0)
            return error_set(err, 0, "--label: '%s' is not NAME=VALUE, in UTF-8", pair);
    }
    if (json_object_set_new(first, "workdir", json_string(options->workdir)) < 0 ||
        (options->policies && json_object_set_new(first, "policies", json_string(options->policies)) < 0) ||
        (session->service.socket &&
         json_object_set_new(first, "socket", json_string(session->service.socket)) < 0))
        return error_set(err, 0, "the paths of the workdir, the policies and the socket must be UTF-8");
    return 0;
}

static int open_input(const char *path)
{
    if (strcmp(path, "-") == 0)
        return dup(STDIN_FILENO);
    return open(path, O_RDONLY | O_CLOEXEC);
}

int launch_read_file(struct buffer *out, const char *path, size_t limit, struct error *err)
{
    AUTO_FD int fd = open_input(path);
    if (fd >= 0 && buffer_read(out, fd, limit) == 0)
        return 0;
    if (errno == EFBIG)
        return error_set(err, 0, "%s is over %zu MiB; keep what is large in a file of the workdir", path,
                         limit >> 20);
    error_format(err, errno, "read %s", path);
    return error_advise(err, "name a file that you can read, or - for stdin");
}
