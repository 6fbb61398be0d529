/* Notes the project's scripts that the tool runs. getenv(3) is no system call, so they are the evidence of
 * it. */
#include <fcntl.h>
#include <string.h>

#include "lib/base/path.h"
#include "sandbox/monitor/clients.h"
#include "sandbox/monitor/tracee.h"
#include "sandbox/plan/scripts.h"

enum {
    MOST_SCRIPTS = 500,
    MOST_ARGUMENTS = 8
};

/* The first operand of an interpreter, as an absolute path; or NULL. */
static const char *script_argument(struct arena *arena, const struct trapped_call *trapped)
{
    char word[PATH_MAX], directory[PATH_MAX];
    uint64_t argv = trapped_argument(trapped, trapped->call->path + 1U), address;
    for (size_t i = 1; i < MOST_ARGUMENTS; i++) {
        if (!tracee_read(trapped->tid, argv + i * sizeof address, &address, sizeof address) ||
            !tracee_read_path(trapped->tid, address, word) || strcmp(word, "-c") == 0)
            return NULL;
        if (word[0] != '-')
            return tracee_fd_path(trapped->tid, AT_FDCWD, directory) ? path_join(arena, directory, word)
                                                                     : NULL;
    }
    return NULL;
}

/* Under the tripwire no open of it is seen, nor what it imports. See scripts_may_run. */
static const char *executed_script(struct arena *arena, const struct trapped_call *trapped)
{
    const char *path = trapped->decoded->accesses[0].path;
    return command_is_interpreter(path_name(path)) ? script_argument(arena, trapped) : path;
}

struct notify_reply scripts_handle(void *owner, const struct trapped_call *trapped)
{
    struct observer *observer = owner;
    const struct access *access = trapped->decoded->accesses;
    if (!watch_traps_reads(observer->level) || observer->scripts_seen == MOST_SCRIPTS ||
        !trapped->decoded->access_count)
        return notify_not_mine;
    AUTO_ARENA struct arena arena = {0};
    bool is_executed = observer->hears_reads && access->kind == ACCESS_EXEC;
    const char *path = access->kind == ACCESS_READ ? access->path : NULL;
    if (is_executed)
        path = executed_script(&arena, trapped);
    if (!path || !scripts_is_own(trapped->files->plan, path))
        return notify_not_mine;
    finding_set(trapped->finding, BOUNDARY_FILESYSTEM, is_executed ? "exec" : "read", path, "", "");
    trapped->finding->kind = FINDING_SCRIPT;
    observer->scripts_seen++;
    return notify_logged(notify_not_mine);
}
