/* tooljail-flow ask, sleep, step and child: the flow's own methods, for a program that is a shell script. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/rpc/client.h"
#include "lib/rpc/socket.h"
#include "programs/flow/launch.h"

enum {
    INPUT_MAX = 8 << 20
};

struct inside_options {
    struct string_list operands;
    bool json;
};
#define OPTIONS_STRUCT struct inside_options

static const struct option_row rows[] = {
    {"--json", 0, NULL, FIELD(OPTION_SWITCH, json), "print the whole result"},
    HELP_ROW,
};

static void add_line(struct buffer *out, const json_t *value)
{
    AUTO_FREE char *other = json_is_string(value) ? NULL : json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    if (!json_is_null(value))
        buffer_printf(out, "%s\n", other ? other : json_string_value(value));
}

static int show_answer(struct buffer *out, const json_t *result)
{
    add_line(out, json_object_get(result, "answer"));
    return !member_is_true(result, "approved");
}

static int show_value(struct buffer *out, const json_t *result)
{
    if (json_object_get(result, "value"))
        add_line(out, json_object_get(result, "value"));
    return 0;
}

static int show_child(struct buffer *out, const json_t *result)
{
    member_add_bytes(out, json_object_get(result, "stdout"));
    return (int)member_count(result, "exit_status");
}

static const struct inside_command {
    const char *name, *usage, *about;
    const char *params[2]; /* one for each operand; with none, the operands are a command */
    int (*show)(struct buffer *out, const json_t *result); /* returns the exit status */
} methods[] = {
    {"ask",
     "ask QUESTION",
     "Suspends the run for a person. Prints the answer; exits with 1 if it was rejected.",
     {"question"},
     show_answer},
    {"sleep",
     "sleep DURATION",
     "Sleeps, across crashes. A long sleep suspends the run.",
     {"duration"},
     show_value},
    {"step",
     "step NAME VALUE",
     "Records VALUE and prints it. A resumed run gets the recorded one.",
     {"name", "value"},
     show_value},
    {"child",
     "child -- PROGRAM...",
     "Runs PROGRAM as a child run, with this stdin, stdout and exit status.",
     {NULL},
     show_child},
};

static int add_command(json_t *params, const struct string_list *words, struct error *err)
{
    AUTO_BUFFER struct buffer input = {0};
    json_t *argv = json_array();
    json_object_set_new(params, "argv", argv);
    if (!isatty(STDIN_FILENO) && launch_read_file(&input, "-", INPUT_MAX, err) < 0)
        return error_context(err, "stdin");
    int status =
        input.length ? json_object_set_new(params, "stdin", json_stringn(input.data, input.length)) : 0;
    for (size_t i = 0; i < words->count; i++)
        status |= json_array_append_new(argv, json_string(words->items[i]));
    return status ? error_set(err, 0, "a child's command and stdin must be UTF-8") : 0;
}

static int add_params(json_t *params, const struct inside_command *method, const struct string_list *operands,
                      struct error *err)
{
    size_t count = (size_t)(method->params[0] != NULL) + (method->params[1] != NULL);
    if (count ? operands->count != count : !operands->count)
        return error_set(err, 0, "usage: tooljail-flow %s", method->usage);
    if (!count)
        return add_command(params, operands, err);
    for (size_t i = 0; i < count; i++)
        if (json_object_set_new(params, method->params[i], json_string(operands->items[i])) < 0)
            return error_set(err, 0, "the %s is not UTF-8, which the ledger needs", method->params[i]);
    return 0;
}

/* Returns the result, or NULL. */
static json_t *request(const char *method, json_t *params, struct error *err)
{
    const char *path = getenv("TOOLJAIL_SOCKET");
    if (!rpc_is_flow_socket(path)) {
        error_format(err, 0, "%s is for a program that tooljail-flow run has started", method);
        return NULL;
    }
    AUTO_FD int fd = rpc_connect(path, err);
    if (fd < 0)
        return NULL;
    AUTO_JSON json_t *message = rpc_call(fd, method, params, NULL, NULL);
    struct rpc_reply reply = rpc_unpack_reply(message);
    error_format(err, 0, "%s", message ? reply.reason : "the run has stopped");
    return json_incref(reply.result);
}

int flow_inside(char **argv)
{
    const struct inside_command *method = methods;
    while (strcmp(method->name, argv[0]) != 0)
        method++;
    AUTO_ARENA struct arena arena = {0};
    struct inside_options settings = {0};
    struct error err;
    const struct command_syntax syntax = {"tooljail-flow", method->usage, method->about, rows};
    int parsed = command_parse(&settings, &syntax, argv, false, &settings.operands, &arena, &err);
    if (parsed != 0)
        return parsed < 0 ? cli_fail(&err) : 0;
    AUTO_JSON json_t *params = json_object();
    if (add_params(params, method, &settings.operands, &err) < 0)
        return cli_fail(&err);
    AUTO_JSON json_t *result = request(method->name, params, &err);
    if (!result)
        return cli_fail(&err);
    AUTO_BUFFER struct buffer out = {0};
    int status = method->show(&out, result);
    if (settings.json) {
        buffer_free(&out);
        text_add_json_line(&out, result);
    }
    if (fd_write_all(STDOUT_FILENO, out.data, out.length) == 0)
        return status;
    error_format(&err, errno, "write the result");
    return cli_fail(&err);
}
