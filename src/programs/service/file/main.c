/*
 * tooljail-file: the tool of get_file, put_file and list_files. It runs in the call's jail, starts in the
 * workdir, and can do no more than any tool. service/transfer.c writes its arguments. The first is `beneath`,
 * if no link may lead out of the workdir, or `anywhere`. Then:
 *
 *   get PATH OFFSET LENGTH        prints the header of protocol.h, and that part of the file
 *   list PATH                     prints each name's octal mode, size, mtime in ms, the name, and a NUL
 *   put PATH OFFSET               writes stdin there; at 0, in place of all that the file has
 *   edit PATH OLD_LENGTH one|all  replaces stdin's first OLD_LENGTH bytes by the rest, and prints how often
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "programs/service/file/edit.h"
#include "programs/service/file/protocol.h"

enum {
    MAX_LINKS = 40
};

/* Resolves as much of the path as exists. A dangling link counts, since a write would go through it. */
static bool leads_out(const char *given)
{
    AUTO_ARENA struct arena arena = {0};
    char workdir[PATH_MAX], real[PATH_MAX], target[PATH_MAX], parent[PATH_MAX];
    char *path = arena_copy(&arena, given);
    for (int links = 0; !realpath(path, real);) {
        ssize_t length = readlink(path, target, sizeof target - 1);
        if (length > 0 && links++ < MAX_LINKS)
            path = path_join(&arena, path_parent(parent, path), arena_copy_n(&arena, target, (size_t)length));
        else if (!path_to_parent(path))
            return true;
    }
    return !getcwd(workdir, sizeof workdir) || !path_within(real, workdir);
}

static int check_path(const char *path, bool is_anywhere, struct error *err)
{
    struct stat status;
    if (!is_anywhere && leads_out(path)) {
        error_format(err, 0, "a link leads out of the workdir");
        err->code = EACCES;
        return -1;
    }
    if (stat(path, &status) == 0 && S_ISFIFO(status.st_mode))
        return error_set(err, 0, "is a named pipe");
    return 0;
}

/* Sets errno. */
static int copy(int from, int to, uint64_t most)
{
    char piece[1 << 16];
    for (ssize_t length; most; most -= (uint64_t)length) {
        length = read(from, piece, MIN(most, sizeof piece));
        if (length <= 0)
            return (int)length;
        if (fd_write_all(to, piece, (size_t)length) < 0)
            return -1;
    }
    return 0;
}

static int get(const char *path, uint64_t offset, uint64_t length, struct error *err)
{
    AUTO_FD int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0)
        return error_set(err, errno, "cannot read it");
    if (S_ISDIR(status.st_mode))
        return error_set(err, EISDIR, "cannot read it");
    if (dprintf(STDOUT_FILENO, "%0*jd\n", FILE_HEADER_BYTES - 1, (intmax_t)status.st_size) < 0)
        return error_set(err, errno, "cannot read it");
    if (offset && lseek(file, (off_t)offset, SEEK_SET) < 0) /* EINVAL: no file can be that long. */
        return errno == EINVAL ? 0 : error_set(err, errno, "cannot read it");
    return copy(file, STDOUT_FILENO, length) < 0 ? error_set(err, errno, "cannot read it") : 0;
}

/* A file's time can be any 64 bits of seconds. */
static intmax_t milliseconds_of(struct timespec time)
{
    const intmax_t most = INTMAX_MAX / 1000 - 1;
    return MAX(MIN((intmax_t)time.tv_sec, most), -most) * 1000 + time.tv_nsec / 1000000;
}

