/* Init's state: what belongs to the jail, and what to one command. */
#pragma once

#include "sandbox/init/root.h"

/* What the tool's process reports before it execs, in memory that it shares with init. */
struct tool_state {
    enum {
        TOOL_CONFINING,
        TOOL_CONFINED,
        TOOL_NOT_STARTED, /* it was confined, but could not take its command */
        TOOL_NO_EXEC,
        TOOL_EXITED /* with `status`, from the process that leads its terminal */
    } progress;
    int listener, marker;
    pid_t group; /* the command's, if that is not the first process */
    int status;
    struct error error;
};

struct init_command {
    struct arena arena;
    struct command_spec spec;
    const int *received; /* while it starts: the descriptors of its JAIL_EXEC */
    int terminal;        /* the master, or -1 */
    int children;        /* a signalfd for SIGCHLD; -1 unless the tool runs, and in a session */
    int pidfd, gate;     /* while it starts: JAIL_PIDFD, and the other end of JAIL_GATE */
    int gate_handle;     /* JAIL_GATE, or -1 */
    bool is_in_workdir;  /* its first process is */
    int confined;        /* an eventfd that the tool's process writes to once it is confined */
    pid_t tool;          /* or 0 */
    struct tool_state *tool_state;
};

struct init {
    struct arena arena;
    struct jail_spec spec;
    struct arena update_arena; /* of its masks and pins, after a JAIL_UPDATE */
    bool is_idle;              /* see JAIL_IDLE */
    struct root root;
    int handles[JAIL_HANDLES];
    int mount_table; /* signals POLLPRI when a mount comes or goes */
    int ruleset;     /* Landlock's, or -1 */
    /* Init's ends of INIT_SOCKET_PUBLISH, JAIL_PAIRS, JAIL_OVERLAY and JAIL_REVIEW. Each may be -1. */
    int publish_service, pair_service, overlay_service, review_service;
    struct init_command command;
};

struct init_step {
    const char *name;
    int (*run)(struct init *init, struct error *err);
};

/* Runs COUNT steps, up to the first that fails, whose name goes before its error. */
int init_run_steps(struct init *init, const struct init_step *steps, size_t count, struct error *err);
/* Waits for JAIL_BUILD, builds the jail, and reports INIT_BUILT. */
int setup_jail(struct init *init, struct error *err);
/* One of its steps: sets `ruleset`, once the mounts are in place. */
int landlock_build(struct init *init, struct error *err);
/* Puts the calling thread under that ruleset, if there is one. */
int landlock_enforce(struct init *init, struct error *err);
/* The last step: in a session, starts the thread that takes the commands. */
int launcher_start(struct init *init, struct error *err);
/* Starts the command of a JAIL_EXEC, which brought the descriptors RECEIVED, and reports INIT_STARTED. */
int command_start(struct init *init, const int *received, struct error *err);
/* Makes the streams that SPEC announces descriptors 0 to 2. They follow the message in RECEIVED. */
int command_take_streams(const struct command_spec *spec, const int *received, struct error *err);
/* At SIGCHLD: reaps orphans, and reports the tool's exit. */
void command_reap(struct init_command *command);
/* In the tool's first process: confines it, and execs. */
_Noreturn void tool_main(struct init *init);
/* Two of its steps in a session. */
int gate_await_command(struct init *init, struct error *err);
int gate_lead_terminal(struct init *init, struct error *err);
