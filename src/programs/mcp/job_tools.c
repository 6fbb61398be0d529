/* The tools start_job, read_job, write_job and stop_job. Each ends with a read of the job. */
#include <signal.h>
#include <sys/param.h>

#include "programs/mcp/shell.h"
#include "programs/mcp/summary.h"
#include "programs/mcp/tools.h"

enum {
    DEFAULT_WAIT_SECONDS = 2,
    LONGEST_WAIT_SECONDS = 600,
    STOP_SECONDS = 10, /* SIGKILL follows SIGTERM after one */
    INPUT_BYTES = 256 << 10,
    TERMINAL_ROWS = 50,
    TERMINAL_COLUMNS = 200
};

static const char output_schema[] =
    "{\"type\": \"object\", \"properties\": {\"job\": {\"type\": \"integer\"}, \"running\": {\"type\": "
    "\"boolean\"},"
    " \"output\": {\"type\": \"string\"}, \"exit_code\": {\"type\": [\"integer\", \"null\"]},"
    " \"summary\": {\"type\": \"string\"}}, \"required\": [\"running\", \"output\", \"summary\"]}";

static void start_reading(struct job_reader *reader, const json_t *arguments)
{
    const json_t *given = json_object_get(arguments, "wait_seconds");
    double seconds = given ? json_number_value(given) : DEFAULT_WAIT_SECONDS;
    job_reader_start(reader, JOB_READ_UNTIL_QUIET, MIN(seconds, LONGEST_WAIT_SECONDS));
}

/* A terminal ends each line with CR LF. */
static void add_output(struct buffer *out, const struct job_reader *reader)
{
    for (size_t i = 0; i < OUTPUT_STREAMS; i++) {
        const struct buffer *text = &reader->outputs[i].text;
        if (text->length && !reader->job.has_input)
            buffer_printf(out, "%s%s:\n", out->length && out->data[out->length - 1] != '\n' ? "\n" : "",
                          output_names[i]);
        for (size_t at = 0; at < text->length; at++)
            if (!reader->job.has_terminal || text->data[at] != '\r' || text->data[at + 1] != '\n')
                buffer_add(out, text->data + at, 1);
    }
}

static bool is_running(const struct job_reader *reader)
{
    return reader->status &&
           (!member_is(reader->status, "state", "done") || member_is_true(reader->status, "alive"));
}

/* RESULT is the job's own, or NULL. */
static void add_state(struct buffer *out, const struct job_reader *reader, const json_t *result)
{
    const char *state = is_running(reader) ? "is running" : "has ended";
    if (result && is_running(reader))
        state = "has ended, but what it started in the background is running";
    buffer_printf(out, "Job %u %s.", reader->job.number, state);
    if (result) {
        buffer_add_text(out, " ");
        summary_add_outcome(out, result);
    }
    if (!is_running(reader) && !job_reader_saw_end(reader) && !reader->failure.length)
        buffer_add_text(out, " Read it once more, for the last of its output.");
    if (reader->failure.length)
        buffer_printf(out, "\nError: %s", reader->failure.data);
}

/* From here on, what was read is not new. */
static void commit(struct job_reader *reader)
{
    struct mcp_job *listed = mcp_session_job(reader->session, reader->job.number);
    for (size_t i = 0; listed && i < OUTPUT_STREAMS; i++)
        listed->offsets[i] = MAX(listed->offsets[i], reader->outputs[i].offset);
    if (job_reader_saw_end(reader) || (reader->failure.length && reader->status && !is_running(reader)))
        mcp_session_drop_job(reader->session, reader->job.number);
}

