/* Supervisors with no call. */
#include "programs/service/spare.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "lib/base/fd.h"

static int start(struct spares *spares, struct error *err)
{
    pid_t pid = child_fork(supervise, &spares->commission, &spares->line, err);
    spares->waiting = pid < 0 ? 0 : pid;
    return pid < 0 ? -1 : 0;
}

int spares_employ(struct spares *spares, struct child *child, const struct policy *policy, int task,
                  struct error *err)
{
    struct site_terms terms = site_terms_of(policy);
    /* A spare says nothing, unless by its death. One that needed a cgroup may have left the service's unit
     * for it. */
    if (spares->waiting && (poll(&(struct pollfd){spares->line, POLLIN, 0}, 1, 0) != 0 ||
                            spares->commission.likely.requires_cgroup != terms.requires_cgroup))
        spares_dismiss(spares);
    spares->commission.likely = terms;
    if (!spares->waiting && start(spares, err) < 0)
        return -1;
    int status = child_adopt(child, spares->events, spares->waiting, spares->line, task, err);
    /* It has died since that look, and so never got the task. */
    if (status < 0 && (err->code == EPIPE || err->code == ECONNRESET)) {
        if (start(spares, err) < 0)
            return -1;
        status = child_adopt(child, spares->events, spares->waiting, spares->line, task, err);
    }
    struct error ignored; /* The next call tries again. */
    start(spares, &ignored);
    return status;
}

void spares_dismiss(struct spares *spares)
{
    if (spares->waiting)
        fd_close(&spares->line);
    spares_let_go(spares, spares->waiting);
    spares->waiting = 0;
}

void spares_let_go(struct spares *spares, pid_t pid)
{
    if (!pid || waitpid(pid, NULL, WNOHANG) != 0)
        return;
    spares->leaving = memory_resize(spares->leaving, (spares->leaving_count + 1) * sizeof pid);
    spares->leaving[spares->leaving_count++] = pid;
}

static void reap(struct spares *spares, int options)
{
    for (size_t i = spares->leaving_count; i-- > 0;)
        if (waitpid(spares->leaving[i], NULL, options) != 0)
            spares->leaving[i] = spares->leaving[--spares->leaving_count];
}

void spares_reap(struct spares *spares)
{
    reap(spares, WNOHANG);
}

void spares_end(struct spares *spares)
{
    spares_dismiss(spares);
    reap(spares, 0);
    free(spares->leaving);
}
