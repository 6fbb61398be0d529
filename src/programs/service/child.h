/* A child of the service: its output comes through pipes, and it is killed when the service dies. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>
#include <sys/types.h>

#include "lib/base/error.h"

/* Each value is also the descriptor's number in the child. */
enum child_channel {
    CHANNEL_STDOUT = 1,
    CHANNEL_STDERR = 2,
    CHANNEL_REPORTS = 3, /* a socket, which also carries the records of child_send */
    CHANNEL_END
};

/* Set the fields up to `owner`; zero the rest. */
struct service_child {
    bool streams;     /* pipe its stdout and stderr; otherwise it shares the service's */
    const int *input; /* borrowed: the descriptor that becomes its stdin; or NULL */
    void (*received)(void *owner, enum child_channel channel, const char *bytes, size_t length);
    /* Every pipe has ended. It must reap or release the process, and may free the child. */
    void (*ended)(void *owner);
    void *owner;
    pid_t pid; /* 0 unless it runs */
    struct event *pipes[CHANNEL_END];
};

/*
 * Forks. BODY gives the exit status. It starts with SIGTERM blocked, and of the service's descriptors has
 * only the standard ones, and the other end of *CONTROL at CHANNEL_REPORTS. It must call child_await.
 */
pid_t child_fork(int (*body)(void *argument), void *argument, int *control, struct error *err);
/* Makes such a process CHILD, and sends it the file TASK, or -1. Takes PID and CONTROL, even on failure. */
int child_adopt(struct service_child *child, struct event_base *events, pid_t pid, int control, int task,
                struct error *err);
/* For a supervisor that serves others too: CHILD gets only its channels. Takes ENDS, which may have -1. */
int child_follow(struct service_child *child, struct event_base *events, const int ends[CHANNEL_END],
                 struct error *err);
/* Whether any of its channels has yet to end. */
bool child_is_open(const struct service_child *child);
/* Receives what its stdout and stderr hold now. */
void child_drain(struct service_child *child);
/* In the process: waits to be adopted, takes its streams, and sets *TASK. False if it never will be. */
bool child_await(int *task);
/* Returns the status from waitpid(2). */
int child_reap(struct service_child *child);
/* Sends a small record. It never blocks: one that finds no room is lost. */
void child_send(const struct service_child *child, const void *record, size_t size);
/* Stops or resumes reading its stdout and stderr. */
void child_pause(struct service_child *child, bool paused);
/* Kills and reaps it, if it runs, without a call of `ended`. */
void child_destroy(struct service_child *child);
