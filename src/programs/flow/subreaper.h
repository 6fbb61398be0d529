/* Runs a command under a subreaper (PR_SET_CHILD_SUBREAPER), which inherits the command's orphans. It kills
 * all descendants when the command ends, when it is asked to stop, or when the orchestrator dies.
 */
#pragma once

#include <event2/event.h>
#include <sys/types.h>

#include "lib/base/error.h"

struct subreaper_plan {
    char *const *argv, *const *environment;
    const char *directory;
    int streams[3]; /* -1 for /dev/null */
    int listener;   /* passed as in systemd's socket activation, or -1 */
    int lock;       /* stays open until every descendant is gone */
    int signal;     /* that asks the command to end */
};

/* A zeroed one runs nothing. */
struct subreaper {
    pid_t pid; /* 0 once it has ended, and all its descendants */
    struct event *watch;
    int status, exec_error; /* the command's, as from waitpid; and why it could not start, or 0 */
    void (*ended)(void *owner);
    void *owner;
};

/* Set `ended`, which may be NULL, and `owner` first. */
int subreaper_start(struct subreaper *subreaper, struct event_base *base, const struct subreaper_plan *plan,
                    struct error *err);
/* Asks the command to end. Neither does anything unless it runs. */
void subreaper_stop(struct subreaper *subreaper);
/* The same, but waits, and does not call `ended`. */
void subreaper_stop_now(struct subreaper *subreaper);
