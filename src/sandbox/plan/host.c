/* Resolves paths on the host. */
#include "sandbox/plan/host.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/glob.h"
#include "lib/base/path.h"
#include "lib/base/resolve.h"
#include "sandbox/plan/plan.h"

struct link_recorder {
    struct arena *arena;
    struct host_path *found;
};

static void note_link(void *owner, const char *path, char target[PATH_MAX])
{
    struct link_recorder *recorder = owner;
    struct host_link link = {arena_copy(recorder->arena, path), arena_copy(recorder->arena, target)};
    LIST_ADD(recorder->arena, &recorder->found->links, link);
}

void host_note_failure(const struct host *host, const char *path, int code)
{
    if ((code == ENOMEM || code == EMFILE || code == ENFILE) && !host->fatal->code)
        error_format(host->fatal, code, "look at %s", path);
}

struct host_path host_locate(const struct host *host, const char *path)
{
    struct host_path found = {0};
    struct link_recorder recorder = {host->arena, &found};
    struct resolved resolved;
    resolve_path(&resolved, &(struct resolver){.root = host->root, .on_link = note_link, .owner = &recorder},
                 path);
    found.path = arena_copy(host->arena, resolved.path);
    found.error = resolved.error;
    host_note_failure(host, path, found.error);
    found.status = resolved.status;
    stamps_want_name(host->stamps, found.path);
    for (size_t i = 0; i < found.links.count; i++)
        stamps_want_name(host->stamps, found.links.items[i].path);
    return found;
}

