/* A jail as its supervisor sees it: one child, init, and one socket to it. */
#pragma once

#include "sandbox/jail/message.h"

struct jail {
    pid_t pid;
    int pidfd;
    int control;
    int handles[JAIL_HANDLES];
    int *sockets; /* where the next of the network's goes */
    size_t sockets_due;
    enum watch_level level;            /* what is in force for the command */
    dev_t empty_device;                /* as in INIT_BUILT */
    bool wants_tripwire, has_tripwire; /* the second once it is built */
};

#define JAIL_NONE                                                                                            \
    ((struct jail){.pidfd = -1,                                                                              \
                   .control = -1,                                                                            \
                   .handles = {-1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1}})
_Static_assert(JAIL_HANDLES == 17, "JAIL_NONE names each handle");

/*
 * Starts init, in CGROUP unless that is -1, and with STANDARD_ALLOWLIST under that filter. It enters its
 * namespaces and waits. One thread only. JAIL is JAIL_NONE, and needs jail_destroy.
 */
int jail_spawn(struct jail *jail, const struct caller *caller, int cgroup, bool standard_allowlist,
               struct error *err);
/* Before jail_build: whether init has neither failed nor died so far. */
bool jail_is_waiting(const struct jail *jail);
/*
 * Has init build the jail, and does not wait for that: jail_exec does, and reports a failure. By then SOCKETS
 * holds the network plan's, which are the caller's to close.
 */
int jail_build(struct jail *jail, const struct jail_config *config, int *sockets, struct error *err);
/* Next, if it `wants_tripwire`: fills JAIL_FUSE, JAIL_LAYER and JAIL_OWN, unless the host allows none. */
int jail_await_tripwire(struct jail *jail, const struct interruption *interruption, struct error *err);
/* Waits until the jail is built, and fills `handles`. Only a session must call it. */
int jail_await_built(struct jail *jail, const struct interruption *interruption, struct error *err);
/*
 * Has init start COMMAND, and fills `handles` and `level`. IS_TRACED says whether the tracer has seized init.
 * After an interruption, as after any failure, destroy the jail.
 */
int jail_exec(struct jail *jail, const struct jail_command *command, bool is_traced,
              const struct interruption *interruption, struct error *err);

/* For a session, in place of jail_exec. Sets `level`, and OUT, which starts zeroed, to a command's filter. */
int jail_choose_filter(struct jail *jail, struct filter_programs *out, const struct filter_request *request,
                       bool is_traced, struct error *err);
/* Asks the launcher for a confined process. Ask for the next only when this has been answered. */
int jail_fork(const struct jail *jail, const struct jail_terminal *terminal, const struct policy *policy,
              const struct filter_programs *filter, struct error *err);
/* Gives such a process its COMMAND, whose `terminal` and `filter` do not count. */
int jail_open_gate(int gate, const struct jail_command *command, struct error *err);
/* The launcher's next report, and the HANDLES that came with it, or -1 for each. Call it when one is ready.
 */
bool jail_receive_launched(const struct jail *jail, struct jail_report *report, int handles[JAIL_HANDLES]);
/* Signals the process group of the command that INIT_STARTED named TOOL, unless that has exited. */
void jail_signal_launched(const struct jail *jail, pid_t tool, int number);

/* The next report. False if there is none now, as when init is gone. */
bool jail_receive(struct jail *jail, struct jail_report *report);
/* Safe from any thread, and never blocks. */
void jail_send(const struct jail *jail, enum jail_request_type type, int value);
/* The same for JAIL_MASK. POINT is open in the jail's tree. */
void jail_send_mask(const struct jail *jail, int point, bool hides);
/* Kills init, and with it every process, and waits for that. */
void jail_kill(struct jail *jail);
void jail_destroy(struct jail *jail);
