/* Which of a session's calls each of its processes belongs to, and what each call has used. */
#pragma once

#include <sys/resource.h>

#include "sandbox/limits/proc_snapshot.h"

struct tally {
    uint64_t cpu_us, faults;
};

/* A call, from before its command starts until its last process is gone. */
struct account {
    struct account *next;
    ino_t marker;  /* these two are 0 until the command has started */
    pid_t command; /* as the jail numbers it */
    bool has_exited;
    uint64_t opened; /* comparable with a process's `start_time` */

    struct tally total;       /* never goes down */
    uint64_t command_written; /* as last seen */
    /* The parts of the total. The command's covers what it has reaped, by samples and by its rusage. */
    struct tally living, orphans, command_seen, command_reaped;
    uint64_t unseen_cpu_us;
    enum suspicion {
        SUSPECT_NOT,
        SUSPECT_FORKS,
        SUSPECT_ORPHANS
    } suspicion; /* of having had processes that the last snapshot missed */
};

struct member {
    struct process process;
    struct account *account; /* NULL if that is not known. Unless it is exiting, it is then a stray */
    bool shows_marker;
    bool may_be_command;   /* that init has forked, and has not reported yet */
    uint64_t family_start; /* the `start_time` of the oldest process that must be of the same call */
};

/* Zeroed, it has no account. */
struct accounts {
    struct account *first;  /* the newest */
    struct member *members; /* in order of pid */
    size_t count;
    bool is_balanced;
    uint64_t unexplained_us; /* CPU time of the session's that no open account is to be charged with */
};

/* Before the command starts. */
void accounts_open(struct accounts *accounts, struct account *account);
void accounts_note_exit(struct accounts *accounts, struct account *account, const struct rusage *reaped);
void accounts_close(struct accounts *accounts, struct account *account);

/* Takes in a new SNAPSHOT of PROC. CPU_US is all that the session has used. */
void accounts_update(struct accounts *accounts, const struct proc_snapshot *snapshot, int proc,
                     uint64_t cpu_us);
/* Whether MEMBER is the account's, or is a stray that could be. */
bool accounts_may_own(const struct account *account, const struct member *member);
/* Those processes, with the account's totals. The caller frees it. */
struct proc_snapshot accounts_select(const struct accounts *accounts, const struct account *account);
/* Sends NUMBER to each of the account's processes, also those that are newer than the last update. */
void accounts_signal(const struct accounts *accounts, const struct account *account, int proc, int number);
/* The same without those, at a cost that does not grow with the other calls. */
void accounts_signal_known(const struct accounts *accounts, const struct account *account, int proc,
                           int number);
/* The account must have a process, and has none but strays. If those are all of one call, they become its. */
void accounts_adopt_strays(struct accounts *accounts, struct account *account);
