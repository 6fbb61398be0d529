/*
 * Emulates a tool's system call in the tree of copies. The tool chooses every argument, so each path is
 * opened beneath that tree with no link followed, and nothing else is touched.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "sandbox/monitor/tracee.h"
#include "sandbox/review/copies.h"

enum {
    LISTING_BYTES = 32 << 10
};

/* A call on one file of the tree. */
struct emulation {
    struct review *review;
    struct copy *copy;
    const struct trapped_call *trapped;
    const char *path, *inner, *name;
    int parent;
};

static bool is_call(const struct trapped_call *trapped, const char *names)
{
    return syscalls_listed(names, trapped->call->name);
}

static mode_t apply_umask(const struct trapped_call *trapped, uint64_t mode)
{
    return (mode_t)(mode & ACCESSPERMS & ~tracee_octal_field(trapped->tid, "status", "\nUmask:"));
}

static int write_out(int memory, uint64_t address, const void *bytes, size_t size)
{
    if (pwrite(memory, bytes, size, (off_t)address) != (ssize_t)size)
        return error_errno(EFAULT);
    return 0;
}

struct notify_reply emulate_reply(long result)
{
    return notify_return(result < 0 ? -errno : result);
}

/* A new name that cannot be shown is removed again. */
static int show_new(const struct emulation *emulation)
{
    if (copies_show_if_top(emulation->review, emulation->copy, emulation->path) == 0)
        return 0;
    int code = errno;
    files_remove(emulation->parent, emulation->name, ERROR_IGNORED);
    return error_errno(code);
}

static int open_file(const struct emulation *emulation)
{
    const struct trapped_call *trapped = emulation->trapped;
    const struct review *review = emulation->review;
    int flags = (int)trapped->decoded->open_flags &
                (O_ACCMODE | O_CREAT | O_EXCL | O_TRUNC | O_APPEND | O_DIRECTORY | O_NONBLOCK | O_SYNC);
    struct stat status;
    if (files_stat(review->tree, emulation->inner, &status) == 0) {
        if (flags & O_CREAT && flags & O_EXCL)
            return error_errno(EEXIST);
        /* A directory's descriptor would let the tool reach its siblings, so it is on a read-only mount. */
        bool writable = !S_ISDIR(status.st_mode) && review->plan->mode != WORKDIR_READ;
        return files_open(writable ? review->tree : review->read_only_tree, emulation->inner,
                          flags & ~(O_CREAT | O_EXCL));
    }
    if (!(flags & O_CREAT))
        return -1;
    /* openat2(2) has its mode in memory. That is not read, since few callers pass another than 0666. */
    uint64_t wanted = trapped->call->mode ? trapped_argument(trapped, trapped->call->mode) : DEFFILEMODE;
    mode_t mode = apply_umask(trapped, wanted);
    AUTO_FD int fd = openat(emulation->parent, emulation->name, flags | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0 || fchmod(fd, mode) < 0 || show_new(emulation) < 0)
        return -1;
    return fd_take(&fd);
}

