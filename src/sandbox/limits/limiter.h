/*
 * Enforces `cpu_time`, `cpus`, `memory`, `processes`, `open_files` and `disk`: by a cgroup where there is a
 * delegated subtree, else by the watchdog. The supervisor enforces `wall_time` and `output`.
 */
#pragma once

#include <stdbool.h>
#include <sys/resource.h>

#include "lib/base/loop.h"
#include "lib/policy/policy.h"
#include "lib/result/usage.h"

struct limiter;

/* What the limiter sees of a running jail, and how it acts on it. The descriptors are borrowed. */
struct limiter_jail {
    int proc;     /* the jail's own /proc; PID 1 is our init, which is not dumpable */
    int scratch;  /* the one tmpfs behind all scratch space; its size is `disk`, where that is set */
    int sysv_shm; /* /proc/sysvipc/shm, opened in the jail's IPC namespace; -1 if the kernel has none */
    /* The limit KEY was reached. If FATAL, the owner ends the call. Called again only if it turns fatal. */
    void (*reached)(void *owner, const char *key, bool fatal);
    /* Stops or continues every process of the tool. */
    void (*pause)(void *owner, bool paused);
    void *owner;
};

enum limiter_use {
    LIMITER_FOR_CALL,
    LIMITER_FOR_SESSION,          /* that ends with its starter */
    LIMITER_FOR_DETACHED_SESSION, /* that outlives its starter, and the starter's systemd unit */
};

struct limiter_request {
    enum limiter_use use;
    const struct limits *limits;
    const char *cgroup_dir; /* --cgroup, or NULL */
    bool require_cgroup;
    bool host_root; /* the tool is the host's root to the kernel, and so exempt from RLIMIT_NPROC */
};

/*
 * Chooses a cgroup or the watchdog, and makes the cgroup. Call it while there is one thread and no child: it
 * may move this process. With `require_cgroup`, for a session, or with limits other than the default
 * policy's, it may ask systemd for a scope to move to. For a session it may start a child.
 */
int limiter_create(struct limiter **out, const struct limiter_request *request, struct error *err);
/* The cgroup for CLONE_INTO_CGROUP, or -1 under the watchdog. */
int limiter_cgroup(const struct limiter *limiter);
/* Under the watchdog, why there is no cgroup and how to get one; else NULL. */
const char *limiter_why_no_cgroup(const struct limiter *limiter);
/* Set-up has failed with ERR. If the cause was the memory limit, replaces ERR with a message on that. */
void limiter_explain_failure(const struct limiter *limiter, struct error *err);

/* RLIMIT_NPROC for the tool's first process, soft and hard; RLIM_INFINITY leaves the caller's. */
rlim_t limiter_process_rlimit(const struct limiter *limiter);

/* For session_limiter.c, which drives it in place of the next two functions. */
struct watchdog *limiter_watchdog(struct limiter *limiter);

/* The tool has started. The next two functions need this one first. */
void limiter_start(struct limiter *limiter, struct loop *loop, const struct limiter_jail *jail);
/* A last sample, for when the tool has exited but is not reaped, and its other processes still run. */
void limiter_final_sample(struct limiter *limiter);
/* All of the tool's processes are dead. REAPED is init's RUSAGE_CHILDREN, zeroed if init was killed. */
void limiter_finish(struct limiter *limiter, const struct rusage *reaped);

/* So far, at most a second old; final after limiter_finish. */
struct usage limiter_usage(struct limiter *limiter);
/* Removes the cgroup. Call it once init has been reaped. Accepts NULL. */
void limiter_destroy(struct limiter *limiter);
