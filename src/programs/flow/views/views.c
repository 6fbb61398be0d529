/* What the commands that only read the ledger share. */
#include "programs/flow/views/views.h"

#include <errno.h>
#include <unistd.h>

#include "lib/base/fd.h"

static int run_view(const struct view_command *command, struct view *view, char **argv, struct error *err)
{
    struct string_list ids = {0};
    const struct command_syntax syntax = {"tooljail-flow", command->usage, command->about, command->rows};
    int parsed = command_parse(&view->settings, &syntax, argv, true, &ids, &view->arena, err);
    if (parsed != 0)
        return parsed < 0 ? -1 : 0;
    if (ids.count != command->run_count)
        return error_set(err, 0, "usage: tooljail-flow %s", command->usage);
    if (command_open_ledger(&view->ledger, view->settings.ledger, LEDGER_READ, &view->arena, err) < 0)
        return err->code == ENOENT
                   ? error_advise(err, "tooljail-flow run makes one, and --ledger names another")
                   : -1;
    for (size_t i = 0; i < ids.count; i++)
        if (ledger_run_load(&view->runs[i], &view->ledger, ids.items[i], err) < 0)
            return -1;
    int status = command->render(view, err);
    /* A reader such as head(1) may close the pipe early. */
    if (status >= 0 && fd_write_all(STDOUT_FILENO, view->out.data, view->out.length) < 0 && errno != EPIPE)
        return error_set(err, errno, "write the output");
    return status;
}

int view_main(const struct view_command *command, char **argv)
{
    struct view view = {0};
    struct error err;
    int status = run_view(command, &view, argv, &err);
    for (size_t i = 0; i < COUNT(view.runs); i++)
        ledger_run_free(&view.runs[i]);
    ledger_close(&view.ledger);
    buffer_free(&view.out);
    arena_free(&view.arena);
    return status < 0 ? cli_fail(&err) : status;
}
