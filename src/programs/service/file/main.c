/*
 * tooljail-file: the tool of get_file and put_file. It runs in the call's jail, starts in the workdir, and
 * can do no more than any tool. service/transfer.c writes its arguments:
 *
 *   get PATH OFFSET LENGTH        prints the header of protocol.h, and that part of the file
 *   put PATH                      writes stdin to the file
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

static int check_path(const char *path, struct error *err)
{
    struct stat status;
    if (leads_out(path))
        return error_set(err, 0, "a link leads out of the workdir");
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

static int put(const char *path, struct error *err)
{
    if (make_parents(path, err) < 0)
        return -1;
    AUTO_FD int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file < 0 || copy(STDIN_FILENO, file, UINT64_MAX) < 0 || close(fd_take(&file)) < 0)
        return error_set(err, errno, "cannot write it");
    return 0;
}

static int edit(const char *path, uint64_t old_length, bool all, struct error *err)
{
    AUTO_BUFFER struct buffer input = {0};
    if (buffer_read(&input, STDIN_FILENO, FILE_EDIT_MAX) < 0 || old_length > input.length)
        return error_set(err, errno, "cannot read the texts");
    struct replacement replacement = {.old = {buffer_text(&input), old_length},
                                      .new = {buffer_text(&input) + old_length, input.length - old_length},
                                      .all = all};
    size_t count;
    if (edit_file(&count, path, &replacement, err) < 0)
        return -1;
    printf("%zu\n", count);
    return 0;
}

static int run(int argc, char **argv, struct error *err)
{
    if (check_path(argv[2], err) < 0)
        return -1;
    if (argc == 5 && strcmp(argv[1], "get") == 0)
        return get(argv[2], strtoull(argv[3], NULL, 10), strtoull(argv[4], NULL, 10), err);
    if (argc == 5 && strcmp(argv[1], "edit") == 0)
        return edit(argv[2], strtoull(argv[3], NULL, 10), strcmp(argv[4], "all") == 0, err);
    if (argc == 3 && strcmp(argv[1], "put") == 0)
        return put(argv[2], err);
    return error_set(err, 0, "bad arguments; restart tooljail serve, which is of another version");
}

int main(int argc, char **argv)
{
    struct error err;
    if (argc < 3 || argv[2][0] != '/' || strlen(argv[2]) >= PATH_MAX) {
        fputs("tooljail: this program is started by tooljail serve\n", stderr);
        return 1;
    }
    if (run(argc, argv, &err) == 0)
        return 0;
    fprintf(stderr, "%s: %s\n", argv[2], err.message);
    return 1;
}
