/*
 * Whether a process has a file open for writing, or mapped shared. The kernel refuses a read lease on such a
 * file. Where leases do not work, the fallback is what /proc shows of the caller's processes.
 */
#pragma once

#include "sandbox/staging/files.h"

#define AUTO_WRITERS __attribute__((cleanup(writers_free)))

/* A zeroed one relies on leases alone. */
struct writers {
    bool has_scanned;
    struct arena arena;
    LIST(struct inode_id) open; /* sorted */
};

enum writer {
    WRITER_NONE,
    WRITER_PRESENT,
    WRITER_UNKNOWN, /* only a file's owner gets a lease */
};

/* Scans /proc if WORKDIR has no leases. Call before dac_override_acquire, after which /proc is closed. */
void writers_prepare(struct writers *writers, const char *workdir);
void writers_free(struct writers *writers);

/* Sets *LEASE to a descriptor, or to -1. Until that is closed, an open of FILE for writing waits. */
enum writer writers_lease(int *lease, const struct writers *writers, int root, const struct file *file);
/* The same, but releases the lease at once. */
enum writer writers_find(const struct writers *writers, int root, const struct file *file);
/*
 * A write to a mapped page that is already dirty updates no timestamp. If FILE has a writer, this flushes its
 * pages so that the next write does, except on tmpfs. Returns whether it has a writer.
 */
bool writers_clean_pages(int root, const struct file *file);
/* Whether a process has tried to open the file for writing since LEASE was taken. */
bool writers_lease_is_broken(int lease);
