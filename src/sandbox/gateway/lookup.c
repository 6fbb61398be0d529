/* The gateway's side of the resolver: starts it, and queues lookups so that neither side ever blocks. */
#include "sandbox/gateway/lookup.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/process.h"
#include "sandbox/gateway/confine.h"

void lookups_init(struct lookups *out)
{
    *out = (struct lookups){.socket = -1};
    STAILQ_INIT(&out->waiting);
}

/* It keeps none of the jail's sockets, and not the one to the supervisor. */
static int run_resolver(int socket)
{
    struct error ignored;
    if (dup2(socket, RESOLVER_FD) < 0 || close_range(RESOLVER_FD + 1, ~0U, 0) < 0 ||
        confine_resolver(&ignored) < 0)
        return -1;
    return resolver_serve();
}

int lookups_start(struct lookups *lookups, struct error *err)
{
    AUTO_FD int theirs = -1;
    if (fd_socket_pair(SOCK_SEQPACKET, &lookups->socket, &theirs) < 0)
        return error_set(err, errno, "open a line to the resolver");
    lookups->resolver = process_fork();
    if (lookups->resolver == 0)
        _exit(run_resolver(theirs) < 0);
    return lookups->resolver < 0 ? error_set(err, errno, "start the resolver") : 0;
}

static void send_waiting(struct lookups *lookups)
{
    for (size_t id = 0; id < RESOLVER_THREADS && !STAILQ_EMPTY(&lookups->waiting); id++) {
        if (lookups->running[id].taken)
            continue;
        struct lookup *lookup = STAILQ_FIRST(&lookups->waiting);
        STAILQ_REMOVE_HEAD(&lookups->waiting, link);
        lookup->waits = false;
        lookups->running[id].taken = true;
        lookups->running[id].lookup = lookup;
        struct resolver_request request = {.id = id, .searches = lookup->searches};
        snprintf(request.host, sizeof request.host, "%s", lookup->host);
        /* If the resolver is gone, lookups_receive says so. */
        send(lookups->socket, &request, sizeof request, MSG_NOSIGNAL);
    }
}

void lookups_add(struct lookups *lookups, struct lookup *lookup)
{
    lookup->waits = true;
    STAILQ_INSERT_TAIL(&lookups->waiting, lookup, link);
    send_waiting(lookups);
}

void lookups_cancel(struct lookups *lookups, struct lookup *lookup)
{
    if (lookup->waits)
        STAILQ_REMOVE(&lookups->waiting, lookup, lookup, link);
    lookup->waits = false;
    for (size_t id = 0; id < RESOLVER_THREADS; id++)
        if (lookups->running[id].lookup == lookup)
            lookups->running[id].lookup = NULL;
}

int lookups_receive(struct lookups *lookups, struct error *err)
{
    struct resolver_reply reply;
    if (recv(lookups->socket, &reply, sizeof reply, 0) != sizeof reply)
        return error_set(err, 0, "its resolver process has ended");
    if (reply.id >= RESOLVER_THREADS || !lookups->running[reply.id].taken ||
        reply.count > RESOLVER_ADDRESS_LIMIT)
        return error_set(err, 0, "its resolver process sent a malformed reply");
    struct lookup *lookup = lookups->running[reply.id].lookup;
    lookups->running[reply.id].taken = false;
    lookups->running[reply.id].lookup = NULL;
    send_waiting(lookups);
    if (lookup)
        lookup->done(lookup->owner, &reply);
    return 0;
}

void lookups_stop(struct lookups *lookups)
{
    fd_close(&lookups->socket);
    if (lookups->resolver > 0)
        process_wait(lookups->resolver);
}
