/* Keeps one supervisor forked ahead of the next call, and reaps those that are exiting. */
#include "programs/service/spare.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "lib/base/fd.h"

static int start(struct spares *spares, struct error *err)
{
    pid_t pid = child_fork(supervise, &spares->worker, &spares->socket, err);
    spares->waiting = pid < 0 ? 0 : pid;
    return pid < 0 ? -1 : 0;
}

int spares_assign(struct spares *spares, struct service_child *child, const struct policy *policy, int task,
                  struct error *err)
{
    struct prepared_jail_settings settings = prepared_jail_settings_of(policy);
    /* A spare's socket becomes readable only at its death. One that needed a cgroup may have left the
     * service's unit to get it. */
    if (spares->waiting && (poll(&(struct pollfd){spares->socket, POLLIN, 0}, 1, 0) != 0 ||
                            spares->worker.expected.requires_cgroup != settings.requires_cgroup))
        spares_discard(spares);
    spares->worker.expected = settings;
    if (!spares->waiting && start(spares, err) < 0)
        return -1;
    int status = child_adopt(child, spares->events, spares->waiting, spares->socket, task, err);
    /* It has died since the poll, and so never got the task. */
    if (status < 0 && (err->code == EPIPE || err->code == ECONNRESET)) {
        if (start(spares, err) < 0)
            return -1;
        status = child_adopt(child, spares->events, spares->waiting, spares->socket, task, err);
    }
    struct error ignored; /* The next call tries again. */
    start(spares, &ignored);
    return status;
}

void spares_discard(struct spares *spares)
{
    if (spares->waiting)
        fd_close(&spares->socket);
    spares_reap_later(spares, spares->waiting);
    spares->waiting = 0;
}

void spares_reap_later(struct spares *spares, pid_t pid)
{
    if (!pid || waitpid(pid, NULL, WNOHANG) != 0)
        return;
    spares->exiting = memory_resize(spares->exiting, (spares->exiting_count + 1) * sizeof pid);
    spares->exiting[spares->exiting_count++] = pid;
}

void spares_reap(struct spares *spares, int options)
{
    for (size_t i = spares->exiting_count; i-- > 0;)
        if (waitpid(spares->exiting[i], NULL, options) != 0)
            spares->exiting[i] = spares->exiting[--spares->exiting_count];
}

void spares_end(struct spares *spares)
{
    spares_discard(spares);
    spares_reap(spares, 0);
    free(spares->exiting);
}
