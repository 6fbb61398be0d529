/* The gateway's side of the resolver: starts it, and queues lookups so that neither side ever blocks. */
#pragma once

#include <sys/queue.h>

#include "base/error.h"
#include "gateway/resolver.h"

/* Its owner fills the first three fields, and keeps it until `done` is called or the loop has ended. */
struct lookup {
    const char *host;
    void (*done)(void *owner, const struct resolver_reply *reply);
    void *owner;
    STAILQ_ENTRY(lookup) link;
};

struct lookups {
    int line; /* -1 without a resolver */
    pid_t resolver;
    struct lookup *running[RESOLVER_THREADS]; /* a request's id is its place here */
    STAILQ_HEAD(, lookup) waiting;
};

void lookups_init(struct lookups *out);
/* Forks the resolver, so it comes before the gateway's confinement. */
int lookups_start(struct lookups *lookups, struct error *err);
void lookups_add(struct lookups *lookups, struct lookup *lookup);
/* Takes one reply, when `line` is readable. */
int lookups_receive(struct lookups *lookups, struct error *err);
/* Ends and reaps the resolver. */
void lookups_stop(struct lookups *lookups);
