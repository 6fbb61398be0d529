/* tooljail serve, log, mcp and test: each becomes a helper, so that the runner loads none of it. */
#include <errno.h>
#include <unistd.h>

#include "lib/base/helper.h"
#include "lib/cmdline/cli.h"
#include "programs/tooljail/commands.h"

static int become(const char *name, char **argv)
{
    char self[PATH_MAX], helper[PATH_MAX];
    struct error err;
    if (helper_self(self, &err) < 0 || helper_find(helper, name, &err) < 0)
        return cli_fail(&err);
    /* Installed, the helper is not beside this executable, and so is told where that is. */
    AUTO_ARENA struct arena arena = {0};
    struct string_list words = {0};
    LIST_ADD(&arena, &words, self);
    do
        LIST_ADD(&arena, &words, *argv);
    while (*argv++);
    execv(helper, (char **)words.items);
    error_format(&err, errno, "run %s", helper);
    error_append(&err, "install tooljail again");
    return cli_fail(&err);
}

int command_service(char **argv)
{
    return become("tooljail-service", argv);
}

int command_mcp(char **argv)
{
    return become("tooljail-mcp", argv);
}

int command_test(char **argv)
{
    return become("tooljail-test", argv);
}
