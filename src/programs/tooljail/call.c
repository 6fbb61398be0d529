/* tooljail call: one call, through the service. */
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/cmdline/cli.h"
#include "lib/cmdline/options.h"
#include "lib/cmdline/report.h"
#include "lib/policy/quantity.h"
#include "lib/result/result.h"
#include "programs/tooljail/call_exchange.h"
#include "programs/tooljail/commands.h"
#include "programs/tooljail/outputs.h"
#include "sandbox/plan/command.h"
#include "sandbox/plan/git_top.h"
#include "sandbox/plan/git_variables.h"
#include "sandbox/plan/variables.h"
#include "sandbox/supervisor/events.h"
#include "sandbox/supervisor/prompt.h"

enum {
    WHOLE_STDIN_WAIT_MS = 50
};

struct call_options {
    struct override_list refused;
    struct string_list policies, variables, labels;
    const char *session;
    const char *socket, *key, *reconnect, *workdir, *cwd, *result, *log, *timeout, *memory, *record, *replay;
    bool repo, json, quiet, approve;
};
#define OPTIONS_STRUCT struct call_options

#define REFUSED(key) 0, "VALUE", OPTION_OVERRIDE, offsetof(struct call_options, refused), key, NULL

/* clang-format off */
static const struct option_row rows[] = {
    {"--read", REFUSED("filesystem.read")},
    {"--write", REFUSED("filesystem.write")},
    {"--home", REFUSED("home")},
    {"--allow-net", REFUSED("network.allow")},
    {"--publish", REFUSED("network.publish")},
    {"--mode", REFUSED("workdir.mode")},
    {"--audit", REFUSED("audit.level")},
    {"--cgroup", REFUSED("the cgroup")},
    {"--socket", 0, "PATH", FIELD(OPTION_TEXT, socket), "the service's (default: $TOOLJAIL_SOCKET)"},
    {"--key", 0, "KEY", FIELD(OPTION_TEXT, key), "run at most once; the same command collects the result"},
    {"--reconnect", 0, "DURATION", FIELD(OPTION_TEXT, reconnect), "wait so long for a service that is away (default: 30s)"},
    {"--label", 0, "NAME=VALUE", FIELD(OPTION_LIST, labels), "label the call in the audit store"},
    {"--session", 0, "NAME", FIELD(OPTION_TEXT, session), "run in this session of the service's; the first call starts it"},
    {"--policy", 'p', "NAME", FIELD(OPTION_LIST, policies), "one of the service's policies (default: default)"},
    {"--workdir", 'C', "DIR", FIELD(OPTION_TEXT, workdir), "the workdir (default: the current directory), beneath the service's root"},
    {"--cwd", 0, "DIR", FIELD(OPTION_TEXT, cwd), "start there, beneath the workdir"},
    {"--repo", 0, NULL, FIELD(OPTION_SWITCH, repo), "the workdir is the top of the enclosing repository; start here"},
    {"--json", 0, NULL, FIELD(OPTION_SWITCH, json), "capture the output, and print only the result"},
    {"--result", 0, "FILE", FIELD(OPTION_TEXT, result), "write the result there"},
    {"--log", 0, "FILE", FIELD(OPTION_TEXT, log), "append each event as a JSON line"},
    {"--record", 0, "FILE", FIELD(OPTION_TEXT, record), "write every HTTP exchange to this .har file, beneath the service's root"},
    {"--replay", 0, "FILE", FIELD(OPTION_TEXT, replay), "answer HTTP from such a file, with no network"},
    {"--quiet", 'q', NULL, FIELD(OPTION_SWITCH, quiet), "do not list violations and notices on stderr"},
    {"--approve", 0, NULL, FIELD(OPTION_SWITCH, approve), "say yes to a policy with approval: ask"},
    {"--env", 0, "NAME[=VALUE]", FIELD(OPTION_LIST, variables), "pass or set a variable"},
    {"--timeout", 0, "DURATION", FIELD(OPTION_TEXT, timeout), "lower the policy's wall_time"},
    {"--memory", 0, "SIZE", FIELD(OPTION_TEXT, memory), "lower the policy's memory"},
    HELP_ROW,
};
/* clang-format on */

