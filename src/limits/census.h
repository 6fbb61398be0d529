/* The processes of a jail, as its /proc shows them, and what they have used so far. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/memory.h"

enum {
    CENSUS_INIT_PID = 1
};

struct process {
    pid_t pid, parent;
    pid_t thread;      /* one that lives: when the main thread has exited, its files in /proc are blank */
    uint64_t birth;    /* tells apart two processes with one number */
    bool never_execed; /* and so may still run in its parent's address space */
    uint64_t threads, descriptor_slots;
    uint64_t own_cpu_us;
    uint64_t written; /* bytes sent towards a disk, with those of the children that it has reaped */
    /* In bytes, with shared pages counted in full. */
    uint64_t anonymous, shared_memory, mapped_files, page_tables;
};

struct process_list {
    struct process *items;
    size_t count;
};

/* A zeroed census is empty. */
struct census {
    struct arena arena;
    struct process_list processes; /* all but init, in order of pid */
    uint64_t tasks;                /* their threads */
    /* Since the jail began, by processes that have exited too. These never go down. */
    uint64_t cpu_us, faults, written;
    uint64_t witnessed_cpu_us, written_by_orphans; /* see census.c */
};

/* Brings CENSUS up to date; `written` only if WITH_WRITES. Sets errno, and then leaves CENSUS as it was. */
int census_take(struct census *census, int proc, bool with_writes);
void census_free(struct census *census);
/* NULL if there is no such process. */
const struct process *census_find(const struct census *census, pid_t pid);
/* Whether the descriptor table of PROCESS holds COUNT files or more. */
bool census_holds_files(int proc, const struct process *process, uint64_t count);

/* Fails unless /proc numbers processes as this one's system calls do. Else a number leads to a stranger. */
int census_check_numbering(struct error *err);

/* Opens NAME in the directory of TASK, for census_next. Sets errno. */
DIR *census_open(int proc, pid_t task, const char *name);
/* The next entry of DIRECTORY whose name is a number; -1 at the end, and for NULL. */
int census_next(DIR *directory);
