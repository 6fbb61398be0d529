/*
 * The process for the next command, which the launcher has forked and confined, and which waits at its gate.
 *
 * That is a third of a short call's time, so after a call one is made ahead. It is kept for a second, since
 * it shows its age as the command's. It is made only in a jail with no process, where no tool can signal it,
 * and no limit counts it.
 */
#include <fcntl.h>
#include <sys/eventfd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "sandbox/session/session.h"

enum {
    PAUSE_US = 250, /* so that the last call's result does not compete with it for a processor */
    KEPT_US = 1000 * 1000
};

/* The end of its gate ends it. */
void session_spare_discard(struct session *session)
{
    struct session_spare *spare = &session->spare;
    receiver_join(&spare->receiver);
    for (size_t i = 0; spare->tool && i < JAIL_HANDLES; i++)
        fd_close(&spare->handles[i]);
    spare->tool = 0;
    spare->timer.deadline_us = 0;
    spare->is_outdated = spare->is_requested;
}

static void on_timer(void *owner)
{
    struct session *session = owner;
    if (session->spare.tool)
        session_spare_discard(session);
    else if (!session->call_count)
        session_spare_request(session, NULL, ERROR_IGNORED);
}

void session_spare_request_soon(struct session *session)
{
    session->spare.timer.deadline_us = clock_now_us() + PAUSE_US;
}

void session_spare_start(struct session *session)
{
    session->spare.timer = (struct watch){.fd = -1, .ready = on_timer, .owner = session};
    loop_add(&session->whole.loop, &session->spare.timer);
}

int session_spare_request(struct session *session, const struct jail_terminal *terminal, struct error *err)
{
    struct session_spare *spare = &session->spare;
    if (spare->is_requested || spare->tool)
        return 0;
    if (jail_fork(session->sandbox.jail, terminal, session->request.policy, &session->filter, err) < 0)
        return -1;
    spare->is_requested = true;
    spare->is_outdated = false;
    spare->has_terminal = terminal != NULL;
    return 0;
}

void session_spare_receive(struct session *session, pid_t tool, int handles[JAIL_HANDLES])
{
    struct session_spare *spare = &session->spare;
    spare->is_requested = false;
    spare->tool = tool;
    for (size_t i = 0; i < JAIL_HANDLES; i++)
        spare->handles[i] = fd_take(&handles[i]);
    spare->timer.deadline_us = clock_now_us() + KEPT_US;
    int gate = spare->handles[JAIL_GATE], copy = -1;
    /* Where ptrace is not watched, the tracer would keep a debugger from attaching. */
    bool is_traced = session->whole.tracer && spare->handles[JAIL_LISTENER] >= 0 &&
                     watch_traps_network(session->sandbox.jail->level);
    if (spare->is_outdated || (is_traced && (copy = fcntl(gate, F_DUPFD_CLOEXEC, 0)) < 0))
        session_spare_discard(session);
    else if (is_traced)
        tracer_adopt(session->whole.tracer, fd_take(&spare->handles[JAIL_PIDFD]), copy);
    else
        eventfd_write(gate, 1);
    /* If this fails, the call's observer tries again. */
    if (spare->tool && spare->handles[JAIL_LISTENER] >= 0)
        receiver_start(&spare->receiver, spare->handles[JAIL_LISTENER], ERROR_IGNORED);
}
