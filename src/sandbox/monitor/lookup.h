/* Resolves the path of an access as the jail sees it, once for all the clients of a trapped call. */
#pragma once

#include "sandbox/monitor/classify.h"

struct file_lookup {
    bool is_valid;
    bool keeps_last; /* a client may ask about a copy of the access with another kind */
    bool is_heard;   /* it is absent, and the tripwire reports that */
    struct resolved file;
    char barrier[PATH_MAX]; /* the first directory that a ".." leaves but the tool cannot enter, or "" */
};

/* Returns the access's own `lookup`, or else SPARE. */
const struct file_lookup *lookup_access(const struct classifier *classifier, const struct access *access,
                                        struct file_lookup *spare);
/*
 * Fills the `lookup` of a read in WORKDIR, if its path has no link and no "..". That takes nothing of the
 * plan's, and a read changes nothing that another call has to wait for, so it needs no lock.
 */
void lookup_ahead(int jail_root, const char *workdir, const struct access *access);
/* The file that ACCESS is about. */
struct resolved lookup_file(const struct classifier *classifier, const struct access *access);
/* For a client that may have changed what ACCESS leads to. */
void lookup_forget(const struct access *access);
