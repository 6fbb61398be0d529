/* Child processes: starting a program, forking, and waiting. All set errno. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

enum {
    PROCESS_FDS_MAX = 8
};

/* The child's descriptor N is items[N], or /dev/null where that is -1. It has no other. */
struct process_fds {
    size_t count;
    int items[PROCESS_FDS_MAX];
};

struct process_spec {
    const char *const *argv;        /* PATH is searched only if argv[0] has no slash */
    const char *const *environment; /* NULL for an empty one */
    struct process_fds fds;
    const char *directory; /* or NULL for ours */
    bool new_session;      /* so that the terminal's signals do not reach it */
    bool keep_ignored;     /* the signals that we ignore, as under nohup(1), stay ignored */
};

/* Starts a program with no signal blocked or ignored. Safe in a process with threads. */
pid_t process_spawn(const struct process_spec *spec);
/* fork(2), for a child that gets SIGKILL when the calling thread ends. */
pid_t process_fork(void);
/* In a forked child: makes FDS its only descriptors, all inherited by exec. */
int process_set_fds(const struct process_fds *fds);
/* In a forked child: unblocks every signal, and restores SIGPIPE, which our programs ignore. */
int process_reset_signals(void);
/* Reaps CHILD, and returns its wait status. */
int process_wait(pid_t child);

/* The set of the signals that are listed. */
#define SIGNAL_SET(...) process_signal_set((const int[]){__VA_ARGS__, 0})
sigset_t process_signal_set(const int *signals);
