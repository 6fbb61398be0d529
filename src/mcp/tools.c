/* The tools that a model sees. None has an argument for the policy, the workdir or an approval. */
#include "mcp/tools.h"

#include <string.h>

#include "base/memory.h"
#include "mcp/summary.h"
#include "schemas/schemas.h"
#include "wire/wire.h"

enum {
    READ_BYTES = 256 << 10
};

struct tool_argument {
    const char *name, *type; /* "string", or "number" for one that is not negative */
    bool required;
    const char *description;
};

static json_t *text_block(const struct buffer *text)
{
    return json_pack("{ss so}", "type", "text", "text", text_json_n(text->data, text->length, NULL));
}

json_t *tools_failure(const char *message)
{
    return json_pack("{s[{ss so}] sb}", "content", "type", "text", "text", text_json(message), "isError",
                     true);
}

static bool succeeded(const json_t *result)
{
    return wire_text_is(result, "outcome", "exited") && wire_count(result, "exit_code") == 0;
}

/* A file moves by a jailed call, whose stderr has the cause. */
static json_t *transfer_failure(const json_t *result)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_text(&text, wire_text(json_object_get(result, "stderr"), "text"));
    summary_add(&text, result);
    return tools_failure(buffer_text(&text));
}

static json_t *run_schema(void)
{
    json_t *schema = schemas_result();
    json_object_set_new(json_object_get(schema, "properties"), "summary",
                        json_pack("{ss}", "type", "string"));
    return schema;
}

static json_t *run_translate(const json_t *arguments)
{
    json_t *timeout = json_object_get(arguments, "timeout_seconds");
    return json_pack(
        "{s[ssO] sO* sO* so*}", "argv", "bash", "-c", json_object_get(arguments, "command"), "cwd",
        json_object_get(arguments, "cwd"), "stdin", json_object_get(arguments, "stdin"), "limits",
        timeout ? json_pack("{so}", "wall_time", json_sprintf("%.3fs", json_number_value(timeout))) : NULL);
}

/* Some hosts show a model only the text, and others only the structure, so the summary is in both. */
static json_t *run_present(const json_t *arguments, json_t *result)
{
    (void)arguments;
    AUTO_BUFFER struct buffer output = {0}, summary = {0};
    summary_add_output(&output, result);
    summary_add(&summary, result);
    json_object_set_new(result, "summary", text_json(buffer_text(&summary)));
    return json_pack("{s[o* o] sO sb}", "content", output.length ? text_block(&output) : NULL,
                     text_block(&summary), "structuredContent", result, "isError", !succeeded(result));
}

static json_t *read_schema(void)
{
    return json_pack("{ss s{s{ss} s{ss} s{ss} s{ss}} s[ss]}", "type", "object", "properties", "text", "type",
                     "string", "base64", "type", "string", "bytes", "type", "integer", "next_offset", "type",
                     "integer", "required", "text", "bytes");
}

static json_t *read_translate(const json_t *arguments)
{
    return json_pack("{sO}", "path", json_object_get(arguments, "path"));
}

static json_t *read_present(const json_t *arguments, json_t *result)
{
    if (!succeeded(result))
        return transfer_failure(result);
    AUTO_BUFFER struct buffer file = {0}, note = {0};
    wire_add_bytes(&file, result);
    double offset = json_number_value(json_object_get(arguments, "offset"));
    size_t start = offset < (double)file.length ? (size_t)offset : file.length;
    size_t end = file.length - start > READ_BYTES ? start + READ_BYTES : file.length;
    /* A cut inside a character would spoil both parts. */
    for (int back = 0; back < 3 && end < file.length && (file.data[end] & 0xc0) == 0x80; back++)
        end--;
    json_t *part = wire_bytes(buffer_text(&file) + start, end - start), *text = json_object_get(part, "text");
    json_object_update_new(part, json_pack("{sI so*}", "bytes", (json_int_t)file.length, "next_offset",
                                           end < file.length ? json_integer((json_int_t)end) : NULL));
    if (json_object_get(part, "base64"))
        buffer_add_text(&note, "This is not UTF-8, so some bytes are shown as U+FFFD. ");
    if (end < file.length)
        buffer_printf(&note, "The file has %zu bytes; read on with offset %zu.", file.length, end);
    return json_pack("{s[{ss sO} o*] so}", "content", "type", "text", "text", text,
                     note.length ? text_block(&note) : NULL, "structuredContent", part);
}

