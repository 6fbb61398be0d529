/* tooljail run: one call, in a fresh jail or in a session. */
#include "programs/tooljail/run.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/member.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/cmdline/cli.h"
#include "lib/cmdline/options.h"
#include "lib/cmdline/report.h"
#include "programs/tooljail/commands.h"
#include "programs/tooljail/outputs.h"
#include "sandbox/plan/git_top.h"

#define OPTIONS_STRUCT struct run_command_options

/* clang-format off */
static const struct option_row rows[] = {
    {"--policy", 'p', "NAME|FILE", FIELD(OPTION_LIST, policy.names), "the policy (default: default); repeat to combine"},
    {"--session", 0, "NAME", FIELD(OPTION_TEXT, session), "run in this session, a jail that lasts; the first call starts it"},
    {"--workdir", 'C', "DIR", FIELD(OPTION_TEXT, workdir), "the workdir (default: the current directory)"},
    {"--cwd", 0, "DIR", FIELD(OPTION_TEXT, cwd), "start there, beneath the workdir"},
    {"--repo", 0, NULL, FIELD(OPTION_SWITCH, repo), "the workdir is the top of the enclosing repository; start here"},
    {"--json", 0, NULL, FIELD(OPTION_SWITCH, json), "capture the output, and print only the result"},
    {"--result", 0, "FILE", FIELD(OPTION_TEXT, result), "write the result there"},
    {"--log", 0, "FILE", FIELD(OPTION_TEXT, log), "append each event as a JSON line"},
    {"--record", 0, "FILE", FIELD(OPTION_TEXT, record), "write every HTTP exchange there, as HAR"},
    {"--replay", 0, "FILE", FIELD(OPTION_TEXT, replay), "answer HTTP from that recording, with no network"},
    {"--quiet", 'q', NULL, FIELD(OPTION_SWITCH, quiet), "do not list violations and notices on stderr"},
    {"--cgroup", 0, "DIR", FIELD(OPTION_TEXT, cgroup), "make the call's cgroup beneath this one"},
    {"--approve", 0, NULL, FIELD(OPTION_SWITCH, approve), "say yes to a policy with approval: ask"},
    {"--read", 0, "PATH", OVERRIDE("filesystem.read"), "also allow reading PATH"},
    {"--write", 0, "PATH", OVERRIDE("filesystem.write"), "also allow writing PATH"},
    {"--home", 0, "DIR", OVERRIDE("home"), "keep the jail's home there"},
    {"--allow-net", 0, "HOST:PORT", OVERRIDE("network.allow"), "also allow connecting there"},
    {"--publish", 0, "PORT", OVERRIDE("network.publish"), "offer the jail's PORT on the host's 127.0.0.1"},
    {"--env", 0, "NAME[=VALUE]", OVERRIDE("env.pass"), "pass or set a variable"},
    {"--timeout", 0, "DURATION", OVERRIDE("limits.wall_time"), "end the call after this long, as in 30s"},
    {"--memory", 0, "SIZE", OVERRIDE("limits.memory"), "end the call past this much memory, as in 256M"},
    {"--mode", 0, "MODE", OVERRIDE("workdir.mode"), "the workdir's: write, read, staged or scratch"},
    {"--audit", 0, "LEVEL", OVERRIDE("audit.level"), "which file calls are watched: full, writes or off"},
    HELP_ROW,
};
/* clang-format on */

static const struct command_syntax syntax = {"tooljail", "run [OPTIONS] -- COMMAND...",
                                             "Runs COMMAND in a fresh jail, or in a session.", rows};

static int load_policy(struct run_command *run, struct error *err)
{
    struct policy_request *request = &run->settings.policy;
    request->home = run->caller.real_home;
    request->cwd = run->caller.cwd;
    for (size_t i = 0; i < request->overrides.count; i++) {
        struct override *override = &request->overrides.items[i];
        if (strcmp(override->key, "env.pass") == 0 && strchr(override->value, '='))
            override->key = "env.set";
    }
    if (run->settings.session)
        return run_session_prepare(run, err);
    int status = policy_load(&run->policy, request, err);
    run->result.policy_name = run->policy.name;
    run->result.policy = status == 0 ? &run->policy : NULL;
    return status;
}

static int open_output(struct run_command *run, const struct host *host, const char *given, int flags,
                       int *fd, struct error *err)
{
    if (!given)
        return 0;
    const char *path = path_join(&run->arena, run->caller.cwd, given);
    LIST_ADD(&run->arena, &run->request.own_files, path);
    *fd = outputs_open(host, path, flags, err);
    return *fd < 0 ? -1 : 0;
}

/* A call that joins a session may have loaded no policy that would say where its jail can write. */
static void add_writable_of_session(struct host *host, const json_t *record)
{
    size_t index;
    json_t *path;
    if (member_string(record, "workdir"))
        LIST_ADD(host->arena, &host->writable, member_string(record, "workdir"));
    json_array_foreach (json_object_get(record, "writable"), index, path)
        if (json_is_string(path))
            LIST_ADD(host->arena, &host->writable, json_string_value(path));
}

