/* Decides which connections are inspected, and keeps the others from passing for one of those. */
#include "gateway/http/session.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>

static bool is_wanted(const struct inspection *inspection, const char *host, uint16_t port)
{
    return inspection->inspector.offline || inspection->recorder.fd >= 0 ||
           http_is_ruled(&inspection->policy.network, host, port) ||
           secrets_have_host(&inspection->secrets, host, port);
}

/* What is left to the plain gateway because the policy refuses it, that refuses by the same verdict. */
static bool take(struct inspector *self, struct connections *connections, int fd, struct endpoint to,
                 const char *host)
{
    struct inspection *inspection = (struct inspection *)self;
    enum network_verdict verdict = connections_judge(connections, to);
    bool is_open = verdict == NETWORK_ALLOWED || verdict == NETWORK_ASK;
    bool is_mocked = verdict != NETWORK_DENIED && http_is_mocked(self->policy, host, to.port);
    if (!is_mocked && !(is_open && is_wanted(inspection, host, to.port)))
        return false;
    session_start(inspection, connections, fd, to, host, is_open);
    return true;
}

static bool screen(struct inspector *self, struct connections *connections, const char *host, uint16_t port,
                   const uint8_t *bytes, size_t length)
{
    const struct inspection *inspection = (struct inspection *)self;
    char target[HOST_PORT_SIZE];
    host_with_port(target, host, port);
    if (http_is_ruled(self->policy, host, port)) {
        reporter_request(
            connections->reporter, "network.http", target,
            "this host has rules, and was named on a connection to an address; connect by its name");
        return false;
    }
    AUTO_ARENA struct arena arena = {0};
    struct secret_swaps swaps;
    secrets_prepare(&swaps, &arena, &inspection->secrets, host, port, false);
    swap_bytes(&swaps.watch, memcpy(arena_alloc(&arena, length), bytes, length), length);
    if (swaps.watch.found)
        reporter_request(connections->reporter, "secrets", target, secrets_hint(&arena, swaps.watch.found));
    return !swaps.watch.found;
}

static void drain(struct inspector *self)
{
    struct inspection *inspection = (struct inspection *)self;
    for (struct session *each = LIST_FIRST(&inspection->sessions); each; each = LIST_NEXT(each, link))
        session_wake(each);
}

static void close_all(struct inspector *self)
{
    struct inspection *inspection = (struct inspection *)self;
    for (struct session *each = LIST_FIRST(&inspection->sessions), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        session_close(each);
    }
}

static int create(struct inspector **out, int control, struct error *err)
{
    struct inspection *inspection = memory_alloc(sizeof *inspection);
    inspection->inspector = (struct inspector){.policy = &inspection->policy.network,
                                               .take = take,
                                               .screen = screen,
                                               .drain = drain,
                                               .close = close_all};
    *out = &inspection->inspector;
    /* A core file would hold the secrets and the CA's key. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0)
        return error_set(err, errno, "forbid core dumps");
    return inspection_set_up(inspection, control, err);
}

int (*const inspector_create)(struct inspector **out, int control, struct error *err) = create;
