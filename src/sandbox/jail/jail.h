/* A jail as its supervisor sees it: one child, init, and one socket to it. */
#pragma once

#include "sandbox/init/network.h"
#include "sandbox/jail/spec.h"

/* The descriptors that only init can open. Any but the first three may be -1. */
enum jail_handle {
    JAIL_ROOT,
    JAIL_PROC,
    JAIL_SCRATCH,
    JAIL_SYSV_SHM,
    JAIL_TERMINAL,
    JAIL_OVERLAY, /* see copy_up_ask */
    JAIL_LISTENER,
    JAIL_PAIRS,  /* see network_ask_pair */
    JAIL_REVIEW, /* see review_mounts_ask */
    JAIL_MOUNTS, /* of a staged workdir: the namespace, so that the jail's tree stays whole once it is dead */
    JAIL_HANDLES
};

struct jail {
    pid_t pid;
    int pidfd;
    int control;
    bool is_traced;         /* set it before jail_start */
    enum watch_level level; /* what is in force */
    int handles[JAIL_HANDLES];
};

#define JAIL_NONE                                                                                            \
    ((struct jail){.pidfd = -1, .control = -1, .handles = {-1, -1, -1, -1, -1, -1, -1, -1, -1, -1}})
_Static_assert(JAIL_HANDLES == 10,
               "JAIL_NONE names each handle, and one message carries at most FD_PASS_MAX");

/* From init. After INIT_STARTED there is at most one of the next three, and then INIT_DONE. */
struct jail_report {
    enum {
        INIT_SOCKETS, /* some of the network's */
        INIT_STARTED, /* the tool's process is confined and about to exec; with the handles */
        INIT_FAILED,  /* `error` */
        INIT_EXITED,  /* `code` and `status`, as from waitid(2); the tool is not reaped yet */
        INIT_NO_EXEC, /* `error` */
        INIT_DONE,    /* every other process is dead; `usage` */
    } type;
    unsigned handles; /* one bit for each that is attached */
    int code, status;
    struct rusage usage;
    struct error error;
};

/* To init. */
struct jail_order {
    enum jail_order_type {
        JAIL_START,       /* with the parcel of a jail_spec, and those of its streams that are not -1 */
        JAIL_SIGNAL_TOOL, /* the tool's process group */
        JAIL_SIGNAL_ALL,
        JAIL_REPAIR, /* put back the plan's covers */
        JAIL_MASK,   /* the file that is attached; `value` says whether to hide it */
        JAIL_FINISH,
    } type;
    int value;
};

/*
 * Starts init, in CGROUP unless that is -1. It enters its namespaces and waits; with STANDARD_ALLOWLIST it
 * has loaded that by then. One thread only. JAIL is JAIL_NONE, and needs jail_destroy.
 */
int jail_spawn(struct jail *jail, const struct caller *caller, int cgroup, bool standard_allowlist,
               struct error *err);
/* Whether init has neither failed nor died so far. */
bool jail_is_waiting(const struct jail *jail);
/*
 * Has init build the jail and start the tool. What POLICY says is added to SPEC. Fills `handles`, and SOCKETS
 * with the network plan's, which are the caller's. After an interruption, as after any failure, destroy the
 * jail.
 */
int jail_start(struct jail *jail, const struct policy *policy, struct jail_spec spec, int *sockets,
               const struct interruption *interruption, struct error *err);
/* The next report. False if there is none now, as when init is gone. */
bool jail_receive(struct jail *jail, struct jail_report *report);
/* Safe from any thread, and never blocks. */
void jail_order(const struct jail *jail, enum jail_order_type type, int value);
/* The same for JAIL_MASK. POINT is open in the jail's tree. */
void jail_order_mask(const struct jail *jail, int point, bool hides);
/* Kills init, and with it every process, and waits for that. */
void jail_kill(struct jail *jail);
void jail_destroy(struct jail *jail);
