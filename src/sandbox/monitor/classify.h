/*
 * Decides whether a file access fails because of the policy. It knows nothing of seccomp: it resolves the
 * path as the jail sees it, and looks that up in the plan.
 */
#pragma once

#include <time.h>

#include "lib/base/resolve.h"
#include "lib/result/finding.h"
#include "sandbox/plan/plan.h"

enum access_kind {
    ACCESS_READ,
    ACCESS_EXEC,
    ACCESS_CONNECT, /* to a Unix socket */
    ACCESS_WRITE,   /* to the contents of a file that must exist */
    ACCESS_OUTPUT,  /* the same, but a missing file is created */
    ACCESS_METADATA,
    ACCESS_CREATE, /* a name that must be new */
    ACCESS_REMOVE,
    ACCESS_MOVE_FROM,
    ACCESS_MOVE_TO,
};

static inline bool access_writes_contents(enum access_kind kind)
{
    return kind == ACCESS_WRITE || kind == ACCESS_OUTPUT;
}

static inline bool access_may_create(enum access_kind kind)
{
    return kind == ACCESS_OUTPUT || kind == ACCESS_CREATE || kind == ACCESS_MOVE_TO;
}

static inline bool access_may_unlink(enum access_kind kind)
{
    return kind == ACCESS_REMOVE || kind == ACCESS_MOVE_FROM || kind == ACCESS_MOVE_TO;
}

static inline bool access_modifies(enum access_kind kind)
{
    return access_writes_contents(kind) || kind == ACCESS_METADATA || kind == ACCESS_CREATE ||
           access_may_unlink(kind);
}

struct access {
    enum access_kind kind;
    const char *path; /* absolute, in the jail, not yet resolved */
    bool keeps_link;  /* a symbolic link at the end is not followed */
    bool
        may_exist; /* an ACCESS_CREATE by an open with no O_EXCL, which makes the target of a dangling link */
    pid_t tid;     /* for /proc/self */
    bool makes_directory;
    bool lists;                 /* opens a directory to read it */
    struct file_lookup *lookup; /* or NULL */
};

static inline bool access_keeps_last(const struct access *access)
{
    return access->keeps_link || (access->kind == ACCESS_CREATE && !access->may_exist) ||
           access_may_unlink(access->kind);
}

struct classifier {
    const struct plan *plan;
    int jail_root, host_root;
    int landlock_abi;
    uid_t uid; /* the caller's */
    gid_t gid;
    struct timespec started; /* CLOCK_REALTIME_COARSE, as on files */
};

enum access_verdict {
    VERDICT_NONE,    /* it succeeds, or fails for a reason of its own */
    VERDICT_REFUSED, /* a mount or Landlock will refuse it */
    VERDICT_DENY,    /* the policy forbids it, but no mount refuses it: the observer must */
};

/* Whether ACCESS would make, remove or move "." or "..", which the kernel allows nobody. */
bool access_changes_dot(const struct access *access);
/* Whether root, without CAP_DAC_OVERRIDE as in a jail, can write the file. */
bool classify_root_may_write(const struct stat *status);
/* The type, as S_IFDIR, of the host's file at PATH; or 0 if there is none. */
mode_t classify_host_type(const struct classifier *classifier, const char *path, bool keep_last);
/* Fills OUT, but for `pid` and `program`, as the refusal by RULE of ACCESS, which leads to PATH. */
void classify_describe(struct finding *out, const struct access *access, const char *path,
                       const struct rule *rule);
/* Fills OUT, but for `pid` and `program`, unless the verdict is VERDICT_NONE. */
enum access_verdict classify_access(const struct classifier *classifier, const struct access *access,
                                    struct finding *out);
