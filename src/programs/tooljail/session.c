/* tooljail session: lists sessions, looks into one, opens a port or a host for it, and stops it. */
#include <stdio.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/member.h"
#include "lib/base/path.h"
#include "lib/cmdline/cli.h"
#include "lib/cmdline/options.h"
#include "lib/cmdline/report.h"
#include "lib/policy/quantity.h"
#include "programs/tooljail/commands.h"
#include "programs/tooljail/session_ask.h"
#include "programs/tooljail/session_print.h"
#include "sandbox/plan/caller.h"
#include "sandbox/session/registry.h"

struct session_command {
    struct arena arena;
    const char *state;
    bool json;
    const char *name;  /* as it is registered */
    const char *value; /* the operand after it */
    struct buffer out;
};
#define OPTIONS_STRUCT struct session_command

static const struct option_row rows[] = {
    {"--json", 0, NULL, FIELD(OPTION_SWITCH, json), "print JSON"},
    {"--state", 0, "DIR", FIELD(OPTION_TEXT, state), "the state directory, as for serve"},
    HELP_ROW,
};

static const struct command_syntax syntax = {
    "tooljail", "session ACTION [OPTIONS]",
    "Manages the sessions that run --session and the service have started. ACTION is one of:\n\n"
    "  list                          the sessions, also those that have ended by themselves\n"
    "  ps NAME                       its processes\n"
    "  logs NAME                     what they have printed since their calls returned\n"
    "  stop NAME                     end it, and say what it left\n"
    "  publish NAME [HOSTPORT:]PORT  offer its PORT on the host's 127.0.0.1\n"
    "  allow NAME HOST[:PORT]        also allow connecting there",
    rows};

/* Returns the answer, which --json prints, or NULL. */
static json_t *ask(struct session_command *command, struct session_request request, struct error *err)
{
    json_t *answer = session_ask(command->state, command->name, &request, err);
    if (!answer) {
        AUTO_JSON json_t *record = session_read_record(command->state, command->name);
        if (record && !member_is_true(record, "is_live"))
            error_format(err, 0, "the session '%s' ended %s; tooljail session stop says what it left",
                         command->name, member_text(record, "reason"));
        else
            error_prepend(err, "%s", command->name);
    }
    json_object_del(answer, "type");
    if (answer && command->json)
        text_add_json_line(&command->out, answer);
    return answer;
}

/* The description of a live session, and otherwise its record; or NULL if it has just gone. */
static json_t *describe(const struct session_command *command, const char *name)
{
    struct session_request request = session_request_of(SESSION_DESCRIBE);
    struct error err;
    AUTO_JSON json_t *answer = session_ask(command->state, name, &request, &err);
    json_t *session = json_incref(json_object_get(answer, "session"));
    const char *state = member_count(session, "running") ? "running" : "idle";
    if (!session && (session = session_read_record(command->state, name))) {
        state = member_is_true(session, "is_live") ? "unknown" : "ended";
        if (member_is_true(session, "is_live"))
            json_object_set_new(session, "error", text_json(answer ? "it gave no description" : err.message));
    }
    if (!session)
        return NULL;
    static const char *const internal[] = {"is_live",        "has_options", "memory", "writable",
                                           "ask_timeout_ms", "record",      "replay", "cgroup"};
    for (size_t i = 0; i < COUNT(internal); i++)
        json_object_del(session, internal[i]);
    json_object_update_new(session, json_pack("{so ss}", "name", text_json(name), "state", state));
    return session;
}

