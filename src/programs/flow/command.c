/* What the commands of tooljail-flow share. */
#include "programs/flow/command.h"

#include <string.h>

#include "lib/base/path.h"
#include "sandbox/plan/host.h"

int command_parse(void *settings, const struct option_row *rows, char **argv, struct string_list *operands,
                  struct arena *arena, struct error *err)
{
    const char *name = argv[0];
    /* Each round skips its first word: the command's name, and then an operand. */
    for (char **rest; options_parse(settings, rows, argv, &rest, arena, err) == 0; argv = rest) {
        bool ended = rest - 1 > argv && strcmp(rest[-1], "--") == 0;
        for (; ended && *rest; rest++)
            LIST_ADD(arena, operands, *rest);
        if (!*rest)
            return 0;
        LIST_ADD(arena, operands, *rest);
    }
    command_advise(err, name);
    return -1;
}

void command_advise(struct error *err, const char *name)
{
    const struct error original = *err;
    const char *advice = strstr(original.message, "; see tooljail ");
    const char *guess = advice ? strstr(advice, "; did you mean ") : NULL;
    if (advice)
        err->message[advice - original.message] = '\0';
    error_append(err, "see tooljail-flow %s --help%s", name, guess ? guess : "");
}

int command_help(const char *usage, const char *about, const struct option_row *rows)
{
    printf("usage: tooljail-flow %s\n\n%s\n\n", usage, about);
    options_print(stdout, rows);
    return 0;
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