static int make_directory(const struct emulation *emulation)
{
    const struct trapped_call *trapped = emulation->trapped;
    mode_t mode = apply_umask(trapped, trapped_argument(trapped, trapped->call->path + 1U)) | S_IRWXU;
    if (mkdirat(emulation->parent, emulation->name, mode) < 0 ||
        fchmodat(emulation->parent, emulation->name, mode, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    return show_new(emulation);
}

static int make_link(const struct emulation *emulation)
{
    char target[PATH_MAX];
    if (!tracee_read_path(emulation->trapped->tid, trapped_argument(emulation->trapped, 1), target))
        return error_errno(EFAULT);
    if (symlinkat(target, emulation->parent, emulation->name) < 0)
        return -1;
    return show_new(emulation);
}

static int remove_name(const struct emulation *emulation)
{
    const struct trapped_call *trapped = emulation->trapped;
    bool directory = is_call(trapped, " rmdir ") ||
                     (is_call(trapped, " unlinkat ") && trapped_argument(trapped, 3) & AT_REMOVEDIR);
    if (unlinkat(emulation->parent, emulation->name, directory ? AT_REMOVEDIR : 0) < 0)
        return -1;
    return copies_show_if_top(emulation->review, emulation->copy, emulation->path);
}

static long emulate_stat(const struct emulation *emulation)
{
    const struct trapped_call *trapped = emulation->trapped;
    unsigned next = trapped->call->path + 1U;
    struct stat status;
    struct statx extended;
    AUTO_FD int file = files_open(emulation->review->tree, emulation->inner, O_PATH);
    if (file < 0 || fstat(file, &status) < 0 ||
        statx(file, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &extended) < 0)
        return -1;
    if (S_ISLNK(status.st_mode) && !trapped->decoded->accesses[0].keeps_link)
        return error_errno(ENOENT);
    if (trapped->call->wanted && trapped_argument(trapped, next) & X_OK && !(status.st_mode & S_IXUSR))
        return error_errno(EACCES);
    if (trapped->call->wanted)
        return 0;
    AUTO_FD int memory = trapped_open_memory(trapped);
    if (is_call(trapped, " statx "))
        return write_out(memory, trapped_argument(trapped, 5), &extended, sizeof extended);
    if (is_call(trapped, " stat lstat newfstatat "))
        return write_out(memory, trapped_argument(trapped, next), &status, sizeof status);
    char target[PATH_MAX];
    if (!S_ISLNK(status.st_mode))
        return error_errno(EINVAL);
    ssize_t length =
        readlinkat(file, "", target, MIN(sizeof target, (uint32_t)trapped_argument(trapped, next + 1)));
    if (length < 0 || write_out(memory, trapped_argument(trapped, next), target, (size_t)length) < 0)
        return -1;
    return length;
}

static long emulate(const struct emulation *emulation)
{
    const struct trapped_call *trapped = emulation->trapped;
    const struct watched_call *call = trapped->call;
    if (call->kind == CALL_STAT)
        return emulate_stat(emulation);
    if (call->kind == CALL_REMOVE)
        return remove_name(emulation);
    if (call->makes_directory)
        return make_directory(emulation);
    if (is_call(trapped, " symlink symlinkat "))
        return make_link(emulation);
    if (call->kind == CALL_METADATA && call->mode)
        return fchmodat(emulation->parent, emulation->name,
                        (mode_t)trapped_argument(trapped, call->mode) & ACCESSPERMS, AT_SYMLINK_NOFOLLOW);
    /* As between any two mounts. */
    if (call->kind == CALL_LINK)
        return error_errno(EXDEV);
    if (call->kind == CALL_CREATE || call->kind == CALL_BIND)
        return error_errno(EPERM);
    if (!files_exist(emulation->review->tree, emulation->inner))
        return -1;
    return error_errno(EOPNOTSUPP);
}

struct notify_reply emulate_call(struct review *review, struct copy *copy, const char *path,
                                 const struct trapped_call *trapped)
{
    const char *inner = review_inner(review, path);
    AUTO_FD int parent = files_open_parent(review->tree, inner);
    if (parent < 0)
        return emulate_reply(-1);
    struct emulation emulation = {review, copy, trapped, path, inner, path_name(inner), parent};
    if (!call_opens(trapped->call->kind))
        return emulate_reply(emulate(&emulation));
    int fd = open_file(&emulation);
    return fd < 0 ? emulate_reply(-1) : notify_return_fd(trapped, fd);
}

static bool is_listed_wrongly(const struct copy *copy)
{
    return copy->is_listed && (copy->view == VIEW_ABSENT || copy->view == VIEW_EMULATED);
}

/* Whether the tool is to get ENTRY of DIRECTORY. The kernel gave it the type of the host's file. */
static bool correct_entry(const struct review *review, const char *directory, struct dirent64 *entry)
{
    AUTO_ARENA struct arena arena = {0};
    const struct copy *copy = copies_find(review, path_join(&arena, directory, entry->d_name));
    if (!copy || !is_listed_wrongly(copy))
        return true;
    struct stat status;
    if (files_stat(review->tree, review_inner(review, copy->path), &status) < 0)
        return false;
    entry->d_type = (unsigned char)IFTODT(status.st_mode);
    return true;
}

static bool holds_wrong_entry(const struct review *review, pid_t tid, int fd, char directory[PATH_MAX])
{
    char parent[PATH_MAX];
    directory[0] = '\0';
    for (size_t i = 0; i < review->copies.count; i++) {
        const struct copy *copy = review->copies.items[i];
        if (is_listed_wrongly(copy) && (directory[0] || tracee_fd_path(tid, fd, directory)) &&
            strcmp(path_parent(parent, copy->path), directory) == 0)
            return true;
    }
    return false;
}

struct notify_reply emulate_listing(const struct review *review, const struct trapped_call *trapped)
{
    char directory[PATH_MAX];
    if (!holds_wrong_entry(review, trapped->tid, (int)trapped_argument(trapped, 1), directory))
        return notify_continue;
    /* The tool's own open file, so that its offset moves. */
    AUTO_FD int fd = tracee_fd(trapped->tid, (int)trapped_argument(trapped, 1));
    AUTO_FD int memory = trapped_open_memory(trapped);
    if (fd < 0 || memory < 0)
        return notify_continue;
    AUTO_FREE char *entries = memory_alloc(LISTING_BYTES);
    size_t kept = 0;
    ssize_t length;
    /* An empty answer would mean the end. */
    while (!kept && (length = getdents64(fd, entries,
                                         MIN(LISTING_BYTES, (uint32_t)trapped_argument(trapped, 3)))) > 0) {
        for (size_t at = 0, size; at < (size_t)length; at += size) {
            struct dirent64 *entry = (void *)(entries + at);
            size = entry->d_reclen;
            if (!correct_entry(review, directory, entry))
                continue;
            memmove(entries + kept, entry, size);
            kept += size;
        }
    }
    bool failed = length < 0 || write_out(memory, trapped_argument(trapped, 2), entries, kept) < 0;
    return emulate_reply(failed ? -1 : (long)kept);
}

void emulate_reopen(const struct review *review, const struct copy *copy, const struct trapped_call *trapped,
                    int fd)
{
    char path[PATH_MAX], info[32], entries[1024];
    struct stat status;
    if (fd < 0 || !tracee_fd_path(trapped->tid, fd, path) || !path_within(path, copy->path))
        return;
    AUTO_FD int old = tracee_fd(trapped->tid, fd);
    if (old < 0 || fstat(old, &status) < 0 || !S_ISDIR(status.st_mode) || status.st_dev == review->device)
        return;
    AUTO_FD int new = fd_open(review->classifier->jail_root, path, O_RDONLY | O_DIRECTORY,
                              RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
    if (new < 0 || fstat(new, &status) < 0 || status.st_dev != review->device)
        return;
    /* An offset means nothing in another directory, but for the end. */
    if (getdents64(old, entries, sizeof entries) == 0)
        while (getdents64(new, entries, sizeof entries) > 0)
            continue;
    snprintf(info, sizeof info, "fdinfo/%d", fd);
    uint32_t flags = tracee_octal_field(trapped->tid, info, "\nflags:") & O_CLOEXEC;
    struct seccomp_notif_addfd replacement = {trapped->request->id, SECCOMP_ADDFD_FLAG_SETFD,
                                              .srcfd = (uint32_t) new, .newfd = (uint32_t)fd,
                                              .newfd_flags = flags};
    ioctl(trapped->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &replacement);
}
