/*
 * Runs a command under a keeper: a small process that adopts all the command's descendants, and ends them
 * when the command ends, when it is told to, or when the orchestrator dies.
 */
#pragma once

#include <event2/event.h>
#include <stdbool.h>
#include <sys/types.h>

#include "lib/base/error.h"

struct keeper_plan {
    char *const *argv, *const *environment;
    const char *directory;
    int streams[3];
    int listener; /* handed over as systemd would, or -1 */
    int lock;     /* stays open until all of them are gone */
    int signal;   /* that asks the command to end */
};

/* A zeroed keeper runs nothing. */
struct keeper {
    pid_t pid; /* 0 once it has ended, with all that it kept */
    struct event *watch;
    int status, exec_error; /* the command's, as from waitpid; and why it could not start, or 0 */
    void (*ended)(void *owner);
    void *owner;
};

/* Set `ended`, which may be NULL, and `owner` first. */
int keeper_start(struct keeper *keeper, struct event_base *base, const struct keeper_plan *plan,
                 struct error *err);
/* Asks the command to end. Neither does anything unless it runs. */
void keeper_stop(struct keeper *keeper);
/* The same, but waits, and does not call `ended`. */
void keeper_stop_now(struct keeper *keeper);
