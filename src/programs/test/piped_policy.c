/* Keeps a policy from a pipe, to be read again. */
#include "programs/test/piped_policy.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/buffer.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/policy/document.h"

/* -1 for any other name. */
static int descriptor_of(const char *name)
{
    char directory[PATH_MAX], *end;
    if (strcmp(name, "/dev/stdin") == 0)
        return STDIN_FILENO;
    if (!path_within(name, "/dev/fd") && !path_within(name, "/proc/self/fd"))
        return -1;
    long number = strtol(path_name(name), &end, 10);
    if (*end || end == path_name(name) || strcmp(path_name(path_parent(directory, name)), "fd") != 0)
        return -1;
    return (int)number;
}

static int keep(const char *name, int fd, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer text = {0};
    const struct node *root;
    if (buffer_read(&text, fd, DOCUMENT_MAX_BYTES) < 0)
        return error_set(err, errno, "read the policy %s", name);
    if (document_parse(&root, &arena, name, buffer_text(&text), text.length, err) < 0)
        return -1;
    /* The loader refuses this of a pipe, whose writer has probably failed, but would take it of a file. */
    if (node_is_null(root))
        return error_set(err, 0, "%s gave no policy; for one that changes nothing, send {}", name);
    AUTO_FD int copy = fd_from_bytes("policy", text.data, text.length);
    if (copy < 0 || dup2(copy, fd) < 0)
        return error_set(err, errno, "keep the policy %s", name);
    return 0;
}

int piped_policy_keep(const struct string_list *names, struct error *err)
{
    for (size_t i = 0; i < names->count; i++) {
        int fd = descriptor_of(names->items[i]);
        if (fd >= 0 && lseek(fd, 0, SEEK_CUR) != 0 && keep(names->items[i], fd, err) < 0)
            return -1;
    }
    return 0;
}

void piped_policy_rewind(const struct string_list *names)
{
    for (size_t i = 0; i < names->count; i++) {
        int fd = descriptor_of(names->items[i]);
        if (fd >= 0)
            lseek(fd, 0, SEEK_SET);
    }
}
