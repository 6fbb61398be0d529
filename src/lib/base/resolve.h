/* Resolves a path beneath a given root, as the kernel would for a process with that root. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

struct resolver {
    int root;
    bool keep_last;    /* do not follow a symbolic link at the end */
    bool no_automount; /* slower, but no name can trigger an automount on the host */
    /* Optional. Called for each link that is followed. May change TARGET, which is "" if unreadable. */
    void (*on_link)(void *owner, const char *path, char target[PATH_MAX]);
    /* Optional. Called for each clean DIRECTORY that a ".." leaves. Unless REACHED, it may not exist. */
    void (*on_dot_dot)(void *owner, const char *directory, bool reached);
    void *owner;
};

struct resolved {
    char path[PATH_MAX]; /* clean and free of links, as far as it exists */
    int error;           /* why it cannot be reached, or 0 */
    struct stat status;  /* if it can */
};

/* PATH is absolute. */
void resolve_path(struct resolved *out, const struct resolver *resolver, const char *path);
/* The same in one system call, for a PATH with no "..". False, with OUT void, if it has a link to follow. */
bool resolve_without_links(struct resolved *out, int root, const char *path, bool keep_last);
/* An O_PATH descriptor for the clean PATH, of which only the last name may be a link. Sets errno. */
int resolve_open(int root, const char *path);
