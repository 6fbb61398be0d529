/* The tools write_file and edit_file. Each is one put_file, so nothing can come between two steps of it. */
#include <stdlib.h>

#include "programs/mcp/summary.h"
#include "programs/mcp/tools.h"

#define SCHEMA_WITH(count)                                                                                   \
    "{\"type\": \"object\", \"properties\": {\"" count "\": {\"type\": \"integer\"},"                        \
    " \"summary\": {\"type\": \"string\"}}, \"required\": [\"" count "\"]}"

static json_t *encoded(const json_t *arguments, const char *name)
{
    const json_t *text = json_object_get(arguments, name);
    return text_base64(json_string_value(text), json_string_length(text));
}

/* TEXT says the COUNT. The structure repeats it only if there is more to say, as of a pending change. */
static json_t *present_count(struct buffer *text, const char *name, json_int_t count, const json_t *result)
{
    size_t plain = text->length;
    summary_add_effects(text, result);
    json_t *structure = json_pack("{sI}", name, count);
    if (text->length > plain)
        json_object_set_new(structure, "summary", text_json(text->data));
    return json_pack("{s[o] so}", "content", tools_text_block(text), "structuredContent", structure);
}

static json_t *write_translate(const json_t *arguments)
{
    return json_pack("{sO so}", "path", json_object_get(arguments, "path"), "base64",
                     encoded(arguments, "text"));
}

static json_t *write_present(const json_t *arguments, const json_t *params, json_t *result)
{
    (void)params;
    if (!tools_succeeded(result))
        return tools_transfer_failure(result);
    size_t length = json_string_length(json_object_get(arguments, "text"));
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "Wrote %zu bytes.", length);
    return present_count(&text, "bytes", (json_int_t)length, result);
}

static int edit_check(const json_t *arguments, struct error *err)
{
    const json_t *old = json_object_get(arguments, "old_text");
    if (!json_string_length(old))
        return error_set(err, 0, "old_text is empty; to create or replace a whole file, use write_file");
    if (json_equal(old, json_object_get(arguments, "new_text")))
        return error_set(err, 0, "old_text and new_text are the same, so there is nothing to change");
    return 0;
}

static json_t *edit_translate(const json_t *arguments)
{
    return json_pack("{sO so so sO*}", "path", json_object_get(arguments, "path"), "old_base64",
                     encoded(arguments, "old_text"), "base64", encoded(arguments, "new_text"), "replace_all",
                     json_object_get(arguments, "replace_all"));
}

static json_t *edit_present(const json_t *arguments, const json_t *params, json_t *result)
{
    (void)params;
    if (!tools_succeeded(result))
        return tools_transfer_failure(result);
    json_int_t count = 1;
    if (member_is_true(arguments, "replace_all"))
        count = strtoll(member_text(json_object_get(result, "stdout"), "text"), NULL, 10);
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "Replaced the text in %lld place%s.", count, count == 1 ? "" : "s");
    return present_count(&text, "replacements", count, result);
}

static const struct tool_argument write_arguments[] = {
    {"path", "path", true, "Relative to the workdir."},
    {"text", "string", true, "The whole new content."},
    {0},
};

static const struct tool_argument edit_arguments[] = {
    {"path", "path", true, "Relative to the workdir."},
    {"old_text", "string", true,
     "Exactly as it is in the file, with enough around it to be there only once."},
    {"new_text", "string", true, "What takes its place."},
    {"replace_all", "boolean", false, "Replace it wherever it is."},
    {0},
};

const struct mcp_tool tool_write_file = {
    .name = "write_file",
    .description = "Create or replace a file in the workdir, under the jail's policy.",
    .session_description = "Create or replace a file, wherever a command could.",
    .arguments = write_arguments,
    .output_schema = SCHEMA_WITH("bytes"),
    .method = "put_file",
    .translate = write_translate,
    .present = write_present,
};

const struct mcp_tool tool_edit_file = {
    .name = "edit_file",
    .description =
        "Replace an exact text in a file in the workdir, under the jail's policy. The rest of the file "
        "stays as it is, and so do its line endings.",
    .session_description = "Replace an exact text in a file, wherever a command could. The rest of the file "
                           "stays as it is, and so do its line endings.",
    .arguments = edit_arguments,
    .output_schema = SCHEMA_WITH("replacements"),
    .check = edit_check,
    .method = "put_file",
    .translate = edit_translate,
    .present = edit_present,
};
