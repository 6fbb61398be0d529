/* tooljail-service: executed by `tooljail serve` and `tooljail log`, so that the runner loads no SQLite. */
#include <stdlib.h>
#include <string.h>

#include "lib/base/helper.h"
#include "lib/cmdline/cli.h"
#include "lib/result/result.h"
#include "programs/service/commands.h"

int main(int argc, char **argv)
{
    const char *tunables = getenv("GLIBC_TUNABLES");
    if (tunables && strcmp(tunables, HELPER_SERVICE_TUNABLES) == 0)
        unsetenv("GLIBC_TUNABLES");
    if (argc > 1 && argv[0][0] == '/' && strcmp(argv[1], "serve") == 0)
        return service_command_serve(argv[0], argv + 1);
    if (argc > 1 && strcmp(argv[1], "log") == 0)
        return service_command_log(argv + 1);
    cli_print("this program is started by tooljail serve and tooljail log");
    return STATUS_REFUSED;
}
