/* The gateway's side of the resolver: starts it, and queues lookups so that neither side ever blocks. */
#pragma once

#include <sys/queue.h>

#include "lib/base/error.h"
#include "sandbox/gateway/resolver.h"

/* Its owner fills the first four fields, and keeps it until `done` is called or it is canceled. */
struct lookup {
    const char *host;
    void (*done)(void *owner, const struct resolver_reply *reply);
    void *owner;
    bool searches; /* as in struct resolver_request */
    STAILQ_ENTRY(lookup) link;
    bool waits; /* for a thread of the resolver */
};

struct lookups {
    int socket; /* -1 without a resolver */
    pid_t resolver;
    struct {
        bool taken;              /* until the reply comes */
        struct lookup *lookup;   /* NULL once canceled */
    } running[RESOLVER_THREADS]; /* a request's id is its index here */
    STAILQ_HEAD(, lookup) waiting;
};

void lookups_init(struct lookups *out);
/* Forks the resolver, so it comes before the gateway's confinement. */
int lookups_start(struct lookups *lookups, struct error *err);
void lookups_add(struct lookups *lookups, struct lookup *lookup);
/* `done` will not be called. Takes a lookup that is over or zeroed, too. */
void lookups_cancel(struct lookups *lookups, struct lookup *lookup);
/* Takes one reply, when `socket` is readable. */
int lookups_receive(struct lookups *lookups, struct error *err);
/* Ends and reaps the resolver. */
void lookups_stop(struct lookups *lookups);