static int list(const char *path, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct string_list names = {0};
    AUTO_DIR DIR *directory = opendir(path);
    for (const struct dirent *entry; directory && (entry = fd_next_entry(directory));)
        LIST_ADD(&arena, &names, arena_copy(&arena, entry->d_name));
    if (!directory || errno)
        return error_set(err, errno, "cannot list it");
    PATH_SORT(names);
    for (size_t i = 0; i < names.count; i++) {
        struct stat status;
        if (fstatat(dirfd(directory), names.items[i], &status, AT_SYMLINK_NOFOLLOW) == 0)
            printf("%o %jd %jd %s%c", status.st_mode, (intmax_t)status.st_size,
                   milliseconds_of(status.st_mtim), names.items[i], '\0');
        else if (errno != ENOENT)
            return error_set(err, errno, "cannot list it");
    }
    return fflush(stdout) == 0 ? 0 : error_set(err, errno, "cannot list it");
}

/* Only the missing ones are tried: the jail would log an attempt at a directory above the workdir. */
static int make_parents(const char *path, struct error *err)
{
    char above[PATH_MAX];
    struct stat status;
    path_parent(above, path);
    while (stat(above, &status) < 0 && errno == ENOENT && path_to_parent(above))
        continue;
    for (const char *end = path + strlen(above); (end = strchr(end + 1, '/'));) {
        *(char *)mempcpy(above, path, (size_t)(end - path)) = '\0';
        if (mkdir(above, 0777) < 0 && errno != EEXIST)
            return error_set(err, errno, "cannot make %s", above);
    }
    return 0;
}

static int put(bool *changed, const char *path, uint64_t offset, struct error *err)
{
    if (make_parents(path, err) < 0)
        return -1;
    AUTO_FD int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | (offset ? 0 : O_TRUNC), 0666);
    *changed = file >= 0;
    if (file < 0 || (offset && lseek(file, (off_t)offset, SEEK_SET) < 0) ||
        copy(STDIN_FILENO, file, UINT64_MAX) < 0 || close(fd_take(&file)) < 0)
        return error_set(err, errno, "cannot write it");
    return 0;
}

static int edit(bool *changed, const char *path, uint64_t old_length, bool all, struct error *err)
{
    AUTO_BUFFER struct buffer input = {0};
    if (buffer_read(&input, STDIN_FILENO, FILE_EDIT_MAX) < 0 || old_length > input.length)
        return error_set(err, errno, "cannot read the texts");
    struct replacement replacement = {.old = {buffer_text(&input), old_length},
                                      .new = {buffer_text(&input) + old_length, input.length - old_length},
                                      .all = all};
    size_t count = 0;
    int status = edit_file(&count, path, &replacement, err);
    *changed = count > 0;
    if (status < 0)
        return -1;
    printf("%zu\n", count);
    return 0;
}

/* WORDS start with the action. */
static int run(bool *changed, int count, char **words, struct error *err)
{
    const char *action = words[0], *path = words[1];
    uint64_t number = count > 2 ? strtoull(words[2], NULL, 10) : 0;
    if (count == 4 && strcmp(action, "get") == 0)
        return get(path, number, strtoull(words[3], NULL, 10), err);
    if (count == 2 && strcmp(action, "list") == 0)
        return list(path, err);
    if (count == 3 && strcmp(action, "put") == 0)
        return put(changed, path, number, err);
    if (count == 4 && strcmp(action, "edit") == 0)
        return edit(changed, path, number, strcmp(words[3], "all") == 0, err);
    return error_set(err, 0, "bad arguments; restart tooljail serve, which is of another version");
}

int main(int argc, char **argv)
{
    struct error err;
    bool changed = false;
    if (argc < 4 || argv[3][0] != '/' || strlen(argv[3]) >= PATH_MAX) {
        fputs("tooljail: this program is started by tooljail serve, of its own version\n", stderr);
        return 1;
    }
    if (check_path(argv[3], strcmp(argv[1], "anywhere") == 0, &err) == 0 &&
        run(&changed, argc - 2, argv + 2, &err) == 0)
        return 0;
    fprintf(stderr, "%s: %s\n", argv[3], err.message);
    int code = err.code ? err.code : EINVAL;
    if (code > FILE_ERRNO_MAX)
        code = EIO;
    return changed ? code : FILE_EXIT_UNCHANGED + code;
}
