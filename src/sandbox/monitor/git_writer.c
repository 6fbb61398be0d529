/* Writes a tool's harmless changes to a repository's configuration. */
#include "sandbox/monitor/git_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "sandbox/plan/git_edit.h"
#include "sandbox/plan/git_file.h"
#include "sandbox/plan/git_remote.h"

enum {
    LEASE_TRIES = 1000,
    LEASE_PAUSE_US = 1000,
};

/* One rename. */
struct config_commit {
    struct git_writer *writer;
    struct arena *arena;
    const char *path, *proposed;
    mode_t mode; /* of the lock */
    struct error *err;
};

static int open_regular(int root, const char *path, int flags)
{
    AUTO_FD int file = resolve_open(root, path);
    if (file < 0)
        return -1;
    return git_file_reopen(file, flags);
}

/* The copy that the jail has in place of PATH. Fails with ENOENT if it has the real file. */
static int open_copy(const struct git_writer *writer, const char *path)
{
    const struct plan *plan = writer->files->plan;
    const struct ruled_path *mask = plan_mask_at(plan, path);
    char name[32];
    errno = ENOENT;
    if (!mask || !mask->rule->copy)
        return -1;
    return openat(writer->scratch, plan_copy_name(name, mask), O_RDWR | O_NOFOLLOW | O_CLOEXEC);
}

/* FD may be -1, with errno set. */
static int read_text(const char **out, struct arena *arena, int fd, const char *what, struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    if (fd < 0 || buffer_read(&text, fd, GIT_CONFIG_MAX_BYTES) < 0)
        return error_set(err, errno, "read %s", what);
    if (strlen(buffer_text(&text)) != text.length)
        return error_set(err, 0, "%s holds a NUL byte", what);
    *out = arena_copy(arena, buffer_text(&text));
    return 0;
}

/* Space is allocated first, and a shorter text is padded, so that no failure leaves a mix of both. */
static int overwrite(int fd, const char *text)
{
    AUTO_BUFFER struct buffer padded = {0};
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -1;
    buffer_add_text(&padded, text);
    while (padded.length < (size_t)status.st_size && padded.length < GIT_CONFIG_MAX_BYTES)
        buffer_add_text(&padded, "\n");
    if (padded.length && fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)padded.length) < 0 &&
        errno != EOPNOTSUPP)
        return -1;
    if (lseek(fd, 0, SEEK_SET) < 0 || fd_write_all(fd, padded.data, padded.length) < 0)
        return -1;
    return ftruncate(fd, (off_t)strlen(text));
}

/*
 * A rename would detach the mask, so the file is written in place. But a git on the host that read its start
 * before the write and its end after could parse the inside of a value as a setting. A write lease is granted
 * only while nobody else has the file open, and blocks every open until it is closed.
 */
static int take_lease(int fd, struct error *err)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return error_set(err, errno, "stat it");
    if (status.st_nlink != 1)
        return error_set(err, 0, "it has another hard link, which would change with it");
    /* A blocked open signals the holder. The default, SIGIO, would kill it. */
    if (fcntl(fd, F_SETSIG, SIGURG) < 0)
        return error_set(err, errno, "take a lease on it");
    for (int tries = 1; fcntl(fd, F_SETLEASE, F_WRLCK) < 0; tries++) {
        if (errno != EAGAIN)
            return error_set(err, errno, "take a lease on it");
        if (tries == LEASE_TRIES)
            return error_set(err, 0, "another process keeps it open");
        usleep(LEASE_PAUSE_US);
    }
    return 0;
}

static bool is_safe_directory(const void *owner, const char *path)
{
    const struct config_commit *commit = owner;
    const struct classifier *files = commit->writer->files;
    return git_remote_is_safe(files->plan, files->host_root, commit->path, path);
}

static int merge(const char **out, const struct config_commit *commit, const char *host, const char *shown)
{
    struct git_edit edit = {
        .host = host,
        .shown = shown,
        .proposed = commit->proposed,
        .context = {.has_unscoped_credential = commit->writer->files->plan->git.has_unscoped_credential,
                    .is_safe_directory = is_safe_directory,
                    .owner = commit}};
    return git_edit_apply(out, commit->arena, &edit, commit->err);
}

static void note_written(const struct config_commit *commit, const char *text, mode_t mode)
{
    struct git_writer *writer = commit->writer;
    if (!LIST_FIND(writer->written, commit->path))
        LIST_ADD(&writer->arena, &writer->written,
                 (struct git_written){.path = arena_copy(&writer->arena, commit->path), .mode = mode & 0666});
    struct git_written *written = LIST_FIND(writer->written, commit->path);
    written->text = memcpy(memory_resize(written->text, strlen(text) + 1), text, strlen(text) + 1);
}

static int commit_to_host(const struct config_commit *commit)
{
    struct error *err = commit->err;
    AUTO_FD int real = open_regular(commit->writer->files->host_root, commit->path, O_RDWR);
    if (real < 0)
        return error_set(err, errno, "open it");
    const char *host, *shown, *merged;
    if (take_lease(real, err) < 0 || read_text(&host, commit->arena, real, "it", err) < 0)
        return -1;
    shown = host;
    AUTO_FD int copy = open_copy(commit->writer, commit->path);
    if ((copy >= 0 || errno != ENOENT) && read_text(&shown, commit->arena, copy, "the jail's copy", err) < 0)
        return -1;
    if (merge(&merged, commit, host, shown) < 0)
        return -1;
    if (copy >= 0 && overwrite(copy, commit->proposed) < 0)
        return error_set(err, errno, "write the jail's copy");
    if (strcmp(merged, host) == 0 || overwrite(real, merged) == 0)
        return 0;
    error_format(err, errno, "write it");
    overwrite(real, host);
    if (copy >= 0)
        overwrite(copy, shown);
    return -1;
}

