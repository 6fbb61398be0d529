/* The tool run_command, in a fresh jail and in a session. */
#include <stdlib.h>
#include <sys/param.h>

#include "programs/mcp/shell.h"
#include "programs/mcp/summary.h"
#include "programs/mcp/tools.h"

static const double shortest_timeout = 0.001, longest_timeout = 1e9;

static const char output_schema[] =
    "{\"type\": \"object\", \"properties\": {"
    " \"outcome\": {\"type\": \"string\"}, \"exit_code\": {\"type\": [\"integer\", \"null\"]},"
    " \"stdout\": {\"type\": \"object\", \"properties\": {\"text\": {\"type\": \"string\"}}},"
    " \"stderr\": {\"type\": \"object\", \"properties\": {\"text\": {\"type\": \"string\"}}},"
    " \"summary\": {\"type\": \"string\"}},"
    " \"required\": [\"outcome\", \"exit_code\", \"stdout\", \"stderr\", \"summary\"]}";

/* Adds to OUT those of the members NAMES of FROM that are not null. NAMES ends with NULL. */
static json_t *with_members(json_t *out, const json_t *from, const char *const *names)
{
    for (; *names; names++) {
        json_t *value = json_object_get(from, *names);
        if (value && !json_is_null(value))
            json_object_set(out, *names, value);
    }
    return out;
}

/* 0 for none, which is also what a model means by 0. */
static double timeout_of(const json_t *arguments)
{
    return json_number_value(json_object_get(arguments, "timeout_seconds"));
}

/* Adds to PARAMS, and returns them. */
static json_t *with_input_and_timeout(json_t *params, const json_t *arguments)
{
    with_members(params, arguments, (const char *[]){"stdin", NULL});
    double timeout = timeout_of(arguments);
    if (timeout > 0 && timeout < longest_timeout)
        json_object_set_new(
            params, "limits",
            json_pack("{so}", "wall_time", json_sprintf("%.3fs", MAX(timeout, shortest_timeout))));
    return params;
}

static json_t *translate(const json_t *arguments)
{
    return with_input_and_timeout(json_pack("{s[ssO] sO*}", "argv", "bash", "-c",
                                            json_object_get(arguments, "command"), "cwd",
                                            json_object_get(arguments, "cwd")),
                                  arguments);
}

static json_t *translate_in_session(const json_t *arguments)
{
    return with_input_and_timeout(shell_params(arguments, SHELL_COMMAND), arguments);
}

/* Only the service knows the policy's limit, and it refuses a higher one before anything runs. */
static bool clamp_timeout(json_t *params, const json_t *arguments, const struct rpc_reply *reply)
{
    static const char cause[] = "limits.wall_time:";
    (void)arguments;
    return reply->code == RPC_NOT_PERMITTED && strncmp(reply->reason, cause, strlen(cause)) == 0 &&
           json_object_del(params, "limits") == 0;
}

static void add_timeout(struct buffer *out, double timeout, const json_t *params, const json_t *result)
{
    double ran = json_number_value(json_object_get(json_object_get(result, "usage"), "wall_ms")) / 1000;
    double allowed = strtod(member_text(json_object_get(params, "limits"), "wall_time"), NULL);
    if (timeout > 0 && allowed > timeout - shortest_timeout) {
        buffer_printf(out, " That was your timeout_seconds, %g.", timeout);
        return;
    }
    buffer_printf(out, " The policy allows a command about %.*f s", ran < 10, ran);
    if (timeout > 0)
        buffer_printf(out, ", so your timeout_seconds of %g was lowered to that", timeout);
    buffer_add_text(out, ". Do less in one command.");
}

static json_t *short_stream(const json_t *stream)
{
    AUTO_BUFFER struct buffer text = {0};
    member_add_marked_bytes(&text, stream);
    json_t *brief = json_pack("{so}", "text", text_json_n(buffer_text(&text), text.length, NULL));
    if (member_is_true(stream, "truncated"))
        with_members(brief, stream, (const char *[]){"bytes", "truncated", NULL});
    return brief;
}

