/* Which system calls a tool may make, which are refused with a violation, and which the observer watches. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Names between spaces. A call that is neither here nor refused below gets ENOSYS, as on an older kernel. */
extern const char syscalls_allowed[];
/* These get EPERM and a violation, unless the policy allows them. */
extern const char syscalls_refused[];

enum {
    SYSCALL_NUMBERS = 512 /* every call's is lower */
};

/* Each level watches what those before it do. */
enum watch_level {
    WATCH_NOTHING,  /* no listener: the filter gives EPERM itself */
    WATCH_REFUSALS, /* a listener, but the tool cannot be traced, or its memory read */
    WATCH_NETWORK,
    WATCH_WRITES,
    WATCH_READS, /* with those of CALL_STAT that follow links */
    WATCH_STATS, /* with the rest of them; only in the rounds of `learn` */
    WATCH_LEVELS,
};

/* Also whether the tool is traced and its memory can be read, which every other trap needs. */
static inline bool watch_traps_network(enum watch_level level)
{
    return level == WATCH_NETWORK || level == WATCH_WRITES || level == WATCH_READS || level == WATCH_STATS;
}

static inline bool watch_traps_writes(enum watch_level level)
{
    return level == WATCH_WRITES || level == WATCH_READS || level == WATCH_STATS;
}

static inline bool watch_traps_reads(enum watch_level level)
{
    return level == WATCH_READS || level == WATCH_STATS;
}

/* What the filter traps for other purposes than the log, wherever the tool can be watched at all. */
struct extra_traps {
    enum watch_level level; /* all that this level would */
    bool directories;       /* listing one, and entering one; and calls with `syscalls_mark` */
    bool sysinfo;           /* see monitor/sysinfo.c */
    bool tripwire;          /* CALL_FSTATFS and CALL_ADD_WATCH */
};

enum call_kind {
    CALL_OPEN,     /* `flags` are open(2)'s; without them it is creat(2) */
    CALL_OPEN_HOW, /* `flags` points at a struct open_how */
    CALL_ENTER,
    CALL_STAT, /* asks only whether a file is there, or what it is */
    CALL_LIST, /* no level watches it: see struct extra_traps */
    CALL_EXEC,
    CALL_TRUNCATE,
    CALL_METADATA,
    CALL_CREATE,
    CALL_REMOVE,
    CALL_RENAME,
    CALL_LINK,
    CALL_BIND,
    CALL_CONNECT,
    CALL_SEND_TO,
    CALL_SEND_MESSAGE,
    /* These two are for the tracer, not the log. */
    CALL_DEBUG,   /* ptrace(2), where it makes a new tracee */
    CALL_WAIT,    /* only with a `timeout`, and only on x86-64, where the tracer can resume it */
    CALL_SYSINFO, /* no level watches these three either */
    CALL_FSTATFS,
    CALL_ADD_WATCH, /* it only has to wait while monitor/mirror.c gives a new directory another inode */
};

static inline bool call_opens(enum call_kind kind)
{
    return kind == CALL_OPEN || kind == CALL_OPEN_HOW;
}

/* Whatever its arguments, unlike an open. */
static inline bool call_changes_files(enum call_kind kind)
{
    return kind == CALL_TRUNCATE || kind == CALL_METADATA || kind == CALL_CREATE || kind == CALL_REMOVE ||
           kind == CALL_RENAME || kind == CALL_LINK;
}

static inline bool call_has_destination(enum call_kind kind)
{
    return kind == CALL_CONNECT || kind == CALL_SEND_TO || kind == CALL_SEND_MESSAGE;
}

/* Arguments are counted from 1; 0 is "has none". With `dir` and no `path`, the descriptor is the file. */
struct watched_call {
    const char *name;
    enum call_kind kind;
    uint8_t dir, path, second_dir, second_path, flags, mode, timeout;
    uint8_t wanted;       /* the R_OK, W_OK and X_OK of access(2) */
    bool in_milliseconds; /* or `timeout` points at a timespec */
    bool keeps_link;      /* acts on a symbolic link itself */
    bool makes_directory;
};

/* Ends with a NULL name. */
extern const struct watched_call syscalls_watched[];

/* The open(2) flags that can change a file, and those with which the mode counts. */
extern const uint64_t syscalls_open_writes, syscalls_open_creates;

/* See struct marking, in monitor/traced.h. */
extern const uint64_t syscalls_mark;
bool syscalls_takes_mark(const struct watched_call *call);

/* The first level that watches CALL whatever its arguments, or WATCH_LEVELS if none does. */
enum watch_level syscalls_level(const struct watched_call *call);
/* Whether LEVEL watches all that OTHER does. No level includes WATCH_LEVELS. */
bool watch_includes(enum watch_level level, enum watch_level other);
/* The one that includes the other. */
enum watch_level watch_union(enum watch_level a, enum watch_level b);
/* Whether NAME is in one of the lists above. */
bool syscalls_listed(const char *list, const char *name);
