/* The part of fuse(4)'s wire format that the tripwire needs. */
#pragma once

#include <linux/fuse.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* The kernel writes it, but the tool chooses the name. */
struct fuse_request {
    struct fuse_in_header header; /* its `pid` is a thread as the jail counts, or 0 for one outside */
    const char *name; /* of a FUSE_LOOKUP, or NULL. One plain name, which points into the message */
};

struct fuse_reply {
    struct fuse_out_header header; /* with a `len` of 0, there is none to send */
    union {
        struct fuse_init_out init;
        struct fuse_entry_out entry;
        struct fuse_attr_out attributes;
        struct fuse_open_out open;
        struct fuse_statfs_out statfs;
    };
};

struct fuse_file {
    uint64_t node;
    mode_t mode;
    bool
        is_asked_each_time; /* the kernel keeps none of its attributes, so that each use of it is a request */
};

/* False if it cannot even be answered. */
bool fuse_parse(struct fuse_request *out, const char *bytes, size_t length);
/* CODE is an errno value, or 0 for a success that has no more to say. */
struct fuse_reply fuse_reply_code(const struct fuse_request *request, int code);
/* To a FUSE_LOOKUP or a FUSE_GETATTR. */
struct fuse_reply fuse_reply_file(const struct fuse_request *request, struct fuse_file file);
/* To any other, as a file system does in which nothing can be changed, and no directory lists a name. */
struct fuse_reply fuse_reply_other(const struct fuse_request *request);