unsigned char host_entry_type(const struct host *host, DIR *directory, const struct dirent *entry)
{
    struct stat status;
    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type;
    if (fstatat(dirfd(directory), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
        return (unsigned char)IFTODT(status.st_mode);
    host_note_failure(host, entry->d_name, errno);
    return DT_UNKNOWN;
}

int host_find_directory(struct host_path *out, const struct host *host, const char *path, struct error *err)
{
    *out = host_locate(host, path);
    if (!out->error && S_ISDIR(out->status.st_mode))
        return 0;
    error_format(err, out->error ? out->error : ENOTDIR, "%s", path);
    return error_advise(err, "%s",
                        out->error == ENOENT ? "make it first, or name another directory"
                                             : "name a directory that you can enter");
}

static void add_writable(struct host *host, const char *path)
{
    LIST_ADD(host->arena, &host->writable, host_locate(host, path).path);
}

bool host_should_stop(const struct host *host)
{
    return host->fatal->code == ECANCELED || interruption_check(host->interruption, host->fatal) < 0;
}

/* The directory in which the first wildcard of PATTERN is matched, or else its last name. */
static void stamp_glob(const struct host *host, const char *directory, const char *pattern)
{
    char *start = arena_printf(host->arena, "/%s%.*s", directory, (int)strcspn(pattern, "*?["), pattern);
    strrchr(start, '/')[1] = '\0';
    stamps_want(host->stamps, host_locate(host, start).path);
}

void host_glob(struct string_list *out, const struct host *host, const char *directory, const char *pattern)
{
    AUTO_ARENA struct arena arena = {0};
    glob_t matches = {0};
    if (host->stamps)
        stamp_glob(host, directory, pattern);
    pattern = arena_printf(&arena, "%s%s", glob_escape(&arena, directory), pattern);
    errno = 0;
    glob(pattern, GLOB_NOSORT, NULL, &matches);
    host_note_failure(host, pattern, errno);
    for (size_t i = 0; i < matches.gl_pathc; i++)
        LIST_ADD(host->arena, out, arena_copy(host->arena, matches.gl_pathv[i]));
    globfree(&matches);
}

/* A wildcard at a time, since glob(3) cannot be interrupted. */
struct string_list host_expand(const struct host *host, const char *pattern)
{
    struct string_list paths = {0};
    LIST_ADD(host->arena, &paths, "");
    for (const char *end; *pattern; pattern = end) {
        struct string_list deeper = {0};
        end = strchrnul(pattern + strcspn(pattern, "*?["), '/');
        const char *step = arena_copy_n(host->arena, pattern, (size_t)(end - pattern));
        for (size_t i = 0; i < paths.count && !host_should_stop(host); i++)
            host_glob(&deeper, host, paths.items[i], step);
        paths = deeper;
    }
    return paths;
}

void host_add_writable(struct host *host, const struct policy *policy)
{
    for (size_t i = 0; i < policy->filesystem.write.count; i++)
        add_writable(host, policy->filesystem.write.items[i].text);
    host->sorted_start = host->writable.count;
    for (size_t i = 0; i < policy->filesystem.write_if_present.count; i++) {
        struct string_list matches = host_expand(host, policy->filesystem.write_if_present.items[i].text);
        for (size_t j = 0; j < matches.count; j++)
            add_writable(host, matches.items[j]);
    }
    host->sorted_end = host->writable.count;
    path_sort(host->writable.items + host->sorted_start, host->sorted_end - host->sorted_start,
              sizeof(char *));
    if (policy->home)
        add_writable(host, policy->home);
}

static int refuse_link(const char *link, const struct host_path *found, struct error *err)
{
    return error_set(err, 0, "%s is a symbolic link that a jail could have made; if you mean %s, name that",
                     link, found->path);
}

/* Any directory may have been an earlier call's workdir, except the home and those above it. */
static int check_workdir_links(const struct host_path *found, const struct caller *caller, struct error *err)
{
    for (size_t i = 0; i < found->links.count; i++) {
        const char *link = found->links.items[i].path;
        char directory[PATH_MAX];
        struct stat status;
        path_parent(directory, link);
        if (path_within(found->path, directory) || path_within(caller->home, directory) ||
            path_within(caller->real_home, directory) || path_within(link, "/proc"))
            continue;
        if (lstat(link, &status) < 0 || status.st_uid == caller->uid)
            return refuse_link(link, found, err);
    }
    return 0;
}

int host_open(struct host *out, struct arena *arena, const struct caller *caller, const char *workdir,
              const struct policy *policy, struct error *err)
{
    *out = (struct host){.fatal = arena_alloc(arena, sizeof *out->fatal),
                         .arena = arena,
                         .root = open("/", O_PATH | O_CLOEXEC)};
    if (out->root < 0)
        return error_set(err, errno, "open /");
    struct host_path found = host_locate(out, workdir ? path_join(arena, caller->cwd, workdir) : caller->cwd);
    if (check_workdir_links(&found, caller, err) < 0) {
        fd_close(&out->root);
        return error_context(err, "workdir");
    }
    /* The workdir counts as writable in any mode: an earlier call may have written it. */
    LIST_ADD(arena, &out->writable, found.path);
    if (policy)
        host_add_writable(out, policy);
    return 0;
}

/* Whichever of BEST and those of the items from START to END that hold PATH is the innermost. */
static const char *innermost_of(const struct host *host, size_t start, size_t end, const char *path,
                                const char *best)
{
    for (size_t i = start; i < end; i++) {
        const char *directory = host->writable.items[i];
        if (path_within(path, directory) && (!best || path_within(directory, best)))
            best = directory;
    }
    return best;
}

const char *host_writable_above(const struct host *host, const char *path)
{
    const char *best = NULL;
    if (host->sorted_end > host->sorted_start)
        best = plan_list_above(&(struct string_list){host->writable.items + host->sorted_start,
                                                     host->sorted_end - host->sorted_start},
                               path);
    best = innermost_of(host, 0, host->sorted_start, path, best);
    return innermost_of(host, host->sorted_end, host->writable.count, path, best);
}

int host_check_links(const struct host *host, const struct host_path *found, bool writing, struct error *err)
{
    for (size_t i = 0; i < found->links.count; i++) {
        const char *link = found->links.items[i].path, *directory = host_writable_above(host, link);
        if (directory && (writing || !path_within(found->path, directory)))
            return refuse_link(link, found, err);
    }
    return 0;
}

int host_open_file(const struct host *host, const char *path, int flags, struct error *err)
{
    struct host_path found = host_locate(host, path);
    if (host_check_links(host, &found, true, err) < 0)
        return -1;
    char above[PATH_MAX];
    AUTO_FD int parent = resolve_open(host->root, path_parent(above, found.path));
    if (parent < 0)
        return error_set(err, errno, "%s", path);
    if (!found.error && !S_ISREG(found.status.st_mode))
        return error_set(err, 0, "%s is not a regular file; name one that is", path);
    AUTO_FD int fd =
        openat(parent, path_name(found.path), flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0600);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_set(err, errno, "%s", path);
    if (!S_ISREG(status.st_mode) || (status.st_nlink > 1 && host_writable_above(host, found.path)))
        return error_set(err, 0, "%s is a special file or a hard link that a jail could have made; remove it",
                         path);
    return fd_take(&fd);
}

int host_make_directories(const char *path, struct error *err)
{
    char part[PATH_MAX];
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        *(char *)mempcpy(part, path, (size_t)(end - path)) = '\0';
        if (mkdir(part, 0700) < 0 && errno != EEXIST)
            return error_set(err, errno, "make %s", part);
    }
    return 0;
}
