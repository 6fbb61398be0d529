/* A private service: its command line, and its socket, which has no name. */
#include "lib/rpc/private_service.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/rpc/socket.h"

int private_service_prepare(struct string_list *command, int *handle, const struct private_service_plan *plan,
                            struct arena *arena, struct error *err)
{
    const char *words[] = {plan->runner, "serve",     "--root",         plan->root,
                           "--state",    plan->state, "--allow-approve"};
    for (size_t i = 0; i < COUNT(words); i++)
        LIST_ADD(arena, command, words[i]);
    if (plan->policies)
        LIST_ADD(arena, command, arena_printf(arena, "--policies=%s", plan->policies));

    unlink(plan->socket);
    AUTO_FD int listener = rpc_listen(plan->socket, 0600, err);
    if (listener < 0)
        return -1;
    fd_close(handle);
    *handle = open(plan->socket, O_PATH | O_CLOEXEC);
    /* The service masks its socket's path in every jail, so a file must exist there. */
    if (*handle < 0 || unlink(plan->socket) < 0 || mknod(plan->socket, S_IFREG | 0600, 0) < 0)
        return error_set(err, errno, "make the service's socket");
    return fd_take(&listener);
}

bool private_service_set_listen_env(void)
{
    char pid[16];
    snprintf(pid, sizeof pid, "%d", getpid());
    return setenv("LISTEN_PID", pid, 1) == 0 && setenv("LISTEN_FDS", "1", 1) == 0;
}

int private_service_connect(int handle, struct error *err)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", handle);
    return rpc_connect(path, err);
}