static const struct command_syntax syntax = {
    "tooljail", "call [OPTIONS] -- COMMAND...",
    "Runs COMMAND in a fresh jail or a session, through the service.", rows};

struct call {
    struct arena arena;
    struct call_options settings;
    struct caller caller;
    struct call_exchange exchange;
    struct host host;
    const char *workdir; /* clean and link-free */
};

/* The object at KEY of the request, made if it is missing. */
static json_t *section(json_t *request, const char *key)
{
    if (!json_object_get(request, key))
        json_object_set_new(request, key, json_object());
    return json_object_get(request, key);
}

/* Does nothing with a NULL TEXT. */
static int set_text(json_t *object, const char *key, const char *text, struct error *err)
{
    if (text && json_object_set_new(object, key, json_string(text)) < 0)
        return error_set(err, 0, "%s is not UTF-8, which the socket needs; tooljail run takes any bytes",
                         key);
    return 0;
}

static int set_pair(struct call *call, const char *key, const char *pair, struct error *err)
{
    const char *equals = strchr(pair, '=');
    if (!equals)
        return error_set(err, 0, "'%s' is not NAME=VALUE", pair);
    return set_text(section(call->exchange.request, key),
                    arena_copy_n(&call->arena, pair, (size_t)(equals - pair)), equals + 1, err);
}

/* As with `run`, a bare name is a pattern for the caller's own variables. */
static int set_variable(struct call *call, const char *given, struct error *err)
{
    if (strchr(given, '='))
        return set_pair(call, "env", given, err);
    for (char **pair = environ; *pair; pair++)
        if (fnmatch(given, arena_copy_n(&call->arena, *pair, strcspn(*pair, "=")), 0) == 0 &&
            set_pair(call, "env", *pair, err) < 0)
            return -1;
    return 0;
}

/* The service may be another user's, so this sends only what `default` inherits, which has no credential. */
static int set_caller_env(struct call *call, char **argv, struct error *err)
{
    struct policy policy;
    int status = policy_load(
        &policy, &(struct policy_request){.home = call->caller.real_home, .cwd = call->caller.cwd}, err);
    json_t *variables = section(call->exchange.request, "caller_env");
    struct command command = {.arena = &call->arena, .directory = call->caller.cwd};
    command_read(&command, argv);
    for (char **pair = environ; status == 0 && *pair; pair++) {
        const char *name = arena_copy_n(&call->arena, *pair, strcspn(*pair, "=")), *value = getenv(name);
        if (value && strcmp(name, "PATH") != 0 && !variables_match(&policy.env.pass, name))
            value = variables_inherit(&call->arena, &policy.inherit, name, value);
        if (!value && command_uses_variable(&command, name))
            value = "";
        /* One that is not UTF-8 is left out. */
        if (value)
            json_object_set_new(variables, name, json_string(value));
    }
    git_variables_pass(variables, &call->arena, environ);
    policy_free(&policy);
    return status;
}

/* The service would take a relative path from its root. */
static int set_path(struct call *call, const char *name, const char *given, struct error *err)
{
    return set_text(call->exchange.request, name,
                    given ? path_join(&call->arena, call->caller.cwd, given) : NULL, err);
}

/* With IS_WHOLE, `seen` goes in the request. Otherwise `write_stdin` sends the input as the tool reads. */
static void set_stdin(struct call_exchange *exchange, bool is_whole)
{
    const struct buffer *seen = &exchange->input.seen;
    json_object_del(exchange->request, "stdin_base64");
    json_object_del(exchange->request, "open_stdin");
    exchange->feed = (struct call_feed){.key = member_text(exchange->request, "key")};
    if (!is_whole) {
        exchange->feed.input = &exchange->input;
        json_object_set_new(exchange->request, "open_stdin", json_true());
    } else if (seen->length) {
        json_object_set_new(exchange->request, "stdin_base64", text_base64(seen->data, seen->length));
    }
}

/*
 * A flow matches a step by all of its input. A keyed call that has all of it does not need its caller to
 * stay, and the service can run it again by itself.
 */
