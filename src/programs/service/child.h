/* A process that the service forks, hears through pipes, and takes with it when it dies. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>
#include <sys/types.h>

#include "lib/base/error.h"

/* Each is also the descriptor that the child has it at. */
enum channel {
    CHANNEL_STDOUT = 1,
    CHANNEL_STDERR = 2,
    CHANNEL_REPORTS = 3, /* a socket, which also carries child_tell's records */
    CHANNEL_END
};

/* Set the fields up to `owner`; zero the rest. */
struct child {
    bool streams;     /* hear its stdout and stderr too; or else they are the service's */
    const int *input; /* borrowed: the descriptor that becomes its stdin; or NULL */
    void (*heard)(void *owner, enum channel channel, const char *bytes, size_t length);
    /* Every pipe has ended. It must reap or release the process, and may free the child. */
    void (*ended)(void *owner);
    void *owner;
    pid_t pid; /* 0 unless it runs */
    struct event *pipes[CHANNEL_END];
};

/*
 * Forks. BODY gives the exit status. It starts with SIGTERM blocked, and of the service's descriptors has
 * only the standard ones, and the far end of *LINE at CHANNEL_REPORTS. It must call child_await.
 */
pid_t child_fork(int (*body)(void *argument), void *argument, int *line, struct error *err);
/* Makes such a process CHILD, and sends it the file TASK, or -1. CHILD owns PID and LINE, even if this fails.
 */
int child_adopt(struct child *child, struct event_base *events, pid_t pid, int line, int task,
                struct error *err);
/* In the process: waits to be adopted, takes its streams, and sets *TASK. False if it never will be. */
bool child_await(int *task);
/* Returns the status from waitpid(2). */
int child_reap(struct child *child);
/* Sends a small record. It never blocks: one that finds no room is lost. */
void child_tell(const struct child *child, const void *record, size_t size);
/* Stops hearing stdout and stderr, or goes on. */
void child_pause(struct child *child, bool paused);
/* Kills and reaps it, if it runs, without a call of `ended`. */
void child_destroy(struct child *child);