static json_t *write_schema(void)
{
    return json_pack("{ss s{s{ss}} s[s]}", "type", "object", "properties", "bytes", "type", "integer",
                     "required", "bytes");
}

static json_t *write_translate(const json_t *arguments)
{
    const json_t *text = json_object_get(arguments, "text");
    return json_pack("{sO so}", "path", json_object_get(arguments, "path"), "base64",
                     text_base64(json_string_value(text), json_string_length(text)));
}

static json_t *write_present(const json_t *arguments, json_t *result)
{
    if (!succeeded(result))
        return transfer_failure(result);
    size_t length = json_string_length(json_object_get(arguments, "text"));
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "Wrote %zu bytes.", length);
    summary_add_effects(&text, result);
    return json_pack("{s[o] s{sI}}", "content", text_block(&text), "structuredContent", "bytes",
                     (json_int_t)length);
}

static const struct tool_argument run_arguments[] = {
    {"command", "string", true, "A command line for bash."},
    {"cwd", "string", false, "Where to start, relative to the workdir."},
    {"stdin", "string", false, "The command's input."},
    {"timeout_seconds", "number", false,
     "End the command after this long. It cannot exceed the policy's limit."},
    {0},
};

static const struct tool_argument read_arguments[] = {
    {"path", "string", true, "Relative to the workdir."},
    {"offset", "number", false, "The byte to start at."},
    {0},
};

static const struct tool_argument write_arguments[] = {
    {"path", "string", true, "Relative to the workdir."},
    {"text", "string", true, "The whole new content."},
    {0},
};

static const struct tool tools[] = {
    {"run_command",
     "Run a shell command in a fresh jail, starting in the workdir. The jail's policy limits the files and "
     "hosts that it can reach, and the result lists what was refused. No process, variable or file in /tmp "
     "outlives the command.",
     run_arguments, run_schema, false, "run", run_translate, run_present},
    {"read_file", "Read a file in the workdir, 256 KiB at a time, under the jail's policy.", read_arguments,
     read_schema, true, "get_file", read_translate, read_present},
    {"write_file", "Create or replace a file in the workdir, under the jail's policy.", write_arguments,
     write_schema, false, "put_file", write_translate, write_present},
};

static json_t *input_schema(const struct tool *tool)
{
    json_t *properties = json_object(), *required = json_array();
    for (const struct tool_argument *argument = tool->arguments; argument->name; argument++) {
        json_object_set_new(
            properties, argument->name,
            json_pack("{ss ss}", "type", argument->type, "description", argument->description));
        if (argument->required)
            json_array_append_new(required, json_string(argument->name));
    }
    return json_pack("{ss so so sb}", "type", "object", "properties", properties, "required", required,
                     "additionalProperties", false);
}

json_t *tools_list(void)
{
    json_t *list = json_array();
    for (const struct tool *tool = tools; tool < tools + COUNT(tools); tool++)
        json_array_append_new(list, json_pack("{ss ss so so s{sb}}", "name", tool->name, "description",
                                              tool->description, "inputSchema", input_schema(tool),
                                              "outputSchema", tool->output_schema(), "annotations",
                                              "readOnlyHint", tool->read_only));
    return list;
}

const struct tool *tools_find(const json_t *params)
{
    for (size_t i = 0; i < COUNT(tools); i++)
        if (wire_text_is(params, "name", tools[i].name))
            return &tools[i];
    return NULL;
}

static bool has_argument(const struct tool *tool, const char *name)
{
    for (const struct tool_argument *argument = tool->arguments; argument->name; argument++)
        if (strcmp(argument->name, name) == 0)
            return true;
    return false;
}

int tools_check_arguments(const struct tool *tool, json_t *arguments, struct error *err)
{
    for (void *at = json_object_iter(arguments); at; at = json_object_iter_next(arguments, at))
        if (!has_argument(tool, json_object_iter_key(at)))
            return error_set(err, 0, "%s has no argument '%.80s'; leave it out", tool->name,
                             json_object_iter_key(at));
    for (const struct tool_argument *argument = tool->arguments; argument->name; argument++) {
        const json_t *value = json_object_get(arguments, argument->name);
        bool is_text = strcmp(argument->type, "string") == 0;
        if (!value && argument->required)
            return error_set(err, 0, "%s needs the argument '%s'", tool->name, argument->name);
        if (value &&
            (is_text ? !json_is_string(value) : !json_is_number(value) || json_number_value(value) < 0))
            return error_set(err, 0, "'%s' must be a %s", argument->name,
                             is_text ? "string" : "number that is not negative");
    }
    return 0;
}