/* With the names of tooljail-result(5), and no more than the text says. */
static json_t *short_result(const json_t *result, const char *summary)
{
    json_t *brief =
        json_pack("{sO sO sO so so so}", "outcome", json_object_get(result, "outcome"), "exit_code",
                  json_object_get(result, "exit_code"), "exit_status", json_object_get(result, "exit_status"),
                  "stdout", short_stream(json_object_get(result, "stdout")), "stderr",
                  short_stream(json_object_get(result, "stderr")), "violations", summary_violations(result));
    with_members(brief, result, (const char *[]){"signal", "limit", "error", NULL});
    const json_t *changes = json_object_get(result, "changes");
    if (json_array_size(json_object_get(changes, "files"))) {
        json_object_set(brief, "id", json_object_get(result, "id"));
        json_object_set_new(brief, "changes",
                            with_members(json_object(), changes, (const char *[]){"id", "state", NULL}));
    }
    json_object_set_new(brief, "summary", text_json(summary));
    return brief;
}

/* A host shows a model either the text or the structure, so each is complete. No host shows it `_meta`. */
static json_t *present_with_job(const json_t *arguments, const json_t *params, json_t *result, unsigned job)
{
    AUTO_BUFFER struct buffer output = {0}, summary = {0};
    summary_add_output(&output, result);
    summary_add_outcome(&summary, result);
    if (member_is(result, "limit", "wall_time"))
        add_timeout(&summary, timeout_of(arguments), params, result);
    summary_add_effects(&summary, result);
    if (job)
        buffer_printf(&summary, "\nWhat it started in the background is job %u, for read_job and stop_job.",
                      job);
    json_t *brief = short_result(result, buffer_text(&summary));
    if (job)
        json_object_set_new(brief, "job", json_integer(job));
    return json_pack("{s[o* o] so sb s{sO}}", "content", output.length ? tools_text_block(&output) : NULL,
                     tools_text_block(&summary), "structuredContent", brief, "isError",
                     !tools_succeeded(result), "_meta", "tooljail/result", result);
}

static json_t *present(const json_t *arguments, const json_t *params, json_t *result)
{
    return present_with_job(arguments, params, result, 0);
}

/* Looks for what the command has left: a process, or what one has printed or been refused since. */
static bool look_for_job(struct job_reader *reader, const json_t *arguments, const json_t *result,
                         struct error *err)
{
    (void)err;
    enum outcome outcome = outcome_from_json(result);
    if (!json_object_get(result, "session") || outcome == OUTCOME_NEEDS_APPROVAL || outcome == OUTCOME_LIMIT)
        return false;
    job_init(&reader->job, member_text(result, "id"), member_text(arguments, "command"));
    job_skip_result(&reader->job, result);
    job_reader_start(reader, JOB_READ_UNTIL_QUIET, 0);
    return true;
}

/* What the reader has read is left for read_job. */
static json_t *conclude(struct job_reader *reader, const json_t *arguments, const json_t *params,
                        json_t *result)
{
    unsigned job = job_reader_found_any(reader) ? mcp_session_add_job(reader->session, &reader->job) : 0;
    return present_with_job(arguments, params, result, job);
}

static const struct tool_argument arguments[] = {
    {"command", "string", true, "A command line for bash."},
    {"cwd", "path", false, "Where to start, relative to the workdir."},
    {"stdin", "string", false, "The command's input."},
    {"timeout_seconds", "number", false,
     "End the command after this long, or at the policy's limit if that is sooner."},
    {0},
};

const struct mcp_tool tool_run_command = {
    .name = "run_command",
    .description =
        "Run a shell command in a fresh jail, starting in the workdir. The jail's policy limits the files "
        "and hosts that it can reach, and the result lists what was refused. The next command gets none of "
        "its processes, variables or files in /tmp.",
    .arguments = arguments,
    .output_schema = output_schema,
    .method = "run",
    .translate = translate,
    .revise = clamp_timeout,
    .present = present,
};

const struct mcp_tool tool_run_in_session = {
    .name = "run_command",
    .description =
        "Run a shell command in a jail that lasts. The directory, variables and functions carry over to the "
        "next command, unless this one ends in exec; options, aliases and traps do not. Files in /tmp and "
        "the home stay too. What the command leaves running becomes a job; for a server or a REPL, use "
        "start_job. The jail's policy limits the files and hosts that it can reach, and the result lists "
        "what was refused.",
    .arguments = arguments,
    .output_schema = output_schema,
    .method = "run",
    .translate = translate_in_session,
    .revise = clamp_timeout,
    .present = present,
    .follow = look_for_job,
    .conclude = conclude,
};