static int choose_stdin(struct call_exchange *exchange, struct error *err)
{
    struct call_input *input = &exchange->input;
    bool is_whole = input->kind == CALL_INPUT_NONE;
    const char *start;
    call_input_peek(input, 0, &start); /* So that nothing runs if stdin cannot be read at all. */
    if (rpc_is_flow_socket(exchange->path)) {
        if (call_input_read_all(input, err) < 0)
            return -1;
        is_whole = true;
    } else if (json_object_get(exchange->request, "key")) {
        is_whole = call_input_peek_all(input, WHOLE_STDIN_WAIT_MS);
    }
    if (input->error)
        return call_input_fail(input, err);
    set_stdin(exchange, is_whole);
    return 0;
}

/*
 * The choice depends on timing, so a request that was refused for its key may differ from the earlier one in
 * that alone. Returns 1 if it has been changed to the same choice.
 */
static int choose_stdin_as_earlier(struct call_exchange *exchange, struct error *err)
{
    bool is_open = exchange->feed.input;
    if (!exchange->takes_other_stdin)
        return 0;
    if (is_open && call_input_read_all(&exchange->input, err) < 0)
        return -1;
    set_stdin(exchange, is_open);
    return 1;
}

/* Consumes stdin as far as RESULT says that the tool has read it, if the request had all of it. */
static void consume_stdin(struct call_exchange *exchange, json_t *result)
{
    struct call_input *input = &exchange->input;
    if (exchange->feed.input)
        return;
    uint64_t read = member_count(result, "stdin_bytes");
    /* A result that 0.1.0 stored has no `stdin_bytes`, and that version consumed all of the input. */
    bool has_run = json_is_integer(json_object_get(result, "exit_code")) || member_count(result, "signal");
    if (output_predates_keeping(result) || (has_run && !json_object_get(result, "stdin_bytes")))
        read = input->seen.length;
    call_input_consume(input, read);
    if (input->kind != CALL_INPUT_PIPE || input->consumed <= read)
        return;
    AUTO_ARENA struct arena arena = {0};
    const char *message = arena_printf(
        &arena,
        "%" PRIu64
        " bytes of stdin that the tool did not read are used up, since this call is recognized by all "
        "of its input; a file is used only as far as the tool reads it",
        input->consumed - read);
    json_array_append_new(json_object_get(result, "notices"),
                          notice_to_json(&(struct notice){.kind = "stdin_used_up", .message = message}));
}

static int build_request(struct call *call, char **command, struct error *err)
{
    const struct call_options *settings = &call->settings;
    json_t *words = json_array();
    json_t *request = call->exchange.request = json_pack(
        "{so sb}", "argv", words, "events", !settings->json || settings->log || prompt_is_possible());
    /* A record has the streams apart, and whoever collects a call by its key may want them so. */
    bool is_recorded =
        settings->json || settings->result || settings->key || rpc_is_flow_socket(call->exchange.path);
    if (!is_recorded && fd_same_file(STDOUT_FILENO, STDERR_FILENO))
        json_object_set_new(request, "join_stderr", json_true());
    if (settings->approve)
        json_object_set_new(request, "approved", json_true());
    for (char **word = command; *word; word++)
        if (json_array_append_new(words, json_string(*word)) < 0)
            return error_set(
                err, 0, "'%s' is not UTF-8, which the socket needs; tooljail run takes any bytes", *word);
    for (size_t i = 0; i < settings->variables.count; i++)
        if (set_variable(call, settings->variables.items[i], err) < 0)
            return error_context(err, "--env");
    for (size_t i = 0; i < settings->labels.count; i++)
        if (set_pair(call, "labels", settings->labels.items[i], err) < 0)
            return error_context(err, "--label");
    json_t *limits = settings->timeout || settings->memory ? section(request, "limits") : NULL;
    if (set_text(request, "policy", settings->policies.count ? settings->policies.items[0] : NULL, err) < 0 ||
        set_text(request, "workdir", call->workdir, err) < 0 ||
        set_text(request, "cwd", settings->cwd, err) < 0 ||
        set_path(call, "record", settings->record, err) < 0 ||
        set_path(call, "replay", settings->replay, err) < 0 ||
        set_text(request, "session", settings->session, err) < 0 ||
        set_text(request, "key", settings->key, err) < 0 ||
        set_text(limits, "wall_time", settings->timeout, err) < 0 ||
        set_text(limits, "memory", settings->memory, err) < 0 || set_caller_env(call, command, err) < 0)
        return -1;
    return choose_stdin(&call->exchange, err);
}