/* As for run_command, the text and the structure are each complete. NOTE may be NULL. */
static json_t *present_read(struct job_reader *reader, const char *note, bool is_error)
{
    const json_t *result = json_object_get(reader->status, "result");
    if (!reader->job.has_input || !json_is_object(result))
        result = NULL;
    AUTO_BUFFER struct buffer output = {0}, summary = {0};
    AUTO_JSON json_t *news = job_news(&reader->job, reader->status, true);
    add_output(&output, reader);
    add_state(&summary, reader, result);
    if (note)
        buffer_printf(&summary, "\n%s", note);
    summary_add_effects(&summary, news);
    commit(reader);
    json_t *structure =
        json_pack("{si sb so sO* so}", "job", reader->job.number, "running", is_running(reader), "output",
                  text_json_n(buffer_text(&output), output.length, NULL), "exit_code",
                  json_object_get(result, "exit_code"), "summary", text_json(summary.data));
    return json_pack("{s[o* o] so sb}", "content", output.length ? tools_text_block(&output) : NULL,
                     tools_text_block(&summary), "structuredContent", structure, "isError",
                     is_error || reader->failure.length);
}

static json_t *conclude(struct job_reader *reader, const json_t *arguments, const json_t *params,
                        json_t *result)
{
    (void)arguments, (void)params, (void)result;
    return present_read(reader, NULL, false);
}

static json_t *start_translate(const json_t *arguments)
{
    bool has_terminal = member_is_true(arguments, "terminal");
    json_t *params = shell_params(arguments, has_terminal ? SHELL_TERMINAL_JOB : SHELL_JOB);
    json_object_update_new(params, json_pack("{sb sb}", "background", true, "open_stdin", true));
    if (has_terminal)
        json_object_set_new(params, "tty",
                            json_pack("{si si}", "rows", TERMINAL_ROWS, "columns", TERMINAL_COLUMNS));
    else
        json_object_set_new(params, "join_stderr", json_true());
    return params;
}

static bool start_follow(struct job_reader *reader, const json_t *arguments, const json_t *result,
                         struct error *err)
{
    (void)err;
    job_init(&reader->job, member_text(result, "id"), member_text(arguments, "command"));
    reader->job.has_input = true;
    reader->job.has_terminal = member_is_true(arguments, "terminal");
    start_reading(reader, arguments);
    return true;
}

static json_t *start_conclude(struct job_reader *reader, const json_t *arguments, const json_t *params,
                              json_t *result)
{
    (void)arguments, (void)params, (void)result;
    const json_t *own = json_object_get(reader->status, "result");
    mcp_session_add_job(reader->session, &reader->job);
    return present_read(reader, NULL, json_is_object(own) && !tools_succeeded(own));
}

static bool choose_job(struct job_reader *reader, const json_t *arguments, struct error *err)
{
    const struct mcp_job *job = mcp_session_find_job(reader->session, arguments, err);
    if (job)
        job_copy(&reader->job, job);
    return job;
}

static bool read_follow(struct job_reader *reader, const json_t *arguments, const json_t *result,
                        struct error *err)
{
    (void)result;
    if (!choose_job(reader, arguments, err))
        return false;
    start_reading(reader, arguments);
    return true;
}

static int write_check(const json_t *arguments, struct error *err)
{
    size_t length = json_string_length(json_object_get(arguments, "text"));
    if (length > INPUT_BYTES)
        return error_set(err, 0, "one write takes up to %d KiB; write the text in parts", INPUT_BYTES >> 10);
    if ((length || member_is_true(arguments, "eof")) == member_is_true(arguments, "interrupt"))
        return error_set(err, 0, "write_job takes either text, eof or both; or else interrupt");
    return 0;
}

/* The length of what a terminal echoes for TEXT: the same, with a CR before each newline. */
static size_t echo_length(const char *text)
{
    size_t length = 0;
    for (; *text; text++)
        length += *text == '\n' ? 2 : 1;
    return length;
}

static bool write_follow(struct job_reader *reader, const json_t *arguments, const json_t *result,
                         struct error *err)
{
    (void)result;
    if (!choose_job(reader, arguments, err))
        return false;
    if (member_is_true(arguments, "interrupt")) {
        job_reader_act(reader, "signal", json_pack("{si}", "signal", SIGINT));
    } else if (reader->job.has_input) {
        job_reader_act(reader, "write_stdin",
                       json_pack("{sO* sb}", "text", json_object_get(arguments, "text"), "eof",
                                 member_is_true(arguments, "eof")));
        reader->echo = reader->job.has_terminal ? echo_length(member_text(arguments, "text")) : 0;
    } else {
        error_format(err, 0, "Job %u takes no input; only one from start_job does.", reader->job.number);
        return false;
    }
    start_reading(reader, arguments);
    return true;
}

