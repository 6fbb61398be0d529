/* Resolves paths on the host, where an earlier call may have planted symbolic links. */
#pragma once

#include <dirent.h>
#include <sys/stat.h>

#include "lib/policy/policy.h"
#include "sandbox/plan/caller.h"
#include "sandbox/plan/interruption.h"
#include "sandbox/plan/stamps.h"

struct host {
    struct error *fatal; /* the first ENOMEM, EMFILE, ENFILE or ECANCELED; else its code is 0 */
    struct arena *arena; /* holds all that these functions return */
    int root;
    struct string_list writable;     /* where a jail may have written: link-free, the workdir first */
    size_t sorted_start, sorted_end; /* the sorted part of `writable`: the matches of the policy's patterns */
    const struct interruption *interruption; /* or NULL */
    struct stamps *stamps;                   /* or NULL: gets what was looked at */
};

struct host_link {
    const char *path, *target;
};

struct host_path {
    const char *path; /* clean and link-free, as far as it exists */
    int error;        /* why it cannot be reached, or 0 */
    struct stat status;
    LIST(struct host_link) links; /* those that led there */
};

/* WORKDIR, as the caller gave it, and POLICY may be NULL. The caller closes `root`. */
int host_open(struct host *out, struct arena *arena, const struct caller *caller, const char *workdir,
              const struct policy *policy, struct error *err);
/* The part of host_open that reads POLICY. */
void host_add_writable(struct host *host, const struct policy *policy);
/* For long loops: whether set-up is interrupted. If so, that is recorded in `fatal`. */
bool host_should_stop(const struct host *host);
/* Adds to OUT what glob(3) finds for the literal DIRECTORY followed by PATTERN. */
void host_glob(struct string_list *out, const struct host *host, const char *directory, const char *pattern);
/* What the absolute PATTERN matches, as by glob(3). */
struct string_list host_expand(const struct host *host, const char *pattern);
/* PATH is absolute. */
struct host_path host_locate(const struct host *host, const char *path);
/* ENTRY's d_type, by fstatat(2) on a file system that gives DT_UNKNOWN. */
unsigned char host_entry_type(const struct host *host, DIR *directory, const struct dirent *entry);
/* As host_locate, but fails unless PATH leads to a directory. */
int host_find_directory(struct host_path *out, const struct host *host, const char *path, struct error *err);
/* The innermost directory at or above the link-free PATH that a jail may have written, or NULL. */
const char *host_writable_above(const struct host *host, const char *path);
/*
 * Fails if a link that a jail could have made led to FOUND. For reading, a link may lead anywhere within the
 * directory that the jail could write; for writing it could widen a grant even there.
 */
int host_check_links(const struct host *host, const struct host_path *found, bool writing, struct error *err);
/*
 * Opens the regular file at the absolute PATH, with mode 0600 if FLAGS create it. Where a jail may have
 * written, refuses symbolic and hard links, which could redirect it to a file outside the jail's reach.
 */
int host_open_file(const struct host *host, const char *path, int flags, struct error *err);
/* mkdir -p, with mode 0700. */
int host_make_directories(const char *path, struct error *err);
/* An access to PATH failed with CODE. Records it in `fatal` if the cause is a lack of resources. */
void host_note_failure(const struct host *host, const char *path, int code);
