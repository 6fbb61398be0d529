/* tooljail serve, log, mcp and test: each becomes a helper, so that the runner need not load what they need.
 */
#include <errno.h>
#include <unistd.h>

#include "base/helper.h"
#include "cli/cli.h"

static int become(const char *name, int argc, char **argv)
{
    char self[PATH_MAX], helper[PATH_MAX];
    struct error err;
    if (helper_self(self, &err) < 0 || helper_find(helper, name, &err) < 0)
        return cli_fail(&err);
    /* Installed, the helper is not beside this executable, and so is told where that is. */
    AUTO_FREE char **words = memory_alloc(((size_t)argc + 2) * sizeof *words);
    words[0] = self;
    for (int i = 0; i < argc; i++)
        words[i + 1] = argv[i];
    execv(helper, words);
    error_format(&err, errno, "run %s", helper);
    return cli_fail(&err);
}

int command_service(int argc, char **argv)
{
    return become("tooljail-service", argc, argv);
}

int command_mcp(int argc, char **argv)
{
    return become("tooljail-mcp", argc, argv);
}

int command_test(int argc, char **argv)
{
    return become("tooljail-test", argc, argv);
}