static json_t *write_conclude(struct job_reader *reader, const json_t *arguments, const json_t *params,
                              json_t *result)
{
    (void)params, (void)result;
    const json_t *answer = reader->action_result;
    if (reader->action_is_pending && !member_is_true(arguments, "interrupt"))
        return present_read(
            reader,
            "It has not read all of this input yet. The rest waits for it, and until then it takes no more.",
            false);
    if (json_is_false(json_object_get(answer, "open")) && !member_is_true(arguments, "eof"))
        return present_read(reader, "Its input is closed, so it may not have got this text.", true);
    return present_read(reader, NULL, false);
}

static bool stop_follow(struct job_reader *reader, const json_t *arguments, const json_t *result,
                        struct error *err)
{
    (void)result;
    if (!choose_job(reader, arguments, err))
        return false;
    job_reader_act(reader, "cancel", json_object());
    job_reader_start(reader, JOB_READ_UNTIL_END, STOP_SECONDS);
    return true;
}

/* clang-format off */
#define JOB_ARGUMENT {"job", "number", true, "The job's number."}
#define WAIT_ARGUMENT {"wait_seconds", "number", false, "The longest to wait for output; 2 by default, and up to 600."}
/* clang-format on */

static const struct tool_argument start_arguments[] = {
    {"command", "string", true, "A command line for bash, with no & at its end."},
    {"cwd", "path", false, "Where to start, relative to the workdir."},
    {"terminal", "boolean", false,
     "Run it on a terminal, as a REPL needs. Programs then also print at once."},
    WAIT_ARGUMENT,
    {0},
};

static const struct tool_argument read_arguments[] = {JOB_ARGUMENT, WAIT_ARGUMENT, {0}};

static const struct tool_argument write_arguments[] = {
    JOB_ARGUMENT,
    {"text", "string", false, "Written exactly as it is, so end a line with a newline."},
    {"eof", "boolean", false, "Then end its input, as Ctrl-D does."},
    {"interrupt", "boolean", false, "Instead of writing, send SIGINT, as Ctrl-C does."},
    WAIT_ARGUMENT,
    {0},
};

static const struct tool_argument stop_arguments[] = {JOB_ARGUMENT, {0}};

const struct mcp_tool tool_start_job = {
    .name = "start_job",
    .description =
        "Start a command in the background, such as a server, a REPL or a long build, and get its number "
        "and its first output. It starts with the shell's directory and variables, and does not change "
        "them. Later commands reach its ports at localhost.",
    .arguments = start_arguments,
    .output_schema = output_schema,
    .method = "run",
    .translate = start_translate,
    .follow = start_follow,
    .conclude = start_conclude,
    .asks_first = true,
};

const struct mcp_tool tool_read_job = {
    .name = "read_job",
    .description =
        "Get what a job has printed or been refused since you last heard of it, and whether it has ended. "
        "It returns when output has come and paused. Of over 32 KiB, the middle is left out.",
    .arguments = read_arguments,
    .output_schema = output_schema,
    .read_only = true,
    .follow = read_follow,
    .conclude = conclude,
};

const struct mcp_tool tool_write_job = {
    .name = "write_job",
    .description = "Write to a job's input, or interrupt it, and then read it as read_job does.",
    .arguments = write_arguments,
    .output_schema = output_schema,
    .check = write_check,
    .follow = write_follow,
    .conclude = write_conclude,
    .asks_first = true,
};

const struct mcp_tool tool_stop_job = {
    .name = "stop_job",
    .description =
        "End a job and all that it started, with SIGTERM and a second later SIGKILL, and get its last "
        "output.",
    .arguments = stop_arguments,
    .output_schema = output_schema,
    .follow = stop_follow,
    .conclude = conclude,
};