static int list(struct session_command *command, struct error *err)
{
    struct string_list names = {0};
    if (session_list(&names, &command->arena, command->state, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_JSON json_t *session = describe(command, names.items[i]);
        if (session && command->json)
            text_add_json_line(&command->out, session);
        else if (session)
            session_print_entry(&command->out, session);
    }
    return 0;
}

static int processes(struct session_command *command, struct error *err)
{
    AUTO_JSON json_t *answer = ask(command, session_request_of(SESSION_PROCESSES), err);
    if (answer && !command->json)
        session_print_processes(&command->out, answer);
    return answer ? 0 : -1;
}

static int logs(struct session_command *command, struct error *err)
{
    AUTO_JSON json_t *answer = ask(command, session_request_of(SESSION_LOGS), err);
    if (!answer)
        return -1;
    return command->json ? 0 : session_print_logs(answer, err);
}

static int stop(struct session_command *command, struct error *err)
{
    AUTO_JSON json_t *end = session_ask_to_stop(command->state, command->name, err);
    if (!end)
        return error_context(err, "%s", command->name);
    struct result left = result_from_json(&command->arena, json_object_get(end, "result"));
    if (command->json)
        text_add_json_line(&command->out, end);
    else
        report_result(&left, false);
    if (!command->json && !json_is_object(json_object_get(end, "result")))
        cli_print("the session '%s' ended %s, and " SESSION_LOSS, command->name, member_text(end, "reason"));
    if (left.outcome == OUTCOME_SETUP_FAILED)
        return error_set(err, 0, "the session '%s' has ended, but not cleanly", command->name);
    return 0;
}

static bool parse_port(uint16_t *out, const char *text)
{
    uint64_t number;
    if (quantity_parse_count(&number, text, ERROR_IGNORED) < 0 || number < 1 || number > UINT16_MAX)
        return false;
    *out = (uint16_t)number;
    return true;
}

static int publish(struct session_command *command, struct error *err)
{
    struct session_request request = session_request_of(SESSION_PUBLISH);
    const char *given = command->value, *colon = strchr(given, ':');
    if (!parse_port(&request.options.port, colon ? colon + 1 : given) ||
        (colon && !parse_port(&request.options.host_port,
                              arena_copy_n(&command->arena, given, (size_t)(colon - given)))))
        return error_set(err, 0, "'%s' is not PORT or HOSTPORT:PORT, with ports from 1 to 65535", given);
    AUTO_JSON json_t *answer = ask(command, request, err);
    if (answer && !command->json)
        buffer_printf(&command->out, "127.0.0.1:%u\n", (unsigned)member_count(answer, "host_port"));
    return answer ? 0 : -1;
}

static int allow(struct session_command *command, struct error *err)
{
    struct session_request request = session_request_of(SESSION_ALLOW);
    request.rule = command->value;
    AUTO_JSON json_t *answer = ask(command, request, err);
    return answer ? 0 : -1;
}

static const struct session_action {
    const char *name;
    size_t operands;
    const char *takes;
    int (*run)(struct session_command *command, struct error *err);
} actions[] = {
    {"list", 0, "only options", list},
    {"ps", 1, "a session's name", processes},
    {"logs", 1, "a session's name", logs},
    {"stop", 1, "a session's name", stop},
    {"publish", 2, "a session's name and a port", publish},
    {"allow", 2, "a session's name and a host", allow},
};

static bool is_registered(const struct session_command *command, const char *name)
{
    AUTO_JSON json_t *record = session_read_record(command->state, name);
    return record;
}

/* GIVEN is as `list` prints it, or else the plain name of a service's session. */
static int find_session(struct session_command *command, const char *given, struct error *err)
{
    const char *suffix = strchrnul(given, '@');
    bool has_suffix = strcmp(suffix, SESSION_OF_SERVICE) == 0;
    if (session_check_name(
            has_suffix ? arena_copy_n(&command->arena, given, (size_t)(suffix - given)) : given, err) < 0)
        return -1;
    command->name = given;
    if (!has_suffix && !is_registered(command, given))
        command->name = arena_printf(&command->arena, "%s" SESSION_OF_SERVICE, given);
    if (!is_registered(command, command->name))
        return error_set(err, 0, "there is no session '%s'; see tooljail session list", given);
    return 0;
}

static int find_state(struct session_command *command, struct error *err)
{
    struct caller caller;
    if (caller_identify(&caller, &command->arena, err) < 0 && command->state && command->state[0] != '/')
        return -1;
    if (command->state && access(command->state, F_OK) < 0) {
        error_format(err, errno, "--state: %s", command->state);
        return error_advise(err, "name the service's --state, or leave it out");
    }
    command->state = command->state ? path_join(&command->arena, caller.cwd, command->state) : caller.state;
    return 0;
}

/* Returns as options_parse does. */
static int parse_and_run(struct session_command *command, char **argv, struct error *err)
{
    struct string_list words = {0};
    /* Options may stand before and after each operand. */
    for (char **rest = argv; *rest;) {
        int parsed = options_parse(command, &syntax, rest, &rest, &command->arena, err);
        if (parsed != 0)
            return parsed;
        if (*rest)
            LIST_ADD(&command->arena, &words, *rest);
    }
    const struct session_action *action =
        words.count ? list_find(actions, COUNT(actions), sizeof *actions, words.items[0]) : NULL;
    if (!action)
        return error_set(err, 0,
                         "session takes list, ps, logs, stop, publish or allow; see tooljail session --help");
    if (words.count != action->operands + 1)
        return error_set(err, 0, "session %s takes %s; see tooljail session --help", action->name,
                         action->takes);
    if (find_state(command, err) < 0 || (action->operands && find_session(command, words.items[1], err) < 0))
        return -1;
    command->value = words.items[words.count - 1];
    return action->run(command, err);
}

int command_session(char **argv)
{
    struct session_command command = {0};
    struct error err;
    int status = parse_and_run(&command, argv, &err);
    if (fd_write_all(STDOUT_FILENO, command.out.data, command.out.length) < 0 && status == 0 &&
        errno != EPIPE)
        status = error_set(&err, errno, "write the output");
    buffer_free(&command.out);
    arena_free(&command.arena);
    return status < 0 ? cli_fail(&err) : 0;
}
