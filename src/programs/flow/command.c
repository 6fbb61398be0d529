/* What the commands of tooljail-flow share. */
#include "programs/flow/command.h"

#include <string.h>

#include "lib/base/path.h"
#include "sandbox/plan/host.h"

int command_parse(void *settings, const struct command_syntax *syntax, char **argv, bool mixed,
                  struct string_list *operands, struct arena *arena, struct error *err)
{
    /* Each round skips its first word: the command's name, and then an operand. */
    for (char **rest;; argv = rest) {
        int status = options_parse(settings, syntax, argv, &rest, arena, err);
        if (status != 0)
            return status;
        bool ended = !mixed || (rest - 1 > argv && strcmp(rest[-1], "--") == 0);
        for (; ended && *rest; rest++)
            LIST_ADD(arena, operands, *rest);
        if (!*rest)
            return 0;
        LIST_ADD(arena, operands, *rest);
    }
}

const char *command_ledger_path(const char *given, struct arena *arena, struct error *err)
{
    struct caller caller;
    if (caller_identify(&caller, arena, err) < 0)
        return NULL;
    return given ? path_join(arena, caller.cwd, given) : path_join(arena, caller.state, "flow/ledger.db");
}

int command_open_ledger(struct ledger *out, const char *given, enum ledger_access access, struct arena *arena,
                        struct error *err)
{
    char directory[PATH_MAX];
    const char *path = command_ledger_path(given, arena, err);
    if (!path || (access == LEDGER_CREATE && host_make_directories(path_parent(directory, path), err) < 0))
        return -1;
    return ledger_open(out, path, access, err);
}