static int open_outputs(struct run_command *run, struct error *err)
{
    const struct run_command_options *settings = &run->settings;
    if (!settings->result && !settings->log)
        return 0;
    struct host host;
    if (host_open(&host, &run->arena, &run->caller, settings->workdir, run->result.policy, err) < 0)
        return -1;
    add_writable_of_session(&host, run->session.record);
    int status = 0;
    if (open_output(run, &host, settings->result, O_TRUNC, &run->result_file, err) < 0)
        status = error_context(err, "--result");
    else if (open_output(run, &host, settings->log, O_APPEND, &run->events.fd, err) < 0)
        status = error_context(err, "--log");
    fd_close(&host.root);
    return status;
}

/* USABLE: the options were valid. Even if not, the outputs are opened, to record the refusal. */
static void call(struct run_command *run, char **command, bool usable)
{
    struct run_command_options *settings = &run->settings;
    struct error *err = &run->result.error, ignored;
    usable = caller_locate(&run->caller, &run->arena, usable ? err : &ignored) == 0 && usable;
    if (!settings->session)
        caller_find_name(&run->caller, &run->arena);
    if (usable && !command[0])
        error_format(err, 0, "no command given; as in: tooljail run -- make");
    if (usable && settings->repo)
        usable = git_top_choose(&run->arena, &run->caller, &settings->workdir, &settings->cwd, err) == 0;
    usable = usable && command[0] && load_policy(run, err) == 0;
    if (open_outputs(run, usable ? err : &ignored) < 0 || !usable)
        return;

    struct call_request *request = &run->request;
    request->policy = &run->policy;
    request->caller = &run->caller;
    request->argv = command;
    request->workdir = settings->workdir;
    request->cwd = settings->cwd;
    request->record = settings->record;
    request->replay = settings->replay;
    request->cgroup_dir = settings->cgroup;
    request->pass_through = !settings->json;
    run->message_source = (struct message_source){report_take_violations, &run->result};
    request->message_source = settings->quiet ? NULL : &run->message_source;
    request->capture = settings->json || settings->result || settings->log;
    request->approval = (struct decision){settings->approve, "flag", true, getuid()};
    request->may_prompt = true;
    request->events = &run->events;
    request->prepared = &run->prepared;
    if (settings->session)
        run_session_call(run);
    else
        call_run(&run->result, request);
}

static void fail_on_write_error(struct run_command *run, int code, const char *what)
{
    struct result *result = &run->result;
    if (run->session_result && outcome_from_json(run->session_result) != OUTCOME_SETUP_FAILED) {
        error_format(&result->error, code, "write the %s", what);
        result_json_fail(run->session_result, result->error.message);
    }
    if (result->outcome != OUTCOME_SETUP_FAILED)
        error_format(&result->error, code, "write the %s", what);
    result->outcome = OUTCOME_SETUP_FAILED;
}

static json_t *result_as_json(const struct run_command *run, bool has_output)
{
    if (!run->session_result)
        return result_to_json(&run->result, has_output);
    return has_output ? json_incref(run->session_result) : outputs_without_text(run->session_result);
}

/* A record that cannot be written is tooljail's failure, and each later record shows that outcome. */
static void write_records(struct run_command *run)
{
    if (run->events.fd >= 0)
        events_write(&run->events, "result", result_as_json(run, false));
    if (run->events.error)
        fail_on_write_error(run, run->events.error, "log");
    int fds[] = {run->result_file, run->settings.json ? STDOUT_FILENO : -1};
    for (size_t i = 0; i < COUNT(fds); i++) {
        AUTO_JSON json_t *json = fds[i] < 0 ? NULL : result_as_json(run, true);
        if (json && text_write_json_line(fds[i], json) < 0) {
            fail_on_write_error(run, errno, "result");
            run->settings.json = run->settings.json && fds[i] != STDOUT_FILENO;
        }
    }
}

/* Returns the exit status. */
static int finish(struct run_command *run)
{
    write_records(run);
    struct result *result = &run->result, of_session;
    if (run->session_result) {
        of_session = result_from_json(&run->arena, run->session_result);
        of_session.shown = result->shown;
        of_session.line_start = result->line_start;
        result = &of_session;
    }
    if (!run->settings.json)
        report_result(result, run->settings.quiet);
    if (!run->settings.json && run->session.was_canceled)
        cli_print("the call was canceled, since the session '%s' was stopped", run->settings.session);
    prepared_jail_destroy(&run->prepared);
    /* A shell stops its script at Ctrl-C only if the command died of it. */
    if (run->result.interrupted_by_key && result->outcome == OUTCOME_SIGNALED && result->signal == SIGINT)
        raise(SIGINT);
    return result_status(result);
}

int command_run(char **argv)
{
    struct run_command run = {.events.fd = -1, .result_file = -1, .prepared = PREPARED_JAIL_NONE};
    result_init(&run.result);
    run.events.id = run.result.id;
    char **command;
    int parsed = options_parse(&run.settings, &syntax, argv, &command, &run.arena, &run.result.error);
    int status = 0;
    if (parsed != OPTIONS_HELP_PRINTED) {
        call(&run, command, parsed == 0);
        status = finish(&run);
    }
    fd_close(&run.events.fd);
    fd_close(&run.result_file);
    json_decref(run.session.record);
    json_decref(run.session_result);
    result_free(&run.result);
    policy_free(&run.policy);
    arena_free(&run.arena);
    return status;
}