static int check_settings(struct call *call, char **command, struct error *err)
{
    const struct call_options *settings = &call->settings;
    struct call_exchange *exchange = &call->exchange;
    if (settings->refused.count)
        return error_set(err, 0,
                         "%s is refused: a call can only narrow the policy, and the service's operator sets "
                         "%s; pick another of its policies with -p, or use tooljail run",
                         settings->refused.items[0].flag, settings->refused.items[0].key);
    if (settings->policies.count > 1)
        return error_set(err, 0,
                         "-p is refused a second time: combining policies could widen them; name one");
    if (!command[0])
        return error_set(err, 0, "no command given; as in: tooljail call -- make");
    if (!exchange->path || !*exchange->path)
        return error_set(err, 0, "no socket given; use --socket, or set TOOLJAIL_SOCKET");
    if (settings->reconnect && quantity_parse_duration(&exchange->reconnect_ms, settings->reconnect, err) < 0)
        return error_context(err, "--reconnect");
    exchange->has_reconnect = settings->reconnect;
    exchange->pass_through = !settings->json;
    exchange->shows_violations = !settings->json && !settings->quiet;
    return 0;
}

/* The service knows nothing of these files, so it cannot keep the tool from them as `run` does. */
static int open_output(struct call *call, const char *given, int flags, struct error *err)
{
    const struct host *host = &call->host;
    const char *path = path_join(&call->arena, call->caller.cwd, given);
    if (flags == O_APPEND && host_writable_above(host, host_locate(host, path).path))
        return error_set(
            err, 0, "%s is in the workdir, where the tool could rewrite it; name a file outside it", path);
    return outputs_open(host, path, flags, err);
}

/* Opens the file anew each time, since the tool may have replaced it. A NULL RESULT only empties it. */
static int write_result_file(struct call *call, const json_t *result, struct error *err)
{
    if (!call->settings.result || !call->workdir)
        return 0;
    AUTO_FD int fd = open_output(call, call->settings.result, O_TRUNC, err);
    if (fd < 0)
        return error_context(err, "--result");
    return result && text_write_json_line(fd, result) < 0 ? error_set(err, errno, "write the result") : 0;
}

static int write_log_entry(int log, const json_t *result, struct error *err)
{
    struct events events = {.fd = log, .id = member_text(result, "id")};
    json_t *fields = outputs_without_text(result);
    return events_write(&events, "result", fields) ? 0 : error_set(err, events.error, "write the log");
}

static bool is_approved_at_terminal(const struct call *call, char **command)
{
    AUTO_BUFFER struct buffer question = {0};
    buffer_printf(&question, "under the policy '%s', in %s, run ",
                  member_text(call->exchange.result, "policy"), call->workdir);
    for (; *command; command++) {
        text_add_shell_word(&question, *command);
        buffer_add_text(&question, command[1] ? " " : " ?");
    }
    return prompt_ask(question.data, false, UINT64_MAX) == PROMPT_YES;
}

static int make_call(struct call *call, char **command, struct error *err)
{
    const char *log = call->settings.log;
    if (log && (call->exchange.log = open_output(call, log, O_APPEND, err)) < 0)
        return error_context(err, "--log");
    if (check_settings(call, command, err) < 0 || write_result_file(call, NULL, err) < 0 ||
        build_request(call, command, err) < 0)
        return -1;
    struct call_exchange *exchange = &call->exchange;
    if (call_exchange_run(exchange, err) < 0 &&
        (choose_stdin_as_earlier(exchange, err) <= 0 || call_exchange_run(exchange, err) < 0))
        return -1;
    if (outcome_from_json(exchange->result) != OUTCOME_NEEDS_APPROVAL || exchange->signal ||
        !is_approved_at_terminal(call, command))
        return 0;
    json_decref(exchange->result);
    exchange->result = NULL;
    json_object_set_new(exchange->request, "approved", json_true());
    return call_exchange_run(exchange, err);
}

/* The result of a call that the service never answered for: it was canceled, unless it is then failed. */
static json_t *own_result(void)
{
    char id[RESULT_ID_SIZE];
    result_make_id(id);
    return result_json_bare(id, NULL, OUTCOME_CANCELED, NULL);
}

