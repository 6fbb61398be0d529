/* The tools that a model sees. None has an argument for the policy, the workdir or an approval. */
#include "programs/mcp/tools.h"

#include "programs/mcp/summary.h"

/* Each list ends with NULL. */
static const struct mcp_tool *const *tools_of(bool in_session)
{
    static const struct mcp_tool *const plain[] = {&tool_run_command, &tool_read_file, &tool_write_file,
                                                   &tool_edit_file, NULL};
    static const struct mcp_tool *const of_session[] = {
        &tool_run_in_session, &tool_read_file, &tool_write_file,
        &tool_edit_file,      &tool_start_job, &tool_read_job,
        &tool_write_job,      &tool_stop_job,  NULL};
    return in_session ? of_session : plain;
}

json_t *tools_text_block(const struct buffer *text)
{
    return json_pack("{ss so}", "type", "text", "text", text_json_n(text->data, text->length, NULL));
}

json_t *tools_failure(const char *message)
{
    return json_pack("{s[{ss so}] sb}", "content", "type", "text", "text", text_json(message), "isError",
                     true);
}

bool tools_succeeded(const json_t *result)
{
    return outcome_from_json(result) == OUTCOME_EXITED && member_count(result, "exit_code") == 0;
}

/* A file moves by a jailed call, whose stderr has the cause. The model ran no command that could exit. */
json_t *tools_transfer_failure(const json_t *result)
{
    AUTO_BUFFER struct buffer text = {0};
    member_add_marked_bytes(&text, json_object_get(result, "stderr"));
    if (text.length && outcome_from_json(result) == OUTCOME_EXITED)
        text.length -= text.data[text.length - 1] == '\n';
    else
        summary_add_outcome(&text, result);
    summary_add_effects(&text, result);
    return json_pack("{s[o] sb}", "content", tools_text_block(&text), "isError", true);
}

static json_t *argument_schema(const struct tool_argument *argument, bool in_session)
{
    if (strcmp(argument->type, "path") != 0)
        return json_pack("{ss ss}", "type", argument->type, "description", argument->description);
    const char *more = in_session ? " That is so wherever the shell is. It may also be absolute." : "";
    return json_pack("{ss ss+}", "type", "string", "description", argument->description, more);
}

static json_t *input_schema(const struct mcp_tool *tool, bool in_session)
{
    json_t *properties = json_object(), *required = json_array();
    for (const struct tool_argument *argument = tool->arguments; argument->name; argument++) {
        json_object_set_new(properties, argument->name, argument_schema(argument, in_session));
        if (argument->required)
            json_array_append_new(required, json_string(argument->name));
    }
    return json_pack("{ss so so sb}", "type", "object", "properties", properties, "required", required,
                     "additionalProperties", false);
}

json_t *tools_list(bool in_session)
{
    json_t *list = json_array();
    for (const struct mcp_tool *const *at = tools_of(in_session); *at; at++) {
        const struct mcp_tool *tool = *at;
        const char *description = tool->description;
        if (in_session && tool->session_description)
            description = tool->session_description;
        json_array_append_new(
            list, json_pack("{ss ss so so* s{sb}}", "name", tool->name, "description", description,
                            "inputSchema", input_schema(tool, in_session), "outputSchema",
                            tool->output_schema ? json_loads(tool->output_schema, 0, NULL) : NULL,
                            "annotations", "readOnlyHint", tool->read_only));
    }
    return list;
}

const struct mcp_tool *tools_find(const json_t *params, bool in_session)
{
    for (const struct mcp_tool *const *at = tools_of(in_session); *at; at++)
        if (member_is(params, "name", (*at)->name))
            return *at;
    return NULL;
}

static bool has_argument(const struct mcp_tool *tool, const char *name)
{
    for (const struct tool_argument *argument = tool->arguments; argument->name; argument++)
        if (strcmp(argument->name, name) == 0)
            return true;
    return false;
}

/* What VALUE should have been, or NULL if it is that. */
static const char *mismatch(const json_t *value, const char *type)
{
    if (strcmp(type, "string") == 0 || strcmp(type, "path") == 0)
        return json_is_string(value) ? NULL : "a string";
    if (strcmp(type, "boolean") == 0)
        return json_is_boolean(value) ? NULL : "true or false";
    return json_is_number(value) && json_number_value(value) >= 0 ? NULL : "a number that is not negative";
}

int tools_check_arguments(const struct mcp_tool *tool, json_t *arguments, struct error *err)
{
    for (void *at = json_object_iter(arguments); at; at = json_object_iter_next(arguments, at))
        if (!has_argument(tool, json_object_iter_key(at)))
            return error_set(err, 0, "%s has no argument '%.80s'; leave it out", tool->name,
                             json_object_iter_key(at));
    for (const struct tool_argument *argument = tool->arguments; argument->name; argument++) {
        const json_t *value = json_object_get(arguments, argument->name);
        if (!value && argument->required)
            return error_set(err, 0, "%s needs the argument '%s'", tool->name, argument->name);
        if (value && mismatch(value, argument->type))
            return error_set(err, 0, "'%s' must be %s", argument->name, mismatch(value, argument->type));
    }
    return tool->check ? tool->check(arguments, err) : 0;
}
