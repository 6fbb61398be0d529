/*
 * Edits a file in place. A write lease is granted only while no other process has the file open, and makes
 * each later open wait. So under one, no write can fall between the read and the write here. Where there is
 * none to be had, as beside `tail -f` or on NFS, flock(2) keeps other edits out, and a last stat of the file
 * narrows the gap for other writers.
 */
#include "programs/service/file/edit.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "programs/service/file/protocol.h"

enum {
    ATTEMPTS = 100,
    ATTEMPTS_WITH_READERS = 10, /* in a row; then those who have it open only to read are not waited for */
    LONGEST_PAUSE_US = 40000,
};

/* Return values, in addition to 0 and -1. */
enum {
    TRY_AGAIN = 1,
    OPEN_ELSEWHERE,
};

/* NFS and SMB refuse a lease in the same way whenever the server has delegated nothing. */
static bool is_lease_refused(int file, int type)
{
    struct statfs system;
    if (fcntl(file, F_SETLEASE, type) == 0 || errno != EAGAIN || fstatfs(file, &system) < 0)
        return false;
    return system.f_type != NFS_SUPER_MAGIC && system.f_type != CIFS_SUPER_MAGIC &&
           system.f_type != SMB2_SUPER_MAGIC;
}

/* A read lease is refused while any process has the file open for writing. */
static bool has_writer(const char *path)
{
    AUTO_FD int file = open(path, O_RDONLY | O_CLOEXEC);
    return file >= 0 && is_lease_refused(file, F_RDLCK);
}

/* Whether PATH still names the file of STATUS, which an editor's rename would end. Fills NOW. */
static bool is_at(const char *path, const struct stat *status, struct stat *now)
{
    return stat(path, now) == 0 && now->st_dev == status->st_dev && now->st_ino == status->st_ino;
}

static bool is_unchanged(const char *path, const struct stat *status)
{
    struct stat now;
    return is_at(path, status, &now) && now.st_size == status->st_size &&
           now.st_mtim.tv_sec == status->st_mtim.tv_sec && now.st_mtim.tv_nsec == status->st_mtim.tv_nsec;
}

static int write_range(int file, const struct buffer *bytes, size_t start, size_t end)
{
    if (start >= end)
        return 0;
    if (lseek(file, (off_t)start, SEEK_SET) < 0)
        return -1;
    return fd_write_all(file, bytes->data + start, end - start);
}

/* What the file gains is written first, so that a full disk leaves it as it was. */
static int overwrite(int file, const struct buffer *before, const struct buffer *after, struct error *err)
{
    size_t shared = MIN(before->length, after->length), same = 0;
    while (same < shared && before->data[same] == after->data[same])
        same++;
    if (write_range(file, after, shared, after->length) < 0) {
        error_format(err, errno, "cannot write it");
        if (ftruncate(file, (off_t)before->length) < 0)
            error_append(err, "it has stray bytes at its end");
        return -1;
    }
    if (write_range(file, after, same, shared) < 0 ||
        (after->length < before->length && ftruncate(file, (off_t)after->length) < 0))
        return error_set(err, errno, "the edit is only partly written");
    return 0;
}

/* A cancel, or the end of the wall time, leaves a second in which to finish. */
static void ignore_ending_signals(void)
{
    signal(SIGTERM, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    signal(SIGINT, SIG_IGN);
}

static int edit_locked(size_t *count, int file, const char *path, const struct replacement *replacement,
                       struct error *err)
{
    AUTO_BUFFER struct buffer before = {0}, after = {0};
    struct stat status, now;
    if (fstat(file, &status) < 0)
        return error_set(err, errno, "cannot read it");
    if (status.st_size > FILE_EDIT_MAX)
        return error_set(err, 0, "it is larger than %d MiB; edit it with a command", FILE_EDIT_MAX >> 20);
    if (buffer_read(&before, file, FILE_EDIT_MAX) < 0)
        return error_set(err, errno, "cannot read it");
    if (replace_bytes(&after, count, (struct byte_span){buffer_text(&before), before.length}, replacement,
                      err) < 0)
        return -1;
    if (!is_unchanged(path, &status))
        return TRY_AGAIN;
    ignore_ending_signals();
    if (overwrite(file, &before, &after, err) < 0)
        return -1;
    if (!is_at(path, &status, &now))
        return error_set(err, 0, "another process replaced it during the edit; read it again");
    return 0;
}

static int attempt(size_t *count, const char *path, const struct replacement *replacement, bool needs_lease,
                   struct error *err)
{
    if (!needs_lease && has_writer(path))
        return TRY_AGAIN;
    AUTO_FD int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0)
        return error_set(err, errno, "cannot edit it");
    if (is_lease_refused(file, F_WRLCK) && needs_lease)
        return OPEN_ELSEWHERE;
    if (flock(file, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return TRY_AGAIN;
    int status = edit_locked(count, file, path, replacement, err);
    if (status == 0 && close(fd_take(&file)) < 0)
        return error_set(err, errno, "cannot write it");
    return status;
}

int edit_file(size_t *count, const char *path, const struct replacement *replacement, struct error *err)
{
    signal(SIGIO, SIG_IGN);   /* Sent to a lease's holder when another open blocks. */
    signal(SIGXFSZ, SIG_IGN); /* A failed write is taken back. */
    for (int attempts = 0, with_readers = 0; attempts < ATTEMPTS; attempts++) {
        int status = attempt(count, path, replacement, with_readers < ATTEMPTS_WITH_READERS, err);
        if (status <= 0)
            return status;
        if (status == OPEN_ELSEWHERE && !has_writer(path))
            with_readers++;
        else
            with_readers = 0;
        usleep(arc4random_uniform(LONGEST_PAUSE_US));
    }
    return error_set(err, 0,
                     "another process has it locked or open for writing, so it is left as it is; try again "
                     "when that has ended");
}
