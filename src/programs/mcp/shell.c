/* Wraps a command in shell.bash. */
#include "programs/mcp/shell.h"

#include "lib/base/member.h"

static const char script[] = {
#include "shell_bytes.h"
    0};

/* All on one line, so that bash's messages have the command's own line numbers. */
#define RUN "eval \"$TOOLJAIL_SHELL\"; eval \"$__tooljail_command\""
#define THEN_SAVE "; { __tooljail_status=$?; set +x; } 2>/dev/null; __tooljail_save"

/*
 * The command is in `argv`, for the record, but reaches bash as a variable. This bash outlives the command's
 * last program, so `pkill -f` would otherwise find its own pattern there, and end it.
 */
json_t *shell_params(const json_t *arguments, enum shell_use use)
{
    AUTO_BUFFER struct buffer command = {0};
    const json_t *text = json_object_get(arguments, "command");
    json_t *cwd = json_object_get(arguments, "cwd");
    buffer_add_text(&command, "TOOLJAIL_COMMAND=");
    buffer_add(&command, json_string_value(text), json_string_length(text));
    /* On a dumb terminal, programs print no colors and do not redraw their lines. */
    json_t *argv =
        json_pack("[s s* s% s s s s s* s*]", "env", use == SHELL_TERMINAL_JOB ? "TERM=dumb" : NULL,
                  command.data, command.length, "bash", "-c", use == SHELL_COMMAND ? RUN THEN_SAVE : RUN,
                  "bash", use == SHELL_COMMAND ? "--save" : NULL, cwd ? "--stay" : NULL);
    return json_pack("{so s{ss} sO*}", "argv", argv, "env", "TOOLJAIL_SHELL", script, "cwd", cwd);
}
