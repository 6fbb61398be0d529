/* Looks at paths on the host, mindful that an earlier call may have left symbolic links on them. */
#pragma once

#include <sys/stat.h>

#include "lib/policy/policy.h"
#include "sandbox/plan/caller.h"
#include "sandbox/plan/interruption.h"

struct host {
    struct error
        *shortage; /* the first look that failed for want of memory or descriptors; else its code is 0 */
    struct arena *arena; /* holds all that these functions return */
    int root;
    struct string_list writable;     /* where a jail may have written: link-free, the workdir first */
    size_t sorted_start, sorted_end; /* in `writable`: what the policy's patterns match, which can be much */
    const struct interruption *interruption; /* or NULL */
};

struct host_link {
    const char *path, *target;
};

struct host_path {
    const char *path; /* clean and link-free, as far as it exists */
    int error;        /* why it cannot be reached, or 0 */
    struct stat status;
    struct {
        struct host_link *items;
        size_t count;
    } links; /* those that led there */
};

/* WORKDIR, as the caller gave it, and POLICY may be NULL. The caller closes `root`. */
int host_open(struct host *out, struct arena *arena, const struct caller *caller, const char *workdir,
              const struct policy *policy, struct error *err);
/* The part of host_open that reads POLICY. */
void host_add_writable(struct host *host, const struct policy *policy);
/* For long loops: whether the result will be thrown away. An interruption is then noted in `shortage`. */
bool host_should_stop(const struct host *host);
/* What the absolute PATTERN matches, as by glob(3). */
struct string_list host_expand(const struct host *host, const char *pattern);
/* PATH is absolute. */
struct host_path host_locate(const struct host *host, const char *path);
/* As host_locate, but fails unless PATH leads to a directory. */
int host_find_directory(struct host_path *out, const struct host *host, const char *path, struct error *err);
/* The innermost directory at or above the link-free PATH that a jail may have written, or NULL. */
const char *host_writable_above(const struct host *host, const char *path);
/*
 * Fails if a link that a jail could have made led to FOUND. For reading, one may lead anywhere within the
 * directory that the jail had; for writing it could widen a grant even there.
 */
int host_check_links(const struct host *host, const struct host_path *found, bool writing, struct error *err);
/*
 * Opens the regular file at the absolute PATH, with mode 0600 if FLAGS create it. Where a jail may have
 * written, no link leads to it, symbolic or hard: that could make it a file which the jail cannot reach.
 */
int host_open_file(const struct host *host, const char *path, int flags, struct error *err);
/* mkdir -p, with mode 0700. */
int host_make_directories(const char *path, struct error *err);
/* A look at PATH has failed with CODE. Notes it in `shortage` if that says nothing of the path. */
void host_note_failure(const struct host *host, const char *path, int code);
