/* A process that the service forks, hears through pipes, and takes with it when it dies. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/* Each is also the descriptor that the child has it at. */
enum channel {
    CHANNEL_STDOUT = 1,
    CHANNEL_STDERR = 2,
    CHANNEL_REPORTS = 3, /* a socket, which also carries child_tell's records */
    CHANNEL_END
};

/* Set the first four fields; zero the rest. */
struct child {
    bool streams; /* hear its stdout and stderr too; or else they are the service's */
    void (*heard)(void *owner, enum channel channel, const char *bytes, size_t length);
    /* Every pipe has ended, and the process is reaped. STATUS is waitpid's. It may free the child. */
    void (*ended)(void *owner, int status);
    void *owner;
    pid_t pid; /* 0 unless it runs */
    struct event *pipes[CHANNEL_END];
};

/* BODY gives the exit status. It starts with SIGTERM blocked, and none of the service's own descriptors. */
int child_start(struct child *child, struct event_base *events, int (*body)(void *argument), void *argument,
                struct error *err);
/* Sends a small record. It never blocks: one that finds no room is lost. */
void child_tell(const struct child *child, const void *record, size_t size);
/* Stops hearing stdout and stderr, or goes on. */
void child_pause(struct child *child, bool paused);
/* Kills and reaps it, if it runs, without a call of `ended`. */
void child_destroy(struct child *child);
