/* Init, the jail's PID 1: setup.c builds the jail, tool.c confines the tool, and init.c looks after it. */
#pragma once

#include "sandbox/init/root.h"
#include "sandbox/jail/jail.h"

/* What the tool's process has to say before it execs, in memory that it shares with init. */
struct tool_state {
    enum {
        TOOL_CONFINING,
        TOOL_CONFINED,
        TOOL_NO_EXEC
    } progress;
    int listener;
    struct error error;
};

struct init {
    const struct caller *caller;
    bool standard_allowlist;
    const struct jail_spec *spec; /* NULL until the call comes */
    int control;
    struct root root;
    int handles[JAIL_HANDLES];
    int network_service; /* or -1 */
    int overlay_service; /* or -1 */
    int review_service;  /* or -1 */
    int mount_table;     /* signals POLLPRI when a mount comes or goes */
    int pair_service;    /* like network_service, for the supervisor; or -1 */
    int ruleset;         /* Landlock's, or -1 */

    int children; /* a signalfd for SIGCHLD */
    int confined; /* an eventfd, by which the tool's process says so */
    pid_t tool;
    struct tool_state *tool_state;
};

/* A named step of set-up. */
struct step {
    const char *name;
    int (*run)(struct init *init, struct error *err);
};

_Noreturn void init_main(const struct caller *caller, bool standard_allowlist, int control);

/* Runs COUNT steps, up to the first that fails, whose name goes before its error. */
int setup_run(struct init *init, const struct step *steps, size_t count, struct error *err);
/* All of init's steps. The last starts the tool's process. */
int setup_jail(struct init *init, struct error *err);
_Noreturn void tool_main(struct init *init);
