/*
 * Whether a process has a file open for writing, or mapped shared. The kernel refuses a read lease on such a
 * file. Where there are no leases, what /proc shows of the caller's processes has to do.
 */
#pragma once

#include "sandbox/staging/files.h"

#define AUTO_WRITERS __attribute__((cleanup(writers_free)))

/* A zeroed one relies on leases alone. */
struct writers {
    bool has_scanned;
    struct arena arena;
    struct {
        struct inode_id *items;
        size_t count;
    } open; /* sorted */
};

enum writer {
    WRITER_NONE,
    WRITER_PRESENT,
    WRITER_UNKNOWN, /* only a file's owner gets a lease */
};

/* Scans /proc, if the files in WORKDIR need that. Before owner_become, after which /proc shows nothing. */
void writers_prepare(struct writers *writers, const char *workdir);
void writers_free(struct writers *writers);

/* Sets *LEASE to a descriptor, or to -1. Until that is closed, an open of FILE for writing waits. */
enum writer writers_lease(int *lease, const struct writers *writers, int root, const struct file *file);
/* The same, with the lease given up at once. */
enum writer writers_find(const struct writers *writers, int root, const struct file *file);
/*
 * A write to a mapped page that is already dirty sets no stamp. If FILE has a writer this cleans its pages,
 * so that the next one does, except on tmpfs. Returns whether it has one.
 */
bool writers_clean_pages(int root, const struct file *file);
/* Whether a writer has come for the file since. */
bool writers_have_broken(int lease);