static void fail(json_t *result, const struct error *err)
{
    if (outcome_from_json(result) != OUTCOME_SETUP_FAILED)
        result_json_fail(result, err->message);
}

/* Returns the exit status. */
static int finish_call(struct call *call, json_t *result)
{
    struct error err;
    if (write_log_entry(call->exchange.log, result, &err) < 0)
        fail(result, &err);
    if (write_result_file(call, result, &err) < 0)
        fail(result, &err);
    if (call->settings.json && text_write_json_line(STDOUT_FILENO, result) < 0) {
        error_format(&err, errno, "write the result");
        return cli_fail(&err);
    }
    struct result parsed = result_from_json(&call->arena, result);
    parsed.shown = call->exchange.shown;
    parsed.line_start = display_line_start(&call->exchange.display);
    if (!call->settings.json)
        report_result(&parsed, call->settings.quiet);
    if (call->exchange.signal == SIGPIPE)
        return 128 + SIGPIPE;
    /* The tool may have ended well before the signal came. */
    if (call->exchange.signal && call->exchange.is_cut && parsed.outcome != OUTCOME_SETUP_FAILED)
        return 128 + SIGTERM;
    return result_status(&parsed);
}

/*
 * A call from beneath its session's workdir starts where the caller is. Any other names its own directory as
 * the workdir, which the service refuses unless the call starts the session.
 */
static void follow_session(struct call *call)
{
    struct call_options *settings = &call->settings;
    AUTO_FD int socket = rpc_connect(call->exchange.path, ERROR_IGNORED);
    AUTO_JSON json_t *params = json_object();
    AUTO_JSON json_t *answer = socket < 0 ? NULL : rpc_call(socket, "session_list", params, NULL, NULL);
    size_t index;
    json_t *session;
    json_array_foreach (json_object_get(rpc_unpack_reply(answer).result, "sessions"), index, session) {
        const char *workdir = member_text(session, "workdir");
        if (!member_is(session, "name", settings->session) || workdir[0] != '/' ||
            !path_within(call->caller.cwd, workdir) || strcmp(call->caller.cwd, workdir) == 0)
            continue;
        settings->workdir = arena_copy(&call->arena, workdir);
        if (!settings->cwd)
            settings->cwd = call->caller.cwd;
    }
}

/* USABLE: the options were valid. Even if not, the workdir is found, so that --result records the refusal. */
static int find_workdir(struct call *call, bool usable, struct error *err)
{
    struct call_options *settings = &call->settings;
    struct error ignored;
    usable = caller_identify(&call->caller, &call->arena, usable ? err : &ignored) == 0 && usable;
    if (usable && settings->repo)
        usable = git_top_choose(&call->arena, &call->caller, &settings->workdir, &settings->cwd, err) == 0;
    call->exchange.path = settings->socket ? settings->socket : getenv("TOOLJAIL_SOCKET");
    if (usable && settings->session && !settings->workdir && call->exchange.path)
        follow_session(call);
    if (host_open(&call->host, &call->arena, &call->caller, settings->workdir, NULL,
                  usable ? err : &ignored) < 0)
        return -1;
    call->workdir = call->host.writable.items[0];
    return usable ? 0 : -1;
}

int command_call(char **argv)
{
    struct call call = {.exchange.log = -1, .host.root = -1};
    call_input_open(&call.exchange.input);
    struct error err;
    char **command;
    int parsed = options_parse(&call.settings, &syntax, argv, &command, &call.arena, &err);
    int status = 0;
    if (parsed != OPTIONS_HELP_PRINTED) {
        bool failed = find_workdir(&call, parsed == 0, &err) < 0 || make_call(&call, command, &err) < 0;
        AUTO_JSON json_t *result = call.exchange.result ? call.exchange.result : own_result();
        consume_stdin(&call.exchange, result);
        if (failed)
            fail(result, &err);
        status = finish_call(&call, result);
    }
    call_input_close(&call.exchange.input);
    fd_close(&call.exchange.log);
    fd_close(&call.host.root);
    json_decref(call.exchange.request);
    arena_free(&call.arena);
    /* A shell stops its script at Ctrl-C only if the command died of it. */
    if (call.exchange.signal == SIGINT)
        raise(SIGINT);
    return status;
}
