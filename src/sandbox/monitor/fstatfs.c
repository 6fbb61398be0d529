/*
 * Answers fstatfs(2) with tmpfs for the jail's own directories, which under a tripwire are an overlay of
 * that. tail(1) takes an overlay for a remote file system, and polls it once a second.
 */
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "sandbox/monitor/clients.h"
#include "sandbox/monitor/tracee.h"

struct notify_reply fstatfs_handle(void *owner, const struct trapped_call *trapped)
{
    (void)owner;
    if (trapped->call->kind != CALL_FSTATFS)
        return notify_not_mine;
    struct statx file, root;
    /* The kernel fills all of it, so none of this stack reaches the tool. */
    struct statfs system;
    AUTO_FD int fd = tracee_fd(trapped->tid, (int)trapped_argument(trapped, 1));
    if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &file) < 0 ||
        statx(trapped->files->jail_root, "", AT_EMPTY_PATH, 0, &root) < 0 ||
        file.stx_dev_major != root.stx_dev_major || file.stx_dev_minor != root.stx_dev_minor ||
        fstatfs(fd, &system) < 0)
        return notify_continue;
    system.f_type = TMPFS_MAGIC;
    AUTO_FD int memory = trapped_open_memory(trapped);
    if (pwrite(memory, &system, sizeof system, (off_t)trapped_argument(trapped, 2)) != sizeof system)
        return notify_continue;
    return notify_return(0);
}
