/*
 * Where the files that a call left are kept: STATE/left/DAY/ID, each under its path in the jail. The copies
 * are the caller's to read and remove, and none is setuid. No symbolic link is ever followed.
 */
#pragma once

#include "sandbox/staging/files.h"

enum {
    LEFTOVER_KEEP_DAYS = 7
};

/* Set the first two fields, and the rest with LEFTOVER_STORE_CLOSED. Nothing is made until it is needed. */
struct leftover_store {
    const char *state, *id;
    struct arena arena;
    const char *path; /* of the call's directory, once that is made */
    int directory;
    int links; /* has a name, by inode, for each file with several */
};

#define LEFTOVER_STORE_CLOSED .directory = -1, .links = -1

/* These set errno. This one makes and opens the directory that is to hold the copy of the jail's PATH. */
int leftover_store_open_parent(struct leftover_store *store, const char *path);
/* Copies the file or symbolic link NAME from the directory FROM to the directory TO. */
int leftover_store_copy(struct leftover_store *store, int from, int to, const char *name,
                        const struct stat *status);
void leftover_store_close(struct leftover_store *store);