static int commit_staged(const struct config_commit *commit)
{
    struct error *err = commit->err;
    AUTO_FD int real = open_regular(commit->writer->files->host_root, commit->path, O_RDONLY);
    const char *host, *shown, *merged;
    struct stat status;
    if (read_text(&host, commit->arena, real, "it", err) < 0)
        return -1;
    if (fstat(real, &status) < 0)
        return error_set(err, errno, "stat it");
    const struct git_written *written = LIST_FIND(commit->writer->written, commit->path);
    if (written)
        host = written->text;
    AUTO_FD int copy = open_copy(commit->writer, commit->path);
    if (read_text(&shown, commit->arena, copy, "the jail's copy", err) < 0 ||
        merge(&merged, commit, host, shown) < 0)
        return -1;
    if (overwrite(copy, commit->proposed) < 0)
        return error_set(err, errno, "write the jail's copy");
    if (strcmp(merged, host) != 0)
        note_written(commit, merged, status.st_mode);
    return 0;
}

static int make_file(int root, const char *path, const char *text, mode_t mode, bool replaces)
{
    char parent[PATH_MAX];
    AUTO_FD int directory = resolve_open(root, path_parent(parent, path));
    if (directory < 0 || (replaces && unlinkat(directory, path_name(path), 0) < 0 && errno != ENOENT))
        return -1;
    AUTO_FD int file = openat(directory, path_name(path), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0 || fd_write_all(file, text, strlen(text)) < 0)
        return -1;
    return fchmod(file, mode & 0666);
}

/* No mask protects this file, so its contents are not trusted: the last text written here is used. */
static int commit_absent(const struct config_commit *commit)
{
    const struct git_written *written = LIST_FIND(commit->writer->written, commit->path);
    const char *before = written ? written->text : "", *merged;
    if (merge(&merged, commit, before, before) < 0)
        return -1;
    mode_t mode = commit->mode & ~(mode_t)S_IWOTH;
    if (make_file(commit->writer->files->jail_root, commit->path, merged, mode, written != NULL) < 0)
        return error_set(commit->err, errno, "make it");
    note_written(commit, merged, mode);
    return 0;
}

int git_writer_commit(struct git_writer *writer, const char *path, struct error *err)
{
    const struct plan *plan = writer->files->plan;
    AUTO_ARENA struct arena arena = {0};
    struct config_commit commit = {.writer = writer, .arena = &arena, .path = path, .err = err};
    const char *lock_path = arena_printf(&arena, "%s.lock", path);
    char parent[PATH_MAX];
    struct stat status;
    AUTO_FD int directory = resolve_open(writer->files->jail_root, path_parent(parent, path));
    AUTO_FD int lock = open_regular(writer->files->jail_root, lock_path, O_RDONLY);
    if (read_text(&commit.proposed, &arena, lock, "the new text", err) < 0)
        return -1;
    if (directory < 0 || fstat(lock, &status) < 0)
        return error_set(err, errno, "stat the lock");
    /* A supervisor that is root could read what the tool cannot. */
    if (status.st_uid != writer->files->uid)
        return error_set(err, 0, "the lock is another user's");
    commit.mode = status.st_mode;

    int (*apply)(const struct config_commit *) = commit_to_host;
    if (!plan_mask_at(plan, path))
        apply = commit_absent;
    else if (plan_mount_at(plan, path)->staged)
        apply = commit_staged;
    if (apply(&commit) < 0)
        return -1;
    unlinkat(directory, path_name(lock_path), 0);
    return 0;
}

bool git_writer_probe_mode(const struct git_writer *writer, const char *path, mode_t mode)
{
    const struct plan *plan = writer->files->plan;
    AUTO_FD int file = open_copy(writer, path);
    if (file < 0 && errno == ENOENT && plan_mask_at(plan, path) && !plan_mount_at(plan, path)->staged)
        file = open_regular(writer->files->host_root, path, O_RDONLY);
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0 || status.st_nlink != 1)
        return false;
    return ((status.st_mode ^ mode) & ALLPERMS) == S_IXUSR && fchmod(file, mode & ACCESSPERMS) == 0;
}

struct string_list git_writer_made(const struct git_writer *writer, struct arena *arena)
{
    struct string_list made = {0};
    for (size_t i = 0; i < writer->written.count; i++) {
        const struct git_written *written = &writer->written.items[i];
        AUTO_FD int file = open_regular(writer->files->host_root, written->path, O_RDONLY);
        const char *text;
        struct stat status;
        if (read_text(&text, arena, file, "it", ERROR_IGNORED) == 0 && strcmp(text, written->text) == 0 &&
            fstat(file, &status) == 0 && status.st_nlink == 1)
            LIST_ADD(arena, &made, written->path);
    }
    return made;
}

int git_writer_stage(struct git_writer *writer, int layer, struct string_list *out, struct error *err)
{
    for (size_t i = 0; i < writer->written.count; i++) {
        const struct git_written *written = &writer->written.items[i];
        const struct plan *plan = writer->files->plan;
        if (!plan_mount_at(plan, written->path)->staged)
            continue;
        /* The lock has brought its directory into the layer. */
        if (make_file(layer, written->path + strlen(plan->workdir), written->text, written->mode, true) < 0)
            return error_set(err, errno, "stage %s", written->path);
        LIST_ADD(&writer->arena, out, written->path);
    }
    return 0;
}

void git_writer_free(struct git_writer *writer)
{
    for (size_t i = 0; i < writer->written.count; i++)
        free(writer->written.items[i].text);
    arena_free(&writer->arena);
    *writer = (struct git_writer){.files = writer->files, .scratch = writer->scratch};
}
