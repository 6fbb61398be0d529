/* A case's `files`. */
#include "programs/test/case_files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "programs/test/fixtures.h"
#include "sandbox/staging/files.h"

static int copy_one(struct case_file *file, const struct suite_reader *reader, const char *source,
                    const struct stat *status)
{
    AUTO_BUFFER struct buffer content = {0};
    if (S_ISLNK(status->st_mode)) {
        file->kind = FILE_LINK;
        char target[PATH_MAX];
        ssize_t length = readlink(source, target, sizeof target);
        if (length < 0)
            return -1;
        buffer_add(&content, target, (size_t)length);
    } else if (S_ISREG(status->st_mode)) {
        file->kind = FILE_REGULAR;
        AUTO_FD int fd = open(source, O_RDONLY | O_CLOEXEC);
        if (fd < 0 || buffer_read(&content, fd, SUITE_MAX_BYTES - *reader->bytes_used) < 0)
            return -1;
    } else if (S_ISDIR(status->st_mode)) {
        file->kind = FILE_DIRECTORY;
    } else {
        errno = EOPNOTSUPP;
        return -1;
    }
    file->executable = file->executable || (status->st_mode & S_IXUSR);
    file->content = (struct case_bytes){arena_copy_n(reader->arena, buffer_text(&content), content.length),
                                        content.length};
    size_t size = content.length + sizeof *file + strlen(file->path); /* an empty file takes memory too */
    if (size > SUITE_MAX_BYTES - *reader->bytes_used) {
        errno = EFBIG;
        return -1;
    }
    *reader->bytes_used += size;
    return 0;
}

static int copy_failed(struct error *err, const char *source)
{
    if (errno != EFBIG)
        return error_set(err, errno, "copy %s", source);
    return error_set(err, 0,
                     "with %s, the cases hold more than %d MiB in all, as each has a copy; "
                     "grant it in filesystem.read instead",
                     source, SUITE_MAX_BYTES >> 20);
}

/* Adds the file or the tree that FROM names, as TOP. */
static int copy(struct case_file_list *out, struct case_file top, const struct suite_reader *reader,
                const struct node *from, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const char *source = path_join(&arena, reader->directory, from->text);
    struct stat status;
    if (stat(source, &status) < 0 || copy_one(&top, reader, source, &status) < 0)
        return copy_failed(err, source);
    LIST_ADD(reader->arena, out, top);
    if (top.kind != FILE_DIRECTORY)
        return 0;
    struct file_list tree = {0};
    AUTO_FD int root = open(source, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (files_list(&tree, &arena, root, "/", err) < 0)
        return error_context(err, "copy %s", source);
    for (size_t i = 1; i < tree.count; i++) {
        const struct file *found = &tree.items[i];
        struct case_file file = {.path = arena_printf(reader->arena, "%s%s", top.path, found->path)};
        const char *path = arena_printf(&arena, "%s%s", source, found->path);
        if (copy_one(&file, reader, path, &found->status) < 0)
            return copy_failed(err, path);
        LIST_ADD(reader->arena, out, file);
    }
    return 0;
}

static int read_described(struct case_file_list *out, struct case_file file,
                          const struct suite_reader *reader, const struct node *node, struct error *err)
{
    const struct node *from = node_get(node, "from"), *link = node_get(node, "link");
    const struct node *canary = node_get(node, "canary"), *executable = node_get(node, "executable");
    if (reader_map(reader, node, "a file",
                   (const char *[]){"text", "from", "link", "canary", "executable", NULL}, err) < 0 ||
        reader_flag(&file.executable, reader, executable, err) < 0)
        return -1;
    if (node->count != (executable ? 2 : 1))
        return reader_error(err, reader, node, "a file has one of 'text', 'from', 'link' and 'canary'");
    if (from && (node_is_null(from) || !*from->text))
        return reader_error(err, reader, from, "'from' takes one path");
    if (!from && file.kind == FILE_DIRECTORY)
        return reader_error(err, reader, node,
                            "files: a name that ends in / is a directory, and takes only 'from'");
    if (from)
        return copy(out, file, reader, from, err) < 0 ? node_context(err, reader->name, from) : 0;
    file.kind = link ? FILE_LINK : FILE_REGULAR;
    if (canary) {
        static const enum case_file_kind kinds[] = {FILE_HIDDEN, FILE_PROTECTED, FILE_ABSENT};
        int index =
            reader_choice(reader, canary, (const char *[]){"hidden", "protected", "absent", NULL}, err);
        if (index < 0)
            return -1;
        file.kind = kinds[index];
    }
    if (reader_bytes(&file.content, reader, link ? link : node_get(node, "text"), err) < 0)
        return -1;
    LIST_ADD(reader->arena, out, file);
    return 0;
}

int case_files_read(struct case_file_list *out, const struct suite_reader *reader, const struct node *node,
                    struct error *err)
{
    if (reader_count(node) && node->kind != NODE_MAP)
        return reader_error(err, reader, node, "files must be a map, from a path to its content");
    for (size_t i = 0; node && i < node->count; i++) {
        const struct node *key = node->items[i].key, *value = node->items[i].value;
        const char *name = "";
        if (reader_text(&name, reader, key, err) < 0)
            return -1;
        char *path = path_join(reader->arena, TEST_HOST_WORKDIR, name);
        path_clean(path);
        if (!path_within(path, TEST_HOST_WORKDIR))
            return reader_error(err, reader, key,
                                "files: %.80s is not beneath the workdir; give a path relative to it", name);
        struct case_file file = {.path = path, .content = {"", 0}};
        file.kind = *name && name[strlen(name) - 1] == '/' ? FILE_DIRECTORY : FILE_REGULAR;
        if (value->kind == NODE_MAP) {
            if (read_described(out, file, reader, value, err) < 0)
                return -1;
            continue;
        }
        if (!node_is_null(value) && reader_bytes(&file.content, reader, value, err) < 0)
            return -1;
        if (file.kind == FILE_DIRECTORY && file.content.length)
            return reader_error(err, reader, value,
                                "files: a name that ends in / is a directory, and has no text");
        LIST_ADD(reader->arena, out, file);
    }
    return 0;
}
