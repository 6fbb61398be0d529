/* The processes of a jail, as its /proc shows them, and what they have used so far. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "lib/base/memory.h"

enum {
    PROC_SNAPSHOT_INIT_PID = 1
};

struct process {
    pid_t pid, parent, session;
    char state;          /* of the main thread, as ps(1) shows it */
    bool is_exiting;     /* each of its threads is, or has exited */
    pid_t thread;        /* a live one: once the main thread has exited, its files in /proc are empty */
    uint64_t start_time; /* tells apart two processes with the same PID */
    bool never_execed;   /* and so may still run in its parent's address space */
    uint64_t threads, descriptor_slots;
    uint64_t own_cpu_us, children_cpu_us;
    uint64_t faults;  /* with those of the children that it has reaped */
    uint64_t written; /* bytes sent towards a disk, with those of the children that it has reaped */
    /* In bytes, with shared pages counted in full. */
    uint64_t anonymous, shared_memory, mapped_files, page_tables;
};

/* A zeroed snapshot is empty. */
struct proc_snapshot {
    struct arena arena;
    LIST(struct process) processes; /* all but init, in order of pid */
    uint64_t tasks;                 /* their threads */
    /* Since the jail began, by processes that have exited too. These never go down. */
    uint64_t cpu_us, faults, written;
    uint64_t observed_cpu_us, written_by_orphans; /* see proc_snapshot.c */
};

/* Updates SNAPSHOT; `written` only if WITH_WRITES. On failure sets errno, and leaves it as it was. */
int proc_snapshot_take(struct proc_snapshot *snapshot, int proc, bool with_writes);
/* The same for a jail that is known to have no process, without reading anything. */
void proc_snapshot_clear(struct proc_snapshot *snapshot);
/* What init's children, dead or alive, have written. It leaves out their children that are not reaped. */
uint64_t proc_snapshot_written(const struct proc_snapshot *snapshot);
void proc_snapshot_free(struct proc_snapshot *snapshot);
/* NULL if there is no such process. */
const struct process *proc_snapshot_find(const struct proc_snapshot *snapshot, pid_t pid);
/* Whether DIRECTORY, which is that of its PID in /proc, is still that of PROCESS. */
bool proc_snapshot_is_same(int directory, const struct process *process);
/* Whether the descriptor table of PROCESS holds COUNT files or more. */
bool proc_snapshot_holds_files(int proc, const struct process *process, uint64_t count);

/* The `start_time` of a process that started now. */
uint64_t proc_snapshot_now(void);

/* Fails unless /proc is of our own PID namespace. Otherwise a PID there names an unrelated process. */
int proc_snapshot_check_numbering(struct error *err);

/* Opens NAME in the directory of TASK, for proc_snapshot_next. Sets errno. */
DIR *proc_snapshot_open(int proc, pid_t task, const char *name);
/* The next entry of DIRECTORY whose name is a number; -1 at the end, and for NULL. */
int proc_snapshot_next(DIR *directory);
